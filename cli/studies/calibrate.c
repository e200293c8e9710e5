// heddle calibrate. Each microbenchmark names the key that it measures. Keys are fitted one at a
// time, in the order of the file, since a later benchmark may also depend on an earlier key.
#include "cli/children.h"
#include "cli/reports/result.h"
#include "cli/studies/completeness.h"
#include "cli/studies/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A key goes no further than this many times from its start, nor to where nothing follows it.
enum { FURTHEST = 16 };
enum { FITTED_PERCENT = 10 }; // a key with a larger error does not count as fitted
#define CLOSE_ENOUGH 0.005

typedef struct {
    const Options *options;
    heddle_gpu *gpu;
    Decimals decimals;
    bool is_learning;
    json_t *keys;      // each with its benchmarks and their measured values
    json_t *facts;     // keys that the file gives outright
    json_t *simulated; // by benchmark, in the last run
    size_t rows_without_key;
} Calibration;

typedef struct {
    uint32_t value;
    double bias, error; // the mean of log(simulated / measured), and of the error in percent
} Trial;

static bool is_header(const Words *fields) {
    return column_of(fields, "benchmark") >= 0 && column_of(fields, "value") >= 0 &&
           column_of(fields, "key") >= 0;
}

static bool is_wanted(const Options *options, const char *key) {
    bool wanted = !options->fits.count;
    for (size_t i = 0; i < options->fits.count; i++)
        wanted |= !strcasecmp(options->fits.items[i], key);
    return wanted && *key;
}

static double value_in(const Row *row, const Decimals *decimals) {
    const char *text = field_of(row, "value");
    return read_number(decimals, row, text, row->separator == ',' && !strchr(text, ',') ? '.' : 0);
}

static void add_measurement(Calibration *c, const Row *row, const char *key, double value) {
    const char *name = field_of(row, "benchmark");
    if (!*name) refuse(row->path, "line %zu has no benchmark", row->line);
    bool is_fact = !strcasecmp(name, key);
    if (is_fact) name = key;
    if (!is_fact && !json_object_get(c->keys, key))
        json_object_set_new(c->keys, key, json_object());
    json_t *known = is_fact ? c->facts : json_object_get(c->keys, key);
    if (json_object_get(known, name) && number_at(known, name) != value)
        refuse(row->path, "line %zu gives '%s' a second value; keep one of them, or their mean",
               row->line, name);
    if (json_object_set_new(known, name, json_real(value)))
        refuse(row->path, "line %zu is not text in UTF-8", row->line);
}

static void take_measured(void *context, const Row *row) {
    Calibration *c = context;
    const char *text = field_of(row, "value");
    if (c->is_learning) {
        decimals_learn(&c->decimals, row, text);
        c->rows_without_key += !*field_of(row, "key");
        return;
    }
    if (!is_wanted(c->options, field_of(row, "key"))) return;
    double value = value_in(row, &c->decimals);
    if (!(value > 0))
        refuse(row->path, "line %zu: a value must be a number above 0, not '%s'", row->line, text);
    char *key = lowercase(field_of(row, "key"));
    add_measurement(c, row, key, value);
    free(key);
}

// What is no number is left out, and then missed by name.
static void take_simulated(void *context, const Row *row) {
    Decimals decimals = {0};
    decimals_learn(&decimals, row, field_of(row, "value"));
    json_object_set_new(context, field_of(row, "benchmark"), json_real(value_in(row, &decimals)));
}

static uint32_t value_of(const heddle_gpu *gpu, const char *key) {
    char *section = checked(strdup(key)), *name = strchrnul(section, '.');
    if (*name) *name++ = '\0';
    uint32_t value = gpu_value(gpu, section, name);
    free(section);
    return value;
}

static bool set_key(heddle_gpu *gpu, const char *key, double value, const char *source) {
    char *assignment = formatted("%s=%.0f (%s)", key, value, source);
    heddle_status status = heddle_gpu_set(gpu, assignment);
    free(assignment);
    return !status;
}

static void save(const heddle_gpu *gpu, const char *path) {
    Output output = open_output(path);
    heddle_gpu_write(gpu, output.stream);
    close_output(&output);
}

