// Collects the records of a run into its result, from which every report is made.
#pragma once
#include "cli/findings/findings.h"
#include "cli/reports/timeline.h"

typedef struct {
    const Options *options;
    Findings findings;
    json_t *launches;  // kept only where a file needs them
    json_t *totals;    // by kernel
    json_t *notes;     // as the keys of an object, so that each stands once
    json_t *files;     // the same
    json_t *refusals;  // of launches, by kernel and reason
    json_t *ending;    // the `exit_status` or the `signal` of a program
    Timeline timeline; // opened by its first event
} Report;

Report report_begin(const Options *options);

// These take a launch, an event or a finding. A finding is printed at once, to standard error; they
// return false for one that is suppressed.
bool report_add(Report *report, const char *record); // as JSON
bool report_add_value(Report *report, json_t *record);
bool report_lost_record(Report *report);
bool report_own_finding(Report *report, const char *kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// A sentence for the summary, about something that a reader of the result should know.
void report_note(Report *report, const char *format, ...) __attribute__((format(printf, 2, 3)));
// The file of a program, or of kernels, that the run has used.
void report_file(Report *report, const char *path);
void report_refused_launch(Report *report, const char *kernel, const char *error,
                           const char *reason, uint64_t times);

// Prints the summary, and writes the files asked for. True for a finding, or a kernel that was
// stopped.
bool report_end(Report *report, const heddle_gpu *gpu, FILE *text);
