// How unknown bits pass between registers and memory, which has a mark for each byte.
#include "check/values/values.h"

static void sheet_write(Sheet *sheet, size_t at, size_t bytes, const Mark *in, Mark all) {
    if (!sheet->marked && !in && !all) return;
    Mark *marks = sheet->marks + at;
    uint32_t before = 0, after = in || !all ? 0 : (uint32_t)bytes;
    for (size_t i = 0; i < bytes; i++) before += marks[i] != 0;
    for (size_t i = 0; in && i < bytes; i++) after += (marks[i] = in[i]) != 0;
    for (size_t i = 0; !in && i < bytes; i++) marks[i] = all;
    sheet->marked = sheet->marked + after - before;
}

static bool sheet_read(const Sheet *sheet, size_t at, size_t bytes, Mark *out) {
    Mark any = 0;
    if (!sheet->marked) return false;
    for (size_t i = 0; i < bytes; i++) any |= sheet->marks[at + i];
    if (any) memcpy(out, sheet->marks + at, bytes * sizeof *out);
    return any;
}

void values_start_block(BlockShadow *block) {
    const Launch *launch = block->run->launch;
    if (!block->shared.marks)
        block->shared.marks = NEW_ARRAY(&block->run->store.arena, Mark, launch->shared_bytes);
    sheet_write(&block->shared, 0, launch->shared_bytes, NULL,
                block->run->checks & CHECK_UNINITIALIZED ? NEVER_WRITTEN : 0);
}

// Makes `at` an index into the sheet, which grows as the stacks do.
static Sheet *stack_sheet(WarpShadow *own, unsigned lane, uint64_t *at) {
    bool is_allocated = *at >= ALLOCATED_BASE;
    Sheet *sheet = &own->stacks[is_allocated];
    uint32_t stride = is_allocated ? own->warp->allocated_stride : own->warp->local_stride;
    if (stride > sheet->stride) {
        Mark *wider = NEW_ARRAY(&own->run->store.arena, Mark, (size_t)WARP_LANES * stride);
        FOR_ACTIVE (each, sheet->marks ? ALL_LANES : 0)
            memcpy(wider + (size_t)each * stride, sheet->marks + (size_t)each * sheet->stride,
                   sheet->stride * sizeof(Mark));
        *sheet = (Sheet){wider, sheet->marked, stride};
    }
    *at = *at % ALLOCATED_BASE + (size_t)lane * sheet->stride;
    return sheet;
}

void values_mark_stack(WarpShadow *own, LaneMask lanes, uint64_t at, uint64_t bytes, Mark mark) {
    FOR_ACTIVE (lane, bytes ? lanes : 0) {
        uint64_t index = at;
        Sheet *sheet = stack_sheet(own, lane, &index);
        sheet_write(sheet, index, bytes, NULL, mark);
    }
}

static Marks *global_marks(const Step *step) {
    return step->run->checks & CHECK_UNINITIALIZED ? step->run->checking->marks : NULL;
}

static Sheet *sheet_of(const Step *step, const Span *span, unsigned lane, uint64_t *at) {
    *at = span->at;
    return span->space == SPACE_SHARED  ? &shadow_of_block(span->owner)->shared
           : span->space == SPACE_LOCAL ? stack_sheet(step->own, lane, at)
                                        : NULL;
}

bool load_marks(const Step *step, const Span *span, unsigned lane, Mark *marks) {
    uint64_t at;
    const Sheet *sheet = sheet_of(step, span, lane, &at);
    if (sheet ? !sheet_read(sheet, at, span->bytes, marks)
              : span->space != SPACE_GLOBAL || !global_marks(step) ||
                    !marks_read(global_marks(step), at, span->bytes, marks))
        return false;
    for (size_t i = 0, origin = 0; i < span->bytes; i++)
        if (marks[i] == NEVER_WRITTEN)
            marks[i] = (Mark)(origin = origin ? origin
                                              : origin_in_memory(step, span->space, span->at + i));
    return true;
}

