#include "frontend/containers/fatbin.h"

#include <lz4.h>
#include <string.h>
#include <zstd.h>

// NVIDIA does not document the layout. This is what CUDA 12 and 13 write.
#define FATBIN_MAGIC 0xba55ed50u
enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2 };
enum {
    PACKED_LZ4 = 0x2000,
    PACKED_ZSTD = 0x8000,
    ARCHITECTURE_SPECIFIC = 0x100000,
    FAMILY_SPECIFIC = 0x200000
};

typedef struct {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t entry_bytes;
} FatbinHeader;

typedef struct {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t payload_bytes; // padded
    uint32_t packed_bytes, options_offset;
    uint16_t isa_minor, isa_major;
    uint32_t sm, name_offset, name_bytes;
    uint64_t flags, reserved, unpacked_bytes;
} EntryHeader;

bool is_fatbin(Input input) {
    Cursor bytes = cursor_over(input);
    return take_unsigned(&bytes, sizeof(uint32_t)) == FATBIN_MAGIC;
}

static bool damaged(const char *name, Failure *failure) {
    return fail(failure, STATUS_BAD_INPUT, "%s: error: the fatbin is damaged or cut short", name);
}

// Within an entry's header, `options_offset` leads to the offset and the length of the options.
static Cursor options_of(const EntryHeader *header, Cursor whole) {
    if (!header->options_offset) return (Cursor){0};
    Cursor fields = whole;
    take_bytes(&fields, header->options_offset);
    take_bytes(&whole, take_unsigned(&fields, sizeof(uint32_t)));
    return take_bytes(&whole, take_unsigned(&fields, sizeof(uint32_t)));
}

static FatbinEntry entry_of(const char *name, const EntryHeader *header, Cursor whole_header) {
    FatbinEntry entry = {.is_cubin = header->kind == ENTRY_CUBIN,
                         .target = {header->sm},
                         .ptxas_options = options_of(header, whole_header),
                         .compression = header->flags & (PACKED_LZ4 | PACKED_ZSTD),
                         .unpacked_bytes = header->unpacked_bytes};
    entry.payload = (Input){name, whole_header.end,
                            entry.compression ? header->packed_bytes : header->payload_bytes};
    if (header->flags & FAMILY_SPECIFIC) entry.target.suffix = 'f';
    if (header->flags & ARCHITECTURE_SPECIFIC) entry.target.suffix = 'a';
    return entry;
}

bool fatbin_list(Arena *arena, Input fatbin, FatbinEntries *entries, Failure *failure) {
    FatbinHeader header;
    Cursor rest = cursor_over(fatbin), start = rest;
    if (!take_struct(&start, &header, sizeof header) || header.header_bytes > fatbin.bytes ||
        header.entry_bytes > fatbin.bytes - header.header_bytes)
        return damaged(fatbin.name, failure);
    take_bytes(&rest, header.header_bytes);
    for (rest = take_bytes(&rest, header.entry_bytes); cursor_left(&rest);) {
        EntryHeader entry;
        start = rest;
        if (!take_struct(&start, &entry, sizeof entry) || entry.header_bytes < sizeof entry ||
            entry.header_bytes > cursor_left(&rest) ||
            entry.payload_bytes > cursor_left(&rest) - entry.header_bytes ||
            entry.packed_bytes > entry.payload_bytes)
            return damaged(fatbin.name, failure);
        Cursor whole_header = take_bytes(&rest, entry.header_bytes);
        take_bytes(&rest, entry.payload_bytes);
        if (entry.kind == ENTRY_PTX || entry.kind == ENTRY_CUBIN)
            LIST_ADD(arena, *entries, entry_of(fatbin.name, &entry, whole_header));
    }
    return true;
}

static bool decompress(const FatbinEntry *entry, char *unpacked) {
    Input packed = entry->payload;
    size_t bytes = entry->unpacked_bytes;
    if (entry->compression & PACKED_ZSTD)
        return ZSTD_decompress(unpacked, bytes, packed.image, packed.bytes) == bytes;
    return packed.bytes <= INT32_MAX &&
           LZ4_decompress_safe(packed.image, unpacked, (int)packed.bytes, (int)bytes) == (int)bytes;
}

bool fatbin_unpack(Arena *arena, const FatbinEntry *entry, Input *unpacked, Failure *failure) {
    const char *name = entry->payload.name;
    *unpacked = entry->payload;
    if (!entry->compression) return true;
    if (entry->unpacked_bytes > MAX_PTX_BYTES)
        return fail(
            failure, STATUS_BAD_INPUT, "%s: error: its %s unpacks to %zu bytes; the limit is %zu",
            name, entry->is_cubin ? "cubin" : "PTX", (size_t)entry->unpacked_bytes, MAX_PTX_BYTES);
    char *bytes = arena_alloc(arena, entry->unpacked_bytes + 1);
    *unpacked = (Input){name, bytes, entry->unpacked_bytes};
    return decompress(entry, bytes) || damaged(name, failure);
}
