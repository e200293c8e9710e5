#include "ptx/calls/call.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

const char *const finding_names[] = {
    "out-of-bounds", "misaligned",  "use-after-free", "deadlock", "trap",     "sync",
    "unsupported",   "race",        "uninitialized",  "float",    "mismatch", "leak",
    "cut-short",     "host-access", "refused-launch", "no-cuda",  "limit"};

// By its place, since it may be of a rewritten copy of the function.
const Function *function_holding(const Program *program, const Instruction *instruction) {
    FOR_EACH (routine, program->routines) {
        const Function *original =
            program->image->module->functions.items[(*routine)->function->index];
        const Instruction *first = original->instructions.items;
        uint32_t count = original->instructions.count;
        if (instruction && count && instruction->place.offset >= first->place.offset &&
            instruction->place.offset <= first[count - 1].place.offset)
            return (*routine)->function;
    }
    return program->kernel;
}

static int by_site(const void *left, const void *right) {
    const Finding *a = left, *b = right;
    uintptr_t first = (uintptr_t)a->stack.at[0], second = (uintptr_t)b->stack.at[0];
    return first != second ? (first > second) - (first < second) : (int)a->kind - (int)b->kind;
}

static bool make_room_for_finding(Launch *launch) {
    size_t count = launch->finding_count;
    if (count && !is_power_of_two(count)) return true;
    Finding **longer = realloc(launch->findings, MAX(2 * count, 1) * sizeof(Finding *));
    if (longer) launch->findings = longer;
    return longer;
}

Finding *launch_finding(Launch *launch, const Instruction *instruction, FindingKind kind) {
    Finding site; // Only the key is set, since every faulty access comes here.
    site.kind = kind;
    site.stack.at[0] = instruction;
    Finding **known = tfind(&site, &launch->findings_by_site, by_site);
    if (known) return *known;
    Finding *finding = make_room_for_finding(launch) ? malloc(sizeof *finding) : NULL;
    if (finding) *finding = (Finding){kind, {1, {instruction}}, .thread = UINT64_MAX};
    if (finding && tsearch(finding, &launch->findings_by_site, by_site))
        return launch->findings[launch->finding_count++] = finding;
    free(finding);
    launch_stop(launch, STATUS_NO_MEMORY);
    return NULL;
}

size_t finding_place(Finding *finding, const Warp *warp, const Op *op, unsigned lane) {
    finding->thread = thread_number(warp, lane);
    finding->stack = call_stack(warp, op, lane);
    Dim3 id = thread_id(warp, lane), block = warp->block->id;
    return (size_t)snprintf(finding->message, sizeof finding->message,
                            "thread (%u,%u,%u) of block (%u,%u,%u): ", id.x, id.y, id.z, block.x,
                            block.y, block.z);
}

void report_thread(Warp *warp, const Op *op, unsigned lane, FindingKind kind, Status status,
                   const char *format, ...) {
    Launch *launch = warp->launch;
    uint64_t thread = thread_number(warp, lane);
    pthread_mutex_lock(&launch->lock);
    bool stops = status != STATUS_OK && !launch_has_stopped(launch);
    Finding *finding = launch_finding(launch, op->instruction, kind);
    if (finding) finding->count++;
    if (finding && (stops || (thread < finding->thread && !launch_has_stopped(launch)) ||
                    finding->count == 1)) {
        size_t used = finding_place(finding, warp, op, lane);
        finding->stopped_launch = stops;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(finding->message + used, sizeof finding->message - used, format, arguments);
        va_end(arguments);
    }
    if (status != STATUS_OK) launch_stop(launch, status);
    pthread_mutex_unlock(&launch->lock);
    if (status != STATUS_OK) warp_retire(warp, ALL_LANES);
}
