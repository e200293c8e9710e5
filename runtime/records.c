// Records as JSON.
#include "runtime/heddle.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

// Paths and a kernel's own strings may hold any bytes, and JSON holds only Unicode.
static json_t *text_value(const char *text) {
    json_t *value = json_string(text ? text : "");
    char *plain = value || !text ? NULL : strdup(text);
    if (!plain) return value;
    for (char *at = plain; *at; at++)
        if (*at & 0x80) *at = '?';
    value = json_string(plain);
    free(plain);
    return value;
}

static void add_source(json_t *value, const char *file, uint32_t line) {
    if (file)
        json_object_update_new(
            value, json_pack("{s:o,s:I}", "file", text_value(file), "line", (json_int_t)line));
}

static json_t *size_value(heddle_dim3 size) {
    return json_pack("[I,I,I]", (json_int_t)size.x, (json_int_t)size.y, (json_int_t)size.z);
}

static json_t *by_size(const uint64_t *counts) {
    return json_pack("{s:I,s:I,s:I}", "32", (json_int_t)counts[0], "64", (json_int_t)counts[1],
                     "128", (json_int_t)counts[2]);
}

static void add_count(json_t *object, const char *key, uint64_t count, bool even_none) {
    if (count || even_none)
        json_object_set_new_nocheck(object, key, json_integer((json_int_t)count));
}

static json_t *named_counts(const char *(*name)(size_t), const uint64_t *counts, bool even_none) {
    json_t *object = json_object();
    for (size_t i = 0; name(i); i++) add_count(object, name(i), counts[i], even_none);
    return object;
}

// A line leaves out what is 0.
static json_t *line_value(const heddle_line *line) {
    const heddle_cost *own = &line->cost;
    json_t *cost =
        json_pack("{s:o,s:o}", "states", named_counts(heddle_state_name, own->states, false),
                  "memory_stalls", named_counts(heddle_cause_name, own->memory_stalls, false));
#define ADD(field) add_count(cost, #field, own->field, false)
    ADD(issued), ADD(executed), ADD(threads), ADD(awaited), ADD(awaited_briefly), ADD(requests),
        ADD(sectors), ADD(ideal_sectors), ADD(wavefronts), ADD(ideal_wavefronts);
    json_t *value = json_pack("{s:I,s:o,s:I,s:o}", "index", (json_int_t)line->index, "ptx_file",
                              text_value(line->ptx_file), "ptx_line", (json_int_t)line->ptx_line,
                              "ptx_text", text_value(line->ptx_text));
    add_source(value, line->file, line->line);
    json_object_set_new(value, "cost", cost);
    return value;
}

static json_t *activity_value(const heddle_launch_record *record) {
    json_t *moments = json_array();
    for (size_t i = 0; i < record->moment_count; i++) {
        const heddle_moment *at = &record->moments[i];
        json_array_append_new(moments,
                              json_pack("[I,I,I,I]", (json_int_t)at->cycle, (json_int_t)at->warps,
                                        (json_int_t)at->issued, (json_int_t)at->dram_bytes));
    }
    return moments;
}

static json_t *timing_value(const heddle_launch_record *record) {
    json_t *metrics = json_object();
    for (const heddle_metric *metric = record->metrics;
         metric < record->metrics + record->metric_count; metric++) {
        json_int_t whole = (json_int_t)metric->value;
        json_object_set_new(metrics, metric->name,
                            (double)whole == metric->value ? json_integer(whole)
                                                           : json_real(metric->value));
    }
    const heddle_transactions *transactions = &record->transactions;
    json_t *lines = json_array();
    for (size_t i = 0; i < record->line_count; i++)
        json_array_append_new(lines, line_value(&record->lines[i]));
    return json_pack("{s:I,s:f,s:f,s:{s:o,s:o,s:o},s:o,s:o,s:o,s:o,s:o}", "cycles",
                     (json_int_t)record->cycles, "seconds", record->seconds, "start_seconds",
                     record->start_seconds, "transactions", "load", by_size(transactions->load),
                     "store", by_size(transactions->store), "atomic", by_size(transactions->atomic),
                     "metrics", metrics, "states",
                     named_counts(heddle_state_name, record->cost.states, true), "memory_stalls",
                     named_counts(heddle_cause_name, record->cost.memory_stalls, true), "lines",
                     lines, "activity", activity_value(record));
}

static char *one_line(json_t *value) {
    char *line = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    return line;
}

char *heddle_launch_json(const heddle_launch_record *record) {
    json_t *value =
        json_pack("{s:o,s:o,s:o,s:b,s:I,s:I}", "kernel", text_value(record->kernel), "grid",
                  size_value(record->grid), "block", size_value(record->block), "finished",
                  record->finished, "warp_instructions", (json_int_t)record->warp_instructions,
                  "thread_instructions", (json_int_t)record->thread_instructions);
    add_count(value, "device", record->device, false);
    add_count(value, "stream", record->stream, false);
    add_count(value, "touched_bytes", record->touched_bytes, false);
    if (record->timed) json_object_update_new(value, timing_value(record));
    if (record->timed)
        json_object_set_new(value, "register_source", json_string(record->register_source));
    if (record->is_estimate)
        json_object_set_new(value, "estimate",
                            json_pack("{s:I,s:I,s:f}", "timed_blocks",
                                      (json_int_t)record->timed_blocks, "skipped_blocks",
                                      (json_int_t)record->skipped_blocks, "uncertainty",
                                      record->uncertainty));
    return one_line(value);
}

static void add_ptx(json_t *value, const heddle_frame *frame) {
    if (frame->ptx_file)
        json_object_update_new(value,
                               json_pack("{s:o,s:I}", "ptx_file", text_value(frame->ptx_file),
                                         "ptx_line", (json_int_t)frame->ptx_line));
}

static json_t *stack_value(const heddle_frame *frames, size_t depth) {
    json_t *stack = json_array();
    for (size_t i = 0; i < depth; i++) {
        json_t *frame = json_pack("{s:o}", "function", text_value(frames[i].function));
        add_ptx(frame, &frames[i]);
        add_source(frame, frames[i].file, frames[i].line);
        json_array_append_new(stack, frame);
    }
    return stack;
}

char *heddle_finding_json(const heddle_finding *finding) {
    json_t *value =
        json_pack("{s:s,s:o,s:o,s:I,s:o,s:I,s:I,s:o}", "kind", finding->kind, "message",
                  text_value(finding->message), "kernel", text_value(finding->kernel), "count",
                  (json_int_t)finding->count, "ptx_file", text_value(finding->ptx_file), "ptx_line",
                  (json_int_t)finding->ptx_line, "ptx_column", (json_int_t)finding->ptx_column,
                  "ptx_text", text_value(finding->ptx_text));
    add_source(value, finding->file, finding->line);
    json_object_set_new(value, "stack", stack_value(finding->stack, finding->depth));
    if (finding->relation && finding->related_depth) {
        json_t *related = json_pack("{s:s,s:o}", "role", finding->relation, "stack",
                                    stack_value(finding->related, finding->related_depth));
        add_ptx(related, finding->related);
        add_source(related, finding->related_file, finding->related_line);
        json_object_set_new(value, "related", related);
    }
    return one_line(value);
}

char *heddle_event_json(const heddle_event *event) {
    return one_line(json_pack("{s:I,s:s,s:s,s:o,s:f,s:f,s:f}", "device", (json_int_t)event->device,
                              "group", event->group, "track", event->track, "name",
                              text_value(event->name), "start", event->start, "end", event->end,
                              "value", event->value));
}
