#include "cli/studies/table.h"

#include <csv.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Words fields;
    bool is_complete, has_open_quote;
} Parsed;

static void take_field(void *text, size_t bytes, void *context) {
    const char *start = text ? text : "";
    while (bytes && (*start == ' ' || *start == '\t')) start++, bytes--;
    while (bytes && (start[bytes - 1] == ' ' || start[bytes - 1] == '\t')) bytes--;
    add_word(&((Parsed *)context)->fields, checked(strndup(start, bytes)));
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    ((Parsed *)context)->is_complete = true;
}

static int is_space(unsigned char letter) { return letter == ' '; }

static const char *end_of_line(const char *at, const char *end) {
    while (at < end && *at != '\n' && *at != '\r') at++;
    return at + (at + 1 < end && at[0] == '\r' && at[1] == '\n') + (at < end);
}

// Takes further lines, up to `end`, while a quoted field goes on.
static Parsed parse_row(const char **at, const char *end, char separator, size_t *line) {
    struct csv_parser parser;
    Parsed parsed = {0};
    if (csv_init(&parser, CSV_REPALL_NL)) checked(NULL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_space_func(&parser, is_space);
    for (const char *next; !parsed.is_complete && *at < end; *at = next, ++*line) {
        next = end_of_line(*at, end);
        csv_parse(&parser, *at, (size_t)(next - *at), take_field, end_row, &parsed);
    }
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    parsed.has_open_quote = csv_fini(&parser, take_field, end_row, &parsed);
    csv_free(&parser);
    return parsed;
}

static char find_header(const char *at, const char *end, bool (*is_header)(const Words *),
                        const char *separators, Words *header) {
    for (; *separators; separators++) {
        const char *start = at;
        Words fields = parse_row(&start, end_of_line(at, end), *separators, &(size_t){0}).fields;
        bool found = is_header(&fields);
        free_words(found ? header : &fields);
        if (found) return *header = fields, *separators;
    }
    return 0;
}

static bool is_blank(const Words *fields) {
    for (size_t i = 0; i < fields->count; i++)
        if (*fields->items[i]) return false;
    return true;
}

bool read_table(const char *path, const Contents *contents, bool (*is_header)(const Words *fields),
                void (*take)(void *context, const Row *row), void *context) {
    const char *at = contents->data, *end = at + contents->size;
    if (memchr(at, 0, contents->size)) refuse(path, "this is not text in UTF-8; save it as CSV");
    at += byte_order_mark_bytes(at, contents->size);
    Words header = {0};
    char separator[2] = "";
    for (size_t line = 1, header_line = 0; at < end;) {
        char found = find_header(at, end, is_header, *separator ? separator : ",;\t|", &header);
        if (found) {
            *separator = found;
            header_line = line;
        }
        // The profilers' own messages start with ==, and a pasted table may have a fence.
        if (found || !*separator || *at == '#' || *at == '`' ||
            (end - at > 1 && !memcmp(at, "==", 2))) {
            at = end_of_line(at, end), line++;
            continue;
        }
        Row row = {.path = path,
                   .header = &header,
                   .line = line,
                   .separator = *separator,
                   .header_line = header_line};
        Parsed parsed = parse_row(&at, end, *separator, &line);
        if (parsed.has_open_quote)
            refuse(path, "line %zu has a quote that is never closed; is the file cut short?",
                   row.line);
        row.fields = parsed.fields;
        if (!is_blank(&row.fields)) take(context, &row);
        free_words(&row.fields);
    }
    free_words(&header);
    return *separator;
}

int column_of(const Words *header, const char *names) {
    for (size_t length; *names; names += length + (names[length] == '|')) {
        length = strcspn(names, "|");
        for (size_t i = 0; i < header->count; i++)
            if (!strncasecmp(header->items[i], names, length) && !header->items[i][length])
                return (int)i;
    }
    return -1;
}

const char *field_of(const Row *row, const char *names) {
    int column = column_of(row->header, names);
    return column >= 0 && (size_t)column < row->fields.count ? row->fields.items[column] : "";
}

void write_text_field(FILE *out, const char *text) {
    char *rest;
    strtod(text, &rest);
    bool is_formula = *rest && strchr("=+-@\t\r", *text);
    char *safe = formatted("%s%s", is_formula ? "'" : "", text);
    csv_fwrite(out, safe, strlen(safe));
    free(safe);
}
