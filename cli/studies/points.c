// One point of a sweep. Its files are named after its whole command and its GPU, and its stamps say
// what else its result came from. So a sweep that is run again, or widened, reuses exactly the
// results that still apply.
#include "cli/reports/result.h"
#include "cli/studies/completeness.h"
#include "cli/studies/stamps.h"
#include "cli/studies/sweep.h"

#include <assert.h>
#include <errno.h>
#include <libiberty/hashtab.h>
#include <libiberty/libiberty.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *value_at(const Sweep *sweep, size_t point, size_t dimension) {
    for (size_t i = 0; i < dimension; i++) point /= sweep->dimensions[i].values.count;
    const Words *values = &sweep->dimensions[dimension].values;
    return values->items[point % values->count];
}

const char *after_placeholder(const char *at, const char *name) {
    size_t length = strlen(name);
    return *at == '{' && !strncmp(at + 1, name, length) && at[length + 1] == '}' ? at + length + 2
                                                                                 : NULL;
}

static char *filled_in(const Sweep *sweep, size_t point, const char *word) {
    char *text;
    size_t length;
    FILE *out = checked(open_memstream(&text, &length));
    while (*word) {
        const char *rest = NULL;
        for (size_t i = 0; !rest && i < sweep->dimension_count; i++)
            if ((rest = after_placeholder(word, sweep->dimensions[i].name)))
                fputs(value_at(sweep, point, i), out);
        if (!rest) fputc(*word, out);
        word = rest ? rest : word + 1;
    }
    fclose(out);
    return checked(text);
}

static Options options_of(const Words *words) {
    return parse_options(strcmp(*words->items, "run") ? EXEC : RUN, (int)words->count,
                         (char **)words->items);
}

// `run` or `exec` with its options. The last that sets a key wins, so the sweep's come last.
static Words words_of(const Sweep *sweep, size_t point) {
    Words given = {0}, words = {0};
    for (const char **word = sweep->options->arguments.items; *word; word++)
        add_word(&given, filled_in(sweep, point, *word));
    assert(given.items); // the plan has found `run` or `exec` there
    Options options = options_of(&given);
    size_t end = !strcmp(*given.items, "run") ? given.count : given.count - options.arguments.count;
    for (size_t i = 1; i < end; i++)
        if (!strcmp(given.items[i], "--")) end = i;
    if (options.json)
        refuse(NULL, "a sweep writes the result of each point itself, so leave out --json");
    free_options(&options);
    for (size_t i = 0; i <= given.count; i++) {
        for (size_t j = 0; i == end && j < sweep->dimension_count; j++) {
            const char *name = sweep->dimensions[j].name, *value = value_at(sweep, point, j);
            if (!strcmp(name, "gpu")) add_word(&words, formatted("--gpu=%s", value));
            if (strchr(name, '.')) add_word(&words, formatted("--set=%s=%s", name, value));
        }
        if (i < given.count) add_word(&words, given.items[i]);
    }
    free(given.items);
    return (Words){checked(words.items), words.count};
}

typedef struct {
    Words words;
    Options options;
} PointCommand;

static PointCommand command_of(const Sweep *sweep, size_t point) {
    Words words = words_of(sweep, point);
    return (PointCommand){words, options_of(&words)};
}

static void free_command(PointCommand *command) {
    free_options(&command->options);
    free_words(&command->words);
}

char *point_name(const Sweep *sweep, size_t point) {
    PointCommand command = command_of(sweep, point);
    if (!command.options.arguments.count)
        refuse(NULL, "what should each point run? Try `heddle sweep --help`");
    heddle_gpu *gpu = load_gpu(&command.options, command.options.gpu);
    char *text;
    size_t length;
    FILE *out = checked(open_memstream(&text, &length));
    heddle_gpu_write(gpu, out);
    for (size_t i = 0; i < command.words.count; i++)
        fwrite(command.words.items[i], 1, strlen(command.words.items[i]) + 1, out);
    fclose(out);
    char *name = formatted("%08x%08x", xcrc32((unsigned char *)text, (int)length, 0),
                           iterative_hash(text, length, 0));
    free(text);
    heddle_gpu_free(gpu);
    free_command(&command);
    return name;
}

char *point_file(const Sweep *sweep, size_t point, const char *suffix) {
    return formatted("%s/points/%s.%s", sweep->options->out, sweep->names[point], suffix);
}

static bool has_file(const Sweep *sweep, size_t point, const char *suffix) {
    char *path = point_file(sweep, point, suffix);
    bool exists = !access(path, F_OK);
    free(path);
    return exists;
}

static void remove_file(const Sweep *sweep, size_t point, const char *suffix) {
    char *path = point_file(sweep, point, suffix);
    if (unlink(path) && errno != ENOENT) refuse(path, "cannot remove it: %s", strerror(errno));
    free(path);
}

bool point_is_done(const Sweep *sweep, size_t point) { return has_file(sweep, point, "json"); }

