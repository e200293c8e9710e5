// What a run came to, on one screen.
#include "cli/reports/result.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMNS = 100, MOST_BRIEF = 10, MOST_DETAILED = 2, MOST_ROWS = 7 };

Phrase say_seconds(double seconds) {
    Phrase said;
    double scale = seconds < 1e-3 ? 1e6 : seconds < 1 ? 1e3 : 1;
    snprintf(said.text, sizeof said.text, "%.2f %s", seconds * scale,
             scale == 1e6   ? "us"
             : scale == 1e3 ? "ms"
                            : "s");
    return said;
}

static void print_size(FILE *out, const char *what, const json_t *size) {
    size_t shown = 3;
    while (shown > 1 && json_number_value(json_array_get(size, shown - 1)) == 1) shown--;
    for (size_t i = 0; i < shown; i++)
        fprintf(out, "%s%.0f", i ? "," : what, json_number_value(json_array_get(size, i)));
}

static void print_launches(FILE *out, const json_t *kernel) {
    double launches = number_at(kernel, "launches"), timed = number_at(kernel, "timed");
    print_clipped(out, text_at(kernel, "kernel"), COLUMNS);
    if (launches > 1) {
        fprintf(out, "\n  %.0f launches", launches);
        if (timed > 0 && timed < launches) fprintf(out, ", %.0f of them timed", timed);
    } else {
        print_size(out, "\n  grid ", json_object_get(json_object_get(kernel, "longest"), "grid"));
        print_size(out, ", block ", json_object_get(json_object_get(kernel, "longest"), "block"));
    }
    fprintf(out, ": %.0f warp instructions%s\n", number_at(kernel, "warp_instructions"),
            number_at(kernel, "stopped") > 0 ? ", then it was stopped" : "");
}

