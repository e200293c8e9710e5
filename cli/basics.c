#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void require(heddle_status status) {
    if (!status) return;
    if (!strstr(heddle_error(), "error: ")) refuse(NULL, "%s", heddle_error());
    fprintf(stderr, "%s\n", heddle_error());
    exit(EXIT_BAD_INPUT);
}

void *checked(void *allocated) {
    if (!allocated) refuse(NULL, "out of memory");
    return allocated;
}

char *formatted_list(const char *format, va_list arguments) {
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *formatted(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = formatted_list(format, arguments);
    va_end(arguments);
    return text;
}

size_t byte_order_mark_bytes(const void *text, size_t bytes) {
    return bytes >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
}

bool has_suffix(const char *text, const char *suffix) {
    size_t length = strlen(text), wanted = strlen(suffix);
    return length >= wanted && !strcasecmp(text + length - wanted, suffix);
}

char *lowercase(const char *text) {
    char *lower = checked(strdup(text));
    for (char *at = lower; *at; at++) *at = (char)tolower((unsigned char)*at);
    return lower;
}

const char *last_component(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool parse_whole(const char *text, const char **end, uint64_t *value) {
    char *rest;
    errno = 0;
    *value = strtoull(text, &rest, text[0] == '0' && (text[1] == 'x' || text[1] == 'X') ? 16 : 10);
    if (end) *end = rest;
    return isdigit((unsigned char)*text) && !errno && (end || !*rest);
}

void add_word(Words *words, const char *word) {
    words->items = checked(realloc(words->items, (words->count + 2) * sizeof *words->items));
    words->items[words->count++] = word;
    words->items[words->count] = NULL;
}

void add_words(Words *words, const char *const *added, size_t count) {
    for (size_t i = 0; i < count; i++) add_word(words, added[i]);
}

void free_words(Words *words) {
    for (size_t i = 0; i < words->count; i++) free((char *)words->items[i]);
    free(words->items);
}
