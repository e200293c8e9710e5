// Reads little-endian fields from untrusted bytes. Past the end, every field is zero or empty.
#pragma once
#include "ptx/support/basics.h"

#include <string.h>

typedef struct {
    const char *at, *end;
} Cursor;

static inline size_t cursor_left(const Cursor *cursor) {
    return cursor->at ? (size_t)(cursor->end - cursor->at) : 0;
}

// Skips up to so many bytes, and returns a cursor over those alone.
static inline Cursor take_bytes(Cursor *cursor, uint64_t bytes) {
    Cursor taken = {cursor->at, cursor->at};
    if (cursor->at) taken.end = cursor->at += MIN(bytes, cursor_left(cursor));
    return taken;
}

// False where the bytes end first.
static inline bool take_struct(Cursor *cursor, void *value, size_t bytes) {
    Cursor taken = take_bytes(cursor, bytes);
    bool is_whole = taken.at && cursor_left(&taken) == bytes;
    if (is_whole) memcpy(value, taken.at, bytes);
    return is_whole;
}

static inline uint64_t take_unsigned(Cursor *cursor, size_t bytes) {
    uint64_t value = 0;
    take_struct(cursor, &value, MIN(bytes, sizeof value));
    return value;
}

static inline uint64_t take_leb128(Cursor *cursor, bool is_signed) {
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = take_unsigned(cursor, 1);
        if (shift < 64) value |= (byte & 0x7f) << shift;
        shift = MIN(shift + 7, 64);
    } while (byte & 0x80);
    return is_signed && shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static inline const char *take_string(Cursor *cursor) {
    size_t length = cursor->at ? strnlen(cursor->at, cursor_left(cursor)) : 0;
    Cursor taken = take_bytes(cursor, length + 1);
    return cursor_left(&taken) > length ? taken.at : "";
}

static inline const char *string_at(Cursor strings, uint64_t offset) {
    take_bytes(&strings, offset);
    return take_string(&strings);
}
