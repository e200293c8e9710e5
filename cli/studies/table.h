// CSV files as profilers write them and spreadsheets save them.
#pragma once
#include "cli/values.h"

#define MAX_TABLE_BYTES ((size_t)1 << 30)

typedef struct {
    const char *path;
    const Words *header;
    Words fields;
    size_t line;
    char separator;
    size_t header_line;
} Row;

// A header is a line that `is_header` accepts, and the file may have several. What precedes the
// first is ignored. Returns whether there was one.
bool read_table(const char *path, const Contents *contents, bool (*is_header)(const Words *fields),
                void (*take)(void *context, const Row *row), void *context);

int column_of(const Words *header, const char *names);   // such as "kernel|name"; or -1
const char *field_of(const Row *row, const char *names); // "" where there is none

void write_text_field(FILE *out, const char *text); // so that a spreadsheet keeps it as text

// numbers.c. Whether a point or a comma marks decimals is settled for a whole file at once.
typedef struct {
    char mark;   // 0 while it is not known
    size_t line; // that showed it, or 0 for --decimal
} Decimals;

Decimals decimals_given(const Options *options);
void decimals_learn(Decimals *decimals, const Row *row, const char *text);

// NAN for what is no number. `usual` is the mark to take where nothing else tells, or 0 to refuse.
double read_number(const Decimals *decimals, const Row *row, const char *text, char usual);
