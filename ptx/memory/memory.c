#include "ptx/memory/memory.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define GRANULE ((uint64_t)1 << GRANULE_BITS)
#define GRANULES (RESERVATION_BYTES >> GRANULE_BITS)
#define TABLES_BYTES (2 * GRANULES * sizeof(uint64_t))

typedef struct {
    DeviceAddress start;
    uint64_t bytes;
    Memory *payer; // whose capacity it uses, or NULL
    char *label;
    bool freed; // its addresses are held back until the reservation wraps around
    bool on_heap, is_hidden;
} Allocation;

typedef struct Reservation {
    pthread_mutex_t lock;
    AddressRange range;
    DeviceAddress next;
    size_t visible_runs;      // of neighbouring allocations that the host can reach
    uint64_t held_back_bytes; // of the allocations that were freed
    Memory *siblings;
    Allocation *allocations; // by address
    size_t count, capacity;
    // Kernels read these without the lock.
    _Atomic size_t loan_count;
    struct {
        _Atomic uint64_t start, bytes;
    } loans[MAX_LOANS];
} Reservation;

static Reservation *create_reservation(void) {
    Reservation *reservation = calloc(1, sizeof *reservation);
    if (!reservation || !addresses_claim(&reservation->range)) return free(reservation), NULL;
    reservation->next = reservation->range.base + GRANULE;
    pthread_mutex_init(&reservation->lock, NULL);
    return reservation;
}

static Reservation *lock(const Memory *memory) {
    pthread_mutex_lock(&memory->reservation->lock);
    return memory->reservation;
}

static bool unlock(const Memory *memory, bool result) {
    pthread_mutex_unlock(&memory->reservation->lock);
    return result;
}

