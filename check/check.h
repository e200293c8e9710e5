// The checkers, as the runtime sees them. A checked launch runs on one host thread, an instruction
// at a time, in an order that depends on nothing but its schedule's number.
#pragma once
#include "check/console/console.h"
#include "check/values/marks.h"
#include "ptx/exec/launch.h"

// heddle.h repeats these.
typedef enum {
    CHECK_MEMORY = 1,
    CHECK_RACES = 2,
    CHECK_UNINITIALIZED = 4,
    CHECK_SYNC = 8,
    CHECK_FLOAT = 16,
    CHECK_ROUNDING = 32,
    CHECK_LEAKS = 64,
} Check;

// A kernel, decoded for checking.
typedef struct Subject Subject;

Subject *subject_create(const Image *image, const Function *kernel, const Simd *simd,
                        bool is_debugged, Failure *failure);
const Program *subject_program(const Subject *subject);
void subject_free(Subject *subject);

typedef struct {
    unsigned checks;
    uint64_t schedule;       // of the run that counts; 0 is the usual order
    uint64_t first_schedule; // of the reruns
    uint32_t schedules;
    bool is_rehearsal; // memory is put back afterwards, since the timing model runs it again
    uint64_t resident_blocks;
    Marks *marks;     // needed for CHECK_UNINITIALIZED
    Console *console; // or NULL
    // The last write to this address, unless it is 0, becomes a finding of the kind `mismatch`.
    DeviceAddress sought;
    void (*publish)(void *context, Finding *finding);
    void *context;

    uint64_t touched_bytes; // of global memory, in whole sectors; counted by CHECK_RACES
    struct Verdict *verdict;
} Checking;

// Takes the place of launch_run. Unless it is a rehearsal, the launch has the subject's program.
void check_run(Launch *launch, const Subject *subject, Checking *checking);
// The findings so far, while check_run runs on this thread. One whose count is 0 has been
// published.
Finding *const *checking_findings(const Checking *checking, uint32_t *count);
