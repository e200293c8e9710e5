// Every function of the C library that starts a program, so that a child still runs under Heddle
// when its environment has been cleared or has an LD_PRELOAD of its own. The library's functions
// call each other directly, so each needs a replacement.
#include "runtime/process/inheritance.h"
#include "runtime/process/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// These two are looked up beforehand, since a child of fork or vfork cannot safely do that.
static __typeof__(execve) *original_execve, *original_execvpe;

__attribute__((constructor)) static void find_originals(void) {
    if (original_execve) return;
    original_execvpe = ORIGINAL(execvpe);
    original_execve = ORIGINAL(execve);
}

// `heddle exec` looks at the file, to report one that the dynamic loader will not load Heddle into.
static void announce(const char *path) {
    const char *records = heddle_process_setting(RECORDS_VARIABLE);
    bool is_cut_off = records && faccessat(AT_FDCWD, records, R_OK | W_OK, 0);
    heddle_process_send(RECORD_PROGRAM, is_cut_off, path);
}

static void announce_on_path(const char *name) {
    char path[PATH_MAX];
    if (find_program(name, path)) announce(path);
}

static void announce_at(int folder, const char *name) {
    char path[PATH_MAX];
    if (*name == '/' || folder == AT_FDCWD) return announce(name);
    snprintf(path, sizeof path, "/proc/%d/fd/%d%s%s", getpid(), folder, *name ? "/" : "", name);
    announce(path);
}

static size_t room_for(char *const *given) {
    return completed_environment_size(given, startup_settings());
}

static char *const *completed(char **room, char *const *given) {
    const char *records = environment_value(given, RECORDS_VARIABLE);
    if (!is_under_exec() || (records && !*records)) return given;
    complete_environment(room, given, startup_settings());
    return room;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those are reserved names
INTERPOSED int execve(const char *path, char *const words[], char *const given[]) {
    char *room[room_for(given)];
    find_originals();
    finish_pending_work();
    announce(path);
    return original_execve(path, words, completed(room, given));
}

INTERPOSED int execvpe(const char *name, char *const words[], char *const given[]) {
    char *room[room_for(given)];
    find_originals();
    finish_pending_work();
    announce_on_path(name);
    return original_execvpe(name, words, completed(room, given));
}

INTERPOSED int execveat(int folder, const char *name, char *const words[], char *const given[],
                        int flags) {
    char *room[room_for(given)];
    finish_pending_work();
    announce_at(folder, name);
    return (int)syscall(SYS_execveat, folder, name, words, completed(room, given), flags);
}

INTERPOSED int fexecve(int file, char *const words[], char *const given[]) {
    return execveat(file, "", words, given, AT_EMPTY_PATH);
}

INTERPOSED int execv(const char *path, char *const words[]) { return execve(path, words, environ); }
INTERPOSED int execvp(const char *name, char *const words[]) {
    return execvpe(name, words, environ);
}

// The words end in NULL, and the environment may follow them.
static int execute_list(__typeof__(execve) *execute, const char *name, const char *first,
                        va_list rest, bool has_environment) {
    va_list counted;
    size_t count = 0;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *)) count++;
    va_end(counted);
    char *words[count + 1];
    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++) words[i] = va_arg(rest, char *);
    return execute(name, words, has_environment ? va_arg(rest, char **) : environ);
}

#define WITH_LIST(function, execute, has_environment)                           \
    INTERPOSED int function(const char *name, const char *first, ...) {         \
        va_list rest;                                                           \
        va_start(rest, first);                                                  \
        int result = execute_list(execute, name, first, rest, has_environment); \
        va_end(rest);                                                           \
        return result;                                                          \
    }

WITH_LIST(execl, execve, false)
WITH_LIST(execle, execve, true)
WITH_LIST(execlp, execvpe, false)

INTERPOSED int posix_spawn(pid_t *child, const char *path,
                           const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const words[],
                           char *const given[]) {
    char *room[room_for(given)];
    announce(path);
    return ORIGINAL(posix_spawn)(child, path, actions, attributes, words, completed(room, given));
}

INTERPOSED int posix_spawnp(pid_t *child, const char *name,
                            const posix_spawn_file_actions_t *actions,
                            const posix_spawnattr_t *attributes, char *const words[],
                            char *const given[]) {
    char *room[room_for(given)];
    announce_on_path(name);
    return ORIGINAL(posix_spawnp)(child, name, actions, attributes, words, completed(room, given));
}

// system and popen take no environment, so what is missing goes back into the process's own.
static void complete_own_environment(void) {
    char *room[room_for(environ)];
    if (!is_under_exec()) return;
    for (char *const *entry = completed(room, environ); *entry; entry++) {
        const char *equals = strchr(*entry, '='), *value = environment_value(environ, *entry);
        if (!equals || (value && !strcmp(value, equals + 1))) continue;
        char *name = strndup(*entry, (size_t)(equals - *entry));
        if (name) setenv(name, equals + 1, true);
        free(name);
    }
}

INTERPOSED int system(const char *command) {
    complete_own_environment();
    return ORIGINAL(system)(command);
}

INTERPOSED FILE *popen(const char *command, const char *mode) {
    complete_own_environment();
    return ORIGINAL(popen)(command, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
