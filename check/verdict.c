// The checkers' findings, merged by site. Copies of a line that the compiler has unrolled are one.
#include "check/support/words.h"

#include <inttypes.h>

static uint64_t source_key(const Run *run, const Instruction *instruction) {
    if (!instruction) return 0;
    SourceFrame source = module_source(run->launch->program->image->module, instruction);
    return source.file ? mix_keys((uintptr_t)source.file, source.line) : (uintptr_t)instruction;
}

// The two accesses of a race make the same site in either order.
static uint64_t site_key(const Run *run, FindingKind kind, const Instruction *at,
                         const Instruction *related) {
    uint64_t a = source_key(run, at), b = source_key(run, related);
    return mix_keys(mix_keys(MAX(a, b), kind), MIN(a, b));
}

Finding *finding_count(Run *run, FindingKind kind, const Instruction *at,
                       const Instruction *related) {
    Verdict *verdict = run->verdict;
    void **known = table_place(&run->store, &run->sites_reported,
                               mix_keys(mix_keys((uintptr_t)at, kind), (uintptr_t)related));
    if (!*known) *known = table_find(&verdict->by_site, site_key(run, kind, at, related));
    if (*known) return ((Finding *)*known)->count += !run->is_rerun, NULL;

    Finding *finding = *known = NEW(&verdict->store.arena, Finding);
    *finding = (Finding){kind, {1, {at}}, {related != NULL, {related}}, .count = 1};
    if (run->is_rerun) finding_add(finding, "with --schedule %" PRIu64 ", ", run->schedule);
    *table_place(&verdict->store, &verdict->by_site, site_key(run, kind, at, related)) = finding;
    LIST_ADD(&verdict->store.arena, verdict->findings, finding);
    return finding;
}

void finding_name_thread(Finding *finding, const Warp *warp, unsigned lane) {
    finding->thread = thread_number(warp, lane);
    finding_add(
        finding, "%s: ",
        say_thread(warp->launch, warp->block->number, warp->index * WARP_LANES + lane).text);
}

Finding *finding_begin(const Step *step, unsigned lane, FindingKind kind,
                       const Instruction *related) {
    Finding *finding = finding_count(step->run, kind, step->op->instruction, related);
    if (!finding) return NULL;
    finding->stack = call_stack(step->warp, step->op, lane);
    finding_name_thread(finding, step->warp, lane);
    return finding;
}

void finding_add(Finding *finding, const char *format, ...) {
    size_t used = strlen(finding->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->message + used, sizeof finding->message - used, format, arguments);
    va_end(arguments);
}

// What happens again afterwards is counted afresh.
void verdict_publish(Verdict *verdict, const Checking *checking) {
    FOR_EACH (finding, verdict->findings) {
        if ((*finding)->count) checking->publish(checking->context, *finding);
        (*finding)->count = 0;
    }
}

Finding *const *checking_findings(const Checking *checking, uint32_t *count) {
    *count = checking->verdict->findings.count;
    return checking->verdict->findings.items;
}
