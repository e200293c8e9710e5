// heddle correlate: predictions against measurements.
#include "cli/studies/exports.h"
#include "cli/studies/matching.h"
#include "cli/studies/plot.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CORRELATION_VERSION = 1, SHOWN_LAUNCHES = 10, SHOWN_NAME_BYTES = 100 };

static int worst_first(const void *left, const void *right) {
    const Point *a = left, *b = right;
    double first = fabs(error_of(*a)), second = fabs(error_of(*b));
    return first != second ? (first < second) - (first > second) : strcmp(a->label, b->label);
}

static Plot plot_of(json_t *pairs, const char *metric) {
    bool is_time = !strcmp(metric, TIME_METRIC);
    Plot plot = {is_time ? "time" : metric, is_time ? "measured, us" : "measured",
                 is_time ? "predicted, us" : "predicted",
                 checked(calloc(json_array_size(pairs) + 1, sizeof(Point))), .is_scatter = true};
    json_t *pair;
    size_t i;
    json_array_foreach (pairs, i, pair) {
        const json_t *measured = json_object_get(json_object_get(pair, "measured"), metric),
                     *predicted = json_object_get(json_object_get(pair, "predicted"), metric);
        double unit = is_time ? 1000 : 1;
        if (measured && predicted)
            plot.points[plot.count++] =
                (Point){json_number_value(measured) / unit, json_number_value(predicted) / unit,
                        text_at(pair, "kernel")};
    }
    if (is_time) qsort(plot.points, plot.count, sizeof(Point), worst_first);
    return plot;
}

// Time comes first, then the counters that both sides have.
static Plot *plots_of(json_t *pairs, size_t *count) {
    json_t *names = checked(json_pack("{s:s}", TIME_METRIC, TIME_METRIC)), *pair, *value;
    const char *key;
    size_t i;
    Words metrics = {0};
    add_word(&metrics, TIME_METRIC);
    json_array_foreach (pairs, i, pair)
        json_object_foreach (json_object_get(pair, "predicted"), key, value)
            if (!json_object_get(names, key) &&
                json_object_get(json_object_get(pair, "measured"), key))
                json_object_set_new(names, key, json_true()), add_word(&metrics, key);
    Plot *plots = checked(calloc(metrics.count + 1, sizeof *plots));
    for (*count = i = 0; i < metrics.count; i++) {
        plots[*count] = plot_of(pairs, metrics.items[i]);
        plots[*count].count ? (void)++*count : free(plots[*count].points);
    }
    json_decref(names), free(metrics.items);
    return plots;
}

static void print_name(FILE *out, const char *name) { print_clipped(out, name, SHOWN_NAME_BYTES); }

static json_t *report_agreement(FILE *out, const Plot *plot) {
    static const char *const keys[] = {"mean_error",  "median_error", "p90_error",
                                       "worst_error", "pearson",      "spearman"};
    Agreement a = agreement_of(plot->points, plot->count);
    double figures[] = {a.mean, a.median, a.ninetieth, a.worst, a.pearson, a.spearman};
    json_t *object = checked(json_pack("{s:I}", "launches", (json_int_t)plot->count));
    fprintf(out, "%8zu", plot->count);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        json_object_set_new(object, keys[i],
                            isfinite(figures[i]) ? json_real(figures[i]) : json_null());
        fprintf(out,
                isnan(figures[i])          ? "        -"
                : strstr(keys[i], "error") ? " %7.1f%%"
                                           : " %8.3f",
                figures[i]);
    }
    fputs("  ", out), print_name(out, plot->title);
    fprintf(out, a.without_error ? " (%zu measured as 0 have no error)\n" : "\n", a.without_error);
    return object;
}

static void print_worst(FILE *out, const Plot *time) {
    fputs("\n   error  predicted us  measured us  kernel, the worst first\n", out);
    for (const Point *point = time->points;
         point < time->points + time->count && point < time->points + SHOWN_LAUNCHES; point++) {
        fprintf(out, "%+7.1f%% %13.2f %12.2f  ", error_of(*point), point->y, point->x);
        print_name(out, point->label), fputc('\n', out);
    }
}

