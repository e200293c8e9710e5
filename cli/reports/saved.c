// Reads a saved result.
#include "cli/reports/result.h"

#include <stdlib.h>
#include <string.h>

#define MAX_RESULT_BYTES ((size_t)4 << 30)

// A result that has been through other tools may have its numbers as text, which would count as 0.
static void check_launch(const char *path, size_t number, json_t *launch) {
    const char *key;
    json_t *value;
    if (!*text_at(launch, "kernel"))
        refuse(path, "this is not the result of --json: launch %zu has no `kernel`", number);
    for (const char *const *at =
             (const char *const[]){"seconds", "cycles", "warp_instructions", NULL};
         *at; at++)
        if ((value = json_object_get(launch, *at)) && !json_is_number(value))
            refuse(path, "`%s` of launch %zu is not a number", *at, number);
    json_object_foreach (json_object_get(launch, "metrics"), key, value)
        if (!json_is_number(value)) refuse(path, "a metric of launch %zu is not a number", number);
}

json_t *read_result(const char *path) {
    json_error_t error;
    Contents contents = read_file(path, MAX_RESULT_BYTES);
    size_t skipped = byte_order_mark_bytes(contents.data, contents.size);
    if (memchr(contents.data, 0, contents.size < 4 ? contents.size : 4))
        refuse(path, "this is not the result of --json, or not in UTF-8");
    json_t *result = json_loadb(contents.data + skipped, contents.size - skipped, 0, &error);
    free_contents(&contents);
    if (!result)
        refuse(path, "line %d: this is not the result of --json: %s", error.line, error.text);
    if (number_at(result, "version") > RESULT_VERSION)
        refuse(path, "a newer Heddle wrote this result, in version %.0f of the format",
               number_at(result, "version"));
    const json_t *launches = json_object_get(result, "launches");
    if (!json_is_array(launches))
        refuse(path, "this is not the result of --json: it has no `launches`");
    for (size_t i = 0; i < json_array_size(launches); i++)
        check_launch(path, i + 1, json_array_get(launches, i));
    return result;
}

// Only the lines and the activity are not in the launches. The rest is worked out afresh, so that
// nothing in a report has to be trusted.
void rework_result(json_t *result, const char *path) {
    json_t *totals = checked(json_object()), *value;
    size_t i;
    json_array_foreach (json_object_get(result, "launches"), i, value) totals_add(totals, value);
    json_array_foreach (json_object_get(result, "kernels"), i, value) {
        json_t *kernel = json_object_get(totals, text_at(value, "kernel")),
               *lines = json_object_get(value, "lines");
        if (json_is_array(lines)) json_object_set(kernel, "lines", lines);
        json_object_set(json_object_get(kernel, "longest"), "activity",
                        json_object_get(json_object_get(value, "longest"), "activity"));
    }
    json_object_set_new(result, "kernels", totals_list(totals));
    json_object_set_new(result, "file", text_value(basename(path)));
    diagnose(result);
}
