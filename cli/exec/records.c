// What each kind of record from a program's processes means for its report.
#include "cli/exec/exec.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    RecordType type;
    pid_t process;
    unsigned long long number;
    char process_key[16], launch_key[48];
    char *payload;
} ChannelRecord;

Records records_begin(Report *report) {
    return (Records){report, checked(json_object()), checked(json_object()),
                     checked(json_object())};
}

static bool parse_record(char *text, ChannelRecord *record) {
    char *rest;
    record->type = (RecordType)*text;
    record->process = (pid_t)strtol(text + 1, &rest, 10);
    record->number = strtoull(rest, &rest, 10);
    if (*rest != ':') return false;
    snprintf(record->process_key, sizeof record->process_key, "%d", record->process);
    snprintf(record->launch_key, sizeof record->launch_key, "%d %llu", record->process,
             record->number);
    record->payload = rest + 1;
    return true;
}

// A snapshot has a `launch`, its `place` and its `findings`. Those of the next gather in `coming`.
static json_t *snapshot_of(Records *records, const ChannelRecord *record) {
    if (!json_object_get(records->snapshots, record->launch_key))
        json_object_set_new(records->snapshots, record->launch_key,
                            json_pack("{s:i,s:[]}", "process", record->process, "coming"));
    return json_object_get(records->snapshots, record->launch_key);
}

static bool complete_snapshot(json_t *snapshot, json_t *launch) {
    json_object_set(snapshot, "launch", launch);
    json_object_set(snapshot, "findings", json_object_get(snapshot, "coming"));
    json_object_set_new(snapshot, "coming", json_array());
    return json_object_get(snapshot, "is_interrupted");
}

static bool take_value(Records *records, const ChannelRecord *record, json_t *value) {
    Report *report = records->report;
    json_t *name = json_object_get(records->cuda_processes, record->process_key);
    if (record->type != RECORD_EVENT) {
        json_object_set_new(value, "process", json_integer(record->process));
        if (name) json_object_set(value, "process_name", name);
    }
    switch (record->type) {
    case RECORD_SNAPSHOT_FINDING:
        json_array_append(json_object_get(snapshot_of(records, record), "coming"), value);
        return !is_suppressed(report->findings.rules, value);
    case RECORD_SNAPSHOT_PLACE:
        return !json_object_set(snapshot_of(records, record), "place", value);
    case RECORD_SNAPSHOT: return complete_snapshot(snapshot_of(records, record), value);
    case RECORD_LAUNCH: json_object_del(records->snapshots, record->launch_key); break;
    default: break;
    }
    return report_add_value(report, value);
}

static bool take_json(Records *records, const ChannelRecord *record) {
    json_t *value = json_loads(record->payload, 0, NULL);
    bool answer = value ? take_value(records, record, value) : report_lost_record(records->report);
    json_decref(value);
    return answer;
}

static void take_refusal(Report *report, const ChannelRecord *record) {
    char *lines = record->payload;
    const char *kernel = strsep(&lines, "\n"), *error = strsep(&lines, "\n");
    if (lines)
        report_refused_launch(report, kernel, error, lines, record->number);
    else
        report_lost_record(report);
}

// The user has asked for this end, so its other launches are not findings by themselves.
static void take_stop(Records *records, pid_t process) {
    const char *key;
    json_t *snapshot;
    report_note(records->report, "--stop ended the program early, so the rest of it did not run.");
    json_object_foreach (records->snapshots, key, snapshot)
        if (number_at(snapshot, "process") == process)
            json_object_set_new(snapshot, "is_stopped", json_true());
}

static void report_snapshot(Report *report, const json_t *snapshot) {
    size_t i;
    json_t *finding, *launch = json_object_get(snapshot, "launch");
    json_array_foreach (json_object_get(snapshot, launch ? "findings" : "coming"), i, finding)
        report_add_value(report, finding);
    if (!launch || json_object_get(snapshot, "is_stopped")) return;
    report_add_value(report, json_object_get(snapshot, "place"));
    report_add_value(report, launch);
}

// Those of one process, or of all for 0.
static void report_snapshots(Records *records, pid_t process) {
    const char *key;
    json_t *snapshot;
    void *next;
    json_object_foreach_safe(records->snapshots, next, key, snapshot) {
        if (process && number_at(snapshot, "process") != process) continue;
        report_snapshot(records->report, snapshot);
        json_object_del(records->snapshots, key);
    }
}

static void take_program(Records *records, const ChannelRecord *record) {
    char *path = *record->payload == '/'
                     ? checked(strdup(record->payload))
                     : formatted("/proc/%d/cwd/%s", record->process, record->payload);
    check_program(records, path, record->number);
    free(path);
}

bool records_take(Records *records, char *text) {
    ChannelRecord record;
    if (!parse_record(text, &record)) return report_lost_record(records->report);
    switch (record.type) {
    case RECORD_CUDA_START:
        report_snapshots(records, record.process); // of a program that has called exec
        json_object_set_new(records->cuda_processes, record.process_key,
                            text_value(record.payload));
        break;
    case RECORD_FILE:
        report_file(records->report, record.payload);
        note_adapted_client(records->report, record.payload);
        break;
    case RECORD_NOTE: report_note(records->report, "%s", record.payload); break;
    case RECORD_REFUSAL: take_refusal(records->report, &record); break;
    case RECORD_STOP: take_stop(records, record.process); break;
    case RECORD_PROGRAM: take_program(records, &record); break;
    default: return take_json(records, &record);
    }
    return false;
}

void records_interrupt(Records *records) {
    const char *key;
    json_t *snapshot;
    json_object_foreach (records->snapshots, key, snapshot)
        json_object_set_new(snapshot, "is_interrupted", json_true());
}

static void report_leftover(Records *records, pid_t process, const char *name) {
    char key[16];
    snprintf(key, sizeof key, "%d", process);
    if (json_object_get(records->cuda_processes, key))
        report_own_finding(records->report, "cut-short",
                           "%s uses CUDA and was still running when the program ended, so it was "
                           "ended too. The program should wait for it",
                           name);
    else
        report_note(records->report,
                    "%s was still running when the program ended, so it was ended too.", name);
}

void records_end(Records *records, const Outcome *outcome) {
    report_snapshots(records, 0);
    for (size_t i = 0; i < outcome->leftover_count; i++)
        report_leftover(records, outcome->leftovers[i].process, outcome->leftovers[i].name);
    if (records->report->options->requires_cuda && !json_object_size(records->cuda_processes))
        report_own_finding(records->report, "no-cuda",
                           "no process of the program used CUDA under Heddle, so nothing was "
                           "checked. If that is expected, give `--require-cuda-init no`");
    json_decref(records->cuda_processes);
    json_decref(records->snapshots);
    json_decref(records->programs);
}
