#include "cli/cli.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// CUDA 13 compiles for nothing older.
enum { OLDEST_NVCC_TARGET = 75, HOPPER = 90 };
#define MAX_SOURCE_BYTES ((size_t)1 << 30)

static char *compile(const heddle_gpu *gpu, const char *path, bool is_linked) {
    uint32_t sm;
    require(heddle_gpu_get(gpu, "gpu", "compute_capability", &sm));
    if (access(path, R_OK)) refuse(path, "%s", strerror(errno));
    // nvcc passes its paths through a shell, so it sees the source only under a harmless name. The
    // #line directive keeps the real one for its messages and for line information.
    char *output = scratch_file("kernel.ptx"), *copy = scratch_file("kernel.cu"),
         *folder = scratch_file("folder");
    char *real = checked(realpath(path, NULL)), architecture[32];
    *strrchr(real, '/') = '\0';
    Contents source = read_file(path, MAX_SOURCE_BYTES);
    size_t skipped = byte_order_mark_bytes(source.data, source.size);
    Output out = open_output(copy);
    fputs("#line 1 \"", out.stream);
    for (const char *at = path; *at; at++)
        fprintf(out.stream, strchr("\"\\\n", *at) ? "\\%03o" : "%c", *at);
    fputs("\"\n", out.stream);
    fwrite(source.data + skipped, 1, source.size - skipped, out.stream);
    close_output(&out);
    free_contents(&source);
    unlink(folder); // an earlier source's
    if (symlink(*real ? real : "/", folder)) refuse(folder, "%s", strerror(errno));

    snprintf(architecture, sizeof architecture, "-arch=compute_%u%s",
             sm < OLDEST_NVCC_TARGET ? OLDEST_NVCC_TARGET : sm, sm == HOPPER ? "a" : "");
    char *command[] = {"nvcc",       "-ptx", "-lineinfo", is_linked ? "-rdc=true" : "-rdc=false",
                       architecture, "-I",   folder,      "-o",
                       output,       copy,   NULL};
    pid_t child;
    int status, error = posix_spawnp(&child, "nvcc", NULL, NULL, command, environ);
    if (error)
        refuse(path, "CUDA source needs nvcc, which cannot be run (%s); give the PTX instead",
               strerror(error));
    if (waitpid(child, &status, 0) < 0 || status) refuse(path, "nvcc could not compile it");
    free(copy), free(folder), free(real);
    return output;
}

Sources read_sources(const heddle_gpu *gpu, const char *first, const Words *links) {
    size_t count = 1 + links->count;
    heddle_input *inputs = checked(calloc(count, sizeof *inputs));
    Contents *contents = checked(calloc(count, sizeof *contents));
    for (size_t i = 0; i < count; i++) {
        const char *path = i ? links->items[i - 1] : first;
        char *compiled = has_suffix(path, ".cu") ? compile(gpu, path, count > 1) : NULL,
             *name = formatted(compiled ? "%s(PTX)" : "%s", path);
        contents[i] = read_file(compiled ? compiled : path, MAX_SOURCE_BYTES);
        inputs[i] = (heddle_input){name, contents[i].data, contents[i].size};
        if (compiled) unlink(compiled); // so that the next does not overwrite what is mapped
        free(compiled);
    }
    return (Sources){inputs, contents, count};
}

heddle_module *load_sources(heddle_device *device, const Sources *sources) {
    heddle_module *module;
    require(heddle_module_link(device, sources->inputs, sources->count, &module));
    return module;
}

void free_sources(Sources *sources) {
    for (size_t i = 0; i < sources->count; i++)
        free_contents(&sources->contents[i]), free((char *)sources->inputs[i].name);
    free(sources->inputs), free(sources->contents);
}
