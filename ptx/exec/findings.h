// What a kernel has done wrong, and where.
#pragma once
#include "ptx/decode/program.h"

typedef enum {
    FINDING_OUT_OF_BOUNDS,
    FINDING_MISALIGNED,
    FINDING_USE_AFTER_FREE,
    FINDING_DEADLOCK,
    FINDING_TRAP,
    FINDING_SYNC,
    FINDING_UNSUPPORTED,
    FINDING_RACE,
    FINDING_UNINITIALIZED,
    FINDING_FLOAT,
    FINDING_MISMATCH,
    FINDING_LEAK,
    FINDING_CUT_SHORT,
    FINDING_HOST_ACCESS,
    FINDING_REFUSED_LAUNCH,
    FINDING_NO_CUDA,
    FINDING_LIMIT,
    FINDING_KINDS
} FindingKind;

extern const char *const finding_names[FINDING_KINDS];

enum { MAX_CALLS = 12 };

// An instruction, and then the calls that led to it. Of too many, the outer ones are left out.
typedef struct {
    uint32_t depth;
    const Instruction *at[MAX_CALLS];
} CallStack;

// A finding may be published again as its count grows, but a launch's limit applies to it once.
typedef enum { UNPUBLISHED, PUBLISHED, WITHHELD } Publication;

// All that one instruction did wrong in one way, told by the first thread that did it.
typedef struct {
    FindingKind kind;
    CallStack stack, related;
    const char *relation; // what `related` is, or NULL
    uint64_t thread;      // within the grid
    uint64_t count;
    bool stopped_launch;
    Publication publication;
    char message[1024];
} Finding;

// Records a finding about a thread. Any status but STATUS_OK also stops the kernel.
void report_thread(Warp *warp, const Op *op, unsigned lane, FindingKind kind, Status status,
                   const char *format, ...) PRINTF_LIKE(6, 7);

// Fills in the thread, its call stack and the start of the message, whose length it returns.
size_t finding_place(Finding *finding, const Warp *warp, const Op *op, unsigned lane);

// The function that has an instruction, among those of a program.
const Function *function_holding(const Program *program, const Instruction *instruction);