void point_claim_files(const Sweep *sweep, size_t point) {
    static const char *const suffixes[] = {"json", "part", "log", "stamps"};
    PointCommand command = command_of(sweep, point);
    check_outputs(&command.options);
    free_command(&command);
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        char *path = point_file(sweep, point, suffixes[i]);
        claim_output(path);
        free(path);
    }
}

static json_t *current_stamps(const Sweep *sweep, size_t point) {
    PointCommand command = command_of(sweep, point);
    heddle_gpu *gpu = load_gpu(&command.options, command.options.gpu);
    json_t *stamps = stamps_of(&command.options, gpu);
    heddle_gpu_free(gpu);
    free_command(&command);
    return stamps;
}

// NULL where it has none.
static json_t *stored_stamps(const Sweep *sweep, size_t point) {
    char *path = point_file(sweep, point, "stamps");
    json_t *stamps = json_load_file(path, 0, NULL);
    free(path);
    return stamps;
}

static void store_stamps(const Sweep *sweep, size_t point, const json_t *stamps) {
    char *path = point_file(sweep, point, "stamps");
    write_json(path, stamps);
    free(path);
}

char *point_drop_if_stale(const Sweep *sweep, size_t point) {
    if (!point_is_done(sweep, point)) return NULL;
    json_t *stored = stored_stamps(sweep, point), *current = current_stamps(sweep, point);
    char *path = point_file(sweep, point, "json");
    json_t *result = json_load_file(path, 0, NULL);
    restamp_found_files(result, stored, current);
    json_decref(result);
    free(path);
    const char *changed = changed_stamp(stored, current);
    char *cause = changed ? checked(strdup(changed)) : NULL;
    if (cause) {
        remove_file(sweep, point, "json");
        remove_file(sweep, point, "stamps");
    }
    json_decref(stored);
    json_decref(current);
    return cause;
}

void point_stamp(const Sweep *sweep, size_t point) {
    json_t *stamps = current_stamps(sweep, point);
    store_stamps(sweep, point, stamps);
    json_decref(stamps);
}

pid_t point_start(const Sweep *sweep, size_t point) {
    // A task of a job array keeps the stamps of the machine that submitted it, which will check
    // them.
    if (!sweep->options->point || !has_file(sweep, point, "stamps")) point_stamp(sweep, point);
    remove_file(sweep, point, "part");
    Words words = words_of(sweep, point), command = {0};
    char *partial = point_file(sweep, point, "part"), *log = point_file(sweep, point, "log");
    const char *start[] = {own_path(), *words.items, "--timing", "--threads=1", "--json", partial};
    add_words(&command, start, sizeof start / sizeof *start);
    add_words(&command, words.items + 1, words.count - 1);
    pid_t child = start_child(&command, log, log);
    free(partial);
    free(log);
    free(command.items);
    free_words(&words);
    return child;
}

// Why its time would mean nothing, though it ended with status 0; or NULL.
static char *flaw_in(const char *path) {
    if (access(path, F_OK)) return formatted("it wrote no result");
    json_t *result = read_result(path);
    char *flaw = why_incomplete(result);
    if (!flaw && !(sum_at(json_object_get(result, "launches"), "seconds") > 0))
        flaw = formatted("it timed no launch");
    json_decref(result);
    return flaw;
}

// The point's stamps were written just before it started.
static void add_found_files(const Sweep *sweep, size_t point, const char *partial, json_t *stamps) {
    char *path = point_file(sweep, point, "stamps");
    json_t *result = read_result(partial);
    struct stat status;
    if (!stat(path, &status)) stamp_found_files(result, status.st_mtim, stamps);
    json_decref(result);
    free(path);
}

static void keep_result(const Sweep *sweep, size_t point, const char *partial) {
    PointCommand command = command_of(sweep, point);
    json_t *stamps = stored_stamps(sweep, point);
    size_t count = json_object_size(stamps);
    stamp_new_files(&command.options, stamps);
    add_found_files(sweep, point, partial, stamps);
    if (json_object_size(stamps) > count) store_stamps(sweep, point, stamps);
    json_decref(stamps);
    free_command(&command);
    char *result = point_file(sweep, point, "json");
    if (rename(partial, result)) refuse(result, "cannot write: %s", strerror(errno));
    free(result);
}

// A point that fails may still write a result, which does not get the name of a finished one.
void point_finish(const Sweep *sweep, size_t point, int status) {
    char *partial = point_file(sweep, point, "part"), *log = point_file(sweep, point, "log");
    char *flaw = status ? NULL : flaw_in(partial);
    if (status) {
        fprintf(stderr, "heddle: point %zu failed with status %d; see %s\n", point, status, log);
    } else if (flaw) {
        fprintf(stderr, "heddle: point %zu failed: ", point);
        print_text(stderr, flaw);
        fprintf(stderr, "; see %s\n", log);
        // The standard error of a job array's task goes nowhere.
        FILE *file = fopen(log, "ae");
        if (file) fprintf(file, "heddle: this point failed: %s\n", flaw);
        if (file) fclose(file);
    } else {
        keep_result(sweep, point, partial);
    }
    free(flaw);
    free(partial);
    free(log);
}
