// Finds out what NVIDIA's compiler gives a kernel: from the program's own cubin, or by running
// ptxas.
#include "runtime/objects.h"

#include "frontend/containers/resources.h"
#include "runtime/loader/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// Linux allows an argument 128 KiB.
enum { HOPPER = 90, MOST_ENTRY_BYTES = 120 << 10 };

const char *const register_source_names[] = {"estimate", "ptxas", "cubin"};

const FunctionResources *resources_named(const ResourceList *list, const char *name) {
    FOR_EACH (function, *list)
        if (!strcmp(function->name, name)) return function;
    return NULL;
}

static uint32_t text_of(const heddle_kernel *kernel) {
    return module_text_at(kernel->module->parsed, kernel->function->place);
}

// ptxas parses the whole text whatever it compiles, which takes as long as compiling about a
// sixteenth of it. So a run after the first also takes that much of the following kernels. No run
// then costs much more than one for a single kernel, and a few of them cover the whole module.
static void choose_entries(heddle_kernel *wanted, char *entries) {
    enum { SHARES = 16, LEAST_INSTRUCTIONS = 1000 };
    heddle_module *module = wanted->module;
    size_t first = (size_t)(wanted - module->kernels), total = 0, taken = 0;
    FOR_EACH (function, module->parsed->functions) total += (*function)->instructions.count;
    size_t most = module->assembled.has_run ? MAX(total / SHARES, LEAST_INSTRUCTIONS) : 0;
    char *end = entries;
    module->assembled.has_run = true;
    for (size_t i = 0; i < module->kernel_count && taken <= most; i++) {
        heddle_kernel *kernel = &module->kernels[(first + i) % module->kernel_count];
        if (kernel->was_assembled || text_of(kernel) != text_of(wanted)) continue;
        if ((size_t)(end - entries) + strlen(kernel->function->name) + 2 > MOST_ENTRY_BYTES) break;
        end += sprintf(end, "%s%s", end > entries ? "," : "", kernel->function->name);
        kernel->was_assembled = true;
        taken += kernel->function->instructions.count + 1;
    }
}

// posix_spawn cannot have a child end with its parent. The child keeps all signals blocked, so that
// no handler of the caller runs in it. Returns -1 on failure.
static pid_t start_tied_child(char *const *command, int input, int output) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    // The child makes only system calls.
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t child = vfork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        // Either file may have the number of a standard stream, where the program has closed that.
        int own_input = fcntl(input, F_DUPFD_CLOEXEC, 3),
            own_output = fcntl(output, F_DUPFD_CLOEXEC, 3);
        if (dup2(own_input, STDIN_FILENO) >= 0 && dup2(own_output, STDOUT_FILENO) >= 0 &&
            dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) >= 0)
            execvpe(*command, command, (char *[]){WITHOUT_HEDDLE, NULL});
        _exit(EXIT_FAILURE);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return child;
}

typedef struct {
    heddle_module *module;
    const LinkedText *text;
    const char *entries; // or NULL to compile all its functions for linking
    ResourceList *resources;
    int ptx, cubin; // files in memory
} Assembly;

static void run_ptxas(const Assembly *assembly) {
    const heddle_device *device = assembly->module->device;
    uint32_t sm = device->gpu.gpu_compute_capability,
             most = assembly->text->compilation.max_registers;
    char target[32], limit[32];
    snprintf(target, sizeof target, "-arch=sm_%u%s", sm, sm == HOPPER ? "a" : "");
    snprintf(limit, sizeof limit, "-maxrregcount=%u", most);
    const char *command[9] = {device->options.ptxas, target, "-o", "/dev/stdout", "/dev/stdin"},
               **next = command + 5;
    *next++ = assembly->entries ? "-e" : "-c";
    if (assembly->entries) *next++ = assembly->entries;
    if (most) *next = limit;
    pid_t child = start_tied_child((char *const *)command, assembly->ptx, assembly->cubin);
    if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

static void assemble(void *context, Arena *scratch) {
    const Assembly *assembly = context;
    heddle_module *module = assembly->module;
    const LinkedText *text = assembly->text;
    struct stat facts;
    if (write(assembly->ptx, module->parsed->text + text->start, text->bytes) != text->bytes)
        return;
    run_ptxas(assembly);
    if (fstat(assembly->cubin, &facts) || !facts.st_size) return;
    char *image = arena_alloc(scratch, (size_t)facts.st_size);
    if (pread(assembly->cubin, image, (size_t)facts.st_size, 0) == facts.st_size)
        add_resources(scratch, cubin_open(scratch, (Input){"ptxas", image, (size_t)facts.st_size}),
                      &module->assembled.arena, assembly->resources);
}

// Where anything fails, the resources of its kernels are estimated.
static void ask_ptxas(Assembly assembly) {
    Failure ignored;
    assembly.ptx = memfd_create("ptx", MFD_CLOEXEC);
    assembly.cubin = memfd_create("cubin", MFD_CLOEXEC);
    if (assembly.ptx >= 0 && assembly.cubin >= 0) arena_guard(&ignored, assemble, &assembly);
    if (assembly.ptx >= 0) close(assembly.ptx);
    if (assembly.cubin >= 0) close(assembly.cubin);
}

static void assemble_batch(heddle_kernel *kernel) {
    heddle_module *module = kernel->module;
    char *entries = malloc(MOST_ENTRY_BYTES);
    if (!entries) return;
    choose_entries(kernel, entries);
    ask_ptxas((Assembly){module, &module->parsed->texts.items[text_of(kernel)], entries,
                         &module->assembled.resources});
    free(entries);
}

const ResourceList *unit_resources_with(heddle_kernel *kernel) {
    heddle_module *module = kernel->module;
    const heddle_options *options = &module->device->options;
    ResourceList *list = &module->assembled.unit_resources;
    if (options->estimates_registers || !options->ptxas || module->parsed->texts.count == 1)
        return NULL;
    if (!module->assembled.has_units)
        FOR_EACH (text, module->parsed->texts) ask_ptxas((Assembly){module, text, NULL, list});
    module->assembled.has_units = true;
    return resources_named(list, kernel->function->name) ? list : NULL;
}

const ResourceList *resources_with(heddle_kernel *kernel, bool may_assemble) {
    const heddle_module *module = kernel->module;
    const heddle_options *options = &module->device->options;
    const char *name = kernel->function->name;
    if (options->estimates_registers) return NULL;
    if (resources_named(&module->parsed->resources, name)) return &module->parsed->resources;
    if (!may_assemble || !options->ptxas) return NULL;
    if (!kernel->was_assembled) assemble_batch(kernel);
    return resources_named(&module->assembled.resources, name) ? &module->assembled.resources
                                                               : NULL;
}

void find_registers(heddle_kernel *kernel, bool may_assemble) {
    const ResourceList *list = resources_with(kernel, may_assemble);
    kernel->registers = list ? resources_named(list, kernel->function->name)->registers : 0;
    if (!kernel->registers)
        kernel->register_source = FROM_ESTIMATE;
    else
        kernel->register_source =
            list == &kernel->module->parsed->resources ? FROM_CUBIN : FROM_PTXAS;
}