bool memory_create(Memory *memory, Memory *sibling, uint64_t capacity_bytes, Failure *failure) {
    uint64_t *tables = mmap(NULL, TABLES_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    Reservation *reservation = tables == MAP_FAILED ? NULL
                               : sibling            ? sibling->reservation
                                                    : create_reservation();
    if (!reservation) {
        if (tables != MAP_FAILED) munmap(tables, TABLES_BYTES);
        return fail(failure, STATUS_NO_MEMORY, "out of host memory for a device's address tables");
    }
    *memory = (Memory){.base = reservation->range.base,
                       .readable = tables,
                       .writable = tables + GRANULES,
                       .reservation = reservation,
                       .capacity_bytes = capacity_bytes,
                       .heap_capacity = DEFAULT_HEAP_BYTES};
    memory->next_sibling = lock(memory)->siblings;
    reservation->siblings = memory;
    return unlock(memory, true);
}

bool memory_hide(Memory *memory) {
    return unlock(memory, addresses_add_mirror(&lock(memory)->range));
}

static uint64_t span_with_gap(uint64_t bytes) { return round_up(bytes, GRANULE) + GRANULE; }

static Extent span_of(const Allocation *allocation) {
    return (Extent){allocation->start, span_with_gap(allocation->bytes)};
}

// Makes the granules from `start` to `end` one stretch of an allocation, or of none for NULL.
static void set_stretch(Memory *memory, bool writes, DeviceAddress start, DeviceAddress end,
                        const Allocation *allocation) {
    uint64_t first = (start - memory->base) >> GRANULE_BITS, entry = 0;
    if (allocation)
        entry = first << FIRST_GRANULE_SHIFT | (allocation->is_hidden ? MIRROR_DISTANCE : 0) |
                (end - start);
    uint64_t *entries = (writes ? memory->writable : memory->readable) + first;
    for (uint64_t *at = entries; at < entries + divide_up(end - start, GRANULE); at++)
        if (*at != entry) __atomic_store_n(at, entry, __ATOMIC_RELAXED);
}

static void set_whole(Memory *memory, const Allocation *allocation, bool is_reachable) {
    for (int writes = false; writes <= true; writes++)
        set_stretch(memory, writes, allocation->start, allocation->start + allocation->bytes,
                    is_reachable ? allocation : NULL);
}

static bool joins(const Allocation *first, const Allocation *second) {
    return !first->freed && !first->is_hidden && !second->freed && !second->is_hidden &&
           first->start + span_of(first).bytes == second->start;
}

// Among hidden addresses, each run takes two of the 65,530 mappings that Linux allows a process.
// Rather than run out of those, Heddle hides nothing more. `change` is 1 or -1, for a live
// allocation.
static void count_visible_runs(Reservation *reservation, const Allocation *allocation, int change) {
    enum { MOST_RUNS = 20000 };
    if (allocation->is_hidden || !reservation->range.hides) return;
    int runs = 1;
    if (allocation > reservation->allocations) runs -= joins(allocation - 1, allocation);
    if (allocation + 1 < reservation->allocations + reservation->count)
        runs -= joins(allocation, allocation + 1);
    reservation->visible_runs += (size_t)(change * runs);
    reservation->range.hides = reservation->visible_runs <= MOST_RUNS;
}

bool memory_has_stopped_hiding(Memory *memory) {
    const AddressRange *range = &lock(memory)->range;
    return unlock(memory, range->has_mirror && !range->hides);
}

static void release(Reservation *reservation, Allocation *allocation) {
    count_visible_runs(reservation, allocation, -1);
    allocation->freed = true;
    for (Memory *memory = reservation->siblings; memory; memory = memory->next_sibling)
        set_whole(memory, allocation, false);
    addresses_close(&reservation->range, span_of(allocation), allocation->is_hidden);
    reservation->held_back_bytes += span_of(allocation).bytes;
    if (allocation->payer) allocation->payer->used_bytes -= allocation->bytes;
}

static void forget(const Reservation *reservation, Allocation *allocation) {
    addresses_reclaim(&reservation->range, span_of(allocation), allocation->is_hidden);
    free(allocation->label);
}

void memory_destroy(Memory *memory) {
    if (!memory->reservation) return;
    Reservation *reservation = lock(memory);
    Memory **link = &reservation->siblings;
    while (*link != memory) link = &(*link)->next_sibling;
    *link = memory->next_sibling;
    for (size_t i = 0; i < reservation->count; i++) {
        Allocation *allocation = &reservation->allocations[i];
        if (!reservation->siblings)
            forget(reservation, allocation);
        else if (allocation->payer == memory && !allocation->freed)
            release(reservation, allocation);
    }
    munmap(memory->readable, TABLES_BYTES);
    if (unlock(memory, reservation->siblings)) return;
    addresses_release(&reservation->range);
    pthread_mutex_destroy(&reservation->lock);
    free(reservation->allocations);
    free(reservation);
}

// The first allocation that starts at or after an address.
static size_t position_of(const Reservation *reservation, DeviceAddress address) {
    size_t low = 0, high = reservation->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (reservation->allocations[middle].start < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void start_again(Reservation *reservation) {
    size_t kept = 0;
    for (size_t i = 0; i < reservation->count; i++) {
        if (reservation->allocations[i].freed)
            forget(reservation, &reservation->allocations[i]);
        else
            reservation->allocations[kept++] = reservation->allocations[i];
    }
    reservation->count = kept;
    reservation->held_back_bytes = 0;
    reservation->next = reservation->range.base + GRANULE;
}

// Under a limit on addresses, the host needs those of freed allocations for itself.
static void limit_held_back(Reservation *reservation) {
    enum { MOST_BYTES = 256 << 20 };
    if (!reservation->range.is_reserved && reservation->held_back_bytes > MOST_BYTES)
        start_again(reservation);
}

// Moves `next` to the first hole from there on that is large enough.
static bool find_room(Reservation *reservation, uint64_t span) {
    for (size_t i = position_of(reservation, reservation->next); i < reservation->count; i++) {
        const Allocation *obstacle = &reservation->allocations[i];
        if (obstacle->start - reservation->next >= span) break;
        reservation->next = obstacle->start + span_with_gap(obstacle->bytes);
    }
    return reservation->range.base + RESERVATION_BYTES - reservation->next >= span;
}

static bool make_room_for_record(Reservation *reservation) {
    if (reservation->count < reservation->capacity) return true;
    size_t capacity = MAX(64, 2 * reservation->capacity);
    Allocation *moved = realloc(reservation->allocations, capacity * sizeof *moved);
    if (!moved) return false;
    reservation->allocations = moved;
    reservation->capacity = capacity;
    return true;
}

static bool place(Reservation *reservation, Allocation *wanted, uint64_t alignment,
                  Failure *failure) {
    Memory *payer = wanted->payer;
    uint64_t available = payer ? payer->capacity_bytes - payer->used_bytes : RESERVATION_BYTES,
             span = span_with_gap(wanted->bytes) + MIN(alignment, RESERVATION_BYTES) - GRANULE;
    if (wanted->bytes > available)
        return fail(failure, STATUS_NO_MEMORY,
                    "%" PRIu64 " bytes do not fit in the GPU's memory, which has %" PRIu64 " free",
                    wanted->bytes, available);
    limit_held_back(reservation);
    if (!find_room(reservation, span)) start_again(reservation);
    if (!find_room(reservation, span))
        return fail(failure, STATUS_NO_MEMORY, "out of device addresses");
    Allocation placed = *wanted;
    placed.start = round_up(reservation->next, alignment);
    placed.is_hidden &= reservation->range.hides;
    if (!make_room_for_record(reservation) ||
        !addresses_open(&reservation->range, span_of(&placed), placed.start - reservation->next,
                        placed.is_hidden))
        return fail(failure, STATUS_NO_MEMORY, "out of host memory");

    *wanted = placed;
    reservation->next = wanted->start + span_with_gap(wanted->bytes);
    Allocation *record = &reservation->allocations[position_of(reservation, wanted->start)];
    memmove(record + 1, record,
            (size_t)(reservation->allocations + reservation->count++ - record) * sizeof *record);
    *record = *wanted;
    record->label = wanted->label ? strdup(wanted->label) : NULL;
    count_visible_runs(reservation, record, 1);
    if (!payer) return true;
    set_whole(payer, wanted, true);
    payer->used_bytes += wanted->bytes;
    return true;
}

bool memory_allocate(Memory *memory, uint64_t bytes, const char *label, DeviceAddress *address,
                     Failure *failure) {
    Allocation wanted = {0, bytes, memory, (char *)label, .is_hidden = true};
    bool placed = place(lock(memory), &wanted, GRANULE, failure);
    *address = wanted.start;
    return unlock(memory, placed);
}

bool memory_reserve(Memory *memory, uint64_t bytes, uint64_t alignment, const char *label,
                    bool is_for_host, DeviceAddress *address, Failure *failure) {
    Allocation wanted = {0, bytes, NULL, (char *)label, .is_hidden = !is_for_host};
    bool placed = place(lock(memory), &wanted, MAX(alignment, GRANULE), failure);
    *address = wanted.start;
    return unlock(memory, placed);
}

// The live allocation that starts at or before an address.
static Allocation *live_before(Reservation *reservation, DeviceAddress address) {
    size_t after = position_of(reservation, address + 1);
    return after && !reservation->allocations[after - 1].freed
               ? &reservation->allocations[after - 1]
               : NULL;
}

bool memory_free(Memory *memory, DeviceAddress address, Failure *failure) {
    Allocation *allocation = live_before(lock(memory), address);
    bool found = allocation && allocation->start == address && !allocation->on_heap;
    if (found) release(memory->reservation, allocation);
    limit_held_back(memory->reservation);
    return unlock(memory, found) ||
           fail(failure, STATUS_BAD_INPUT, "0x%" PRIx64 " is not the start of a live allocation",
                address);
}

// Neighbouring stretches are joined, so that a copy may run from one into the next.
static void change_access(Memory *memory, const Allocation *allocation, Extent stretch, bool writes,
                          bool allowed) {
    DeviceAddress start = stretch.start, end = start + stretch.bytes;
    MappedExtent before = memory_mapped(memory, start - 1, writes),
                 after = memory_mapped(memory, end, writes);
    DeviceAddress first = before.bytes ? before.start : start,
                  last = after.bytes ? after.start + after.bytes : end;
    if (allowed) return set_stretch(memory, writes, first, last, allocation);
    set_stretch(memory, writes, start, end, NULL);
    set_stretch(memory, writes, first, start, allocation);
    set_stretch(memory, writes, end, last, allocation);
}

bool memory_grant(Memory *memory, Extent stretch, Protection protection, Failure *failure) {
    const Allocation *allocation = live_before(lock(memory), stretch.start);
    DeviceAddress start = stretch.start, end = start + stretch.bytes;
    if (!allocation ||
        !extent_holds((Extent){allocation->start, allocation->bytes}, start, stretch.bytes) ||
        start % GRANULE || (end % GRANULE && end != allocation->start + allocation->bytes))
        return unlock(memory, fail(failure, STATUS_BAD_INPUT,
                                   "0x%" PRIx64 " to 0x%" PRIx64
                                   " is not whole 64 KiB pieces of one allocation",
                                   start, end));
    change_access(memory, allocation, stretch, false, protection != NO_ACCESS);
    change_access(memory, allocation, stretch, true, protection == READ_AND_WRITE);
    return unlock(memory, true);
}

// The device's own table answers most calls without the lock.
char *memory_host(const Memory *memory, DeviceAddress address) {
    MappedExtent readable = memory_mapped(memory, address, false);
    if (readable.bytes) return readable.host + (address - readable.start);
    if (address - memory->base >= RESERVATION_BYTES) return host_pointer(address);
    const Reservation *reservation = lock(memory);
    size_t after = position_of(reservation, address + 1);
    bool is_hidden = after && reservation->allocations[after - 1].is_hidden;
    unlock(memory, true);
    return host_pointer(address + (is_hidden ? MIRROR_DISTANCE : 0));
}

DeviceAddress memory_address_of(const Memory *memory, const char *host) {
    DeviceAddress mirrored = (uintptr_t)host - MIRROR_DISTANCE;
    return memory->reservation->range.has_mirror && mirrored - memory->base < RESERVATION_BYTES
               ? mirrored
               : (uintptr_t)host;
}

bool memory_lend(Memory *memory, Extent loan, Failure *failure) {
    Reservation *reservation = lock(memory);
    size_t i = 0, count = reservation->loan_count;
    while (i < count &&
           (loan.bytes ? reservation->loans[i].bytes != 0
                       : !reservation->loans[i].bytes || reservation->loans[i].start != loan.start))
        i++;
    if (!loan.bytes && i == count)
        return unlock(memory,
                      fail(failure, STATUS_BAD_INPUT, "0x%" PRIx64 " is not lent", loan.start));
    if (i == MAX_LOANS)
        return unlock(memory,
                      fail(failure, STATUS_NO_MEMORY, "%d ranges are lent already", MAX_LOANS));
    reservation->loans[i].start = loan.start;
    reservation->loans[i].bytes = loan.bytes;
    reservation->loan_count = MAX(count, i + 1);
    return unlock(memory, true);
}

bool memory_has_had_loans(const Memory *memory) { return memory->reservation->loan_count; }

Extent memory_loan(const Memory *memory, DeviceAddress address) {
    const Reservation *reservation = memory->reservation;
    for (size_t i = reservation->loan_count; i-- > 0;) {
        uint64_t bytes = reservation->loans[i].bytes, start = reservation->loans[i].start;
        if (address - start < bytes) return (Extent){start, bytes};
    }
    return (Extent){0};
}

// malloc aligns to 16 bytes.
static uint64_t heap_cost(uint64_t bytes) { return round_up(MAX(bytes, 1), 16); }

DeviceAddress memory_take_from_heap(Memory *memory, uint64_t bytes) {
    Reservation *reservation = lock(memory);
    Allocation wanted = {0, bytes, memory, "malloc", .on_heap = true, .is_hidden = true};
    Failure ignored;
    memory->heap_was_used = true;
    if (bytes <= memory->heap_capacity &&
        memory->heap_used + heap_cost(bytes) <= memory->heap_capacity &&
        place(reservation, &wanted, GRANULE, &ignored))
        memory->heap_used += heap_cost(bytes);
    unlock(memory, true);
    return wanted.start;
}

bool memory_return_to_heap(Memory *memory, DeviceAddress address) {
    Allocation *allocation = live_before(lock(memory), address);
    if (!allocation || allocation->start != address || !allocation->on_heap)
        return unlock(memory, false);
    allocation->payer->heap_used -= heap_cost(allocation->bytes);
    release(memory->reservation, allocation);
    return unlock(memory, true);
}

bool memory_resize_heap(Memory *memory, uint64_t bytes) {
    lock(memory);
    if (!memory->heap_used) memory->heap_capacity = MIN(bytes, memory->capacity_bytes);
    return unlock(memory, !memory->heap_used);
}

void memory_reset_heap(Memory *memory) {
    Reservation *reservation = lock(memory);
    for (size_t i = 0; i < reservation->count && memory->heap_used; i++) {
        Allocation *allocation = &reservation->allocations[i];
        if (allocation->on_heap && allocation->payer == memory && !allocation->freed)
            release(reservation, allocation);
    }
    memory->heap_used = 0;
    memory->heap_was_used = false;
    memory->heap_capacity = DEFAULT_HEAP_BYTES;
    unlock(memory, true);
}

MemoryUse memory_use(Memory *memory) {
    lock(memory);
    MemoryUse use = {memory->used_bytes, memory->capacity_bytes, memory->heap_capacity,
                     memory->heap_used, memory->heap_was_used};
    unlock(memory, true);
    return use;
}

bool memory_nearest(const Memory *memory, DeviceAddress address, Nearest *nearest) {
    const Reservation *reservation = lock(memory);
    size_t after =
        address == UINT64_MAX ? reservation->count : position_of(reservation, address + 1);
    const Allocation *found = after < reservation->count ? &reservation->allocations[after] : NULL;
    uint64_t distance = found ? found->start - address : UINT64_MAX;
    if (after > 0 && reservation->allocations) {
        const Allocation *before = &reservation->allocations[after - 1];
        uint64_t end = before->start + before->bytes, past = address < end ? 0 : address - end;
        if (past <= distance) found = before, distance = past;
    }
    if (!found) return unlock(memory, false);
    *nearest = (Nearest){{found->start, found->bytes}, distance, found->freed};
    if (found->label) snprintf(nearest->label, sizeof nearest->label, "%s", found->label);
    return unlock(memory, true);
}

Extent memory_labelled(const Memory *memory, const char *label) {
    const Reservation *reservation = lock(memory);
    Extent found = {0};
    for (size_t i = 0; i < reservation->count; i++) {
        const Allocation *each = &reservation->allocations[i];
        if (!each->freed && each->label && !strcmp(each->label, label))
            found = (Extent){each->start, each->bytes};
    }
    unlock(memory, true);
    return found;
}

void memory_describe(const Memory *memory, DeviceAddress address, char *text, size_t room) {
    Nearest nearest;
    if (!memory_nearest(memory, address, &nearest)) {
        snprintf(text, room, "and nothing is allocated");
        return;
    }
    Extent extent = nearest.extent;
    bool inside = extent_holds(extent, address, 1);
    char name[160] = "";
    if (*nearest.label) snprintf(name, sizeof name, " '%s'", nearest.label);
    snprintf(text, room,
             "%" PRIu64 " bytes %s the %sallocation%s of %" PRIu64 " bytes at 0x%" PRIx64,
             inside ? address - extent.start : nearest.distance,
             inside                   ? "into"
             : address < extent.start ? "before"
                                      : "past the end of",
             nearest.freed ? "freed " : "", name, extent.bytes, extent.start);
}