void store_marks(const Step *step, const Span *span, unsigned lane, Mark *marks) {
    uint64_t at;
    Sheet *sheet = sheet_of(step, span, lane, &at);
    if (sheet) return sheet_write(sheet, at, span->bytes, marks, 0);
    if (span->space != SPACE_GLOBAL) return;
    for (size_t i = 0, reported = 0; marks && i < span->bytes; i++) {
        if (marks[i] < FIRST_USE) continue;
        if (marks[i] != reported) origin_report(step, lane, marks[i], "is stored to global memory");
        reported = marks[i], marks[i] = 0;
    }
    if (global_marks(step)) marks_write(global_marks(step), at, span->bytes, marks);
}

Unknown unknown_of_marks(const Mark *marks, unsigned bytes) {
    Unknown unknown = {0};
    for (unsigned i = 0; i < bytes; i++)
        if (marks[i])
            unknown = (Unknown){unknown.bits | 0xffull << 8 * i, MAX(unknown.mark, marks[i])};
    return unknown;
}

// A byte that is partly known holds bit-fields, of which only the known ones will be used.
void marks_of_unknown(Unknown unknown, unsigned bytes, Mark *marks) {
    for (unsigned i = 0; i < bytes; i++) {
        uint8_t bits = (uint8_t)(unknown.bits >> 8 * i);
        marks[i] = bits == UINT8_MAX || (bits && unknown.mark >= FIRST_USE) ? unknown.mark : 0;
    }
}

static Span part_of(const Span *span, unsigned lane) {
    Span part = *span;
    part.at += span_offset(span, lane);
    part.bytes = span->lane_bytes;
    return part;
}

static void load(const Step *step, const Spans *spans) {
    Mark marks[MAX_SPAN_BYTES];
    clear_results(step);
    FOR_SPANS (span, spans) {
        if (span->space != SPACE_LOCAL && !load_marks(step, span, span->lane, marks)) continue;
        unsigned each = span->lane_bytes / step->facts->results;
        FOR_ACTIVE (lane, span_lanes(span)) {
            Span part = part_of(span, lane);
            if (span->space == SPACE_LOCAL && !load_marks(step, &part, lane, marks)) continue;
            const Mark *own = span->space == SPACE_LOCAL ? marks : marks + span_offset(span, lane);
            for (unsigned i = 0; i < step->facts->results; i++)
                register_set(step->own, register_at(step, i), lane,
                             unknown_of_marks(own + (size_t)i * each, each));
        }
    }
}

static void store(const Step *step, const Spans *spans) {
    unsigned elements = MAX(step->op->variant, 1);
    LaneMask affected = 0;
    for (unsigned i = 0; step->own->unknown_registers && i < elements; i++)
        affected |= unknown_lanes(step, 1 + i);
    FOR_SPANS (span, spans) {
        if (!(affected & span_lanes(span)) && span->space != SPACE_LOCAL) {
            store_marks(step, span, span->lane, NULL);
            continue;
        }
        unsigned each = span->lane_bytes / elements;
        FOR_ACTIVE (lane, span_lanes(span)) {
            Mark marks[SECTOR_BYTES] = {0};
            Span part = part_of(span, lane);
            for (unsigned i = 0; affected >> lane & 1 && i < elements; i++)
                marks_of_unknown(unknown_in(step, 1 + i, lane), each, marks + (size_t)i * each);
            store_marks(step, &part, lane, affected >> lane & 1 ? marks : NULL);
        }
    }
}

// An exchange only moves values. Any other atomic computes with them, for all threads to see.
static void update(const Step *step, const Spans *spans) {
    Mark marks[MAX_SPAN_BYTES];
    const Op *op = step->op;
    for (unsigned slot = op->address_slot + 1u;
         step->own->unknown_registers && slot < op->slot_count; slot++)
        require_known(step, slot, "goes into an atomic");
    if (step->facts->exchanges)
        load(step, spans);
    else
        clear_results(step);
    FOR_SPANS (span, spans) {
        if (!load_marks(step, span, span->lane, marks)) continue;
        for (unsigned i = 0; !step->facts->exchanges && i < span->bytes; i++)
            if (marks[i] && (!i || marks[i] != marks[i - 1]))
                origin_report(step, span->lane + i / span->lane_bytes, marks[i],
                              "goes into an atomic");
        store_marks(step, span, span->lane, NULL);
    }
}

