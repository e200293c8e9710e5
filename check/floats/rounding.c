// Keeps an exact value beside each float that the launch has computed, wherever it is moved. Only
// what is stored to global memory counts, so error that a later step makes good is not blamed.
#include "check/floats/exact.h"
#include "check/support/words.h"
#include "check/values/values.h"
#include "ptx/float/softfloat.h"

#include <inttypes.h>
#include <stdlib.h>

enum { RANKED_LINES = 10, LEAST_LOSS = 3 };

typedef struct {
    const Instruction *at;
    uint64_t results;
    double total_loss, worst_loss;
    Exact worst;
} Line;

typedef struct {
    bool is_known;
    Arithmetic arithmetic;
    uint32_t line;
} Meaning;

typedef struct Accuracy {
    Table values; // by host address
    Table line_numbers;
    Meaning *meanings; // by op
    LIST(Line) lines;
} Accuracy;

static Accuracy *accuracy_of(Run *run) {
    if (run->accuracy) return run->accuracy;
    run->accuracy = NEW(&run->store.arena, Accuracy);
    run->accuracy->meanings = NEW_ARRAY(&run->store.arena, Meaning, run->launch->program->op_count);
    return run->accuracy;
}

static const Meaning *meaning_of(const Step *step) {
    Run *run = step->run;
    Accuracy *accuracy = accuracy_of(run);
    Meaning *meaning = &accuracy->meanings[step->op - run->launch->program->ops];
    if (meaning->is_known) return meaning;
    const Instruction *at = step->op->instruction;
    SourceFrame source = module_source(run->launch->program->image->module, at);
    uint32_t *line = table_get(
        &run->store, &accuracy->line_numbers,
        source.file ? mix_keys((uintptr_t)source.file, source.line) : (uintptr_t)at, sizeof *line);
    if (!*line) {
        LIST_ADD(&run->store.arena, accuracy->lines, (Line){at});
        *line = accuracy->lines.count;
    }
    *meaning = (Meaning){true, arithmetic_of(step->op), *line};
    return meaning;
}

static const char *host_of(const Warp *warp, Slot slot, unsigned lane) {
    return (const char *)slot_row(warp, slot) + ((size_t)lane << (2 + slot.wide));
}

// Its type is none where nothing current is known.
static Exact known_at(Run *run, const char *host, uint64_t bits, unsigned bytes) {
    const Exact *exact = table_find(&accuracy_of(run)->values, (uintptr_t)host);
    return exact && exact->type && type_bytes(exact->type) == bytes &&
                   exact->bits == (bits & low_bits(8 * bytes))
               ? *exact
               : (Exact){0};
}

static Exact known_in_memory(Run *run, const char *host, unsigned bytes) {
    uint64_t bits = 0;
    memcpy(&bits, host, MIN(bytes, sizeof bits));
    return known_at(run, host, bits, bytes);
}

static void keep(Run *run, const char *host, Exact exact) {
    Table *values = &accuracy_of(run)->values;
    Exact *kept = exact.type ? table_get(&run->store, values, (uintptr_t)host, sizeof *kept)
                             : table_find(values, (uintptr_t)host);
    if (kept) *kept = exact;
}

static Exact or_as_it_is(Exact exact, Type type, uint64_t bits) {
    return exact.type == type ? exact : exact_from(type, bits);
}

