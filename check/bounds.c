// Follows which variable each address derives from, and holds accesses to that variable's bounds.
// An address that it loses track of is not checked.
#include "check/support/words.h"

#include <inttypes.h>

// The distance from one variable to another: adding it to a pointer changes what that points into.
static const Symbol BETWEEN;

static Pointee pointee_of_symbol(const Step *step, const Symbol *symbol) {
    const Program *program = step->run->launch->program;
    if (symbol->kind != SYMBOL_VARIABLE || symbol->space == SPACE_PARAM) return (Pointee){0};
    uint64_t start = symbol->is_static               ? symbol->offset
                     : symbol->space == SPACE_LOCAL  ? step->warp->frame.local + symbol->offset
                     : symbol->space == SPACE_SHARED ? program->shared_offsets[symbol->index]
                                                     : image_address(program->image, symbol);
    return (Pointee){symbol, start, step->lanes};
}

ALWAYS_INLINE Pointee pointee_at(const Step *step, unsigned slot) {
    if (is_register(step->op->slots[slot])) {
        Pointee pointee = register_at(step, slot)->pointee;
        pointee.lanes &= step->lanes;
        return pointee;
    }
    const Operand *operand = step->facts->operands[slot];
    return operand->kind == OPERAND_SYMBOL ? pointee_of_symbol(step, operand->symbol)
                                           : (Pointee){0};
}

// A place has one pointee, so lanes that had another lose theirs.
ALWAYS_INLINE void assign(Pointee *to, Pointee from, LaneMask lanes) {
    LaneMask kept = to->lanes & ~lanes;
    from.lanes &= lanes;
    if (!from.lanes)
        to->lanes = kept;
    else
        *to = (Pointee){from.symbol, from.start,
                        from.lanes |
                            (to->symbol == from.symbol && to->start == from.start ? kept : 0)};
}

static bool is_global(const Pointee *pointee) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): one that has lanes has a symbol
    return pointee->symbol->is_kernel_parameter || pointee->symbol->space == SPACE_GLOBAL;
}

static Pointee difference(const Step *step) {
    Pointee between = {&BETWEEN, 0, step->lanes}, a = pointee_at(step, 1);
    if (step->op->slot_count < 3) return a.lanes ? between : a;
    Pointee b = pointee_at(step, 2);
    if (b.lanes)
        return a.lanes && a.symbol == b.symbol && a.symbol != &BETWEEN ? (Pointee){0} : between;
    int64_t subtracted =
        (int64_t)lane_read(step->warp, step->op->slots[2], lowest_bit(step->lanes));
    return a.lanes && subtracted > UINT32_MAX ? between : a;
}

void bounds_derive(const Step *step) {
    Derivation how = step->facts->derivation;
    Pointee result = how == DERIVES_BY_DIFFERENCE
                         ? difference(step)
                         : pointee_at(step, how == DERIVES_FROM_ADDEND ? 3 : 1);
    if (how == DERIVES_FROM_EITHER) {
        Pointee other = pointee_at(step, 2);
        if (other.lanes) result = result.lanes ? (Pointee){&BETWEEN, 0, step->lanes} : other;
    } else if (how == DERIVES_BY_CHOICE) {
        LaneMask first = predicate_read(step->warp, step->op->slots[3]);
        assign(&result, pointee_at(step, 2), ~first);
    }
    if (!step->op->slots->wide && result.lanes && is_global(&result)) result.lanes = 0;
    assign(&register_at(step, 0)->pointee, result, step->lanes);
}

void bounds_take_parameter(const Step *step) {
    const Op *op = step->op;
    const Launch *launch = step->run->launch;
    const Operand *base = step->facts->operands[op->address_slot];
    bounds_forget_results(step);
    if (base->kind != OPERAND_SYMBOL || step->facts->element_bytes != sizeof(DeviceAddress) ||
        op->offset > launch->program->kernel->parameter_bytes - (uint64_t)op->lane_bytes ||
        op->lane_bytes > launch->program->kernel->parameter_bytes)
        return;
    for (size_t i = 0; i < step->facts->results; i++) {
        DeviceAddress value;
        memcpy(&value, launch->parameters + op->offset + i * sizeof value, sizeof value);
        Extent extent = memory_extent(launch->memory, value);
        if (extent_holds(extent, value, 1))
            assign(&register_at(step, (unsigned)i)->pointee,
                   (Pointee){base->symbol, extent.start, step->lanes}, step->lanes);
    }
}

static void report(const Step *step, unsigned lane, const Pointee *pointee, Extent bounds,
                   const Span *span, Purpose purpose) {
    Finding *finding = finding_begin(step, lane, FINDING_OUT_OF_BOUNDS, NULL);
    if (!finding) return;
    const Symbol *symbol = pointee->symbol;
    uint64_t at = span->at + span_offset(span, lane);
    Words name = is_global(pointee)
                     ? say_holder(step->run, SPACE_GLOBAL, bounds.start, NULL)
                     : say("the %s variable '%s' of %" PRIu64 " bytes", space_names[symbol->space],
                           say_symbol(symbol).text, bounds.bytes);
    finding_add(finding, "%s %u bytes at offset %" PRId64 " of %s", verb_for(purpose),
                span->lane_bytes, (int64_t)(at - bounds.start), name.text);
    if (is_global(pointee) ||
        (span->space == SPACE_SHARED && shared_variable_at(step->run->launch, at)))
        finding_add(finding, "; that is %s", say_location(step->run, span->space, at).text);
}

