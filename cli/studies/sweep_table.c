// Gathers the results of a sweep: a row for each point, with the totals of its timed launches.
#include "cli/studies/matching.h"
#include "cli/studies/plot.h"
#include "cli/studies/sweep.h"
#include "cli/studies/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Sums add up; anything else is averaged over time.
static double total_of(const json_t *result, const char *name, bool is_metric) {
    double total = 0, seconds = 0;
    const json_t *launch;
    size_t i;
    bool adds = !is_metric || has_suffix(name, ".sum");
    json_array_foreach (json_object_get(result, "launches"), i, launch) {
        const json_t *holder = is_metric ? json_object_get(launch, "metrics") : launch;
        if (is_metric && holder && !json_object_get(holder, name))
            refuse(NULL, "there is no metric '%s'; a point's result lists them", name);
        total += number_at(holder, name) * (adds ? 1 : number_at(launch, "seconds"));
        seconds += number_at(launch, "seconds");
    }
    return adds || seconds == 0 ? total : total / seconds;
}

static double uncertainty_of(const json_t *result) {
    double doubt = 0;
    const json_t *launch;
    size_t i;
    json_array_foreach (json_object_get(result, "launches"), i, launch)
        doubt += number_at(json_object_get(launch, "estimate"), "uncertainty") *
                 number_at(launch, "seconds");
    return doubt > 0 ? doubt / total_of(result, "seconds", false) : 0;
}

static size_t timed_launches(const json_t *result) {
    size_t count = 0, i;
    const json_t *launch;
    json_array_foreach (json_object_get(result, "launches"), i, launch)
        count += json_object_get(launch, "seconds") != NULL;
    return count;
}

static char *label_of(const Sweep *sweep, size_t point) {
    char *label = formatted("%s", "");
    for (size_t i = 1; i < sweep->dimension_count; i++) {
        char *longer = formatted("%s%s%s=%s", label, i > 1 ? " " : "", sweep->dimensions[i].name,
                                 value_at(sweep, point, i));
        free(label);
        label = longer;
    }
    return label;
}

static bool is_numeric(const Words *values) {
    char *rest = "";
    bool is_finite = true;
    for (size_t i = 0; !*rest && i < values->count; i++)
        is_finite &= isfinite(strtod(values->items[i], &rest)) != 0;
    return is_finite && !*rest;
}

// Returns whether the point's description has measurements of its own behind it.
static bool add_point(const Sweep *sweep, size_t point, FILE *out, Plot *plots) {
    const Words *metrics = &sweep->options->metrics;
    char *path = point_file(sweep, point, "json");
    json_t *result = read_result(path);
    double x = plots->categories ? (double)(point % sweep->dimensions->values.count)
                                 : strtod(value_at(sweep, point, 0), NULL);
    const char *label = label_of(sweep, point);
    for (size_t i = 0; i <= metrics->count; i++) {
        double y = total_of(result, i ? metrics->items[i - 1] : "seconds", i);
        plots[i].points[plots[i].count++] = (Point){x, y, label};
        fprintf(out, ",%.12g", y);
    }
    fprintf(out, ",%.0f,%.3g,", total_of(result, "cycles", false), uncertainty_of(result));
    write_text_field(out, text_at(result, "evidence"));
    bool has_evidence = !strcmp(text_at(result, "evidence"), "own");
    fprintf(out, ",points/%s.json,%zu", sweep->names[point], timed_launches(result));
    json_decref(result), free(path);
    return has_evidence;
}

void write_sweep(const Sweep *sweep) {
    const Words *metrics = &sweep->options->metrics, *first = &sweep->dimensions->values;
    char *table = formatted("%s/" TABLE_NAME, sweep->options->out),
         *picture = formatted("%s/" PLOT_NAME, sweep->options->out), *text;
    Plot *plots = checked(calloc(metrics->count + 1, sizeof *plots));
    size_t length;
    FILE *out = checked(open_memstream(&text, &length));
    for (size_t i = 0; i < sweep->dimension_count; i++)
        fputs(i ? "," : "", out), write_text_field(out, sweep->dimensions[i].name);
    for (size_t i = 0; i <= metrics->count; i++) {
        plots[i] = (Plot){"", sweep->dimensions->name, i ? metrics->items[i - 1] : "seconds",
                          checked(calloc(sweep->point_count + 1, sizeof(Point))),
                          .categories = is_numeric(first) ? NULL : first->items};
        fputc(',', out), write_text_field(out, plots[i].y_name);
    }
    fputs(",cycles,uncertainty,evidence,result,launches\n", out);
    for (size_t point = 0; point < sweep->point_count; point++) {
        for (size_t i = 0; i < sweep->dimension_count; i++)
            fputs(i ? "," : "", out), write_text_field(out, value_at(sweep, point, i));
        if (!point_is_done(sweep, point))
            for (size_t i = 0; i < metrics->count + 6; i++) fputc(',', out);
        else if (!add_point(sweep, point, out, plots))
            plots->title = "a GPU here has no measured times of its own behind it";
        fputc('\n', out);
    }
    fclose(out);
    Output output = open_output(table);
    fwrite(text, 1, length, output.stream);
    close_output(&output);
    write_plots(picture, plots, metrics->count + 1);
    for (size_t i = 0; i < plots->count; i++) free((char *)plots->points[i].label);
    for (size_t i = 0; i <= metrics->count; i++) free(plots[i].points);
    free(plots), free(table), free(picture), free(text);
}
