// Compares each access with the earlier ones to the same bytes, and then records it.
#include "check/races/races.h"

enum { FEW_SPANS = 4 };

typedef struct {
    const Step *step;
    const Span *span;
    const Site *site;
    bool is_shared;
} Visit;

static uint32_t number_site(const Step *step, Site site, unsigned lane) {
    Run *run = step->run;
    CallStack stack = call_stack(step->warp, step->op, lane);
    uint64_t key = mix_keys(site.mbarrier, site.purpose);
    for (uint32_t i = 0; i < stack.depth; i++) key = mix_keys(key, (uintptr_t)stack.at[i]);
    uint32_t *number = table_get(&run->store, &run->races.site_numbers, key, sizeof *number);
    if (*number) return *number - 1;
    if (run->races.sites.count >> SITE_BITS) return run->races.is_exhausted = true, 0;
    site.stack = arena_copy(&run->store.arena, &stack, sizeof stack);
    LIST_ADD(&run->store.arena, run->races.sites, site);
    return (*number = run->races.sites.count) - 1;
}

static bool warp_knows(const WarpShadow *own, Record earlier, unsigned earlier_lane) {
    return view_covers(own->run, own->block->order.known, earlier, earlier_lane) ||
           view_covers(own->run, own->order.known, earlier, earlier_lane);
}

static bool lane_knows(const WarpShadow *own, unsigned lane, Record earlier,
                       unsigned earlier_lane) {
    return own->order.informed >> lane & 1 &&
           view_covers(own->run, own->order.lanes[lane].known, earlier, earlier_lane);
}

static bool any_lane_knows(const WarpShadow *own, Record earlier, unsigned earlier_lane) {
    FOR_ACTIVE (lane, own->order.informed)
        if (lane_knows(own, lane, earlier, earlier_lane)) return true;
    return false;
}

// Otherwise `race` gets two lanes that nothing orders, and the byte.
static bool is_ordered_lane_by_lane(const Visit *visit, Record earlier, Record later, Race *race) {
    const WarpShadow *own = visit->step->own;
    bool is_own_warp = earlier.warp == own->number && !site_of(own->run, earlier)->agent;
    LaneMask seen_earlier = 0, seen_later = 0;
    FOR_ACTIVE (byte, earlier.bytes & later.bytes) {
        LaneMask before = lanes_at(earlier, byte), after = lanes_at(later, byte);
        if (before == seen_earlier && after == seen_later) continue;
        seen_earlier = before, seen_later = after;
        FOR_ACTIVE (a, before) {
            if (warp_knows(own, earlier, a) ||
                (visit->site->is_collective && any_lane_knows(own, earlier, a)))
                continue;
            FOR_ACTIVE (b, after) {
                if ((is_own_warp && a == b) || lane_knows(own, b, earlier, a)) continue;
                *race = (Race){UNORDERED, visit->span, byte, earlier, later, a, b};
                return false;
            }
        }
    }
    return true;
}

ALWAYS_INLINE bool is_ordered(const Visit *visit, Record earlier, const Site *site, Record later,
                              Race *race) {
    const WarpShadow *own = visit->step->own;
    if (LIKELY(!site->agent && block_of(earlier.warp) == block_of(own->number))) {
        if (earlier.time <= own->block->order.met) return true;
        if (earlier.warp == own->number &&
            (earlier.time <= own->order.met || site->is_collective || visit->site->is_collective ||
             (earlier.lane == later.lane && earlier.shape == later.shape &&
              (!later.shape || later.shape >= SPREAD))))
            return true;
    }
    return is_ordered_lane_by_lane(visit, earlier, later, race);
}

static bool are_morally_strong(const Visit *visit, Record earlier, const Site *site) {
    return site->scope && site->element_bytes == visit->site->element_bytes &&
           MIN(site->scope, visit->site->scope) >=
               scope_between(visit->step->run, earlier.warp, visit->step->own->number);
}

// A strong write also comes before whatever follows a strong read of it.
static bool was_observed(const Visit *visit, Cell *cell, const Record *write, Record later) {
    const Run *run = visit->step->run;
    Race ignored;
    for (const Record *read = write + 1; read < records_of(cell) + cell->count; read++) {
        const Site *site = site_of(run, *read);
        if (site->observes && read->bytes & write->bytes & later.bytes &&
            MIN(site->scope, site_of(run, *write)->scope) >=
                scope_between(run, read->warp, write->warp) &&
            ((cell->is_thinned && site->purpose == READING) ||
             is_ordered(visit, *read, site, later, &ignored)))
            return true;
    }
    return false;
}

static void hear(const Visit *visit, Record write) {
    const Step *step = visit->step;
    uint32_t block = block_of(write.warp);
    size_t slot = block == block_of(step->own->number) ? 0 : 1 + block % (REMEMBERED_WRITES - 1);
    if (write.warp != step->own->number || step->lanes != 1u << write.lane)
        step->own->block->order.heard[slot] =
            (Heard){write, step->op, channels_releaser(step->run, visit->span),
                    step->facts->acquires ? step->op : NULL};
}

