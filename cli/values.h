// Reading and adding up the fields of records.
#pragma once
#include "cli/cli.h"

#include <jansson.h>

static inline const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static inline void add_to(json_t *totals, const char *key, double amount) {
    json_object_set_new(totals, key, json_real(number_at(totals, key) + amount));
}

static inline double sum_at(const json_t *list, const char *key) {
    double sum = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        sum += number_at(json_array_get(list, i), key);
    return sum;
}

static inline json_int_t whole_number(double number) {
    return number > 0 ? (json_int_t)(number < 0x1p62 ? number : 0x1p62) : 0;
}

json_t *text_value(const char *text); // with ? for what is not UTF-8

// A new array of what an array or an object holds, the heaviest first.
json_t *ranked(const json_t *values, double (*weight)(const json_t *value));

void write_json(const char *path, const json_t *value);

// Names and messages come from the user's files, and must not steer the terminal.
void print_text(FILE *out, const char *text);
size_t whole_characters(const char *text, size_t bytes);      // the most of `bytes` that split none
void print_clipped(FILE *out, const char *text, int columns); // and to its first line