void rounding_compute(const Step *step, const FloatInputs *given) {
    const Op *op = step->op;
    const Facts *facts = step->facts;
    if (facts->action == ACT_ACCESS || facts->action == ACT_COLLECTIVE ||
        facts->action == ACT_CALL || !facts->results || op->slots->bank == BANK_PREDICATE)
        return;
    const Meaning *meaning = meaning_of(step);
    Arithmetic arithmetic = facts->action == ACT_COMPUTE ? meaning->arithmetic : EXACT_NONE;
    unsigned count = arithmetic == EXACT_NONE     ? 0
                     : arithmetic == EXACT_CHOICE ? 2
                                                  : op->slot_count - facts->results;
    FOR_ACTIVE (lane, step->lanes) {
        Exact inputs[MOST_FLOAT_INPUTS] = {{0}}, result = {0};
        for (unsigned i = 0; i < count; i++) {
            Type type = facts->operands[facts->results + i]->type;
            Slot source = op->slots[facts->results + i];
            inputs[i] = known_at(step->run, host_of(step->warp, source, lane), given->bits[i][lane],
                                 type_bytes(type));
            if (arithmetic <= EXACT_CHOICE) continue;
            inputs[i] = or_as_it_is(inputs[i], type, given->bits[i][lane]);
            if (source.negated) exact_negate(&inputs[i]);
        }
        if (arithmetic > EXACT_CHOICE)
            result = exact_compute(arithmetic, inputs, count, opcode_at(op)->types[0],
                                   lane_read(step->warp, op->slots[0], lane), meaning->line);
        else if (count)
            result = inputs[count == 2 && !(given->chosen >> lane & 1)];
        // The further results of a mul are copies of its factors.
        for (unsigned i = 0; i < facts->results; i++)
            keep(step->run, host_of(step->warp, op->slots[i], lane),
                 i && arithmetic == EXACT_MUL ? inputs[i - 1] : result);
    }
}

static void charge(Run *run, Exact *exact) {
    if (!exact->type || !exact->culprit) return;
    Line *line = &run->accuracy->lines.items[exact->culprit - 1];
    double loss = MAX(MIN(exact->culprit_loss, exact->error), 0);
    line->results++;
    line->total_loss += loss;
    if (loss > line->worst_loss) line->worst_loss = loss, line->worst = *exact;
}

// The sums of an atomic are worked out here, since lanes that share a word follow one another.
static Exact add_atomically(const Step *step, const Span *span, unsigned lane, const char *host,
                            uint64_t *held) {
    Type type = opcode_at(step->op)->types[0];
    Slot added = step->op->slots[step->op->address_slot + 1];
    uint64_t bits = lane_read(step->warp, added, lane);
    Exact inputs[] = {
        or_as_it_is(known_at(step->run, host, *held, span->lane_bytes), type, *held),
        or_as_it_is(known_at(step->run, host_of(step->warp, added, lane), bits, span->lane_bytes),
                    type, bits)};
    *held = soft_add(format_of(type), ROUND_NEAREST, inputs[0].bits, inputs[1].bits);
    return exact_compute(EXACT_ADD, inputs, 2, type, *held, meaning_of(step)->line);
}

static void update(const Step *step, const Spans *spans) {
    bool adds = meaning_of(step)->arithmetic == EXACT_ADD && opcode_at(step->op)->vector == 1;
    Table held = {0};
    FOR_SPANS (span, spans)
        FOR_ACTIVE (lane, span_lanes(span)) {
            const char *host = span->host + span_offset(span, lane);
            uint64_t *bits = table_find(&held, (uintptr_t)host);
            if (!bits)
                memcpy(bits = table_get(&step->run->store, &held, (uintptr_t)host, sizeof *bits),
                       host, MIN(span->lane_bytes, sizeof *bits));
            Exact sum = adds ? add_atomically(step, span, lane, host, bits) : (Exact){0};
            keep(step->run, host, sum);
            if (span->space == SPACE_GLOBAL) charge(step->run, &sum);
        }
    FOR_ENTRIES (entry, held) store_give(&step->run->store, entry->value, sizeof(uint64_t));
    table_release(&step->run->store, &held);
}

