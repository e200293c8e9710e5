#include "ptx/support/arena.h"

#include <sched.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// An arena that has grown large goes on in huge pages, which spares faults and misses of the TLB.
enum { CHUNK_BYTES = 64 << 10, LARGE_BYTES = 1 << 20, CACHE_LINE = 64 };
enum { OUT_OF_MEMORY = 1, ABANDONED };

typedef struct ArenaChunk {
    struct ArenaChunk *previous;
    void *mapping; // NULL for one from calloc
    size_t mapped_bytes;
} ArenaChunk;

static _Thread_local jmp_buf *innermost_guard;

// Apart from its caller so that the scratch arena is not a local that longjmp may clobber.
static __attribute__((noinline)) bool run_guarded(Arena *scratch, Failure *failure,
                                                  void (*work)(void *, Arena *), void *context) {
    switch (setjmp(*innermost_guard)) {
    case 0: work(context, scratch); return true;
    case OUT_OF_MEMORY: return fail(failure, STATUS_NO_MEMORY, "out of host memory");
    default: return false;
    }
}

bool arena_guard(Failure *failure, void (*work)(void *, Arena *), void *context) {
    jmp_buf guard, *outer = innermost_guard;
    Arena scratch = {0};
    innermost_guard = &guard;
    bool finished = run_guarded(&scratch, failure, work, context);
    innermost_guard = outer;
    arena_free(&scratch);
    return finished;
}

void arena_escape(void) { longjmp(*innermost_guard, ABANDONED); }
void arena_run_out(void) { longjmp(*innermost_guard, OUT_OF_MEMORY); }

static char *aligned(char *at, uintptr_t alignment) {
    return at + (-(uintptr_t)at & (alignment - 1));
}

static ArenaChunk *map_chunk(size_t bytes) {
    bytes += HUGE_PAGE_BYTES;
    char *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return NULL;
    madvise(mapping, bytes, MADV_HUGEPAGE);
    ArenaChunk *chunk = (ArenaChunk *)aligned(mapping, HUGE_PAGE_BYTES);
    *chunk = (ArenaChunk){NULL, mapping, bytes};
    return chunk;
}

// Its first two cache lines at most are its own.
static char *add_chunk(Arena *arena, size_t bytes) {
    size_t whole = bytes + (size_t)2 * CACHE_LINE;
    ArenaChunk *chunk = bytes >= SIZE_MAX / 2      ? NULL
                        : whole >= HUGE_PAGE_BYTES ? map_chunk(whole)
                                                   : calloc(1, whole);
    if (!chunk) atomic_store(&arena->is_locked, false), arena_run_out();
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    arena->taken += bytes;
    return aligned((char *)(chunk + 1), CACHE_LINE);
}

static inline void *take(Arena *arena, size_t bytes, uintptr_t alignment) {
    if (!arena->next ||
        (-(uintptr_t)arena->next & (alignment - 1)) + bytes > (size_t)(arena->end - arena->next)) {
        size_t more = arena->taken < LARGE_BYTES ? CHUNK_BYTES : HUGE_PAGE_BYTES - 2 * CACHE_LINE;
        if (bytes > more / 4) return add_chunk(arena, bytes);
        arena->next = add_chunk(arena, more);
        arena->end = arena->next + more;
    }
    char *memory = aligned(arena->next, alignment);
    arena->next = memory + bytes;
    return memory;
}

void *arena_alloc(Arena *arena, size_t bytes) {
    if (LIKELY(!arena->is_shared)) return take(arena, bytes, bytes >= 256 ? CACHE_LINE : 8);
    while (atomic_exchange(&arena->is_locked, true)) sched_yield();
    void *memory = take(arena, bytes, CACHE_LINE);
    atomic_store(&arena->is_locked, false);
    return memory;
}

void *arena_copy(Arena *arena, const void *bytes, size_t count) {
    return count ? memcpy(arena_alloc(arena, count), bytes, count) : NULL;
}

char *arena_text(Arena *arena, const char *text, size_t length) {
    return memcpy(arena_alloc(arena, length + 1), text, length);
}

void arena_free(Arena *arena) {
    while (arena->chunks) {
        ArenaChunk *chunk = arena->chunks;
        arena->chunks = chunk->previous;
        chunk->mapping ? (void)munmap(chunk->mapping, chunk->mapped_bytes) : free(chunk);
    }
    arena->taken = 0;
    arena->next = arena->end = NULL;
}

void *list_enlarge(Arena *arena, const void *items, uint32_t *capacity, size_t item_bytes) {
    if (*capacity > UINT32_MAX / 4) arena_run_out();
    // The pages of a large list cost nothing until they are used, and each move leaves a copy.
    uint32_t larger = MAX(4, *capacity * (*capacity * item_bytes < LARGE_BYTES ? 2 : 4));
    void *moved = arena_alloc(arena, larger * item_bytes);
    if (items) memcpy(moved, items, *capacity * item_bytes);
    *capacity = larger;
    return moved;
}