static bool lacks_proxy_fence(const Visit *visit, Record earlier, const Site *site) {
    return visit->site->agent >= BY_BULK_READ && visit->site->purpose == READING &&
           visit->is_shared && !site->agent &&
           earlier.time > cluster_order(visit->step->own->block)->proxy_fenced;
}

// True where the later access makes the earlier one's record needless.
ALWAYS_INLINE bool compare(const Visit *visit, Cell *cell, const Record *earlier, Record later,
                           uint64_t sector) {
    const Site *site = site_of(visit->step->run, *earlier), *own = visit->site;
    bool writes = own->purpose != READING, wrote = site->purpose != READING;
    if (!writes && !wrote) return false;
    if (UNLIKELY(own->scope)) {
        if (own->observes && wrote && site->scope) hear(visit, *earlier);
        if (are_morally_strong(visit, *earlier, site))
            return own->observes && writes && wrote && own->scope >= site->scope;
    }
    Race race;
    if (LIKELY(is_ordered(visit, *earlier, site, later, &race))) {
        if (LIKELY(!lacks_proxy_fence(visit, *earlier, site))) return writes && !own->scope;
        unsigned byte = lowest_bit(earlier->bytes & later.bytes);
        race = (Race){UNFENCED_PROXY,   visit->span, byte,
                      *earlier,         later,       lowest_bit(lanes_at(*earlier, byte)),
                      visit->span->lane};
    } else if (wrote && site->scope && was_observed(visit, cell, earlier, later)) {
        return writes && !own->scope;
    }
    race.at += sector * SECTOR_BYTES;
    explain_race(visit->step, &race);
    return writes;
}

static void compare_with_all(const Visit *visit, Cell *cell, Record later, uint64_t sector) {
    const BlockShadow *block = visit->step->own->block;
    bool changed = false;
    for (Record *earlier = records_of(cell); earlier < records_of(cell) + cell->count; earlier++) {
        if (visit->is_shared && is_forgettable(block, *earlier))
            earlier->bytes = 0, changed = true;
        else if (earlier->bytes & later.bytes && compare(visit, cell, earlier, later, sector))
            earlier->bytes &= ~later.bytes, changed = true;
    }
    if (changed) cell->settled = 0, cell_summarise(block->run, cell, visit->is_shared);
}

static inline bool same_access(Record a, Record b) {
    return a.warp == b.warp && a.time == b.time && a.site == b.site && a.lane == b.lane &&
           a.shape == b.shape;
}

ALWAYS_INLINE void note(const Visit *visit, Cell *cell, Record record, uint64_t sector) {
    Run *run = visit->step->run;
    const Site *site = visit->site;
    bool writes = site->purpose != READING, is_shared = visit->is_shared;
    uint32_t contested = !writes ? cell->written
                         : !site->observes && site->element_bytes == cell->element_bytes &&
                                 is_fully_strong(run, site, is_shared)
                             ? cell->exposed
                             : UINT32_MAX;
    if (!cell->count)
        run->races.touched_sectors += !is_shared;
    else if (record.bytes & contested)
        compare_with_all(visit, cell, record, sector);

    Record *last = cell->count ? &records_of(cell)[cell->count - 1] : NULL;
    if (!is_shared && !writes && !site->scope && last) {
        if (record.bytes & ~cell->settled && block_of(last->warp) != block_of(record.warp)) {
            cell_settle(run, cell);
            last = &records_of(cell)[cell->count - 1];
        }
        if (!(record.bytes &= ~cell->settled)) return;
    }
    if (last && same_access(*last, record)) {
        last->bytes |= record.bytes;
    } else {
        if (cell->count == MAX(cell->capacity, 1))
            cell_make_room(visit->step->own, cell, is_shared);
        records_of(cell)[cell->count++] = record;
    }
    cell_account(run, cell, record, site, is_shared);
}

ALWAYS_INLINE Cell *global_cell(Run *run, uint64_t sector) {
    uint64_t page = sector / PAGE_SECTORS;
    Entry *recent = &run->races.recent_pages[page % REMEMBERED_PAGES];
    if (recent->key != page) *recent = (Entry){page, cells_of_page(run, page)};
    return (Cell *)recent->value + sector % PAGE_SECTORS;
}

// The lanes of one instruction are not ordered among themselves.
static void check_lanes_together(const Visit *visit, Record record) {
    const Span *span = visit->span;
    if (span->count > 1 && span->bytes == span->lane_bytes && visit->site->purpose != READING &&
        !visit->site->scope)
        explain_race(visit->step, &(Race){UNORDERED, span, span->at, record, record, span->lane,
                                          span->lane + 1u});
}

