#include "cli/values.h"

#include <stdlib.h>
#include <string.h>

json_t *text_value(const char *text) {
    json_t *value = json_string(text);
    if (value) return value;
    char *plain = formatted("%s", text);
    for (char *at = plain; *at; at++)
        if (*at & 0x80) *at = '?';
    value = checked(json_string(plain));
    free(plain);
    return value;
}

typedef struct {
    json_t *value;
    double weight;
    size_t position;
} Ranked;

static int heaviest_first(const void *left, const void *right) {
    const Ranked *a = left, *b = right;
    return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight)
                                  : (a->position > b->position) - (a->position < b->position);
}

json_t *ranked(const json_t *values, double (*weight)(const json_t *value)) {
    Ranked *all =
        checked(calloc(json_array_size(values) + json_object_size(values) + 1, sizeof *all));
    json_t *value, *list = checked(json_array());
    size_t count;
    const char *key;
    json_array_foreach (values, count, value) all[count] = (Ranked){value, weight(value), count};
    json_object_foreach ((json_t *)values, key, value)
        all[count] = (Ranked){value, weight(value), count}, count++;
    qsort(all, count, sizeof *all, heaviest_first);
    for (size_t i = 0; i < count; i++) json_array_append(list, all[i].value);
    free(all);
    return list;
}

void write_json(const char *path, const json_t *value) {
    Output output = open_output(path);
    json_dumpf(value, output.stream, JSON_INDENT(1) | JSON_REAL_PRECISION(12));
    fputc('\n', output.stream);
    close_output(&output);
}

// The second kind of control character has two bytes in UTF-8.
void print_text(FILE *out, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_long_control = *at == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        bool is_control = is_long_control || *at == 0x7f || (*at < ' ' && *at != '\n');
        fputc(*at == '\t' ? ' ' : is_control ? '?' : *at, out);
        at += is_long_control;
    }
}

size_t whole_characters(const char *text, size_t bytes) {
    while (bytes && (text[bytes] & 0xc0) == 0x80) bytes--;
    return bytes;
}

void print_clipped(FILE *out, const char *text, int columns) {
    size_t length = strcspn(text, "\n");
    bool is_long = length > (size_t)columns;
    if (is_long) length = (size_t)columns - 3;
    length = whole_characters(text, length);
    char *part = checked(strndup(text, length));
    print_text(out, part);
    if (is_long || text[length]) fputs("...", out);
    free(part);
}
