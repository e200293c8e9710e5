#include "cli/reports/report.h"

#include "cli/reports/result.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

Report report_begin(const Options *options) {
    check_outputs(options);
    return (Report){.options = options,
                    .findings = findings_begin(options),
                    .launches = checked(json_array()),
                    .totals = checked(json_object()),
                    .notes = checked(json_object()),
                    .files = checked(json_object()),
                    .refusals = checked(json_object()),
                    .ending = checked(json_object())};
}

static Timeline *timeline_of(Report *report) {
    if (!report->timeline.numbers) report->timeline = timeline_open(report->options->timeline);
    return &report->timeline;
}

static bool keeps_launches(const Options *options) {
    return options->json || options->csv || options->html;
}

bool report_add_value(Report *report, json_t *record) {
    if (json_object_get(record, "kind")) return findings_add(&report->findings, record);
    if (json_object_get(record, "track")) {
        if (report->options->timeline) timeline_add(timeline_of(report), record);
    } else {
        totals_add(report->totals, record);
        if (keeps_launches(report->options)) json_array_append(report->launches, record);
    }
    return true;
}

bool report_add(Report *report, const char *record) {
    json_t *value = checked(json_loads(record, 0, NULL));
    bool counts = report_add_value(report, value);
    json_decref(value);
    return counts;
}

bool report_own_finding(Report *report, const char *kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = formatted_list(format, arguments);
    va_end(arguments);
    char *record = checked(heddle_finding_json(&(heddle_finding){kind, message, .count = 1}));
    bool counts = report_add(report, record);
    free(record);
    free(message);
    return counts;
}

bool report_lost_record(Report *report) {
    return report_own_finding(
        report, "cut-short",
        "a launch or a finding is missing from this report, because its "
        "process was killed or ran out of memory while it was being recorded");
}

void report_note(Report *report, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *note = formatted_list(format, arguments);
    va_end(arguments);
    json_object_set_new_nocheck(report->notes, note, text_value(note));
    free(note);
}

void report_file(Report *report, const char *path) {
    json_object_set_new_nocheck(report->files, path, text_value(path));
}

void report_refused_launch(Report *report, const char *kernel, const char *error,
                           const char *reason, uint64_t times) {
    char *key = formatted("%s\n%s\n%s", kernel, error, reason);
    json_int_t count =
        (json_int_t)number_at(json_object_get(report->refusals, key), "count") + (json_int_t)times;
    json_object_set_new_nocheck(report->refusals, key,
                                json_pack("{s:o,s:o,s:o,s:I}", "kernel", text_value(kernel),
                                          "error", text_value(error), "message", text_value(reason),
                                          "count", count));
    free(key);
}

// Operations a second, when each instruction of a kind does so many.
static double peak_of(const heddle_gpu *gpu, const char *kind, const char *interval,
                      double operations) {
    static const char *const units[] = {"alu", "fma", "fp16", "fp64", "xu", "tensor"};
    return operations * gpu_value(gpu, "units", units[gpu_value(gpu, kind, "unit")]) /
           gpu_value(gpu, kind, interval) * gpu_value(gpu, "gpu", "sm_count") *
           gpu_value(gpu, "gpu", "clock_mhz") * 1e6;
}

static json_t *peaks_of(const heddle_gpu *gpu) {
    enum { FMA = 2 * 32, MMA = 2 * 4096, PASCAL = 60, VOLTA = 70, HOPPER = 90 };
    uint32_t sm = gpu_value(gpu, "gpu", "compute_capability");
    json_t *peaks = checked(json_object());
    add_to(peaks, "dram", dram_bytes_per_second(gpu));
    add_to(peaks, "issue",
           32e6 * gpu_value(gpu, "sm", "schedulers") / gpu_value(gpu, "sm", "issue_cycles") *
               gpu_value(gpu, "gpu", "sm_count") * gpu_value(gpu, "gpu", "clock_mhz"));
    add_to(peaks, "fp64", peak_of(gpu, "f64", "interval_cycles", FMA));
    add_to(peaks, "fp32", peak_of(gpu, "f32", "interval_cycles", FMA));
    if (sm >= PASCAL) add_to(peaks, "fp16", peak_of(gpu, "f16", "interval_cycles", 2 * FMA));
    if (sm >= VOLTA)
        add_to(peaks, "tensor",
               peak_of(gpu, "tensor", sm == HOPPER ? "wgmma_cycles" : "interval_cycles", MMA));
    return peaks;
}

