// heddle correlate: predictions against measurements.
#include "cli/studies/completeness.h"
#include "cli/studies/exports.h"
#include "cli/studies/matching.h"
#include "cli/studies/plot.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CORRELATION_VERSION = 1, SHOWN_LAUNCHES = 10, SHOWN_NAME_BYTES = 100 };

// --max-error needs so much of the launches, and of their time, on each side of each pair of files.
enum { LEAST_PERCENT_COMPARED = 80 };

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

static json_t *report_agreement(FILE *out, const Plot *plot, size_t pair_count) {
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
    if (a.without_error) fprintf(out, " (%zu measured as 0 have no error)", a.without_error);
    if (plot->count < pair_count) fprintf(out, " (%zu have no value)", pair_count - plot->count);
    fputc('\n', out);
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

static double percent_of_time(Share share) {
    return share.nanoseconds > 0 ? 100 * (share.compared_nanoseconds / share.nanoseconds) : 0;
}

static bool is_enough(Share share) {
    return 100 * share.compared_launches >= LEAST_PERCENT_COMPARED * share.launches &&
           percent_of_time(share) >= LEAST_PERCENT_COMPARED;
}

static json_t *share_value(Share share) {
    return json_pack("{s:I,s:I,s:o?}", "launches", (json_int_t)share.launches, "compared",
                     (json_int_t)share.compared_launches, "percent_of_time",
                     json_real(percent_of_time(share)));
}

// Counts, by kernel, the launches whose time is n/a. Returns whether the file is about times at
// all.
static bool count_missing_times(const json_t *measured, json_t *missing) {
    bool has_times = false;
    const json_t *launch;
    size_t i;
    json_array_foreach (measured, i, launch) {
        if (json_object_get(launch, "lacks_time")) add_to(missing, text_at(launch, "kernel"), 1);
        has_times |= json_object_get(launch, "lacks_time") || metric_of(launch, TIME_METRIC) > 0;
    }
    return has_times;
}

static void join_pair(json_t *all, json_t *result, json_t *measured, const char *const *paths) {
    Coverage coverage =
        match_launches(result, measured, json_object_get(all, "pairs"),
                       json_object_get(all, "unpredicted"), json_object_get(all, "unmeasured"));
    if (!count_missing_times(measured, json_object_get(all, "without_time"))) return;
    char *flaw = why_incomplete(result);
    json_array_append_new(
        json_object_get(all, "coverage"),
        json_pack("{s:o,s:o,s:o,s:o,s:I,s:b,s:o*}", "result", text_value(paths[0]), "measurements",
                  text_value(paths[1]), "measured", share_value(coverage.measured), "predicted",
                  share_value(coverage.predicted), "estimates", (json_int_t)coverage.estimates,
                  "is_enough", is_enough(coverage.measured) && is_enough(coverage.predicted),
                  "incomplete", flaw ? text_value(flaw) : NULL));
    free(flaw);
}

static void print_share(FILE *out, const json_t *coverage, const char *side, const char *file_key) {
    const json_t *share = json_object_get(coverage, side);
    if (number_at(share, "compared") == number_at(share, "launches")) return;
    print_name(out, text_at(coverage, file_key));
    fprintf(out, ": %.0f of %.0f %s launches were compared, with %.1f%% of the time\n",
            number_at(share, "compared"), number_at(share, "launches"), side,
            number_at(share, "percent_of_time"));
}

static void print_coverage(FILE *out, const json_t *coverage) {
    print_share(out, coverage, "measured", "measurements");
    print_share(out, coverage, "predicted", "result");
    if (number_at(coverage, "estimates") > 0) {
        print_name(out, text_at(coverage, "result"));
        fprintf(out, ": %.0f of the predictions are estimates from a sample\n",
                number_at(coverage, "estimates"));
    }
    if (json_object_get(coverage, "incomplete")) {
        print_name(out, text_at(coverage, "result"));
        fputs(": this run is incomplete: ", out);
        print_text(out, text_at(coverage, "incomplete"));
        fputc('\n', out);
    }
}

// Says why not, where it does not.
static bool passes_gate(const json_t *all, const Plot *time, double max_error) {
    double mean = agreement_of(time->points, time->count).mean;
    bool passes = mean <= max_error;
    if (!passes)
        fprintf(stderr, "heddle: the mean error of time is %.2f%%, which is above %g%%\n", mean,
                max_error);
    const json_t *coverage;
    size_t i;
    json_array_foreach (json_object_get(all, "coverage"), i, coverage) {
        bool is_complete = !json_object_get(coverage, "incomplete");
        if (is_complete && json_is_true(json_object_get(coverage, "is_enough"))) continue;
        passes = false;
        fputs("heddle: --max-error cannot pass ", stderr);
        print_name(stderr, text_at(coverage, "result"));
        if (is_complete)
            fprintf(stderr,
                    ": too little was compared. It needs %d%% of the launches and of the time on "
                    "both sides, so choose the same launches for both\n",
                    LEAST_PERCENT_COMPARED);
        else
            fputs(": that run is incomplete\n", stderr);
    }
    return passes;
}

static json_t *join_files(const Options *options, json_t *results, FILE *out) {
    json_t *all = checked(json_pack("{s:i,s:{},s:{},s:{},s:{},s:{},s:[],s:[]}", "version",
                                    CORRELATION_VERSION, "gpus", "agreement", "unpredicted",
                                    "unmeasured", "without_time", "coverage", "pairs")),
           *evidence;
    for (const char **paths = options->arguments.items; *paths; paths += 2) {
        json_t *result = read_result(paths[0]), *measured = read_export(paths[1], options);
        join_pair(all, result, measured, paths);
        // Two results may name one GPU, and only one have changed its keys.
        json_t *gpus = json_object_get(all, "gpus");
        if (!*evidence_note(text_at(gpus, text_at(result, "gpu"))))
            json_object_set_new(gpus, text_at(result, "gpu"),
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
    const json_t *coverages = json_object_get(all, "coverage");
    for (size_t i = 0; i < json_array_size(coverages); i++)
        print_coverage(out, json_array_get(coverages, i));
    if (count) fputs("launches     mean   median     90th    worst  Pearson Spearman\n", out);
    for (size_t i = 0; i < count; i++)
        json_object_set_new(
            json_object_get(all, "agreement"), plots[i].title,
            report_agreement(out, &plots[i], json_array_size(json_object_get(all, "pairs"))));
    if (has_time) print_worst(out, plots);
    print_unmatched(out, json_object_get(all, "unpredicted"),
                    "measured, but not predicted in that shape");
    print_unmatched(out, json_object_get(all, "unmeasured"), "predicted, but not measured");
    print_unmatched(out, json_object_get(all, "without_time"), "listed with a time of n/a");
    fflush(out);
    if (!count)
        refuse(NULL, json_array_size(json_object_get(all, "pairs"))
                         ? "the two sides have no counter in common, nor a time"
                         : "no launch matched; only those that ran with --timing can");
    if (options->has_max_error && !has_time)
        refuse(
            NULL,
            "--max-error needs measured times, and the launches that matched have only counters");
    if (options->plot) write_plots(options->plot, plots, count);
    if (options->json) write_json(options->json, all);
    if (options->html) write_page(options->html, results, all, plots, count);
    bool fails = options->has_max_error && !passes_gate(all, plots, options->max_error);
    for (size_t i = 0; i < count; i++) free(plots[i].points);
    free(plots), json_decref(all), json_decref(results);
    return fails ? EXIT_FINDINGS : 0;
}
