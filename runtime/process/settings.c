// A program may clear or change its environment before it uses CUDA or starts a child, so Heddle's
// variables are copied as the process starts.
#include "runtime/process/inheritance.h"
#include "runtime/process/process.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **settings;

static void copy_settings(void) {
    size_t count = 0;
    while (environ && environ[count]) count++;
    char **next = settings = calloc(count + 1, sizeof *settings);
    if (!next) abort();
    for (size_t i = 0; i < count; i++)
        if (!strncmp(environ[i], VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) &&
            !(*next++ = strdup(environ[i])))
            abort();
}

// The constructor of another library may come here before any of ours has run.
char *const *startup_settings(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, copy_settings);
    return settings;
}

const char *heddle_process_setting(const char *variable) {
    return environment_value(startup_settings(), variable);
}
