// Reads the pages of `ncu --csv`, the tables of `nvprof --csv`, and plain tables. The first pass
// over a file only learns its decimal mark.
#include "cli/studies/exports.h"

#include "cli/studies/table.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL_COLUMN "kernel name|kernel|name"

// The labels of ncu's details page, and nvprof's names.
static const struct {
    const char *alias, *metric;
    double scale;
} aliases[] = {
    {"Duration", TIME_METRIC, 1},
    {"Elapsed Cycles", "gpc__cycles_elapsed.max", 1},
    {"SM Active Cycles", "sm__cycles_active.avg", 1},
    {"DRAM Throughput", "dram__throughput.avg.pct_of_peak_sustained_elapsed", 1},
    {"L2 Hit Rate", "lts__t_sector_hit_rate.pct", 1},
    {"Executed Instructions", "smsp__inst_executed.sum", 1},
    {"Registers Per Thread", "launch__registers_per_thread", 1},
    {"Shared Memory Configuration Size", "launch__shared_mem_config_size", 1},
    {"Waves Per SM", "launch__waves_per_multiprocessor", 1},
    {"Block Limit SM", "launch__occupancy_limit_blocks", 1},
    {"Block Limit Registers", "launch__occupancy_limit_registers", 1},
    {"Block Limit Shared Mem", "launch__occupancy_limit_shared_mem", 1},
    {"Block Limit Warps", "launch__occupancy_limit_warps", 1},
    {"Theoretical Occupancy", "sm__maximum_warps_per_active_cycle_pct", 1},
    {"Achieved Occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active", 1},
    {"dram__sectors_read.sum", "dram__bytes_read.sum", 32},
    {"dram__sectors_write.sum", "dram__bytes_write.sum", 32},
    {"inst_executed", "smsp__inst_executed.sum", 1},
    {"achieved_occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active", 100},
    {"inst_executed_global_loads", "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", 1},
    {"inst_executed_global_stores", "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum", 1},
    {"gld_transactions", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", 1},
    {"gst_transactions", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", 1},
    {"shared_load_transactions", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum", 1},
    {"shared_store_transactions", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum", 1},
    {"l2_read_transactions", "lts__t_sectors_op_read.sum", 1},
    {"l2_write_transactions", "lts__t_sectors_op_write.sum", 1},
    {"dram_read_transactions", "dram__bytes_read.sum", 32},
    {"dram_write_transactions", "dram__bytes_write.sum", 32},
    {"dram_read_bytes", "dram__bytes_read.sum", 1},
    {"dram_write_bytes", "dram__bytes_write.sum", 1},
    {"thread_inst_executed", "smsp__thread_inst_executed.sum", 1},
};

typedef struct {
    Decimals decimals;
    bool is_learning;
    json_t *launches, *by_key;
    json_t *units; // by column, from the row under the header
    size_t units_header_line;
} Reading;

static bool has(const Words *header, const char *names) { return column_of(header, names) >= 0; }

static bool is_header(const Words *fields) {
    return has(fields, KERNEL_COLUMN) && has(fields, "seconds|process id|avg|duration|stream");
}

static double nanoseconds_in(const char *unit) {
    static const char *const units[][2] = {
        {"ns", "nsecond"}, {"us", "usecond"}, {"ms", "msecond"}, {"s", "second"}};
    for (int i = 0; i < 4; i++)
        if (!strcasecmp(unit, units[i][0]) || !strcasecmp(unit, units[i][1])) return pow(1000, i);
    return NAN;
}

// Of a unit such as Kbyte/block, Ghz or MB/s, in any letter case.
static double prefix_of(const char *unit) {
    static const char prefixes[] = "kmgt";
    const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
    bool has_prefix = prefix && !fnmatch("@(b|byte?(s)|hz|cycle|sector|inst|request)?(/*)",
                                         unit + 1, FNM_EXTMATCH | FNM_CASEFOLD);
    return has_prefix ? pow(1000, (double)(prefix - prefixes + 1)) : 1;
}

static double scale_of(const Row *row, const char *metric, const char *unit) {
    if (strcmp(metric, TIME_METRIC) != 0) return prefix_of(unit);
    if (isnan(nanoseconds_in(unit)))
        refuse(row->path, "line %zu: a duration needs a unit of time, not '%s'", row->line, unit);
    return nanoseconds_in(unit);
}

// A launch has a whole number of these, so what looks like a decimal mark must group digits.
static char usual_mark(const Row *row, const char *text, const char *unit) {
    if (!has(row->header, "process id"))
        return row->separator == ',' && !strchr(text, ',') ? '.' : 0;
    bool counts =
        !has(row->header, "average") && (nanoseconds_in(unit) == 1 || !strcasecmp(unit, "byte") ||
                                         !strcasecmp(unit, "sector") || !strcasecmp(unit, "inst"));
    return (char)(!counts ? 0 : strchr(text, ',') ? '.' : ',');
}

static void take_metric(const Reading *reading, const Row *row, json_t *launch, const char *metric,
                        const char *text, const char *unit, double scale) {
    double value = read_number(&reading->decimals, row, text, usual_mark(row, text, unit));
    if (!isnan(value)) value *= scale * scale_of(row, metric, unit);
    bool is_time = !strcmp(metric, TIME_METRIC);
    if (is_time && !strcasecmp(text, "n/a"))
        json_object_set_new(launch, "lacks_time", json_true());
    else if (is_time && !(value > 0 && isfinite(value)))
        refuse(row->path, "line %zu: a duration must be a number above 0, not '%s'", row->line,
               text);
    else if (isfinite(value))
        json_object_set_new(json_object_get(launch, "metrics"), metric, json_real(value));
}

static void take_value(Reading *reading, const Row *row, json_t *launch, const char *name,
                       const char *text, const char *unit) {
    double scale = 1;
    if (reading->is_learning) {
        decimals_learn(&reading->decimals, row, text);
        return;
    }
    for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++) {
        if (strcasecmp(name, aliases[i].alias) != 0) continue;
        name = aliases[i].metric;
        scale = aliases[i].scale;
    }
    if (!strstr(name, "__")) return;
    char *metric = lowercase(name);
    take_metric(reading, row, launch, metric, text, unit, scale);
    free(metric);
}

static void take_size(json_t *launch, const char *key, const char *x, const char *y,
                      const char *z) {
    json_int_t size[3] = {strtoll(x + (*x == '('), NULL, 10), strtoll(y, NULL, 10),
                          strtoll(z, NULL, 10)};
    if (size[0] > 0 && size[1] > 0 && size[2] > 0)
        json_object_set_new(launch, key, json_pack("[I,I,I]", size[0], size[1], size[2]));
}

static void take_triple(json_t *launch, const char *key, const char *text) {
    const char *y = strchr(text, ','), *z = y ? strchr(y + 1, ',') : NULL;
    if (z) take_size(launch, key, text, y + 1, z + 1);
}

// Rows with the same key are about one launch. Without one, each row is.
static json_t *launch_of(Reading *reading, const Row *row, const char *kind, bool has_key) {
    const char *kernel = field_of(row, KERNEL_COLUMN);
    char *key = formatted("%s %s %s %s %s", field_of(row, "id"), field_of(row, "process id"),
                          kernel, field_of(row, "grid size"), field_of(row, "block size"));
    json_t *launch = has_key ? json_object_get(reading->by_key, key) : NULL;
    if (!launch) {
        launch = json_pack("{s:s,s:s,s:{}}", "kernel", kernel, "kind", kind, "metrics");
        if (!launch) refuse(row->path, "line %zu is not text in UTF-8", row->line);
        take_triple(launch, "grid", field_of(row, "grid size"));
        take_triple(launch, "block", field_of(row, "block size"));
        take_size(launch, "grid", field_of(row, "grid x"), field_of(row, "grid y"),
                  field_of(row, "grid z"));
        take_size(launch, "block", field_of(row, "block x"), field_of(row, "block y"),
                  field_of(row, "block z"));
        json_object_set_nocheck(reading->by_key, key, launch);
        json_array_append_new(reading->launches, launch);
    }
    free(key);
    return launch;
}

static const char *unit_of(const Reading *reading, int column) {
    const char *unit = json_string_value(json_array_get(reading->units, (size_t)column));
    return unit ? unit : "";
}

static void take_columns(Reading *reading, const Row *row) {
    json_t *launch = launch_of(reading, row, "launch", false);
    for (size_t i = 0; i < row->header->count && i < row->fields.count; i++)
        if (strchr(row->header->items[i], '_') || !strcasecmp(row->header->items[i], "Duration"))
            take_value(reading, row, launch, row->header->items[i], row->fields.items[i],
                       unit_of(reading, (int)i));
}

static void take_plain_row(Reading *reading, const Row *row) {
    if (!*field_of(row, KERNEL_COLUMN)) refuse(row->path, "line %zu has no kernel", row->line);
    for (size_t i = row->header->count; i < row->fields.count; i++)
        if (*row->fields.items[i])
            refuse(row->path,
                   "line %zu has more fields than the header; quote what has a '%c' in it",
                   row->line, row->separator);
    take_value(reading, row, launch_of(reading, row, "row", false), TIME_METRIC,
               field_of(row, "seconds"), "s");
}

// Only the first row without a kernel has them. A later one is the program's own output.
static void take_units(Reading *reading, const Row *row) {
    if (reading->units_header_line == row->header_line) return;
    reading->units_header_line = row->header_line;
    json_array_clear(reading->units);
    for (size_t i = 0; i < row->fields.count; i++)
        json_array_append_new(reading->units, json_string_nocheck(row->fields.items[i]));
}

static void take_row(void *context, const Row *row) {
    Reading *reading = context;
    const Words *header = row->header;
    const char *kernel = field_of(row, KERNEL_COLUMN),
               *metric = field_of(row, "metric name|event name");
    if (has(header, "seconds")) {
        take_plain_row(reading, row);
    } else if (row->fields.count < 3 || *kernel == '[' ||
               !strcasecmp(field_of(row, "type"), "API calls")) {
        return; // the program's own output, a copy, or time on the host
    } else if (!*kernel) {
        take_units(reading, row);
    } else if (has(header, "metric name|event name")) {
        if (*metric)
            take_value(
                reading, row,
                launch_of(reading, row, has(header, "metric value") ? "launch" : "mean", true),
                metric, field_of(row, "metric value|average|avg"), field_of(row, "metric unit"));
    } else if (has(header, "avg")) {
        take_value(reading, row, launch_of(reading, row, "mean", true), TIME_METRIC,
                   field_of(row, "avg"), unit_of(reading, column_of(header, "avg")));
    } else {
        take_columns(reading, row);
    }
}

json_t *read_export(const char *path, const Options *options) {
    Reading reading = {decimals_given(options), true, checked(json_array()), checked(json_object()),
                       checked(json_array())};
    // A pipe can be read only once.
    Contents contents = read_file(path, MAX_TABLE_BYTES);
    if (!read_table(path, &contents, is_header, take_row, &reading))
        refuse(path, "this is not the CSV of ncu or nvprof, nor a table with the columns `kernel` "
                     "and `seconds`");
    json_array_clear(reading.launches), json_object_clear(reading.by_key),
        json_array_clear(reading.units);
    reading.is_learning = false;
    reading.units_header_line = 0;
    read_table(path, &contents, is_header, take_row, &reading);
    if (!json_array_size(reading.launches)) refuse(path, "it has no launch");
    free_contents(&contents);
    json_decref(reading.by_key), json_decref(reading.units);
    return reading.launches;
}
