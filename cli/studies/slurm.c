// Runs the points of a sweep as job arrays. The nodes must see the same files as this machine.
#include "cli/inputs.h"
#include "cli/studies/sweep.h"

#include <stdlib.h>
#include <wordexp.h>

// Slurm allows indices up to 1,000 by default.
enum { ARRAY_TASKS = 1000 };

static void write_quoted(FILE *out, const char *prefix, const char *word) {
    fprintf(out, " %s'", prefix);
    for (; *word; word++) *word == '\'' ? fputs("'\\''", out) : fputc(*word, out);
    fputc('\'', out);
}

// Its arguments are the points of the array's tasks.
static char *write_script(const Options *options) {
    char *path = formatted("%s/" SCRIPT_NAME, options->out);
    Output script = open_output(path);
    fputs("#!/bin/sh\nshift \"$SLURM_ARRAY_TASK_ID\"\nexec", script.stream);
    write_quoted(script.stream, "", own_path());
    fputs(" sweep --point \"$1\"", script.stream);
    write_quoted(script.stream, "--out=", options->out);
    for (const char **vary = options->varies.items; *vary; vary++)
        write_quoted(script.stream, "--vary=", *vary);
    fputs(" --", script.stream);
    for (const char **word = options->arguments.items; *word; word++)
        write_quoted(script.stream, "", *word);
    fputc('\n', script.stream);
    close_output(&script);
    return path;
}

// The end of sbatch would leave its job running, so a shell cancels that when it is told to end.
// $0 is a file for the job's number, which may be followed by ";CLUSTER".
static const char SUBMITTER[] = "cancel() { IFS=';' read -r job cluster <\"$0\" && scancel "
                                "${cluster:+\"--clusters=$cluster\"} \"$job\"; exit 1; }\n"
                                "trap 'trap \"\" INT TERM HUP QUIT; cancel' INT TERM HUP QUIT\n"
                                "\"$@\" >\"$0\" & wait $!";

static void submit(const Options *options, const wordexp_t *given, const char *script,
                   Words *points) {
    char *array = formatted(options->jobs ? "--array=0-%zu%%%u" : "--array=0-%zu",
                            points->count - 1, options->jobs);
    char *job_file = scratch_file("job");
    const char *start[] = {"sh",
                           "-c",
                           SUBMITTER,
                           job_file,
                           "sbatch",
                           "--wait",
                           "--parsable",
                           "--job-name=heddle",
                           "--output=/dev/null",
                           array};
    Words command = {0};
    add_words(&command, start, sizeof start / sizeof *start);
    add_words(&command, (const char *const *)given->we_wordv, given->we_wordc);
    add_word(&command, "--");
    add_word(&command, script);
    add_words(&command, points->items, points->count);
    int status = run_child(&command, NULL, NULL);
    free(job_file);
    if (status)
        fprintf(stderr,
                "heddle: sbatch ended with status %d; a point that ran has its log in %s/points\n",
                status, options->out);
    while (points->count) free((char *)points->items[--points->count]);
    free(command.items), free(array);
}

void run_on_slurm(const Sweep *sweep) {
    if (!is_on_path("sbatch")) refuse("sbatch", "cannot run it: it is not on the PATH");
    wordexp_t given;
    if (wordexp(sweep->options->slurm, &given, WRDE_NOCMD))
        refuse(NULL, "--slurm needs options of sbatch, quoted as in a shell; not '%s'",
               sweep->options->slurm);
    char *script = write_script(sweep->options);
    Words points = {0};
    for (size_t point = 0; point < sweep->point_count; point++) {
        if (!point_is_done(sweep, point)) {
            point_stamp(sweep, point);
            add_word(&points, formatted("%zu", point));
        }
        if (points.count == ARRAY_TASKS || (points.count && point + 1 == sweep->point_count))
            submit(sweep->options, &given, script, &points);
    }
    wordfree(&given), free(points.items), free(script);
}