ALWAYS_INLINE void note_span(const Step *step, const Span *span, uint32_t site, bool is_shared) {
    Run *run = step->run;
    Visit visit = {step, span, &run->races.sites.items[site], is_shared};
    Time time = visit.site->agent == BY_TENSOR_CORE ? step->warp->wgmma_groups + 1 : run->races.now;
    bool is_spread = span->bytes != span->lane_bytes;
    unsigned size = lowest_bit(span->lane_bytes);
    Record record = {0,
                     step->own->number,
                     time & (((Time)1 << TIME_BITS) - 1),
                     site & ((1u << SITE_BITS) - 1),
                     span->lane & 31u,
                     (is_spread ? SPREAD + size : span->count - 1u) & 63u};
    check_lanes_together(&visit, record);
    BlockShadow *owner = is_shared ? shadow_of_block(span->owner) : NULL;
    if (is_shared && UNLIKELY(!span->owner->live_warps))
        return explain_exit(run, owner, span->at, record);
    Cell *shared =
        is_shared ? owner->order.shared ? owner->order.shared : cells_of_block(owner) : NULL;

    for (uint64_t at = span->at, end = at + span->bytes; at < end;) {
        uint64_t sector = at / SECTOR_BYTES, start = sector * SECTOR_BYTES,
                 stop = MIN(end, start + SECTOR_BYTES);
        record.bytes = (uint32_t)(low_bits((unsigned)(stop - at)) << (at - start));
        if (is_spread)
            record.lane = (span->lane + (uint64_t)((int64_t)(start - span->at) >> size)) & 31u;
        note(&visit, is_shared ? &shared[sector] : global_cell(run, sector), record, sector);
        at = stop;
    }
}

static void history_note(const Step *step, const Span *span, uint32_t site) {
    if (step->run->races.is_exhausted) return;
    if (span->space == SPACE_SHARED)
        note_span(step, span, site, true);
    else if (span->space == SPACE_GLOBAL)
        note_span(step, span, site, false);
}

static uint32_t site_of_access(const Step *step) {
    Run *run = step->run;
    const Facts *facts = step->facts;
    const Program *program = run->launch->program;
    size_t index = (size_t)(step->op - program->ops);
    if (!run->races.site_of_op)
        run->races.site_of_op = NEW_ARRAY(&run->store.arena, uint32_t, program->op_count);
    if (run->races.site_of_op[index]) return run->races.site_of_op[index] - 1;
    uint32_t site = number_site(step,
                                (Site){facts->scope, BY_THREAD, purpose_of(facts), facts->observes,
                                       facts->needs_whole_warp, facts->element_bytes},
                                lowest_bit(step->lanes));
    if (index < program->kernel->instructions.count) run->races.site_of_op[index] = site + 1;
    return site;
}

// So that the host's misses overlap.
static void prefetch_cells(Run *run, const Spans *spans) {
    FOR_SPANS (span, spans)
        if (span->space == SPACE_GLOBAL)
            __builtin_prefetch(global_cell(run, span->at / SECTOR_BYTES), 1);
}

void races_access(const Step *step, const Spans *spans) {
    const Facts *facts = step->facts;
    if (!spans->count || (spans->count == 1 && spans->items->space > SPACE_SHARED)) return;
    uint32_t site = site_of_access(step);
    if (facts->observes) channels_read(step, spans);
    if (spans->hull.bytes && !step->run->races.is_exhausted &&
        spans->items->space == SPACE_SHARED) {
        FOR_SPANS (span, spans) note_span(step, span, site, true);
    } else {
        if (spans->count > FEW_SPANS) prefetch_cells(step->run, spans);
        FOR_SPANS (span, spans) history_note(step, span, site);
    }
    if (facts->scope && facts->writes && facts->action == ACT_ACCESS) channels_write(step, spans);
}

void races_reach(const Step *step, const Span *span, Purpose purpose) {
    const Facts *facts = step->facts;
    Site site = {purpose == READING ? SCOPE_NONE : facts->scope, facts->agent, purpose,
                 .is_collective = facts->needs_whole_warp, facts->element_bytes};
    if (site.agent == BY_BULK_WRITE && purpose == READING) site.agent = BY_BULK_READ;
    if (facts->mbarrier)
        site.mbarrier =
            (uint32_t)(pointer_of(step->op, step->warp, facts->mbarrier - 1u, span->lane).address &
                       low_bits(PEER_SHIFT));
    history_note(step, span, number_site(step, site, span->lane));
}

void history_check_exit(BlockShadow *block, const View *known) {
    Run *run = block->run;
    for (size_t i = 0; block->order.shared && i * SECTOR_BYTES < run->launch->shared_bytes; i++) {
        Cell *cell = &block->order.shared[i];
        for (const Record *record = records_of(cell); record < records_of(cell) + cell->count;
             record++)
            if (block_of(record->warp) != block->block->number &&
                !view_covers_all(run, known, *record))
                explain_exit(run, block, i * SECTOR_BYTES + lowest_bit(record->bytes), *record);
    }
}