// A benchmark whose kernel did not run may still print a value.
static void check_complete(const char *program, const char *result_path) {
    json_t *result = read_result(result_path);
    char *flaw = why_incomplete(result);
    if (flaw) refuse(program, "it failed under Heddle: %s", flaw);
    json_decref(result);
}

static void simulate(Calibration *c, json_t *benchmarks) {
    const Words *arguments = &c->options->arguments;
    char *description = scratch_file("trial.ini"), *output = scratch_file("trial.csv"),
         *errors = scratch_file("trial.log"), *result = scratch_file("trial.json");
    const char *start[] = {own_path(),  "exec",   "--timing", "--gpu",
                           description, "--json", result,     "--"},
               *name;
    Words command = {0};
    json_t *value;
    add_words(&command, start, sizeof start / sizeof *start);
    add_words(&command, arguments->items + 1, arguments->count - 1);
    json_object_foreach (benchmarks, name, value) add_word(&command, name);
    save(c->gpu, description);
    int status = run_child(&command, output, errors);
    Contents contents = read_file(status ? errors : output, MAX_TABLE_BYTES);
    if (status) {
        fwrite(contents.data, 1, contents.size, stderr);
        refuse(arguments->items[1], "it failed under Heddle, with status %d", status);
    }
    check_complete(arguments->items[1], result);
    json_object_clear(c->simulated);
    read_table(output, &contents, is_header, take_simulated, c->simulated);
    free_contents(&contents);
    free(command.items);
    free(description);
    free(output);
    free(errors);
    free(result);
}

// The error is infinite for a value that the description does not allow.
static Trial try_value(Calibration *c, const char *key, uint32_t value) {
    json_t *benchmarks = json_object_get(c->keys, key), *measured;
    const char *name;
    Trial trial = {value};
    if (!set_key(c->gpu, key, value, "trial") || heddle_gpu_check(c->gpu))
        return (Trial){value, NAN, INFINITY};
    simulate(c, benchmarks);
    json_object_foreach (benchmarks, name, measured) {
        double ratio = number_at(c->simulated, name) / json_number_value(measured),
               count = (double)json_object_size(benchmarks);
        if (!(ratio > 0))
            refuse(c->options->arguments.items[1], "it gave no value for the benchmark '%s'", name);
        trial.bias += log(ratio) / count;
        trial.error += 100 * fabs(ratio - 1) / count;
    }
    return trial;
}

static bool is_better(Trial a, Trial b) { return fabs(a.bias) < fabs(b.bias); }

// Goes one way in growing steps until the bias changes sign, and then closes in on its zero.
static Trial search(Calibration *c, const char *key, Trial near, int direction) {
    Trial far = near;
    double most = FURTHEST * (near.value + 1.0), least = floor((double)near.value / FURTHEST);
    for (uint64_t step = near.value / 8 + 1; far.bias * near.bias > 0; step *= 2) {
        near = far;
        uint32_t next = (uint32_t)fmin(fmax(near.value + direction * (double)step, least),
                                       fmin(most, UINT32_MAX));
        if (next == near.value) return near;
        far = try_value(c, key, next);
        if (isnan(far.bias) && step > 1)
            far = try_value(c, key, direction > 0 ? near.value + 1 : near.value - 1);
        if (!(far.bias * near.bias <= 0) && !is_better(far, near)) return near;
    }
    while (labs((long)far.value - near.value) > 1 &&
           fmin(fabs(near.bias), fabs(far.bias)) > CLOSE_ENOUGH / 4) {
        double low = fmin(near.value, far.value), high = fmax(near.value, far.value),
               margin = ceil((high - low) / 8),
               zero = near.value +
                      ((double)far.value - near.value) * near.bias / (near.bias - far.bias);
        Trial middle =
            try_value(c, key, (uint32_t)fmin(fmax(round(zero), low + margin), high - margin));
        if (isnan(middle.bias)) break;
        *(middle.bias * near.bias > 0 ? &near : &far) = middle;
    }
    return is_better(far, near) ? far : near;
}

