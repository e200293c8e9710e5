// What leaves the program: records for `heddle exec`, and what kernels print.
#include "runtime/cuda/api.h"

#include <errno.h>
#include <unistd.h>

enum { MOST_HELD_BYTES = 1 << 16 };

// It frees the JSON, which is NULL where memory ran out. `heddle exec` takes an empty record for a
// lost one, and fails the run.
static Delivery send_json(RecordType type, const heddle_launch_record *launch, char *json) {
    uint64_t id = launch ? launch->number * MAX_DEVICES + launch->device : 0;
    Delivery delivery = heddle_process_send(type, id, json ? json : "");
    free(json);
    return delivery;
}

static void record_launch(UNUSED void *context, const heddle_launch_record *record) {
    send_json(RECORD_LAUNCH, record, heddle_launch_json(record));
    if (!record->finished) heddle_process_fail();
}

static bool send_finding(UNUSED void *context, const heddle_finding *finding,
                         const heddle_launch_record *running) {
    Delivery delivery = send_json(running ? RECORD_SNAPSHOT_FINDING : RECORD_FINDING, running,
                                  heddle_finding_json(finding));
    bool counts = delivery != ANSWERED_NO;
    if (running) return counts;
    if (delivery == NOT_SENT) fprintf(stderr, "heddle: %s: %s\n", finding->kind, finding->message);
    if (counts) heddle_process_fail();
    return counts;
}

static bool send_snapshot(UNUSED void *context, const heddle_launch_record *running,
                          const heddle_finding *place) {
    send_json(RECORD_SNAPSHOT_PLACE, running, heddle_finding_json(place));
    return send_json(RECORD_SNAPSHOT, running, heddle_launch_json(running)) == ANSWERED_YES;
}

void record_finding(const heddle_finding *finding) { send_finding(NULL, finding, NULL); }

// A process whose findings could not be recorded must not use CUDA at all.
bool start_output(void) {
    if (heddle_process_send(RECORD_CUDA_START, 0, program_invocation_short_name) != NOT_SENT ||
        !heddle_process_setting(RECORDS_VARIABLE))
        return true;
    fprintf(stderr, "heddle: error: %s cannot reach `heddle exec` through %s, so it has no CUDA\n",
            program_invocation_short_name, heddle_process_setting(RECORDS_VARIABLE));
    heddle_process_fail();
    return false;
}

void record_refusal(const char *kernel, const char *error, const char *reason, uint64_t count) {
    char *lines;
    if (asprintf(&lines, "%s\n%s\n%s", kernel, error, reason) < 0) lines = NULL;
    heddle_process_send(RECORD_REFUSAL, count, lines ? lines : "");
    free(lines);
}

static void record_child_refusal(UNUSED void *context, const char *kernel, const char *message,
                                 uint64_t count) {
    record_refusal(kernel, "an error of the device runtime", message, count);
}

static void record_note(UNUSED void *context, const char *sentence) { report_note(sentence); }

void monitor_device(heddle_device *engine) {
    heddle_device_monitor(
        engine, &(heddle_monitor){send_finding, send_snapshot, record_child_refusal, record_note});
}

void record_code_file(const char *path) {
    char *real = realpath(path, NULL);
    if (real) heddle_process_send(RECORD_FILE, 0, real);
    free(real);
}

void report_note(const char *message) { heddle_process_send(RECORD_NOTE, 0, message); }

void report_finding(const char *kind, const char *kernel, const char *message) {
    record_finding(&(heddle_finding){kind, message, kernel, .count = 1});
}

CudaError not_implemented(const char *what, bool *reported) {
    char message[200];
    snprintf(message, sizeof message, "the program uses %s, which Heddle does not implement", what);
    if (!__atomic_exchange_n(reported, true, __ATOMIC_RELAXED))
        report_finding("unsupported", NULL, message);
    return cudaErrorNotSupported;
}

