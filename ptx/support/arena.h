// Memory that is freed all at once, and lists that grow in it.
//
// Allocation never returns NULL. It happens inside arena_guard, which returns false when memory
// runs out; since all that the work built is in arenas, nothing leaks.
#pragma once
#include "ptx/support/basics.h"
#include "ptx/support/failure.h"

#include <stdatomic.h>

typedef struct {
    struct ArenaChunk *chunks;
    char *next, *end;
    size_t taken;   // from the host
    bool is_shared; // by threads; what they get then never shares a cache line
    atomic_bool is_locked;
} Arena;

// Runs `work`, which may allocate, also from a scratch arena that ends with the call.
bool arena_guard(Failure *failure, void (*work)(void *context, Arena *scratch), void *context);
// Leaves the guarded work, after a failure has been set.
_Noreturn void arena_escape(void);
_Noreturn void arena_run_out(void); // the same, for memory that was not the arena's

void *arena_alloc(Arena *arena, size_t bytes); // zeroed; 64-byte aligned from 256 bytes up
void *arena_copy(Arena *arena, const void *bytes, size_t count); // NULL for none
char *arena_text(Arena *arena, const char *text, size_t length);
void arena_free(Arena *arena);

#define NEW(arena, Type) ((Type *)arena_alloc(arena, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, sizeof(Type) * (size_t)(count)))

#define LIST(Type)                \
    struct {                      \
        Type *items;              \
        uint32_t count, capacity; \
    }

void *list_enlarge(Arena *arena, const void *items, uint32_t *capacity, size_t item_bytes);

#define LIST_ADD(arena, list, ...)                                             \
    do {                                                                       \
        if ((list).count == (list).capacity)                                   \
            (list).items = list_enlarge(arena, (list).items, &(list).capacity, \
                                        sizeof(__typeof__(*(list).items)));    \
        (list).items[(list).count] = (__VA_ARGS__);                            \
        (list).count++;                                                        \
    } while (0)

#define FOR_EACH(item, list)                               \
    for (__typeof__(*(list).items) *(item) = (list).items; \
         (item) && (item) < (list).items + (list).count; (item)++)