// False where nothing is known of an address in that space.
ALWAYS_INLINE bool find_bounds(const Step *step, const Pointee *pointee, Space used,
                               Extent *bounds) {
    if (!pointee->lanes || pointee->symbol == &BETWEEN) return false;
    const Launch *launch = step->run->launch;
    Space space = is_global(pointee) ? SPACE_GLOBAL : pointee->symbol->space;
    *bounds = space == SPACE_GLOBAL
                  ? memory_extent(launch->memory, pointee->start)
                  : (Extent){pointee->start, variable_bytes(launch, pointee->symbol)};
    bool is_generic_constant = space == SPACE_CONST && used == SPACE_GLOBAL;
    if (is_generic_constant) bounds->start += launch->program->image->constants;
    return is_generic_constant || space == used;
}

void bounds_check(const Step *step, unsigned slot, const Span *span, Purpose purpose) {
    Pointee pointee = pointee_at(step, slot);
    Extent bounds;
    if (!find_bounds(step, &pointee, span->space, &bounds) ||
        extent_holds(bounds, span->at, span->bytes))
        return;
    // A compiler may read up to a variable's alignment.
    bool may_be_widened =
        purpose == READING && !is_global(&pointee) && pointee.symbol->alignment >= span->lane_bytes;
    FOR_ACTIVE (lane, span_lanes(span) & pointee.lanes)
        if (!extent_holds(bounds, span->at + span_offset(span, lane),
                          may_be_widened ? 1 : span->lane_bytes))
            report(step, lane, &pointee, bounds, span, purpose);
}

void bounds_check_all(const Step *step, const Spans *spans) {
    Pointee pointee = pointee_at(step, step->op->address_slot);
    Extent bounds;
    if (spans->hull.bytes && (!find_bounds(step, &pointee, spans->items->space, &bounds) ||
                              extent_holds(bounds, spans->hull.start, spans->hull.bytes)))
        return;
    FOR_SPANS (span, spans)
        bounds_check(step, step->op->address_slot, span, purpose_of(step->facts));
}

// NULL for what alloca gives.
static Pointee *stored_at(WarpShadow *own, uint64_t offset) {
    uint32_t words = own->warp->local_stride / 4;
    if (words > own->stored_words) {
        own->stored_pointees =
            store_enlarge(&own->run->store, own->stored_pointees,
                          own->stored_words * sizeof(Pointee), words * sizeof(Pointee));
        own->stored_words = words;
    }
    return offset / 4 < words ? &own->stored_pointees[offset / 4] : NULL;
}

static void forget_stored(WarpShadow *own, uint64_t at, uint64_t bytes, LaneMask lanes) {
    Pointee *stored;
    for (uint64_t word = at & ~3ull; word < at + bytes && (stored = stored_at(own, word));
         word += 4)
        stored->lanes &= ~lanes;
}

// Arguments, and all variables of a build with -G, pass through the stack.
void bounds_follow_stack(const Step *step, const Spans *spans) {
    const Facts *facts = step->facts;
    if (facts->reads) bounds_forget_results(step);
    if (spans->hull.bytes && spans->items->space != SPACE_LOCAL) return;
    FOR_SPANS (span, spans) {
        if (span->space != SPACE_LOCAL) continue;
        if (facts->writes) forget_stored(step->own, span->at, span->bytes, span_lanes(span));
        Pointee *stored = stored_at(step->own, span->at);
        if (!stored || span->bytes != facts->element_bytes || span->bytes < 4) continue;
        if (!facts->reads)
            assign(stored, pointee_at(step, 1), span_lanes(span));
        else if (!facts->writes && stored->lanes && (span->bytes == 8 || !is_global(stored)))
            assign(&register_at(step, 0)->pointee, *stored, span_lanes(span));
    }
}

static Pointee *held_by(WarpShadow *own, Holder holder, uint32_t offset) {
    const Passed *passed = holder.passed;
    if (passed->on_stack) return stored_at(own, holder.frame->local + passed->offset + offset);
    return is_register(*passed->slot) && !offset
               ? &register_in(own, holder.frame, *passed->slot)->pointee
               : NULL;
}

void bounds_pass(WarpShadow *own, Holder from, Holder to, LaneMask lanes) {
    for (uint32_t offset = 0; offset < MIN(from.passed->bytes, to.passed->bytes); offset += 4) {
        Pointee *source = held_by(own, from, offset), *target = held_by(own, to, offset);
        if (target) assign(target, source ? *source : (Pointee){0}, lanes);
    }
}