// As on a GPU, what kernels print appears when the host waits for them, so that it does not break
// into the host's own lines. A GPU drops what overflows its buffer; here that is printed early.
static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;
static char held[MOST_HELD_BYTES];
static size_t held_bytes;

static void hold_output(UNUSED void *context, const char *text, size_t bytes) {
    pthread_mutex_lock(&held_lock);
    if (bytes <= sizeof held - held_bytes) {
        memcpy(held + held_bytes, text, bytes);
        held_bytes += bytes;
    } else {
        fwrite(held, 1, held_bytes, stdout);
        fwrite(text, 1, bytes, stdout);
        held_bytes = 0;
    }
    pthread_mutex_unlock(&held_lock);
}

void flush_kernel_output(void) {
    pthread_mutex_lock(&held_lock);
    if (held_bytes) fwrite(held, 1, held_bytes, stdout), fflush(stdout);
    held_bytes = 0;
    pthread_mutex_unlock(&held_lock);
}

static void record_event(UNUSED void *context, const heddle_event *event) {
    send_json(RECORD_EVENT, NULL, heddle_event_json(event));
}

static void print_pipeline(UNUSED void *context, const char *text, size_t bytes) {
    fwrite(text, 1, bytes, stderr);
}

static void stop_program(UNUSED void *context) {
    flush_kernel_output();
    fflush(stdout);
    heddle_process_send(RECORD_STOP, 0, "");
    heddle_process_at_abrupt_exit(NULL);
    _exit(0);
}

enum { FIELDS = 6 };

static void read_fields(const char *variable, uint64_t *fields) {
    char *rest = (char *)heddle_process_setting(variable);
    for (size_t i = 0; i < FIELDS; i++) fields[i] = rest ? strtoull(rest, &rest, 10) : 0;
}

static heddle_checking wanted_checking(void) {
    uint64_t fields[FIELDS];
    read_fields(CHECKING_VARIABLE, fields);
    return (heddle_checking){(unsigned)fields[0],
                             fields[1],
                             (unsigned)fields[2],
                             fields[3],
                             fields[4] ? stderr : NULL,
                             heddle_process_setting(TRACED_BLOCK_VARIABLE),
                             heddle_process_setting(TRACED_WARP_VARIABLE),
                             heddle_process_setting(TRACED_LINES_VARIABLE),
                             fields[5] ? stdin : NULL,
                             fields[5] ? stderr : NULL};
}

static heddle_choice wanted_choice(void) {
    uint64_t fields[FIELDS];
    read_fields(CHOICE_VARIABLE, fields);
    return (heddle_choice){heddle_process_setting(KERNELS_VARIABLE),
                           fields[0],
                           fields[1],
                           fields[2],
                           fields[3],
                           fields[4],
                           fields[5] ? stop_program : NULL};
}

static heddle_supervision wanted_supervision(void) {
    uint64_t fields[FIELDS];
    read_fields(SUPERVISION_VARIABLE, fields);
    return (heddle_supervision){1e-6 * (double)fields[0], fields[1],
                                fields[2] && isatty(STDERR_FILENO) ? stderr : NULL};
}

heddle_options output_options(void) {
    heddle_options options = {.on_launch = record_launch,
                              .on_print = hold_output,
                              .on_event = setting(TIMELINE_VARIABLE, 0) ? record_event : NULL,
                              .choice = wanted_choice(),
                              .ptxas = heddle_process_setting(PTXAS_VARIABLE),
                              .checking = wanted_checking(),
                              .supervision = wanted_supervision()};
    options.estimates_registers = options.ptxas && !*options.ptxas;
    char *rest = (char *)heddle_process_setting(WATCHED_VARIABLE);
    if (rest) options.watched_sm = (unsigned)strtoul(rest, &rest, 10);
    if (!rest || !*rest) return options;
    options.on_pipeline = print_pipeline;
    options.first_watched_cycle = strtoull(rest, &rest, 10);
    options.last_watched_cycle = strtoull(rest, &rest, 10);
    return options;
}
