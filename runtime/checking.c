// Attaches the checkers to a device and to its launches.
#include "runtime/jobs.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)HEDDLE_CHECK_LEAKS == (int)CHECK_LEAKS, "the two lists of checks agree");

// The lower bits of a schedule's number choose its kind, and the seed is above them.
enum { SCHEDULE_BITS = 16 };

static unsigned check_named(const char *name) {
    // With the names of findings, and of compute-sanitizer's tools.
    static const char *const patterns[] = {"@(memory|memcheck|bounds|out-of-bounds|use-after-free)",
                                           "race?(s|check)",
                                           "@(uninitiali[sz]ed|uninit|init?(check))",
                                           "sync?(check)",
                                           "@(float|nan)",
                                           "rounding",
                                           "leak?(s)"};
    for (unsigned i = 0; i < COUNT_OF(patterns); i++)
        if (!fnmatch(patterns[i], name, FNM_EXTMATCH | FNM_CASEFOLD)) return 1u << i;
    return strcasecmp(name, "all") ? 0 : HEDDLE_CHECK_ALL;
}

heddle_status heddle_checks_parse(const char *list, unsigned *checks) {
    *checks = 0;
    for (const char *at = list + strspn(list, ", "); *at || !*checks; at += strspn(at, ", ")) {
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(at, ", "), at);
        if (!check_named(name))
            return status_of(
                fail(last_failure(), STATUS_BAD_INPUT,
                     "there is no check '%s'. `all` is memory, race, uninitialized and "
                     "sync; the others are float, rounding and leaks",
                     name));
        *checks |= check_named(name);
        at += strlen(name);
    }
    return HEDDLE_OK;
}

bool checking_set_up(heddle_device *device) {
    const heddle_checking *wanted = &device->options.checking;
    const heddle_device *sibling = device->options.sibling;
    if (wanted->schedules >> SCHEDULE_BITS)
        return fail(last_failure(), STATUS_BAD_INPUT, "there can be at most %d schedules",
                    UINT16_MAX);
    if (wanted->schedule && device->options.timing)
        return fail(last_failure(), STATUS_BAD_INPUT,
                    "with timing, the model chooses the schedule");
    if (wanted->checks & CHECK_UNINITIALIZED &&
        !(device->marks = sibling && sibling->marks ? marks_keep(sibling->marks)
                                                    : marks_create(device->memory.base)))
        return out_of_memory();
    return (!wanted->trace && !wanted->commands) ||
           (device->console = console_create(
                &(ConsoleOptions){wanted->trace, wanted->traced_block, wanted->traced_warp,
                                  wanted->traced_lines, wanted->commands, wanted->answers},
                last_failure()));
}

bool is_checked(const Job *job) {
    const heddle_device *device = job->module->device;
    const heddle_checking *wanted = &device->options.checking;
    return job->sought || device->console || wanted->checks & ~(unsigned)CHECK_LEAKS ||
           wanted->schedule || wanted->schedules;
}

bool checking_decode(Job *job) {
    heddle_kernel *kernel = job->kernel;
    const heddle_device *device = job->module->device;
    if (!kernel->subject)
        kernel->subject = subject_create(&job->module->image, kernel->function, device->simd,
                                         device->options.checking.commands, last_failure());
    if (kernel->subject && job->treatment == UNTIMED)
        job->launch.program = subject_program(kernel->subject);
    return kernel->subject;
}

static void publish(void *context, Finding *finding) {
    Job *job = context;
    pthread_mutex_lock(&job->module->device->lock);
    publish_finding(job, subject_program(job->kernel->subject), finding);
    pthread_mutex_unlock(&job->module->device->lock);
}

void checking_run(Job *job) {
    const heddle_device *device = job->module->device;
    const heddle_checking *wanted = &device->options.checking;
    Checking checking = {.schedule = wanted->schedule,
                         .is_rehearsal = job->treatment != UNTIMED,
                         .resident_blocks =
                             (uint64_t)job->grid.occupancy.blocks * device->gpu.gpu_sm_count,
                         .sought = job->sought,
                         .publish = publish,
                         .context = job};
    if (!job->sought) {
        checking.checks = wanted->checks;
        checking.first_schedule = (wanted->seed << SCHEDULE_BITS) + 1;
        checking.schedules = wanted->schedules;
        checking.marks = device->marks;
        checking.console = device->console;
    }
    job->checking = &checking;
    check_run(&job->launch, job->kernel->subject, &checking);
    job->checking = NULL;
    job->touched_bytes = checking.touched_bytes;
}

void heddle_track(heddle_device *device, void *pointer, size_t bytes, bool is_tracked) {
    if (device->marks)
        (is_tracked ? marks_track : marks_forget)(device->marks, (uintptr_t)pointer, bytes);
}

void heddle_note_write(heddle_device *device, void *to, const void *from, size_t bytes) {
    if (device->marks) marks_copy(device->marks, (uintptr_t)to, (uintptr_t)from, bytes);
}

static void report_on_memory(heddle_device *device, FindingKind kind, const char *message) {
    pthread_mutex_lock(&device->lock);
    publish_unplaced(device, kind, NULL, message);
    pthread_mutex_unlock(&device->lock);
}

void heddle_note_read(heddle_device *device, const void *pointer, size_t bytes) {
    DeviceAddress address = (uintptr_t)pointer;
    Mark mark = device->marks ? marks_find_copied(device->marks, &address, bytes) : 0;
    if (!mark) return;
    char place[320], message[1024];
    heddle_describe_address(device, host_pointer(address), place, sizeof place);
    snprintf(message, sizeof message, "what the host reads, from %s on, is a kernel's copy of %s",
             place, marks_origin(device->marks, mark));
    report_on_memory(device, FINDING_UNINITIALIZED, message);
}

void heddle_check_heap(heddle_device *device) {
    char message[128];
    uint64_t used = memory_use(&device->memory).heap_used;
    snprintf(message, sizeof message,
             "kernels never free %" PRIu64 " bytes that they took with malloc or new", used);
    if (used && device->options.checking.checks & CHECK_LEAKS)
        report_on_memory(device, FINDING_LEAK, message);
}

void heddle_describe_address(heddle_device *device, const void *pointer, char *text, size_t room) {
    memory_describe(&device->memory, (uintptr_t)pointer, text, room);
}