static json_t *describe_device(const heddle_gpu *gpu, const Options *options) {
    json_t *settings = checked(json_array());
    for (size_t i = 0; i < options->sets.count; i++)
        json_array_append_new(settings, text_value(options->sets.items[i]));
    json_t *device = checked(json_pack("{s:o,s:o,s:o}", "name", text_value(heddle_gpu_name(gpu)),
                                       "settings", settings, "peaks", peaks_of(gpu)));
    static const char *const keys[] = {"compute_capability", "sm_count", "clock_mhz",
                                       "launch_overhead_ns"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        json_object_set_new(device, keys[i], json_integer(gpu_value(gpu, "gpu", keys[i])));
    return device;
}

// It frees the object.
static json_t *values_of(json_t *object) {
    json_t *values = checked(json_array()), *value;
    const char *key;
    json_object_foreach (object, key, value) json_array_append(values, value);
    json_decref(object);
    return values;
}

static json_t *result_of(Report *report, const heddle_gpu *gpu) {
    const Options *options = report->options;
    json_t *kernels = totals_list(report->totals);
    json_t *result = checked(json_pack(
        "{s:i,s:o,s:s,s:o,s:o,s:o,s:o,s:O}", "version", RESULT_VERSION, "gpu",
        text_value(options->gpu), "evidence", evidence_word(gpu), "program",
        text_value(basename(*options->arguments.items)), "device", describe_device(gpu, options),
        "launches", report->launches, "kernels", kernels, "findings", report->findings.kept));
    json_object_set_new(result, "build", json_string(heddle_build()));
    json_object_update_new(result, report->ending);
    json_object_set_new(result, "files", values_of(report->files));
    json_object_set_new(result, "notes", values_of(report->notes));
    json_object_set_new(result, "refused_launches", values_of(report->refusals));
    if (keeps_launches(options)) json_object_set_new(result, "sources", source_excerpts(kernels));
    diagnose(result);
    return result;
}

bool report_end(Report *report, const heddle_gpu *gpu, FILE *text) {
    const Options *options = report->options;
    json_t *result = result_of(report, gpu), *kernels = json_object_get(result, "kernels");
    bool has_findings = json_array_size(report->findings.kept), has_run = json_array_size(kernels),
         has_failed = has_findings || sum_at(kernels, "stopped") > 0;
    print_summary(result, text);
    if (has_run && options->timing && sum_at(kernels, "timed") == 0 && !has_failed)
        fputs("heddle: no launch was chosen for timing\n", text);
    findings_summarise(&report->findings, text);
    if (has_run && options->checking.checks && !json_object_size(report->findings.by_site))
        fputs("the checks found nothing\n", text);

    // Only now is it known which files a program has started or loaded.
    size_t i;
    const json_t *file;
    json_array_foreach (json_object_get(result, "files"), i, file)
        claim_input(json_string_value(file));
    if (options->json) write_json(options->json, result);
    if (options->timeline) timeline_close(timeline_of(report));
    if (options->sarif) write_sarif(options->sarif, &report->findings);
    if (options->csv) write_csv(options->csv, result);
    json_t *results = checked(json_pack("[o]", result));
    if (options->html) write_html(options->html, results, NULL);
    json_decref(results);
    findings_free(&report->findings);
    return has_failed;
}
