// The layout of `ncu --csv --page raw --print-units base`: names, units, and a row for each launch.
#include "cli/reports/result.h"
#include "cli/studies/table.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const identifiers[] = {
    "ID",     "Process ID", "Process Name", "Host Name", "Kernel Name", "Context",
    "Stream", "Block Size", "Grid Size",    "Device",    "CC"};

static const char *unit_of(const char *metric) {
    static const char *const units[][2] = {{"*pct*", "%"},
                                           {"gpu__time_*", "ns"},
                                           {"*_cycles_*", "cycle"},
                                           {"*__bytes_*", "byte"},
                                           {"launch__shared_mem_*", "byte"},
                                           {"*_sectors*", "sector"},
                                           {"lts__t_requests*", "request"},
                                           {"smsp__inst_*", "inst"},
                                           {"*.ratio", "inst"},
                                           {"smsp__warps_*", "warp"},
                                           {"launch__registers_*", "register/thread"},
                                           {"launch__occupancy_limit_*", "block"},
                                           {"launch__thread_count", "thread"}};
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (!fnmatch(units[i][0], metric, 0)) return units[i][1];
    return "";
}

static double size_at(const json_t *launch, const char *key, size_t dimension) {
    return json_number_value(json_array_get(json_object_get(launch, key), dimension));
}

// Its own, and those that its shape gives even without timing.
static json_t *metrics_of(const json_t *launch) {
    json_t *metrics = checked(json_object());
    double blocks = volume_of(json_object_get(launch, "grid")),
           threads = volume_of(json_object_get(launch, "block"));
    add_to(metrics, "launch__block_size", threads);
    add_to(metrics, "launch__grid_size", blocks);
    add_to(metrics, "launch__thread_count", blocks * threads);
    json_object_update(metrics, json_object_get(launch, "metrics"));
    return metrics;
}

static int by_name(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void write_row(FILE *out, size_t id, const json_t *launch, const json_t *result,
                      const Words *columns) {
    double capability = number_at(json_object_get(result, "device"), "compute_capability");
    const char *process = text_at(launch, "process_name");
    fprintf(out, "\"%zu\",\"%.0f\",", id, number_at(launch, "process"));
    write_text_field(out, *process ? process : text_at(result, "program"));
    fputs(",\"127.0.0.1\",", out);
    write_text_field(out, text_at(launch, "kernel"));
    fprintf(out, ",\"0\",\"%.0f\"", number_at(launch, "stream"));
    for (const char *const *key = (const char *const[]){"block", "grid", NULL}; *key; key++)
        fprintf(out, ",\"(%.0f, %.0f, %.0f)\"", size_at(launch, *key, 0), size_at(launch, *key, 1),
                size_at(launch, *key, 2));
    fprintf(out, ",\"%.0f\",\"%.1f\"", number_at(launch, "device"), capability / 10);
    json_t *metrics = metrics_of(launch);
    for (size_t i = 0; i < columns->count; i++) {
        const json_t *value = json_object_get(metrics, columns->items[i]);
        double number = json_number_value(value);
        bool is_whole = number == floor(number) || !strcmp(unit_of(columns->items[i]), "ns");
        value ? fprintf(out, ",\"%.*f\"", is_whole ? 0 : 2, number) : fputs(",\"n/a\"", out);
    }
    fputc('\n', out);
    json_decref(metrics);
}

void write_csv(const char *path, const json_t *result) {
    json_t *launches = json_object_get(result, "launches"), *names = metrics_of(NULL), *value;
    Words columns = {0};
    const char *name;
    size_t i;
    json_array_foreach (launches, i, value)
        json_object_update(names, json_object_get(value, "metrics"));
    json_object_foreach (names, name, value) add_word(&columns, name);
    if (columns.count) qsort(columns.items, columns.count, sizeof *columns.items, by_name);

    Output output = open_output(path);
    FILE *out = output.stream;
    for (int is_units = 0; is_units < 2; is_units++) {
        for (i = 0; i < sizeof identifiers / sizeof *identifiers; i++)
            fprintf(out, "%s\"%s\"", i ? "," : "", is_units ? "" : identifiers[i]);
        for (i = 0; i < columns.count; i++)
            fputc(',', out),
                write_text_field(out, is_units ? unit_of(columns.items[i]) : columns.items[i]);
        fputc('\n', out);
    }
    json_array_foreach (launches, i, value) write_row(out, i, value, result, &columns);
    close_output(&output);
    free(columns.items), json_decref(names);
}
