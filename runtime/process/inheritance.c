#include "runtime/process/inheritance.h"

#include "runtime/loader/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// The variables of other tools that must each include one item.
static const struct {
    const char *name, *separator;
    const char *item; // NULL for the auditor's path
} lists[] = {
    {"LD_AUDIT", ":"},
    // The auditor knows where these two are.
    {"LD_PRELOAD", ":", PROCESS_LIBRARY ":" CUDA_LIBRARY},
    // With this, a cubin that the program makes with nvcc holds its PTX.
    {"NVCC_APPEND_FLAGS", " ", "-lineinfo"},
    // AddressSanitizer otherwise refuses to start after any preloaded library.
    {"ASAN_OPTIONS", ":", "verify_asan_link_order=0"},
};

enum { LIST_COUNT = sizeof lists / sizeof *lists };

static bool assigns(const char *entry, const char *name) {
    size_t length = strcspn(name, "=");
    return !strncmp(entry, name, length) && entry[length] == '=';
}

const char *environment_value(char *const *environment, const char *name) {
    for (; environment && *environment; environment++)
        if (assigns(*environment, name)) return strchr(*environment, '=') + 1;
    return NULL;
}

static size_t count_entries(char *const *environment) {
    size_t count = 0;
    while (environment && environment[count]) count++;
    return count;
}

static size_t most_entries(char *const *given, char *const *settings) {
    return count_entries(given) + count_entries(settings) + LIST_COUNT + 1;
}

// Writes NAME=VALUE as snprintf does, and returns the bytes that it takes.
static size_t write_list(char *text, size_t room, size_t list, char *const *given,
                         char *const *settings) {
    const char *before = environment_value(given, lists[list].name),
               *auditor = environment_value(given, AUDITOR_VARIABLE)
                              ?: environment_value(settings, AUDITOR_VARIABLE),
               *item = lists[list].item ?: auditor;
    if (!before) before = "";
    if (!item || strstr(before, item)) item = "";
    return 1 + (size_t)snprintf(text, room, "%s=%s%s%s", lists[list].name, before,
                                *before && *item ? lists[list].separator : "", item);
}

size_t completed_environment_size(char *const *given, char *const *settings) {
    size_t bytes = 0;
    for (size_t i = 0; i < LIST_COUNT; i++) bytes += write_list(NULL, 0, i, given, settings);
    return most_entries(given, settings) + bytes / sizeof(char *) + 1;
}

static bool is_list(const char *entry) {
    for (size_t i = 0; i < LIST_COUNT; i++)
        if (assigns(entry, lists[i].name)) return true;
    return false;
}

void complete_environment(char **room, char *const *given, char *const *settings) {
    char *text = (char *)(room + most_entries(given, settings)),
         *end = (char *)(room + completed_environment_size(given, settings));
    for (char *const *entry = given; entry && *entry; entry++)
        if (!is_list(*entry)) *room++ = *entry;
    for (size_t i = 0; i < LIST_COUNT; i++) {
        *room++ = text;
        text += write_list(text, (size_t)(end - text), i, given, settings);
    }
    bool has_settings = environment_value(given, RECORDS_VARIABLE);
    for (char *const *entry = settings; !has_settings && entry && *entry; entry++)
        if (!environment_value(given, *entry)) *room++ = *entry;
    *room = NULL;
}

bool find_program(const char *name, char path[PATH_MAX]) {
    if (strchr(name, '/')) return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
    for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        struct stat facts;
        if (snprintf(path, PATH_MAX, "%.*s%s/%s", length, folder, length ? "" : ".", name) <
                PATH_MAX &&
            !stat(path, &facts) && S_ISREG(facts.st_mode) && !access(path, X_OK))
            return true;
        folder += length;
        if (!*folder) return false;
    }
}
