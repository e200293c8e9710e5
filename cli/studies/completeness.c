#include "cli/studies/completeness.h"

char *why_incomplete(const json_t *result) {
    const json_t *refused = json_array_get(json_object_get(result, "refused_launches"), 0), *launch;
    if (refused)
        return formatted("a launch of %.200s was refused with %s", text_at(refused, "kernel"),
                         text_at(refused, "error"));
    size_t i;
    json_array_foreach (json_object_get(result, "launches"), i, launch)
        if (json_is_false(json_object_get(launch, "finished")))
            return formatted("a launch of %.200s was stopped before its end",
                             text_at(launch, "kernel"));
    const json_t *signal = json_object_get(result, "signal");
    if (signal && !json_is_null(signal)) return formatted("a signal ended the program");
    if (number_at(result, "exit_status") != 0)
        return formatted("the program exited with status %.0f", number_at(result, "exit_status"));
    return NULL;
}
