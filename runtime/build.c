// Tells one build of the library from another, by the note that the linker's --build-id writes.
#include "ptx/support/basics.h"
#include "runtime/heddle.h"

#include <link.h>
#include <pthread.h>
#include <string.h>

enum { SHOWN_ID_BYTES = 8 };

static char build[64] = PACKAGE_VERSION;

static void append_build_id(const char *notes, size_t bytes) {
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= bytes;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        const char *id = (const char *)(note + 1) + round_up(note->n_namesz, 4);
        at = (size_t)(id - notes) + round_up(note->n_descsz, 4);
        if (note->n_type != NT_GNU_BUILD_ID) continue;
        for (size_t i = 0; i < MIN(note->n_descsz, SHOWN_ID_BYTES); i++)
            snprintf(build + strlen(build), sizeof "+00", i ? "%02x" : "+%02x", (uint8_t)id[i]);
    }
}

static int visit_object(struct dl_phdr_info *object, UNUSED size_t bytes, UNUSED void *context) {
    const ElfW(Phdr) *first = object->dlpi_phdr, *end = first + object->dlpi_phnum;
    bool is_ours = false;
    for (const ElfW(Phdr) *segment = first; segment < end; segment++)
        is_ours |= (uintptr_t)build - object->dlpi_addr - segment->p_vaddr < segment->p_memsz;
    for (const ElfW(Phdr) *segment = first; is_ours && segment < end; segment++)
        if (segment->p_type == PT_NOTE) // NOLINTNEXTLINE(performance-no-int-to-ptr)
            append_build_id((const char *)(object->dlpi_addr + segment->p_vaddr), segment->p_memsz);
    return is_ours;
}

static void find_build(void) { dl_iterate_phdr(visit_object, NULL); }

const char *heddle_build(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_build);
    return build;
}