void rounding_access(const Step *step, const Spans *spans) {
    const Facts *facts = step->facts;
    const Warp *warp = step->warp;
    unsigned size = facts->element_bytes;
    if (facts->reads && facts->writes) update(step, spans);
    FOR_ACTIVE (lane, facts->reads ? step->lanes : 0)
        for (unsigned i = 0; i < facts->results; i++)
            keep(step->run, host_of(warp, step->op->slots[i], lane), (Exact){0});
    if (facts->needs_whole_warp || (facts->reads && facts->writes) || size > sizeof(uint64_t))
        return;
    FOR_SPANS (span, spans)
        FOR_ACTIVE (lane, span_lanes(span))
            for (unsigned i = 0; i < span->lane_bytes / size; i++) {
                Slot slot = step->op->slots[facts->writes + i];
                const char *in_register = host_of(warp, slot, lane),
                           *in_memory =
                               span->host + span_offset(span, lane) + (size_t)i * size +
                               (span->space != SPACE_LOCAL
                                    ? 0
                                    : (size_t)(lane - span->lane) * (span->at < ALLOCATED_BASE
                                                                         ? warp->local_stride
                                                                         : warp->allocated_stride));
                Exact exact =
                    known_in_memory(step->run, facts->reads ? in_memory : in_register, size);
                keep(step->run, facts->reads ? in_register : in_memory, exact);
                if (facts->writes && span->space == SPACE_GLOBAL) charge(step->run, &exact);
            }
}

void rounding_meet(const Step *step) {
    if (!step->facts->is_shuffle) return;
    uint32_t sources[WARP_LANES];
    Exact taken[WARP_LANES];
    shuffle_sources(step, sources);
    FOR_ACTIVE (lane, step->lanes)
        taken[lane] = known_at(step->run, host_of(step->warp, step->op->slots[2], sources[lane]),
                               step->warp->offered[sources[lane]], sizeof(uint32_t));
    FOR_ACTIVE (lane, step->lanes)
        keep(step->run, host_of(step->warp, step->op->slots[0], lane), taken[lane]);
}

void rounding_copy(Run *run, const char *to, const char *from, size_t bytes) {
    for (size_t i = 0; i < bytes; i += 2) {
        const Exact *exact = table_find(&accuracy_of(run)->values, (uintptr_t)from + i);
        keep(run, to + i, exact ? *exact : (Exact){0});
    }
}

static const char *host_held(Warp *warp, Holder holder, unsigned lane) {
    if (holder.passed->on_stack)
        return warp->local + (size_t)lane * warp->local_stride + holder.frame->local +
               holder.passed->offset;
    Frame now = warp->frame;
    warp_set_frame(warp, *holder.frame);
    const char *host = host_of(warp, *holder.passed->slot, lane);
    warp_set_frame(warp, now);
    return host;
}

void rounding_pass(WarpShadow *own, Holder from, Holder to, LaneMask lanes) {
    uint32_t bytes = MIN(from.passed->bytes, to.passed->bytes);
    FOR_ACTIVE (lane, bytes > 1 ? lanes : 0)
        rounding_copy(own->run, host_held(own->warp, to, lane), host_held(own->warp, from, lane),
                      bytes);
}

static int by_loss(const void *left, const void *right) {
    const Line *a = left, *b = right;
    if (a->total_loss != b->total_loss) return a->total_loss < b->total_loss ? 1 : -1;
    return (a->at->place.offset > b->at->place.offset) -
           (a->at->place.offset < b->at->place.offset);
}

void rounding_report(Run *run) {
    Accuracy *accuracy = accuracy_of(run);
    unsigned rank = 0;
    if (accuracy->lines.count)
        qsort(accuracy->lines.items, accuracy->lines.count, sizeof(Line), by_loss);
    FOR_EACH (line, accuracy->lines) {
        if (line->worst_loss < LEAST_LOSS || rank == RANKED_LINES) continue;
        Finding *finding = finding_count(run, FINDING_FLOAT, line->at, line->at);
        if (!finding) continue;
        finding_add(finding,
                    "rounding error, rank %u: %" PRIu64
                    " stored results lose most of their accuracy on this "
                    "line, %.1f bits on average and %.1f at worst, where %s should be %.*g",
                    ++rank, line->results, line->total_loss / (double)line->results,
                    line->worst_loss, say_value(line->worst.type, line->worst.bits).text,
                    line->worst.type == TYPE_F64 ? 17 : 9, exact_value(&line->worst));
    }
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
}
