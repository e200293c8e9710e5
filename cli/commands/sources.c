#include "cli/children.h"
#include "cli/inputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// CUDA 13 compiles for nothing older.
enum { OLDEST_NVCC_TARGET = 75, HOPPER = 90 };
#define MAX_SOURCE_BYTES ((size_t)1 << 30)

// nvcc passes its paths through a shell, so it sees the source only under a harmless name. The
// #line directive keeps the real one for its messages and for line information.
static void stage_source(const char *path, const char *copy, const char *folder) {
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

    char *real = realpath(path, NULL);
    if (!real) refuse(path, "%s", strerror(errno));
    *strrchr(real, '/') = '\0';
    unlink(folder); // an earlier source's
    if (symlink(*real ? real : "/", folder)) refuse(folder, "%s", strerror(errno));
    free(real);
}

// nvcc writes a rule for make, with one prerequisite on each line. The first is the source itself.
static void read_prerequisites(const char *rule_path, Words *paths) {
    FILE *rule = fopen(rule_path, "re");
    if (!rule) return;
    char *line = NULL;
    size_t room = 0;
    for (bool is_first = true; getline(&line, &room, rule) > 0; is_first = false) {
        char *end = line;
        for (const char *at = line + strspn(line, " \t");
             *at && *at != '\n' && strcmp(at, " \\\n") != 0; at++)
            if (at[0] != '\\' || at[1] != ' ') *end++ = *at;
        *end = '\0';
        char *real = is_first ? NULL : realpath(line, NULL);
        if (real) add_word(paths, real);
    }
    free(line);
    fclose(rule);
    unlink(rule_path);
}

// Gives nvcc's status. Without `output`, it only looks for the headers, and says nothing.
static int run_nvcc(const heddle_gpu *gpu, const char *path, bool is_linked, const char *output,
                    Words *headers) {
    uint32_t sm = gpu_value(gpu, "gpu", "compute_capability");
    char *copy = scratch_file("kernel.cu"), *folder = scratch_file("folder"),
         *rule = scratch_file("kernel.d"), architecture[32];
    stage_source(path, copy, folder);
    snprintf(architecture, sizeof architecture, "-arch=compute_%u%s",
             sm < OLDEST_NVCC_TARGET ? OLDEST_NVCC_TARGET : sm, sm == HOPPER ? "a" : "");
    const char *common[] = {
        "nvcc", is_linked ? "-rdc=true" : "-rdc=false", architecture, "-I", folder, copy};
    const char *compiling[] = {"-ptx", "-lineinfo", "-MMD", "-MF", rule, "-o", output};
    const char *scanning[] = {"-MM", "-MF", rule};
    Words command = {0};
    add_words(&command, common, sizeof common / sizeof *common);
    if (output)
        add_words(&command, compiling, sizeof compiling / sizeof *compiling);
    else
        add_words(&command, scanning, sizeof scanning / sizeof *scanning);
    const char *log = output ? NULL : "/dev/null";
    int status = run_child(&command, log, log);
    read_prerequisites(rule, headers);
    free(command.items);
    free(copy);
    free(folder);
    free(rule);
    return status;
}

Words included_files(const heddle_gpu *gpu, const char *cuda_source, bool is_linked) {
    Words headers = {0};
    if (is_on_path("nvcc")) run_nvcc(gpu, cuda_source, is_linked, NULL, &headers);
    return headers;
}

static char *compile(const heddle_gpu *gpu, const char *path, bool is_linked) {
    if (access(path, R_OK)) refuse(path, "%s", strerror(errno));
    if (!is_on_path("nvcc"))
        refuse(path, "CUDA source needs nvcc, which is not on the PATH; give the PTX instead");
    char *output = scratch_file("kernel.ptx");
    Words headers = {0};
    if (run_nvcc(gpu, path, is_linked, output, &headers)) refuse(path, "nvcc could not compile it");
    for (size_t i = 0; i < headers.count; i++) claim_input(headers.items[i]);
    free_words(&headers);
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