// Gives the error that is left, in percent.
static double fit(Calibration *c, const char *key, FILE *out) {
    char *before = scratch_file("before.ini");
    save(c->gpu, before);
    Trial start = try_value(c, key, value_of(c->gpu, key)), best = start;
    for (int direction = 1;
         direction >= -1 && best.value == start.value && fabs(start.bias) > CLOSE_ENOUGH;
         direction -= 2)
        best = search(c, key, start, start.bias < 0 ? direction : -direction);
    heddle_gpu_free(c->gpu);
    require(heddle_gpu_load(before, &c->gpu));
    char *source = formatted("fit: within %.1f%% of its microbenchmarks", best.error);
    if (best.value != start.value) set_key(c->gpu, key, best.value, source);
    fprintf(out, "%-32s %8u %8u %8.1f%% %8.1f%%%s\n", key, start.value, best.value, start.error,
            best.error, best.value == start.value ? "" : "  changed");
    fflush(out);
    free(source), free(before);
    return best.error;
}

static void take_facts(const Calibration *c, FILE *out) {
    const char *key;
    json_t *value;
    json_object_foreach (c->facts, key, value) {
        uint32_t before = value_of(c->gpu, key);
        if (before == round(json_number_value(value))) continue;
        if (!set_key(c->gpu, key, json_number_value(value), "measurement: the device"))
            require(HEDDLE_BAD_INPUT);
        fprintf(out, "%-32s %8u %8u %20s changed\n", key, before, value_of(c->gpu, key), "");
    }
    require(heddle_gpu_check(c->gpu));
}

static void fit_all(Calibration *c, FILE *out) {
    const char *key;
    json_t *benchmarks;
    size_t count = json_object_size(c->keys), missed = 0;
    if (!count) return;
    json_object_foreach (c->keys, key, benchmarks)
        if (fit(c, key, out) > FITTED_PERCENT) missed++;
    if (missed)
        fprintf(out, "%zu of the %zu keys could not be fitted to within %d%%\n", missed, count,
                FITTED_PERCENT);
    if (missed == count) {
        require(heddle_gpu_set(c->gpu, "gpu.evidence=none (heddle calibrate fitted no key)"));
        return;
    }
    char *evidence = formatted("gpu.evidence=own (fit: heddle calibrate, %zu of %zu keys)",
                               count - missed, count);
    require(heddle_gpu_set(c->gpu, evidence));
    free(evidence);
}

int command_calibrate(const Options *options) {
    if (options->arguments.count < 2 || !options->out)
        refuse(
            NULL,
            "calibrating needs measurements, --out and a program; try `heddle calibrate --help`");
    const char *path = *options->arguments.items, *key;
    check_outputs(options);
    Calibration c = {options,
                     load_gpu(options, options->gpu),
                     decimals_given(options),
                     true,
                     checked(json_object()),
                     checked(json_object()),
                     checked(json_object())};
    Contents contents = read_file(path, MAX_TABLE_BYTES);
    if (!read_table(path, &contents, is_header, take_measured, &c))
        refuse(path, "this is no table with the columns `benchmark`, `value` and `key`");
    c.is_learning = false;
    read_table(path, &contents, is_header, take_measured, &c);
    free_contents(&contents);
    for (size_t i = 0; i < options->fits.count; i++) {
        char *fitted = lowercase(options->fits.items[i]);
        if (!json_object_get(c.keys, fitted) && !json_object_get(c.facts, fitted))
            refuse(path, "no benchmark here measures %s", fitted);
        free(fitted);
    }
    if (!json_object_size(c.keys) && !json_object_size(c.facts))
        refuse(path, "no benchmark here measures a key");
    json_t *benchmarks;
    json_object_foreach (c.keys, key, benchmarks) value_of(c.gpu, key); // refuses a wrong one now

    FILE *out = writes_standard_output(options) ? stderr : stdout;
    fprintf(out, "%-32s %8s %8s %9s %9s\n", "key", "was", "is", "error was", "error is");
    take_facts(&c, out);
    fit_all(&c, out);
    if (c.rows_without_key)
        fprintf(out, "%zu of the rows name no key, and were not used\n", c.rows_without_key);
    save(c.gpu, options->out);
    json_decref(c.keys), json_decref(c.facts), json_decref(c.simulated);
    heddle_gpu_free(c.gpu);
    return 0;
}
