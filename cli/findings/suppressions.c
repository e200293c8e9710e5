// A line of a suppression file is a kind of finding, or *, and then a pattern for a file, a
// FILE:LINE, a function or a kernel. It may match any frame of either of the finding's stacks.
#include "cli/findings/findings.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 20 };

static const char BLANKS[] = " \t\r";

static void read_rule(json_t *rules, char *line, const char *path, size_t number) {
    line += strspn(line, BLANKS);
    for (char *at = line; *at; at++)
        if (*at == '#' && (at == line || strchr(BLANKS, at[-1]))) *at-- = '\0';
    for (size_t length = strlen(line); length && strchr(BLANKS, line[length - 1]);)
        line[--length] = '\0';
    if (!*line) return;
    int length = (int)strcspn(line, " \t:");
    const char *pattern = line + length + strspn(line + length, " \t:"),
               *kind = length == 1 && *line == '*' ? "*" : NULL;
    for (size_t i = 0; heddle_finding_kind(i); i++)
        if (!strncasecmp(line, heddle_finding_kind(i), (size_t)length) &&
            !heddle_finding_kind(i)[length])
            kind = heddle_finding_kind(i);
    char where[4200];
    snprintf(where, sizeof where, "%s:%zu:1", path, number);
    if (!kind)
        refuse(where,
               "'%.*s' is not a kind of finding; a line is such as `race a.cu:12` or `* cub::*`",
               length > 40 ? 40 : length, line);
    if (!*pattern) refuse(where, "a file, a FILE:LINE, a function or * must follow '%s'", kind);
    if (json_array_append_new(rules, json_pack("{s:s,s:s}", "kind", kind, "pattern", pattern)))
        refuse(where, "this line is not UTF-8");
}

void suppressions_read(json_t *rules, const char *path) {
    Contents contents = read_file(path, MAX_FILE_BYTES);
    if (contents.size && memchr(contents.data, '\0', contents.size))
        refuse(path, "this is not UTF-8 text; it may have been saved as UTF-16");
    char *text = checked(strndup(contents.size ? contents.data : "", contents.size)),
         *rest = text + byte_order_mark_bytes(text, strlen(text));
    const char *line_end = strchr(text, '\n') ? "\n" : "\r";
    for (size_t number = 1; rest; number++) read_rule(rules, strsep(&rest, line_end), path, number);
    free(text);
    free_contents(&contents);
}

// A pattern may leave out the folders of a path, and the namespaces and template arguments of a
// name.
static bool matches_end(const char *pattern, const char *text, const char *separator) {
    for (const char *at = text; at;
         at = strstr(at, separator), at = at ? at + strlen(separator) : NULL)
        if (!strcmp(pattern, at) || !fnmatch(pattern, at, 0)) return true;
    return false;
}

static bool matches_name(const char *pattern, const char *name) {
    char *bare = checked(strndup(name, strcspn(name, "<(")));
    bool matches = matches_end(pattern, name, "::") || matches_end(pattern, bare, "::");
    free(bare);
    return matches;
}

static bool matches_place(const char *pattern, const char *file, double line) {
    char place[4200];
    snprintf(place, sizeof place, "%s:%.0f", file, line);
    return *file && (matches_end(pattern, file, "/") || matches_end(pattern, place, "/"));
}

static bool matches_stack(const char *pattern, const json_t *stack) {
    size_t i;
    const json_t *frame;
    json_array_foreach (stack, i, frame)
        if (matches_name(pattern, text_at(frame, "function")) ||
            matches_place(pattern, text_at(frame, "file"), number_at(frame, "line")) ||
            matches_place(pattern, text_at(frame, "ptx_file"), number_at(frame, "ptx_line")))
            return true;
    return false;
}

bool is_suppressed(const json_t *rules, const json_t *finding) {
    size_t i;
    const json_t *rule;
    json_array_foreach (rules, i, rule) {
        const char *pattern = text_at(rule, "pattern");
        if (!fnmatch(text_at(rule, "kind"), text_at(finding, "kind"), 0) &&
            (matches_name(pattern, text_at(finding, "kernel")) ||
             matches_stack(pattern, json_object_get(finding, "stack")) ||
             matches_stack(pattern, json_object_get(json_object_get(finding, "related"), "stack"))))
            return true;
    }
    return false;
}
