// The passes over a launch: the one that counts, and a rerun for each further schedule.
#include "check/floats/floats.h"
#include "check/support/words.h"

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

// A rerun that takes this many times the usual instructions, and as many again, is taken to hang.
enum { MOST_SLOWDOWN = 1000, SPARE_STEPS = 1 << 26 };
// The others would only repeat themselves, or keep state from launch to launch.
enum { CHECKED_IN_RERUNS = CHECK_MEMORY | CHECK_RACES | CHECK_SYNC };

static const Instruction *first_instruction(const Run *run) {
    return run->launch->program->ops->instruction;
}

static void give_up(Run *run, const char *why) {
    Finding *finding = finding_count(run, FINDING_UNSUPPORTED, first_instruction(run), NULL);
    if (finding) finding_add(finding, "%s", why);
}

static void pass(void *context, UNUSED Arena *scratch) {
    Run *run = context;
    run->races.now = 1;
    if (run->checks & CHECK_RACES && run->launch->block_count > MAX_RACING_BLOCKS)
        give_up(run, "its grid has too many blocks to be checked for races"),
            run->checks &= ~(unsigned)CHECK_RACES;
    run_blocks(run);
    if (run->checks & CHECK_ROUNDING) rounding_report(run);
    if (run->races.is_exhausted)
        give_up(run, "it ran so long that races were looked for only in its first part");
    if (run->is_endless && !run->is_rerun)
        give_up(run, "it seems to wait for the host or another kernel, and such a launch cannot be "
                     "checked with timing");
}

static void guard(Run *run, void (*work)(void *context, Arena *scratch), void *context) {
    Failure ignored;
    if (!arena_guard(&ignored, work, context)) launch_stop(run->launch, STATUS_NO_MEMORY);
}

static void run_pass(Run *run) {
    run->launch->probe = &checking_probe;
    guard(run, pass, run);
    run->launch->probe = NULL;
    FOR_EACH (first, run->clusters) cluster_destroy(*first);
}

static void undo(Run *run) {
    journal_swap(&run->journal);
    FOR_EACH (address, run->allocated) memory_return_to_heap(run->launch->memory, *address);
}

typedef struct {
    const Run *usual;
    Run *rerun;
} Comparison;

static bool has_fault(const Launch *launch, const Finding *fault) {
    for (uint32_t i = 0; i < launch->finding_count; i++)
        if (launch->findings[i]->kind == fault->kind &&
            launch->findings[i]->stack.at[0] == fault->stack.at[0])
            return true;
    return false;
}

static void compare(void *context, UNUSED Arena *scratch) {
    const Run *usual = ((Comparison *)context)->usual;
    Run *rerun = ((Comparison *)context)->rerun;
    Finding *finding;
    for (uint32_t i = 0; i < rerun->launch->finding_count; i++) {
        const Finding *fault = rerun->launch->findings[i];
        if (!has_fault(usual->launch, fault) &&
            (finding = finding_count(rerun, fault->kind, fault->stack.at[0], NULL)))
            finding->stack = fault->stack, finding_add(finding, "%s", fault->message);
    }
    if (rerun->is_endless &&
        (finding = finding_count(rerun, FINDING_DEADLOCK, first_instruction(rerun), NULL)))
        finding_add(finding, "it has not ended after %d times its usual instructions",
                    MOST_SLOWDOWN);
    if (launch_has_stopped(rerun->launch)) return;

    Difference found = journal_compare(&usual->journal, &rerun->journal);
    if (found.bytes &&
        (finding = finding_count(rerun, FINDING_MISMATCH, found.writer->instruction, NULL)))
        finding_add(finding,
                    "%" PRIu64
                    " bytes of its output are not as in the usual order; the word at %s, "
                    "which is written here, is 0x%08x and not 0x%08x",
                    found.bytes, say_location(rerun, SPACE_GLOBAL, found.first & ~3ull).text,
                    found.found, found.usual);
}

// What cuts one pass short ends the launch itself.
static void pass_on_the_cut(Launch *pass, Launch *launch) {
    if (pass == launch || pass->status != STATUS_CUT_SHORT) return;
    launch_stop(launch, STATUS_CUT_SHORT);
    for (uint32_t i = 0; i < pass->finding_count; i++) {
        const Finding *cut = pass->findings[i];
        if (cut->kind != FINDING_CUT_SHORT) continue;
        Finding *own = launch_finding(launch, cut->stack.at[0], cut->kind);
        if (own) *own = *cut;
    }
}

static void rerun(const Run *usual, uint64_t schedule) {
    Launch again;
    Run run = {.launch = &again,
               usual->subject,
               usual->checking,
               usual->verdict,
               .checks = usual->checks & CHECKED_IN_RERUNS,
               schedule,
               MOST_SLOWDOWN * usual->launch->warp_instructions + SPARE_STEPS,
               .is_rehearsal = true,
               .is_rerun = true,
               .keeps_journal = true};
    bool is_ready = launch_prepare_again(&again, usual->launch, usual->subject->program);
    if (is_ready) {
        run_pass(&run), pass_on_the_cut(&again, usual->launch);
        guard(&run, compare, &(Comparison){usual, &run}), undo(&run);
    }
    if (!is_ready || again.status == STATUS_NO_MEMORY) launch_stop(usual->launch, STATUS_NO_MEMORY);
    launch_release(&again);
    arena_free(&run.store.arena);
}

static void excuse_reruns(void *run, UNUSED Arena *scratch) {
    give_up(run, "it uses the heap or launches other work, so it cannot be rerun in other orders");
}

static void run_and_rerun(Run *run) {
    Checking *checking = run->checking;
    if (run->console) console_begin(run->console, run->launch);
    run_pass(run);
    if (run->console) console_end(run->console, run->launch);
    checking->touched_bytes = run->races.touched_sectors * SECTOR_BYTES;
    if (run->writer) checking->publish(checking->context, run->writer);

    bool reruns = checking->schedules && !launch_has_stopped(run->launch);
    if (reruns && (run->journal.has_side_effects || run->launch->children))
        reruns = false, guard(run, excuse_reruns, run);
    if (reruns || run->is_rehearsal) undo(run);
    for (uint32_t i = 0; reruns && i < checking->schedules && !launch_has_stopped(run->launch); i++)
        rerun(run, checking->first_schedule + i);
    if (reruns && !run->is_rehearsal) journal_swap(&run->journal);
}

void check_run(Launch *launch, const Subject *subject, Checking *checking) {
    Launch rehearsed;
    Verdict verdict = {0};
    checking->verdict = &verdict;
    Run run = {.launch = checking->is_rehearsal ? &rehearsed : launch,
               subject,
               checking,
               &verdict,
               checking->console,
               checking->checks,
               checking->schedule,
               .is_rehearsal = checking->is_rehearsal,
               .keeps_journal = checking->is_rehearsal || checking->schedules};
    bool is_ready = !run.is_rehearsal || launch_prepare_again(&rehearsed, launch, subject->program);
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), callers = uselocale(plain);
    if (is_ready) run_and_rerun(&run);
    uselocale(callers);
    if (plain) freelocale(plain);
    if (!is_ready || run.launch->status == STATUS_NO_MEMORY) launch_stop(launch, STATUS_NO_MEMORY);
    pass_on_the_cut(run.launch, launch);
    verdict_publish(&verdict, checking);
    checking->verdict = NULL;
    arena_free(&verdict.store.arena);
    if (run.is_rehearsal) launch_release(&rehearsed);
    arena_free(&run.store.arena);
}
