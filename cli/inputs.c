#include "cli/inputs.h"

#include "runtime/process/inheritance.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    InputVisitor *visit;
    void *context;
} Visit;

char *find_on_path(const char *program) {
    char path[PATH_MAX];
    return !strchr(program, '/') && find_program(program, path) ? checked(strdup(path)) : NULL;
}

bool is_on_path(const char *program) {
    char path[PATH_MAX];
    return find_program(program, path);
}

static void visit_path(const Visit *visit, const char *path, InputKind kind) {
    if (path && *path) visit->visit(visit->context, &(CommandInput){path, kind});
}

static void visit_each(const Visit *visit, const Words *paths, InputKind kind) {
    for (size_t i = 0; i < paths->count; i++) visit_path(visit, paths->items[i], kind);
}

static void visit_description(void *visit, const char *path) {
    visit_path(visit, path, INPUT_DESCRIPTION);
}

// Those of the words from `first` on that are NAME=FILE.
static void visit_named(const Visit *visit, const Words *words, size_t first, InputKind kind) {
    for (size_t i = first; i < words->count; i++) {
        const char *equals = strchr(words->items[i], '=');
        if (equals)
            visit->visit(visit->context, &(CommandInput){equals + 1, kind, words->items[i]});
    }
}

static void visit_on_path(const Visit *visit, const char *program) {
    char *path = find_on_path(program);
    visit_path(visit, path, INPUT_PROGRAM);
    free(path);
}

// The program may be a launcher or a shell, so any word may name a further program too.
static void visit_mention(const Visit *visit, const char *word) {
    visit_path(visit, word, INPUT_MENTIONED);
    visit_on_path(visit, word);
}

static void visit_parts(const Visit *visit, const char *argument, const char *separators) {
    if (!strpbrk(argument, separators)) return;
    char *copy = checked(strdup(argument)), *rest = copy;
    while (rest) visit_mention(visit, strsep(&rest, separators));
    free(copy);
}

// FILE, --option=FILE, -oFILE, and the words of a list or of a script.
static void visit_argument(const Visit *visit, const char *argument) {
    const char *equals = strchr(argument, '=');
    visit_mention(visit, argument);
    if (equals) visit_mention(visit, equals + 1);
    if (argument[0] == '-' && argument[1] && argument[1] != '-')
        visit_path(visit, argument + 2, INPUT_MENTIONED);
    visit_parts(visit, argument, "'\"");
    visit_parts(visit, argument, " \t\n'\"`=,:;@|&<>()");
}

static void visit_program(const Visit *visit, const Words *arguments, size_t first) {
    if (first >= arguments->count) return;
    const char *program = arguments->items[first];
    if (strchr(program, '/'))
        visit_path(visit, program, INPUT_PROGRAM);
    else
        visit_on_path(visit, program);
    for (size_t i = first + 1; i < arguments->count; i++)
        visit_argument(visit, arguments->items[i]);
}

void visit_inputs(const Options *options, InputVisitor *visitor, void *context) {
    Visit visit = {visitor, context};
    const Words *arguments = &options->arguments;
    const char *first = arguments->count ? *arguments->items : NULL;
    switch (options->command) {
    case RUN:
        visit_path(&visit, first, INPUT_SOURCE);
        visit_named(&visit, arguments, 1, INPUT_BUFFER);
        break;
    case EXEC:
    case DEBUG: visit_program(&visit, arguments, 0); break;
    case CALIBRATE:
        visit_path(&visit, first, INPUT_FILE);
        visit_program(&visit, arguments, 1);
        break;
    default: visit_each(&visit, arguments, INPUT_FILE);
    }
    heddle_gpu_visit_files(options->gpu, visit_description, &visit);
    visit_each(&visit, &options->links, INPUT_SOURCE);
    visit_path(&visit, options->against, INPUT_SOURCE);
    visit_named(&visit, &options->textures, 0, INPUT_FILE);
    visit_named(&visit, &options->expects, 0, INPUT_FILE);
    visit_each(&visit, &options->suppressions, INPUT_FILE);
}
