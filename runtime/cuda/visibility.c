// Which of the machine's devices CUDA_VISIBLE_DEVICES shows, and in what order.
#include "runtime/cuda/api.h"

#include <strings.h>

#define UUID_PREFIX "GPU-"

enum { UUID_TEXT_BYTES = sizeof UUID_PREFIX + 36, NO_DEVICE = -1 };

// The index is in the first group of digits, so that the usual abbreviation tells devices apart.
void write_uuid(char *uuid, unsigned index) {
    static const char model[UUID_BYTES] = "GPU? of Heddle";
    memcpy(uuid, model, sizeof model);
    uuid[3] = (char)index;
}

// As nvidia-smi prints it.
static void format_uuid(char *text, unsigned index) {
    char uuid[UUID_BYTES];
    write_uuid(uuid, index);
    text = stpcpy(text, UUID_PREFIX);
    for (int i = 0; i < UUID_BYTES; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10) *text++ = '-';
        text += snprintf(text, 3, "%02x", (unsigned char)uuid[i]);
    }
}

// An abbreviation that fits several devices names none.
static int index_of_uuid(const char *entry, size_t length, unsigned installed) {
    int found = NO_DEVICE;
    for (unsigned index = 0; index < installed; index++) {
        char text[UUID_TEXT_BYTES];
        format_uuid(text, index);
        if (strncasecmp(entry, text, length) != 0) continue;
        if (found != NO_DEVICE) return NO_DEVICE;
        found = (int)index;
    }
    return found;
}

static int index_of(const char *entry, size_t length, unsigned installed) {
    if (!strncmp(entry, UUID_PREFIX, strlen(UUID_PREFIX)))
        return index_of_uuid(entry, length, installed);
    char *end;
    unsigned long index = strtoul(entry, &end, 10);
    return end == entry || index >= installed ? NO_DEVICE : (int)index;
}

// A wrong entry ends the list.
int list_visible(unsigned *indices, unsigned installed) {
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    if (!entry) {
        for (unsigned index = 0; index < installed; index++) indices[index] = index;
        return (int)installed;
    }
    int count = 0;
    for (uint32_t seen = 0; *entry;) {
        entry += strspn(entry, " ");
        size_t length = strcspn(entry, ",");
        int index = index_of(entry, length, installed);
        if (index == NO_DEVICE) break;
        if (!(seen >> index & 1)) indices[count++] = (unsigned)index;
        seen |= 1u << index;
        entry += length + (entry[length] == ',');
    }
    return count;
}
