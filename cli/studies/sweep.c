// heddle sweep: plans the points, and runs those that have no result yet.
#include "cli/studies/sweep.h"

#include "cli/values.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum { MAX_POINTS = 100000 };

static void finish_point(const Sweep *sweep, pid_t *children) {
    for (;;) {
        pid_t child;
        int status = finish_child(&child);
        for (size_t point = 0; point < sweep->point_count; point++) {
            if (children[point] != child) continue;
            children[point] = 0;
            point_finish(sweep, point, status);
            return;
        }
    }
}

// The next text overwrites the line.
static void show_progress(const Sweep *sweep, time_t start, size_t done, size_t wanted) {
    FILE *terminal = sweep->options->supervision.terminal;
    double minutes = difftime(time(NULL), start) / 60;
    if (!terminal || minutes == 0) return;
    if (done < wanted)
        fprintf(terminal, "heddle: %zu of %zu points, %.1f min left", done, wanted,
                minutes * (double)(wanted - done) / (double)done);
    fputs("\033[K\r", terminal);
}

static void run_here(const Sweep *sweep, size_t first, size_t end) {
    cpu_set_t cores;
    unsigned jobs = sweep->options->jobs, running = 0;
    if (!jobs) jobs = sched_getaffinity(0, sizeof cores, &cores) ? 1 : (unsigned)CPU_COUNT(&cores);
    pid_t *children = checked(calloc(sweep->point_count + 1, sizeof *children));
    size_t wanted = 0, done = 0;
    for (size_t point = first; point < end; point++) wanted += !point_is_done(sweep, point);
    time_t start = time(NULL);
    for (size_t point = first; point < end || running;) {
        if (point == end || running == jobs) {
            finish_point(sweep, children), running--;
            show_progress(sweep, start, ++done, wanted);
            continue;
        }
        if (!point_is_done(sweep, point)) children[point] = point_start(sweep, point), running++;
        point++;
    }
    free(children);
}

static char *trimmed(char *text) {
    text += strspn(text, " ");
    for (char *end = text + strlen(text); end > text && end[-1] == ' ';) *--end = '\0';
    return text;
}

static Dimension dimension_of(const Options *options, const char *text) {
    text += strspn(text, " ");
    Dimension dimension = {checked(strdup(text))};
    char *rest = strchr(dimension.name, '=');
    if (!rest || rest == dimension.name) refuse(NULL, "--vary needs NAME=A,B,...; not '%s'", text);
    *rest++ = '\0';
    trimmed(dimension.name);
    for (char *value; (value = strsep(&rest, ","));) {
        if (!*(value = trimmed(value)))
            refuse(NULL, "--vary %s has an empty value", dimension.name);
        for (size_t i = 0; i < dimension.values.count; i++)
            if (!strcmp(dimension.values.items[i], value))
                refuse(NULL, "--vary %s has %s twice", dimension.name, value);
        add_word(&dimension.values, value);
    }
    bool is_used = strchr(dimension.name, '.') || !strcmp(dimension.name, "gpu");
    for (const char **word = options->arguments.items; *word; word++)
        for (const char *at = *word; *at; at++)
            is_used |= after_placeholder(at, dimension.name) != NULL;
    if (!is_used)
        refuse(NULL, "'%s' is no SECTION.KEY, and the command has no {%s}", dimension.name,
               dimension.name);
    return dimension;
}

static Sweep plan(const Options *options) {
    const char *command = options->arguments.count ? *options->arguments.items : "";
    if (!options->varies.count || !options->out ||
        (strcmp(command, "run") != 0 && strcmp(command, "exec") != 0))
        refuse(NULL,
               "a sweep needs --vary, --out, and then `run` or `exec`; try `heddle sweep --help`");
    Sweep sweep = {options, checked(calloc(options->varies.count, sizeof(Dimension))),
                   options->varies.count, 1};
    for (size_t i = 0; i < sweep.dimension_count; i++) {
        sweep.dimensions[i] = dimension_of(options, options->varies.items[i]);
        for (size_t j = 0; j < i; j++)
            if (!strcmp(sweep.dimensions[i].name, sweep.dimensions[j].name))
                refuse(NULL, "%s is varied twice", sweep.dimensions[i].name);
        if ((sweep.point_count *= sweep.dimensions[i].values.count) > MAX_POINTS)
            refuse(NULL, "a sweep may have at most %d points", MAX_POINTS);
    }
    if (options->point > sweep.point_count)
        refuse(NULL, "--point must be below %zu", sweep.point_count);
    sweep.names = checked(calloc(sweep.point_count + 1, sizeof *sweep.names));
    for (size_t point = 0; point < sweep.point_count; point++)
        if (!options->point || point == options->point - 1)
            sweep.names[point] = point_name(&sweep, point);
    return sweep;
}

static void prepare_folder(const Sweep *sweep, size_t first, size_t end) {
    static const char *const names[] = {TABLE_NAME, PLOT_NAME, SCRIPT_NAME};
    const char *folder = sweep->options->out;
    char *points = formatted("%s/points", folder);
    if ((mkdir(folder, 0777) && errno != EEXIST) || (mkdir(points, 0777) && errno != EEXIST))
        refuse(folder, "cannot make this folder: %s", strerror(errno));
    free(points);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char *path = formatted("%s/%s", folder, names[i]);
        if (sweep->options->slurm || strcmp(names[i], SCRIPT_NAME) != 0) claim_output(path);
        free(path);
    }
    for (size_t point = first; point < end; point++) point_claim_files(sweep, point);
}

static void drop_stale_results(const Sweep *sweep, size_t first, size_t end) {
    char *first_cause = NULL;
    size_t count = 0;
    for (size_t point = first; point < end; point++) {
        char *cause = point_drop_if_stale(sweep, point);
        count += cause != NULL;
        if (first_cause)
            free(cause);
        else
            first_cause = cause;
    }
    if (!first_cause) return;
    fprintf(stderr, "heddle: %zu earlier result%s out of date; ", count,
            count == 1 ? " is" : "s are");
    print_text(stderr, first_cause);
    fputs(" has changed\n", stderr);
    free(first_cause);
}

int command_sweep(const Options *options) {
    Sweep sweep = plan(options);
    size_t first = options->point ? options->point - 1 : 0,
           end = options->point ? options->point : sweep.point_count, before = 0, done = 0;
    prepare_folder(&sweep, first, end);
    drop_stale_results(&sweep, first, end);
    for (size_t point = first; point < end; point++) before += point_is_done(&sweep, point);
    if (options->slurm && !options->point)
        run_on_slurm(&sweep);
    else
        run_here(&sweep, first, end);
    for (size_t point = first; point < end; point++) done += point_is_done(&sweep, point);
    if (!options->point) {
        write_sweep(&sweep);
        printf("%zu of %zu points are done, %zu of them earlier; see %s/table.csv and plot.svg\n",
               done, end, before, options->out);
        if (before && !strcmp(*options->arguments.items, "exec"))
            puts("Use a new folder if the program's own data files or variables have changed "
                 "since.");
    }
    for (size_t i = 0; i < sweep.dimension_count; i++)
        free(sweep.dimensions[i].name), free(sweep.dimensions[i].values.items);
    for (size_t i = 0; i < sweep.point_count; i++) free(sweep.names[i]);
    free(sweep.dimensions), free(sweep.names);
    return done < end - first ? EXIT_FINDINGS : 0;
}
