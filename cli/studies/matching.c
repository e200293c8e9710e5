// Launches match in their order, among those of one function name and one shape. Tools spell
// types differently, so the rest of a name counts only where it must tell kernels apart.
#include "cli/studies/matching.h"

#include "cli/studies/exports.h"

#include <ctype.h>
#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char function[256], arguments[1024]; // of a template
} Name;

static void append(char *text, size_t room, char letter) {
    size_t length = strlen(text);
    if (length + 1 < room) text[length] = letter, text[length + 1] = '\0';
}

// Without casts, spaces and the suffixes of numbers; true and false are 1 and 0.
static const char *take_arguments(const char *at, Name *name) {
    *name->arguments = '\0';
    for (int depth = 0; *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (!depth) break;
        if (*at == '(' && strchr(at, ')')) {
            at = strchr(at, ')');
        } else if (!strncmp(at, "true", 4) || !strncmp(at, "false", 5)) {
            append(name->arguments, sizeof name->arguments, *at == 't' ? '1' : '0');
            at += *at == 't' ? 3 : 4;
        } else if (*at != ' ') {
            append(name->arguments, sizeof name->arguments, *at);
            if (isdigit((unsigned char)*at)) at += strspn(at + 1, "ulUL");
        }
    }
    return at - !*at;
}

// The function's name is the last word before its parameters.
static Name name_of(const char *text) {
    static const char anonymous[] = "(anonymous namespace)";
    char *demangled = cplus_demangle_v3(text, DMGL_PARAMS | DMGL_ANSI);
    Name name = {0};
    bool is_new_word = true;
    for (const char *at = demangled ? demangled : text; *at && *at != '['; at++) {
        if (!strncmp(at, anonymous, strlen(anonymous))) at += strlen(anonymous) - 1;
        if (*at == '(') break;
        bool is_letter = !strchr("<>:) ", *at);
        if (is_letter && is_new_word) name = (Name){0};
        if (is_letter) append(name.function, sizeof name.function, *at);
        if (*at == '<') at = take_arguments(at, &name);
        is_new_word = !is_letter;
    }
    free(demangled);
    return name;
}

// By function: its timed launches, and whether they are of several instances of a template.
static json_t *group_by_function(json_t *result) {
    json_t *groups = checked(json_object()), *launch;
    size_t i;
    json_array_foreach (json_object_get(result, "launches"), i, launch) {
        if (!json_object_get(launch, "seconds") ||
            json_is_false(json_object_get(launch, "finished")))
            continue;
        Name name = name_of(text_at(launch, "kernel"));
        json_t *group = json_object_get(groups, name.function),
               *arguments = json_string_nocheck(name.arguments);
        if (!group)
            json_object_set_new_nocheck(
                groups, name.function,
                group = checked(json_pack("{s:[],s:O}", "launches", "arguments", arguments)));
        add_to(group, "instances", !json_equal(arguments, json_object_get(group, "arguments")));
        json_object_set_new(launch, "arguments", arguments);
        json_array_append(json_object_get(group, "launches"), launch);
    }
    return groups;
}

static bool agrees(const json_t *measured, const json_t *launch, const char *key) {
    const json_t *size = json_object_get(measured, key);
    return !size || json_equal(size, json_object_get(launch, key));
}

// Moves the launches that a measurement is about out of their group.
static json_t *take_launches(json_t *group, const json_t *measured, const Name *name,
                             bool takes_all) {
    json_t *launches = json_object_get(group, "launches"), *taken = checked(json_array());
    for (size_t i = 0; i < json_array_size(launches) && (takes_all || !json_array_size(taken));) {
        json_t *launch = json_array_get(launches, i);
        if (!agrees(measured, launch, "grid") || !agrees(measured, launch, "block") ||
            (number_at(group, "instances") > 0 && *name->arguments &&
             strcmp(name->arguments, text_at(launch, "arguments")) != 0)) {
            i++;
            continue;
        }
        json_array_append(taken, launch);
        json_array_remove(launches, i);
    }
    return taken;
}

static json_t *mean_metrics(const json_t *launches) {
    json_t *sums = checked(json_object()), *launch, *value;
    const char *key;
    size_t i;
    json_array_foreach (launches, i, launch) {
        json_object_foreach (json_object_get(launch, "metrics"), key, value)
            if (strcmp(key, TIME_METRIC) != 0) add_to(sums, key, json_number_value(value));
        add_to(sums, TIME_METRIC, 1e9 * number_at(launch, "seconds"));
    }
    json_object_foreach (sums, key, value)
        json_real_set(value, json_real_value(value) / (double)json_array_size(launches));
    return sums;
}

static void add_to_share(Share *share, size_t launches, double nanoseconds, bool is_compared) {
    share->launches += launches;
    share->nanoseconds += nanoseconds;
    if (!is_compared) return;
    share->compared_launches += launches;
    share->compared_nanoseconds += nanoseconds;
}

// A mean counts once for each launch that it stands for.
static void add_to_coverage(Coverage *coverage, const json_t *measured, const json_t *taken) {
    size_t count = json_array_size(taken), stands_for = count ? count : 1;
    double time = metric_of(measured, TIME_METRIC);
    bool is_compared = count && time > 0;
    add_to_share(&coverage->measured, stands_for, time * (double)stands_for, is_compared);
    add_to_share(&coverage->predicted, count, 1e9 * sum_at(taken, "seconds"), is_compared);
    for (size_t i = 0; is_compared && i < count; i++)
        coverage->estimates += json_object_get(json_array_get(taken, i), "estimate") != NULL;
}

// A spreadsheet may add one to a plain table.
static bool is_totals_row(const json_t *measured) {
    return !strcmp(text_at(measured, "kind"), "row") &&
           !fnmatch("?(grand )total?(s)?(:)", text_at(measured, "kernel"),
                    FNM_EXTMATCH | FNM_CASEFOLD);
}

Coverage match_launches(json_t *result, json_t *measured, json_t *pairs, json_t *unpredicted,
                        json_t *unmeasured) {
    json_t *groups = group_by_function(result), *rows = checked(json_object()), *one, *group;
    Coverage coverage = {0};
    const char *key;
    size_t i;
    json_array_foreach (measured, i, one) add_to(rows, text_at(one, "kernel"), 1);
    json_array_foreach (measured, i, one) {
        const char *kernel = text_at(one, "kernel"), *kind = text_at(one, "kind");
        Name name = name_of(kernel);
        group = json_object_get(groups, name.function);
        if (!group && is_totals_row(one)) continue;
        json_t *taken = take_launches(group, one, &name,
                                      !strcmp(kind, "mean") ||
                                          (!strcmp(kind, "row") && number_at(rows, kernel) == 1));
        if (json_array_size(taken))
            json_array_append_new(pairs, json_pack("{s:s,s:o,s:O}", "kernel", kernel, "predicted",
                                                   mean_metrics(taken), "measured",
                                                   json_object_get(one, "metrics")));
        else
            add_to(unpredicted, kernel, 1);
        add_to_coverage(&coverage, one, taken);
        json_decref(taken);
    }
    json_object_foreach (groups, key, group) {
        json_array_foreach (json_object_get(group, "launches"), i, one) {
            add_to(unmeasured, text_at(one, "kernel"), 1);
            add_to_share(&coverage.predicted, 1, 1e9 * number_at(one, "seconds"), false);
        }
    }
    json_decref(groups);
    json_decref(rows);
    return coverage;
}
