// Finds out what NVIDIA's compiler gives a kernel: from the program's own cubin, or by running
// ptxas.
#include "runtime/objects.h"

#include "frontend/containers/resources.h"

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

// ptxas parses the whole text whatever it compiles. So each run also takes as many of the following
// kernels as all runs have so far. A program that launches one kernel then pays for one, and one
// that launches them all pays for few runs.
static void choose_entries(heddle_kernel *wanted, char *entries) {
    heddle_module *module = wanted->module;
    size_t first = (size_t)(wanted - module->kernels), left = module->assembled.kernel_count + 1;
    char *end = entries;
    for (size_t i = 0; i < module->kernel_count && left; i++) {
        heddle_kernel *kernel = &module->kernels[(first + i) % module->kernel_count];
        if (kernel->was_assembled || text_of(kernel) != text_of(wanted)) continue;
        if ((size_t)(end - entries) + strlen(kernel->function->name) + 2 > MOST_ENTRY_BYTES) break;
        end += sprintf(end, "%s%s", end > entries ? "," : "", kernel->function->name);
        kernel->was_assembled = true;
        module->assembled.kernel_count++;
        left--;
    }
}

// posix_spawn cannot have a child end with its parent. The child keeps all signals blocked, so that
// no handler of the caller runs in it. Returns -1 on failure.
static pid_t start_tied_child(char *const *command, int input, int output) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): only system
    // calls
    pid_t child = vfork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        // Either file may have the number of a standard stream, where the program has closed that.
        int own_input = fcntl(input, F_DUPFD_CLOEXEC, 3),
            own_output = fcntl(output, F_DUPFD_CLOEXEC, 3);
        if (dup2(own_input, STDIN_FILENO) >= 0 && dup2(own_output, STDOUT_FILENO) >= 0 &&
            dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) >= 0)
            execvpe(*command, command, (char *[]){NULL});
        _exit(EXIT_FAILURE);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return child;
}

// It reads `ptx` and writes `cubin`.
static void run_ptxas(const heddle_device *device, const LinkedText *text, const char *entries,
                      int ptx, int cubin) {
    uint32_t sm = device->gpu.gpu_compute_capability, most = text->compilation.max_registers;
    char target[32], limit[32];
    snprintf(target, sizeof target, "-arch=sm_%u%s", sm, sm == HOPPER ? "a" : "");
    snprintf(limit, sizeof limit, "-maxrregcount=%u", most);
    const char *command[] = {
        device->options.ptxas, target, "-e", entries, "-o", "/dev/stdout", "/dev/stdin",
        most ? limit : NULL,   NULL};
    pid_t child = start_tied_child((char *const *)command, ptx, cubin);
    if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

typedef struct {
    heddle_kernel *kernel;
    int ptx, cubin; // files in memory
} Assembly;

static void assemble(void *context, Arena *scratch) {
    const Assembly *assembly = context;
    heddle_module *module = assembly->kernel->module;
    const LinkedText *text = &module->parsed->texts.items[text_of(assembly->kernel)];
    char *entries = arena_alloc(scratch, MOST_ENTRY_BYTES);
    struct stat facts;
    choose_entries(assembly->kernel, entries);
    if (write(assembly->ptx, module->parsed->text + text->start, text->bytes) != text->bytes)
        return;
    run_ptxas(module->device, text, entries, assembly->ptx, assembly->cubin);
    if (fstat(assembly->cubin, &facts) || !facts.st_size) return;
    char *image = arena_alloc(scratch, (size_t)facts.st_size);
    if (pread(assembly->cubin, image, (size_t)facts.st_size, 0) == facts.st_size)
        add_resources(scratch, cubin_open(scratch, (Input){"ptxas", image, (size_t)facts.st_size}),
                      &module->assembled.arena, &module->assembled.resources);
}

// Where anything fails, the kernel's resources are estimated, and its record says so.
static void ask_ptxas(heddle_kernel *kernel) {
    Assembly assembly = {kernel, memfd_create("ptx", MFD_CLOEXEC),
                         memfd_create("cubin", MFD_CLOEXEC)};
    Failure ignored;
    if (assembly.ptx >= 0 && assembly.cubin >= 0) arena_guard(&ignored, assemble, &assembly);
    if (assembly.ptx >= 0) close(assembly.ptx);
    if (assembly.cubin >= 0) close(assembly.cubin);
}

const ResourceList *resources_with(heddle_kernel *kernel, bool may_assemble) {
    const heddle_module *module = kernel->module;
    const heddle_options *options = &module->device->options;
    const char *name = kernel->function->name;
    if (options->estimates_registers) return NULL;
    if (resources_named(&module->parsed->resources, name)) return &module->parsed->resources;
    if (!may_assemble || !options->ptxas) return NULL;
    if (!kernel->was_assembled) ask_ptxas(kernel);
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
