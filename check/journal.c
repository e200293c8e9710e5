// Lets a pass be undone, and compared with another. Only the bytes that it wrote are ever put back.
#include "check/run.h"

enum { PAGE_BYTES = 1024 };

typedef struct {
    char other[PAGE_BYTES];       // what memory does not hold just now
    uint32_t writers[PAGE_BYTES]; // 1 + the op's position; 0 for a byte that it has not written
    const Op *ops;
    char *memory; // on the host
} Page;

void journal_note(const Step *step, const Span *span) {
    Run *run = step->run;
    const Op *ops = run->launch->program->ops;
    Page *page = NULL;
    for (uint64_t at = span->at; at < span->at + span->bytes; at++) {
        if (!page || at % PAGE_BYTES == 0) {
            void **place = table_place(&run->store, &run->journal.pages, at / PAGE_BYTES);
            page = *place ? *place : (*place = NEW(&run->store.arena, Page));
            page->ops = ops;
            page->memory = memory_host(run->launch->memory, at) - at % PAGE_BYTES;
        }
        if (!page->writers[at % PAGE_BYTES])
            page->other[at % PAGE_BYTES] = page->memory[at % PAGE_BYTES];
        page->writers[at % PAGE_BYTES] = (uint32_t)(step->op - ops) + 1;
    }
}

void journal_swap(Journal *journal) {
    FOR_ENTRIES (entry, journal->pages) {
        Page *page = entry->value;
        char *memory = page->memory;
        for (size_t i = 0; i < PAGE_BYTES; i++) {
            if (!page->writers[i]) continue;
            char held = memory[i];
            memory[i] = page->other[i];
            page->other[i] = held;
        }
    }
}

// What the usual pass left in a byte that one of the two has written.
static char usual_byte(const Page *usual, const Page *other, size_t i) {
    return (usual && usual->writers[i] ? usual : other)->other[i];
}

static void compare_page(uint64_t key, const Page *usual, const Page *other, Difference *found) {
    const char *memory = (usual ? usual : other)->memory;
    for (size_t i = 0; i < PAGE_BYTES; i++) {
        const Page *writing = other && other->writers[i]   ? other
                              : usual && usual->writers[i] ? usual
                                                           : NULL;
        if (!writing || memory[i] == usual_byte(usual, writing, i)) continue;
        if (found->bytes++ && found->first < key * PAGE_BYTES + i) continue;
        *found = (Difference){found->bytes, key * PAGE_BYTES + i,
                              &writing->ops[writing->writers[i] - 1]};
        for (size_t j = i & ~(size_t)3, shift = 0; shift < 32; j++, shift += 8) {
            if (!(usual && usual->writers[j]) && !(other && other->writers[j])) continue;
            found->found |= (uint32_t)(uint8_t)memory[j] << shift;
            found->usual |= (uint32_t)(uint8_t)usual_byte(usual, writing, j) << shift;
        }
    }
}

Difference journal_compare(const Journal *usual, const Journal *other) {
    Difference found = {0};
    FOR_ENTRIES (entry, usual->pages)
        compare_page(entry->key, entry->value, table_find(&other->pages, entry->key), &found);
    FOR_ENTRIES (entry, other->pages)
        if (!table_find(&usual->pages, entry->key))
            compare_page(entry->key, NULL, entry->value, &found);
    return found;
}
