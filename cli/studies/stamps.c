#include "cli/studies/stamps.h"

#include "cli/children.h"
#include "cli/inputs.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const Options *point;
    const heddle_gpu *gpu;
    json_t *stamps;
} Stamping;

// JSON holds only Unicode, so two paths may share a key. Their stamps are then joined.
static void add_stamp(json_t *stamps, const char *name, const char *stamp) {
    json_t *key = text_value(name), *value = text_value(stamp);
    const char *known = text_at(stamps, json_string_value(key));
    if (!strstr(known, json_string_value(value)))
        json_object_set_new(stamps, json_string_value(key),
                            json_sprintf("%s%s", known, json_string_value(value)));
    json_decref(key);
    json_decref(value);
}

// Tools such as cp -p restore the time of modification, but none can set that of the last change.
// Returns whether it is a regular file.
static bool stamp_file(json_t *stamps, const char *path) {
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode)) return false;
    char stamp[128];
    snprintf(stamp, sizeof stamp, "%ju %jd %jd.%09ld %jd.%09ld;", (uintmax_t)status.st_ino,
             (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
             (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    add_stamp(stamps, path, stamp);
    return true;
}

static void stamp_tool(json_t *stamps, const char *program) {
    char *path = find_on_path(program);
    if (path) stamp_file(stamps, path);
    free(path);
}

static void stamp_variable(json_t *stamps, const char *name) {
    const char *value = getenv(name);
    if (value) add_stamp(stamps, name, value);
}

static void find_own_libraries(glob_t *libraries) {
    static const char names[] = "/{libheddle.so.*,libheddle-*.so,heddle/*.so*}";
    const char *folder = library_folder();
    char *pattern = checked(malloc(2 * strlen(folder) + sizeof names)), *end = pattern;
    for (const char *at = folder; *at; at++) {
        if (strchr("\\*?[{", *at)) *end++ = '\\';
        *end++ = *at;
    }
    memcpy(end, names, sizeof names);
    glob(pattern, GLOB_BRACE, NULL, libraries);
    free(pattern);
}

static void stamp_heddle(json_t *stamps) {
    static glob_t libraries;
    if (!libraries.gl_pathc) find_own_libraries(&libraries);
    stamp_file(stamps, own_path());
    for (size_t i = 0; i < libraries.gl_pathc; i++) stamp_file(stamps, libraries.gl_pathv[i]);
}

// ldd gives a line such as "libm.so.6 => /lib/libm.so.6 (0x7f...)", or only the part after "=>".
static Words libraries_of(const char *program) {
    Words command = {0}, libraries = {0};
    if (!is_on_path("ldd")) return libraries;
    char *listing = scratch_file("libraries"), *line = NULL;
    add_words(&command, (const char *[]){"ldd", "--", program}, 3);
    FILE *file = run_child(&command, listing, "/dev/null") ? NULL : fopen(listing, "re");
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        const char *arrow = strstr(line, " => "), *address = strstr(line, " (0x");
        const char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t ");
        if (address > path) add_word(&libraries, checked(strndup(path, (size_t)(address - path))));
    }
    if (file) fclose(file);
    free(line);
    free(listing);
    free(command.items);
    return libraries;
}

// The headers of CUDA source, or the libraries of a program. Each list is made once in a sweep.
static const json_t *files_used_by(const Stamping *stamping, const char *path, bool is_source) {
    static json_t *lists;
    if (!lists) lists = checked(json_object());
    bool is_linked = stamping->point->links.count;
    uint32_t target = is_source ? gpu_value(stamping->gpu, "gpu", "compute_capability") : 0;
    char *key = formatted("%u %d %s", target, is_linked, path);
    json_t *list = json_object_get(lists, key);
    if (!list) {
        Words paths =
            is_source ? included_files(stamping->gpu, path, is_linked) : libraries_of(path);
        list = checked(json_array());
        for (size_t i = 0; i < paths.count; i++) {
            claim_input(paths.items[i]);
            json_array_append_new(list, json_string_nocheck(paths.items[i]));
        }
        json_object_set_new_nocheck(lists, key, list);
        free_words(&paths);
    }
    free(key);
    return list;
}

static void stamp_input(void *context, const CommandInput *input) {
    const Stamping *stamping = context;
    json_t *stamps = stamping->stamps;
    // The values of a description are part of the point's name.
    if (input->kind == INPUT_DESCRIPTION || !stamp_file(stamps, input->path)) return;
    bool is_source = input->kind == INPUT_SOURCE && has_suffix(input->path, ".cu");
    bool is_program = (input->kind == INPUT_PROGRAM || input->kind == INPUT_MENTIONED) &&
                      !access(input->path, X_OK);
    if (!is_source && !is_program) return;
    const json_t *used = files_used_by(stamping, input->path, is_source);
    for (size_t i = 0; i < json_array_size(used); i++)
        stamp_file(stamps, json_string_value(json_array_get(used, i)));
}

json_t *stamps_of(const Options *point, const heddle_gpu *gpu) {
    static const char *const variables[] = {
        "NVCC_PREPEND_FLAGS",   "NVCC_APPEND_FLAGS",
        "CUDA_FORCE_PTX_JIT",   "CUDA_FORCE_JIT",
        "CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT",
        "CUDA_LAUNCH_BLOCKING", "CUDA_GRAPHS_USE_NODE_PRIORITY"};
    json_t *stamps = checked(json_object());
    visit_inputs(point, stamp_input, &(Stamping){point, gpu, stamps});
    stamp_heddle(stamps);
    stamp_tool(stamps, "nvcc");
    stamp_tool(stamps, "ptxas");
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        stamp_variable(stamps, variables[i]);
    return stamps;
}

static void stamp_mentioned(void *stamps, const CommandInput *input) {
    if (input->kind == INPUT_MENTIONED) stamp_file(stamps, input->path);
}

void stamp_new_files(const Options *point, json_t *stamps) {
    json_t *mentioned = checked(json_object());
    visit_inputs(point, stamp_mentioned, mentioned);
    json_object_update_missing(stamps, mentioned);
    json_decref(mentioned);
}

static bool has_changed_since(const char *path, struct timespec start) {
    struct stat status;
    if (stat(path, &status)) return true;
    return status.st_ctim.tv_sec != start.tv_sec ? status.st_ctim.tv_sec > start.tv_sec
                                                 : status.st_ctim.tv_nsec > start.tv_nsec;
}

void stamp_found_files(const json_t *result, struct timespec start, json_t *stamps) {
    size_t i;
    const json_t *file;
    json_array_foreach (json_object_get(result, "files"), i, file) {
        const char *path = json_string_value(file);
        if (path && !json_object_get(stamps, path) && !has_changed_since(path, start))
            stamp_file(stamps, path);
    }
}

void restamp_found_files(const json_t *result, const json_t *earlier, json_t *now) {
    size_t i;
    const json_t *file;
    json_array_foreach (json_object_get(result, "files"), i, file) {
        const char *path = json_string_value(file);
        if (path && json_object_get(earlier, path)) stamp_file(now, path);
    }
}

const char *changed_stamp(json_t *earlier, json_t *now) {
    const char *key;
    json_t *stamp;
    json_object_foreach (now, key, stamp)
        if (!json_equal(stamp, json_object_get(earlier, key))) return key;
    json_object_foreach (earlier, key, stamp)
        if (!json_object_get(now, key)) return key;
    return NULL;
}
