// The findings of a run: merged by site, suppressed on request, printed, and written as SARIF.
#pragma once
#include "cli/values.h"

typedef struct {
    json_t *kept, *suppressed; // in the order found
    json_t *by_site;
    json_t *rules;       // of suppression
    json_t *host_frames; // by where a call returns to
} Findings;

enum { SHOWN_FINDINGS = 20 };

Findings findings_begin(const Options *options);
// It prints a new finding to standard error, and returns false for one that is suppressed.
bool findings_add(Findings *findings, json_t *finding);
void findings_show(Findings *findings, json_t *finding); // the same, for one that has been merged
void findings_summarise(const Findings *findings, FILE *out);
void findings_free(Findings *findings);

// suppressions.c
void suppressions_read(json_t *rules, const char *path);
bool is_suppressed(const json_t *rules, const json_t *finding);

// host_calls.c. Turns the addresses of a finding's "calls" into its stack.
void place_host_calls(json_t *known, json_t *finding);

// sarif.c
void write_sarif(const char *path, const Findings *findings);
