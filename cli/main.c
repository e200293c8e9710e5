#include "cli/usage.h"

#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static bool has_refused;

// LeakSanitizer calls this at exit. A refusal exits in the middle of a command, whose live
// allocations may no longer have a pointer on the stack and would be reported as leaks.
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void) { return has_refused; }

void refuse(const char *file, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: error: ", file ? file : "heddle");
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    has_refused = true;
    exit(EXIT_BAD_INPUT);
}

static const CommandUsage *command_named(const char *name) {
    const char *names[16] = {0};
    for (const CommandUsage *usage = command_table; usage->name; usage++) {
        if (!strcmp(name, usage->name)) return usage;
        names[usage - command_table] = usage->name;
    }
    const char *meant = heddle_closest(name, names);
    if (meant) refuse(NULL, "'%s' is not a command; did you mean '%s'?", name, meant);
    refuse(NULL, "'%s' is not a command; `heddle --help` lists them", name);
}

static int run_command(int count, char **words) {
    if (!strcmp(*words, "--version")) return printf("heddle %s\n", heddle_version()) < 0;
    if (!strcmp(*words, "--help") || !strcmp(*words, "-h") || !strcmp(*words, "help")) {
        print_help(count > 1 ? command_named(words[1])->command : 0);
        return 0;
    }
    const CommandUsage *usage = command_named(*words);
    Options options = parse_options(usage->command, count, words);
    int status = usage->run(&options);
    free_options(&options);
    return status;
}

// Jansson would leave out of a report whatever it had no room for.
static void *allocate_json(size_t bytes) { return checked(malloc(bytes)); }

int main(int count, char **words) {
    if (count < 2) refuse(NULL, "which command? Try `heddle --help`");
    handle_signals();
    json_set_alloc_funcs(allocate_json, free);
    int status = run_command(count - 1, words + 1);
    if (fflush(stdout) || ferror(stdout))
        refuse(NULL, "cannot write to standard output: %s", strerror(errno));
    pass_on_interruption();
    return status;
}
