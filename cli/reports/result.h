// A result, as docs/formats.md describes it, and the forms in which people read one.
#pragma once
#include "cli/values.h"

enum { RESULT_VERSION = 1 };

#define OF_PEAK ".avg.pct_of_peak_sustained_elapsed"

static inline double metric_of(const json_t *holder, const char *name) {
    return number_at(json_object_get(holder, "metrics"), name);
}

static inline double volume_of(const json_t *size) {
    double volume = 1;
    for (size_t i = 0; i < 3; i++) volume *= json_number_value(json_array_get(size, i));
    return volume;
}

static inline const char *gpu_name_in(const json_t *result) {
    const char *name = text_at(json_object_get(result, "device"), "name");
    return *name ? name : text_at(result, "gpu");
}

// saved.c
json_t *read_result(const char *path);
void rework_result(json_t *result, const char *path); // before it is shown

// totals.c. `totals` has an entry for each kernel, and takes the lines and activity from a launch.
void totals_add(json_t *totals, json_t *launch);
json_t *totals_list(json_t *totals); // the `kernels` of a result; it frees `totals`

// diagnosis.c. Gives each kernel what bounds it, and each of its lines a share and a cause.
void diagnose(json_t *result);

// excerpts.c. The source around the lines that cost anything, by file.
json_t *source_excerpts(const json_t *kernels);

// summary.c
typedef struct {
    char text[48];
} Phrase;

Phrase say_seconds(double seconds);
void print_summary(const json_t *result, FILE *out);

// comparison.c. Each pair has a kernel of each of two results, or null; the costliest is first.
json_t *pair_kernels(const json_t *results);
void print_comparison(const json_t *results, const Words *paths, FILE *out);

// csv.c
void write_csv(const char *path, const json_t *result);

// html.c. `correlation` may be NULL.
void write_html(const char *path, const json_t *results, const json_t *correlation);
