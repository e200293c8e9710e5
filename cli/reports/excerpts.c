// Copies the source around the lines that a result names, so that it can be shown after the file
// has changed. The PTX chooses the paths, and reports get passed on, so only source files are read.
#include "cli/reports/result.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { AROUND = 2, MOST_COLUMNS = 240, MAX_FILE_BYTES = 64 << 20 };

static FILE *open_source(const char *path) {
    struct stat status;
    char *real = realpath(path, NULL);
    bool is_source = real &&
                     !fnmatch("*.@(c|cc|cpp|cxx|cu|cuh|cl|h|hh|hpp|hxx|inc|inl|ipp|tcc|tpp|py)",
                              real, FNM_EXTMATCH | FNM_CASEFOLD) &&
                     !stat(real, &status) && S_ISREG(status.st_mode) &&
                     status.st_size <= MAX_FILE_BYTES;
    free(real);
    return is_source ? fopen(path, "re") : NULL;
}

static json_t *read_wanted(FILE *file, const json_t *wanted) {
    json_t *lines = checked(json_object());
    char *text = NULL, key[24];
    size_t room = 0;
    for (size_t number = 1; getline(&text, &room, file) >= 0; number++) {
        snprintf(key, sizeof key, "%zu", number);
        if (!json_object_get(wanted, key)) continue;
        size_t length = strcspn(text, "\r\n");
        text[whole_characters(text, length < MOST_COLUMNS ? length : MOST_COLUMNS)] = '\0';
        json_object_set_new(lines, key, text_value(text));
    }
    free(text);
    return lines;
}

static void want_around(json_t *by_file, const json_t *line) {
    const char *path = text_at(line, "file");
    if (!json_object_get(by_file, path)) json_object_set_new(by_file, path, json_object());
    for (int step = -AROUND; step <= AROUND; step++) {
        char key[24];
        snprintf(key, sizeof key, "%.0f", number_at(line, "line") + step);
        json_object_set_new(json_object_get(by_file, path), key, json_true());
    }
}

json_t *source_excerpts(const json_t *kernels) {
    json_t *by_file = checked(json_object()), *sources = checked(json_object()), *kernel, *value;
    size_t i, j;
    const char *path;
    json_array_foreach (kernels, i, kernel)
        json_array_foreach (json_object_get(kernel, "lines"), j, value) want_around(by_file, value);
    json_object_foreach (by_file, path, value) {
        FILE *file = open_source(path);
        if (file) json_object_set_new(sources, path, read_wanted(file, value)), fclose(file);
    }
    json_decref(by_file);
    return sources;
}