static void print_unmatched(FILE *out, json_t *counts, const char *what) {
    const char *kernel;
    json_t *count;
    if (json_object_size(counts)) fprintf(out, "\nLaunches that were %s:\n", what);
    json_object_foreach (counts, kernel, count) {
        fprintf(out, "%8.0f  ", json_number_value(count));
        print_name(out, kernel), fputc('\n', out);
    }
}

static json_t *join_files(const Options *options, json_t *results, FILE *out) {
    json_t *all =
               checked(json_pack("{s:i,s:{},s:{},s:{},s:{},s:[]}", "version", CORRELATION_VERSION,
                                 "gpus", "agreement", "unpredicted", "unmeasured", "pairs")),
           *evidence;
    for (const char **paths = options->arguments.items; *paths; paths += 2) {
        json_t *result = read_result(paths[0]), *measured = read_export(paths[1], options);
        match_launches(result, measured, json_object_get(all, "pairs"),
                       json_object_get(all, "unpredicted"), json_object_get(all, "unmeasured"));
        json_object_set_new(json_object_get(all, "gpus"), text_at(result, "gpu"),
                            json_string(text_at(result, "evidence")));
        if (options->html) rework_result(result, paths[0]), json_array_append(results, result);
        json_decref(result), json_decref(measured);
    }
    const char *gpu;
    json_object_foreach (json_object_get(all, "gpus"), gpu, evidence) {
        fputs("Predicted for ", out), print_name(out, gpu);
        fprintf(out, "%s\n", evidence_note(json_string_value(evidence)));
    }
    return all;
}

static void write_page(const char *path, const json_t *results, const json_t *all,
                       const Plot *plots, size_t count) {
    json_t *correlation = checked(json_array());
    for (const Plot *plot = plots; plot < plots + count; plot++) {
        json_t *points = checked(json_array());
        for (const Point *point = plot->points; point < plot->points + plot->count; point++)
            json_array_append_new(points, json_pack("{s:f,s:f,s:s}", "x", point->x, "y", point->y,
                                                    "label", point->label));
        json_array_append_new(
            correlation, json_pack("{s:s,s:O,s:o}", "title", plot->title, "agreement",
                                   json_object_get(json_object_get(all, "agreement"), plot->title),
                                   "points", points));
    }
    write_html(path, results, correlation);
    json_decref(correlation);
}

int command_correlate(const Options *options) {
    if (!options->arguments.count || options->arguments.count % 2)
        refuse(NULL, "`heddle correlate` takes a result and then its measurements; try `heddle "
                     "correlate --help`");
    check_outputs(options);
    FILE *out = writes_standard_output(options) ? stderr : stdout;
    json_t *results = checked(json_array()), *all = join_files(options, results, out);
    size_t count;
    Plot *plots = plots_of(json_object_get(all, "pairs"), &count);
    bool has_time = count && !strcmp(plots->title, "time");
    if (count) fputs("launches     mean   median     90th    worst  Pearson Spearman\n", out);
    for (size_t i = 0; i < count; i++)
        json_object_set_new(json_object_get(all, "agreement"), plots[i].title,
                            report_agreement(out, &plots[i]));
    if (has_time) print_worst(out, plots);
    print_unmatched(out, json_object_get(all, "unpredicted"),
                    "measured, but not predicted in that shape");
    print_unmatched(out, json_object_get(all, "unmeasured"), "predicted, but not measured");
    fflush(out);
    if (!count)
        refuse(NULL, json_array_size(json_object_get(all, "pairs"))
                         ? "the two sides have no counter in common"
                         : "no launch matched; only those that ran with --timing can");
    if (options->has_max_error && !has_time)
        refuse(NULL, "--max-error needs measured times, and these are only counters");
    if (options->plot) write_plots(options->plot, plots, count);
    if (options->json) write_json(options->json, all);
    if (options->html) write_page(options->html, results, all, plots, count);
    double mean = agreement_of(plots->points, plots->count).mean;
    bool fails = options->has_max_error && mean > options->max_error;
    if (fails)
        fprintf(stderr, "heddle: the mean error of time is %.2f%%, which is above %g%%\n", mean,
                options->max_error);
    for (size_t i = 0; i < count; i++) free(plots[i].points);
    free(plots), json_decref(all), json_decref(results);
    return fails ? EXIT_FINDINGS : 0;
}