static bool is_all_written(const Step *step, const Spans *spans) {
    if (!spans->hull.bytes) return false;
    if (spans->items->space == SPACE_SHARED)
        return !shadow_of_block(spans->items->owner)->shared.marked;
    return spans->items->space == SPACE_GLOBAL &&
           (!global_marks(step) || marks_are_absent(global_marks(step), spans->hull));
}

void values_access(const Step *step, const Spans *spans) {
    const Facts *facts = step->facts;
    if (!step->own->unknown_registers && is_all_written(step, spans)) return;
    if (step->own->unknown_registers) require_known(step, step->op->address_slot, "is an address");
    if (facts->needs_whole_warp) return matrices_access(step, spans);
    (facts->reads && facts->writes ? update : facts->reads ? load : store)(step, spans);
}

// Copies are followed by values_copy, and what a wgmma reads from shared memory is not followed.
void values_read(const Step *step, const Span *span) {
    Mark marks[sizeof(uint64_t[2])];
    Action action = step->facts->action;
    if ((action != ACT_TEXTURE && action != ACT_CALL) || span->bytes > COUNT_OF(marks) ||
        !load_marks(step, span, span->lane, marks))
        return;
    Mark mark = 0;
    for (size_t i = 0; i < span->bytes; i++) mark = MAX(mark, marks[i]);
    if (action == ACT_CALL) return origin_report(step, span->lane, mark, "is printed");
    step->own->offered[span->lane] = (Unknown){UINT64_MAX, mark};
    step->own->fetched_lanes |= 1u << span->lane;
}

void values_write(const Step *step, const Span *span) { store_marks(step, span, span->lane, NULL); }

static Span span_of_host(const Step *step, const char *host, size_t bytes) {
    Span span = {.at = memory_address_of(step->warp->memory, host),
                 (uint32_t)bytes,
                 (uint32_t)bytes,
                 SPACE_GLOBAL};
    FOR_PEERS (peer, step->warp->block)
        if ((uintptr_t)host - (uintptr_t)(*peer)->shared < step->warp->shared_bytes)
            span.owner = *peer, span.at = (uint64_t)(host - (*peer)->shared),
            span.space = SPACE_SHARED;
    return span;
}

// The destination has just been marked as written.
void values_copy(const Step *step, const char *to, const char *from, size_t bytes) {
    Mark marks[MAX_SPAN_BYTES];
    for (size_t done = 0; done < bytes; done += MAX_SPAN_BYTES) {
        Span source = span_of_host(step, from + done, MIN(bytes - done, MAX_SPAN_BYTES));
        if (!load_marks(step, &source, 0, marks)) continue;
        Span target = span_of_host(step, to + done, source.bytes);
        store_marks(step, &target, lowest_bit(step->lanes), marks);
    }
}

static Register *register_of(const WarpShadow *own, Holder holder) {
    const Passed *passed = holder.passed;
    return !passed->on_stack && is_register(*passed->slot)
               ? register_in(own, holder.frame, *passed->slot)
               : NULL;
}

static void pass_word(WarpShadow *own, Holder from, Holder to, unsigned lane, uint32_t offset,
                      unsigned bytes) {
    Mark marks[sizeof(uint64_t)] = {0};
    const Register *source = register_of(own, from);
    uint64_t at = from.frame->local + from.passed->offset + offset;
    if (from.passed->on_stack) {
        const Sheet *sheet = stack_sheet(own, lane, &at);
        sheet_read(sheet, at, bytes, marks);
    } else if (source && source->unknown_lanes >> lane & 1) {
        marks_of_unknown(source->unknowns[lane], bytes, marks);
    }
    at = to.frame->local + to.passed->offset + offset;
    if (to.passed->on_stack) {
        Sheet *sheet = stack_sheet(own, lane, &at);
        sheet_write(sheet, at, bytes, marks, 0);
    } else if (register_of(own, to)) {
        register_set(own, register_of(own, to), lane, unknown_of_marks(marks, bytes));
    }
}

void values_pass(WarpShadow *own, Holder from, Holder to, LaneMask lanes) {
    uint32_t bytes = MIN(from.passed->bytes, to.passed->bytes);
    FOR_ACTIVE (lane, lanes)
        for (uint32_t offset = 0; offset < bytes; offset += sizeof(uint64_t))
            pass_word(own, from, to, lane, offset, MIN(bytes - offset, (uint32_t)sizeof(uint64_t)));
}
