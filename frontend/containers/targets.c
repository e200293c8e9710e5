#include "frontend/containers/targets.h"

#include <stdio.h>
#include <stdlib.h>

TargetName target_name(Target target) {
    TargetName name;
    snprintf(name.text, sizeof name.text, "sm_%u%.1s", target.sm, &target.suffix);
    return name;
}

static bool starts_with(const Cursor *text, const char *start) {
    return cursor_left(text) >= strlen(start) && !memcmp(text->at, start, strlen(start));
}

static void skip_past(Cursor *text, const char *end) {
    while (cursor_left(text) && !starts_with(text, end)) text->at++;
    take_bytes(text, strlen(end));
}

// That includes NUL, which a cubin has in the place of newline.
static bool is_separator(char c) { return strchr(" \t\r\n,/", c); }

static Cursor take_word(Cursor *text) {
    while (cursor_left(text) && is_separator(*text->at)) {
        if (starts_with(text, "//"))
            skip_past(text, "\n");
        else if (starts_with(text, "/*"))
            skip_past(text, "*/");
        else
            text->at++;
    }
    size_t length = 0;
    while (length < cursor_left(text) && !is_separator(text->at[length])) length++;
    return take_bytes(text, length);
}

// The architecture comes after `.version N .target`, and at most after the other options of that.
Target ptx_target(Cursor text) {
    enum { MOST_WORDS = 8 };
    for (int i = 0; i < MOST_WORDS; i++) {
        Cursor word = take_word(&text);
        if (!starts_with(&word, "sm_") && !starts_with(&word, "compute_")) continue;
        char number[8], *suffix;
        skip_past(&word, "_");
        snprintf(number, sizeof number, "%.*s", (int)MIN(cursor_left(&word), 4), word.at);
        unsigned sm = (unsigned)strtoul(number, &suffix, 10);
        return (Target){sm, *suffix};
    }
    return (Target){0};
}