static void print_memory(FILE *out, const json_t *kernel) {
    double loads = metric_of(kernel, "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"),
           sectors = metric_of(kernel, "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"),
           hits = metric_of(kernel, "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit.sum"),
           conflicts =
               metric_of(kernel, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum") +
               metric_of(kernel, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum") +
               metric_of(kernel, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_atom.sum");
    fprintf(
        out, "  memory     DRAM %.1f GB/s",
        (metric_of(kernel, "dram__bytes_read.sum") + metric_of(kernel, "dram__bytes_write.sum")) /
            number_at(kernel, "seconds") / 1e9);
    if (loads > 0 && sectors > 0)
        fprintf(out, "; %.1f sectors a global load, %.0f%% from L1", sectors / loads,
                100 * hits / sectors);
    if (conflicts > 0) fprintf(out, "; %.0f bank conflicts", conflicts);
    fputc('\n', out);
}

static void print_line(FILE *out, const json_t *line) {
    enum { NAME_COLUMNS = 24 };
    fprintf(out, "  %3.0f%%       ", 100 * number_at(line, "share"));
    if (json_object_get(line, "file")) {
        print_clipped(out, basename(text_at(line, "file")), NAME_COLUMNS);
        fprintf(out, ":%.0f, ", number_at(line, "line"));
    } else {
        fprintf(out, "PTX line %.0f, ", number_at(line, "ptx_line"));
    }
    print_clipped(out, text_at(line, "instruction"), NAME_COLUMNS);
    fprintf(out, ": %s\n", text_at(line, "cause"));
}

static void print_timing(FILE *out, const json_t *kernel, const json_t *result) {
    fprintf(out, "  time       %s on ", say_seconds(number_at(kernel, "seconds")).text);
    print_clipped(out, gpu_name_in(result), COLUMNS / 3);
    fprintf(out, " (%.0f cycles)", number_at(kernel, "cycles"));
    if (number_at(kernel, "uncertainty") > 0)
        fprintf(out, "; an estimate, good to about %.0f%%",
                ceil(100 * number_at(kernel, "uncertainty")));
    fprintf(
        out, "\n  bound by   %s\n  occupancy  %.0f%% achieved; %.0f%% possible, limited by %s\n",
        text_at(kernel, "bound"),
        metric_of(kernel, "sm__warps_active.avg.pct_of_peak_sustained_active"),
        metric_of(kernel, "sm__maximum_warps_per_active_cycle_pct"), text_at(kernel, "limiter"));
    print_memory(out, kernel);
    const json_t *lines = json_object_get(kernel, "costliest");
    for (size_t i = 0; i < json_array_size(lines); i++) print_line(out, json_array_get(lines, i));
}

static void print_kernel(FILE *out, const json_t *kernel, const json_t *result) {
    print_launches(out, kernel);
    if (number_at(kernel, "seconds") > 0) print_timing(out, kernel, result);
}

static void print_rest(FILE *out, size_t count, size_t shown) {
    if (count > shown)
        fprintf(out, "and %zu more kernels; --json and --html have them all\n", count - shown);
}

static void print_table(FILE *out, const json_t *kernels) {
    enum { NAME_COLUMNS = 36, BOUND_COLUMNS = 32 };
    double total = sum_at(kernels, "seconds");
    fprintf(out, "%10s share launches  %-*s  kernel\n", "time", BOUND_COLUMNS, "bound by");
    for (size_t i = 0; i < json_array_size(kernels) && i < MOST_ROWS; i++) {
        const json_t *kernel = json_array_get(kernels, i);
        const char *bound = text_at(kernel, "bound");
        double seconds = number_at(kernel, "seconds");
        fprintf(out, "%10s %4.0f%% %8.0f  %-*.*s  ",
                seconds > 0 ? say_seconds(seconds).text : "untimed", 100 * seconds / total,
                number_at(kernel, "launches"), BOUND_COLUMNS, (int)strcspn(bound, ",:"), bound);
        print_clipped(out, text_at(kernel, "kernel"), NAME_COLUMNS);
        fputc('\n', out);
    }
    print_rest(out, json_array_size(kernels), MOST_ROWS);
    fprintf(out, "%10s in all\n\n", say_seconds(total).text);
}

static void print_refusals(FILE *out, const json_t *refusals) {
    size_t i;
    const json_t *refusal;
    json_array_foreach (refusals, i, refusal) {
        // Each kernel is named, but not with each of many reasons.
        if (i >= MOST_BRIEF &&
            !strcmp(text_at(refusal, "kernel"), text_at(json_array_get(refusals, i - 1), "kernel")))
            continue;
        double count = number_at(refusal, "count");
        print_clipped(out, text_at(refusal, "kernel"), COLUMNS);
        fprintf(out, count == 1 ? "\n  %.0f launch was" : "\n  %.0f launches were", count);
        fputs(" refused with ", out);
        print_text(out, text_at(refusal, "error"));
        fputs(": ", out);
        print_text(out, text_at(refusal, "message"));
        fputc('\n', out);
    }
}

static void print_notes(FILE *out, const json_t *notes) {
    size_t count = json_array_size(notes);
    for (size_t i = 0; i < count && i < MOST_BRIEF; i++) {
        fputs("note: ", out);
        print_text(out, json_string_value(json_array_get(notes, i)) ?: "");
        fputc('\n', out);
    }
    if (count > MOST_BRIEF)
        fprintf(out, "and %zu more notes; --json has them all\n", count - MOST_BRIEF);
}

static double time_of(const json_t *kernel) { return number_at(kernel, "seconds"); }
static double work_of(const json_t *kernel) { return number_at(kernel, "warp_instructions"); }

void print_summary(const json_t *result, FILE *out) {
    json_t *all = json_object_get(result, "kernels");
    size_t count = json_array_size(all);
    bool is_timed = sum_at(all, "seconds") > 0,
         fits = count <= (is_timed ? MOST_DETAILED : MOST_BRIEF);
    json_t *kernels = fits ? json_incref(all) : ranked(all, is_timed ? time_of : work_of);
    if (is_timed && !fits) print_table(out, kernels);
    for (size_t i = 0; i < (fits ? count : is_timed ? 1 : MOST_BRIEF); i++)
        print_kernel(out, json_array_get(kernels, i), result);
    if (!is_timed) print_rest(out, count, MOST_BRIEF);
    if (!count) fputs("heddle: no kernel ran\n", out);
    print_refusals(out, json_object_get(result, "refused_launches"));
    print_notes(out, json_object_get(result, "notes"));
    if (sum_at(all, "skipped_blocks") > 0)
        fprintf(out, "%.0f blocks were not run, so the results are wrong\n",
                sum_at(all, "skipped_blocks"));
    const char *note = evidence_note(text_at(result, "evidence"));
    if (is_timed && *note)
        print_clipped(out, gpu_name_in(result), COLUMNS / 3), fprintf(out, "%s\n", note);
    json_decref(kernels);
}
