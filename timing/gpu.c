#include "timing/gpu.h"

#include "ptx/support/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_BASES = 16, MAX_LINES = 10000 };

const GpuKey gpu_keys[KEY_COUNT] = {
#define KEY(section, name, least, most, help) {#section, #name, least, most, help},
#define CHOICE(section, name, words, help) {#section, #name, 0, 0, help, words},
#include "timing/gpu_keys.def"
};

static const struct {
    const char *id, *text;
} built_in[] = {
#include "timing/gpus.inc"
};

const char *gpu_built_in(size_t index) {
    return index < COUNT_OF(built_in) ? built_in[index].id : NULL;
}

// Letter case and the spaces around a word do not matter.
static bool same_word(const char *given, const char *word) {
    size_t length = strlen(word);
    given += strspn(given, " \t");
    for (size_t i = 0; i < length; i++)
        if ((given[i] >= 'A' && given[i] <= 'Z' ? given[i] + 32 : given[i]) != word[i])
            return false;
    return !given[length + strspn(given + length, " \t")];
}

int gpu_find_key(const char *section, const char *name) {
    for (int key = 0; key < KEY_COUNT; key++)
        if (same_word(section, gpu_keys[key].section) && same_word(name, gpu_keys[key].name))
            return key;
    return -1;
}

static const char *next_word(const char *words) {
    words += strcspn(words, "|");
    return words + (*words == '|');
}

static bool read_value(const GpuKey *key, const char *text, size_t length, uint32_t *value) {
    if (!key->words) {
        unsigned long long number = strtoull(text, NULL, 10);
        *value = (uint32_t)number;
        return length && strspn(text, "0123456789") == length && number >= key->least &&
               number <= key->most;
    }
    char given[32], known[32];
    snprintf(given, sizeof given, "%.*s", (int)length, text);
    for (char *dash = given; (dash = strchr(dash, '-'));) *dash = '_';
    *value = 0;
    for (const char *word = key->words; *word; word = next_word(word), ++*value) {
        snprintf(known, sizeof known, "%.*s", (int)strcspn(word, "|"), word);
        if (same_word(given, known)) return true;
    }
    return false;
}

void gpu_write_value(const Gpu *gpu, int key, FILE *file) {
    const char *word = gpu_keys[key].words;
    for (uint32_t i = 0; word && i < gpu->values[key]; i++) word = next_word(word);
    if (word)
        fwrite(word, 1, strcspn(word, "|"), file);
    else
        fprintf(file, "%u", gpu->values[key]);
}

// The others are limits on what may run, or concern the values that a kernel computes.
static bool bears_on_time(int key) {
    return key != KEY_gpu_evidence && key != KEY_gpu_memory_mib && key != KEY_block_max_threads &&
           key != KEY_block_max_shared_bytes && key != KEY_tensor_group_products &&
           key != KEY_tensor_fraction_bits;
}

static void end_evidence(Gpu *gpu, const char *reason) {
    if (gpu->gpu_evidence == EVIDENCE_NONE) return;
    gpu->gpu_evidence = EVIDENCE_NONE;
    snprintf(gpu->sources[KEY_gpu_evidence], sizeof gpu->sources[0], "%s", reason);
}

// A sum of FNV-1a hashes, so that it outlasts a change in the order of the keys.
static uint32_t timing_checksum(const Gpu *gpu) {
    uint32_t sum = 0;
    for (int key = 0; key < KEY_COUNT; key++) {
        if (!gpu->given[key] || !bears_on_time(key)) continue;
        char text[128];
        snprintf(text, sizeof text, "%s.%s=%u", gpu_keys[key].section, gpu_keys[key].name,
                 gpu->values[key]);
        uint32_t hash = 2166136261u;
        for (const char *at = text; *at; at++) hash = (hash ^ (unsigned char)*at) * 16777619u;
        sum += hash;
    }
    return sum;
}

// A description is printed in order to be edited, so its evidence says which values it is about.
#define CHECKSUM_PREFIX "checksum "

void gpu_write_source(const Gpu *gpu, int key, FILE *file) {
    enum { ROOM = sizeof gpu->sources[0] - sizeof ", " CHECKSUM_PREFIX "01234567" };
    const char *source = gpu->sources[key];
    if (key == KEY_gpu_evidence && gpu->gpu_evidence != EVIDENCE_NONE)
        fprintf(file, " (%.*s%s" CHECKSUM_PREFIX "%08x)", ROOM, source, *source ? ", " : "",
                timing_checksum(gpu));
    else if (*source)
        fprintf(file, " (%s)", source);
}

static void verify_evidence(Gpu *gpu) {
    char *source = gpu->sources[KEY_gpu_evidence], *checksum = strstr(source, CHECKSUM_PREFIX);
    if (!checksum) return;
    bool is_intact = strtoul(checksum + strlen(CHECKSUM_PREFIX), NULL, 16) == timing_checksum(gpu);
    while (checksum > source && strchr(", ", checksum[-1])) checksum--;
    *checksum = '\0';
    if (!is_intact) end_evidence(gpu, "the description has been edited");
}

static bool refuse_key(const char *section, const char *name, const char *where, Failure *failure) {
    char typed[2 * LONGEST_GUESS], known[LONGEST_GUESS];
    snprintf(typed, sizeof typed, "%s.%s", section, name);
    Guess guess = {typed};
    for (const GpuKey *key = gpu_keys; key < gpu_keys + KEY_COUNT; key++) {
        snprintf(known, sizeof known, "%s.%s", key->section, key->name);
        guess_consider(&guess, known);
    }
    fail(failure, STATUS_BAD_INPUT, "%s: error: there is no key %s", where, typed);
    if (!guess_offer(&guess, failure)) failure_add(failure, "; `heddle gpus h100` lists the keys");
    return false;
}

// A value is a whole number or a word, then perhaps its source in parentheses.
static bool assign(Gpu *gpu, const char *section, const char *name, const char *text,
                   const char *where, Failure *failure) {
    int index = gpu_find_key(section, name);
    if (index < 0) return refuse_key(section, name, where, failure);
    const GpuKey *key = &gpu_keys[index];
    text += strspn(text, " \t");
    size_t value_length = strcspn(text, " \t(");
    const char *rest = text + value_length + strspn(text + value_length, " \t");
    size_t length = strlen(rest);
    bool has_source = length >= 2 && rest[0] == '(' && rest[length - 1] == ')';
    uint32_t value;
    if (!read_value(key, text, value_length, &value) || (*rest && !has_source)) {
        fail(failure, STATUS_BAD_INPUT, "%s: error: %s.%s must be ", where, key->section,
             key->name);
        if (key->words)
            failure_add(failure, "one of %s", key->words);
        else
            failure_add(failure, "a whole number from %u to %u", key->least, key->most);
        failure_add(failure, ", not '%s'", text);
        return false;
    }
    gpu->values[index] = value;
    gpu->given[index] = true;
    snprintf(gpu->sources[index], sizeof gpu->sources[index], "%.*s",
             has_source ? (int)length - 2 : 0, rest + has_source);
    return true;
}

typedef struct {
    Gpu *gpu;
    const char *id;
    FILE *file;
    int line;
    char base[256];
    Failure *failure;
    bool failed;
} Reading;

static void PRINTF_LIKE(2, 3) refuse_line(Reading *reading, const char *format, ...) {
    fail(reading->failure, STATUS_BAD_INPUT, "%s:%d: error: ", reading->id, reading->line);
    va_list arguments;
    va_start(arguments, format);
    failure_add_list(reading->failure, format, arguments);
    va_end(arguments);
    reading->failed = true;
}

// No-break spaces come with text from a web page. A name such as "GPU #2" is not a comment.
static void tidy_line(char *line) {
    for (char *at = line; (at = strstr(at, "\xc2\xa0"));)
        *at = ' ', memmove(at + 1, at + 2, strlen(at + 1));
    for (char *at = line; (at = strchr(at, '#')); at++)
        if (at > line && isblank((unsigned char)at[-1]) && !isdigit((unsigned char)at[1]))
            *at = ';';
}

// Drops indentation, which inih would take to continue the previous value, and counts lines.
static char *next_line(char *line, int room, void *context) {
    Reading *reading = context;
    char whole[4096];
    if (reading->failed || !fgets(whole, sizeof whole, reading->file)) return NULL;
    tidy_line(whole);
    const char *start = whole + strspn(whole, " \t"), *carriage_return = strchr(whole, '\r');
    if (++reading->line > MAX_LINES)
        refuse_line(reading, "a description may have at most %d lines", MAX_LINES);
    if (carriage_return && carriage_return[strspn(carriage_return, "\r\n")])
        refuse_line(reading, "lines must end in LF or CRLF, and this one ends in CR alone");
    else if (snprintf(line, (size_t)room, "%s", *start == ';' || *start == '#' ? "\n" : start) >=
             room)
        refuse_line(reading, "a line may have at most %d characters", room - 3);
    return reading->failed ? NULL : line;
}

static int take_pair(void *context, const char *section, const char *name, const char *value) {
    Reading *reading = context;
    Gpu *gpu = reading->gpu;
    int key = gpu_find_key(section, name);
    bool is_general = !*section || same_word(section, "gpu");
    if (*value == '"') {
        refuse_line(reading, "values are written without quotes");
    } else if (same_word(name, "base") && is_general) {
        snprintf(reading->base, sizeof reading->base, "%s", value);
    } else if (same_word(name, "name") && is_general) {
        snprintf(gpu->name, sizeof gpu->name, "%s", value);
    } else if (same_word(name, "version") && is_general) {
        if (!same_word(value, GPU_FORMAT_VERSION))
            refuse_line(reading,
                        "this Heddle reads descriptions of version " GPU_FORMAT_VERSION
                        ", not '%s'",
                        value);
    } else if (key >= 0 && gpu->given[key]) {
        refuse_line(reading, "%s.%s is given twice", section, name);
    } else {
        char where[PATH_MAX + 16];
        snprintf(where, sizeof where, "%s:%d", reading->id, reading->line);
        reading->failed = !assign(gpu, section, name, value, where, reading->failure);
    }
    return !reading->failed;
}

static const char *built_in_text(const char *id) {
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (same_word(id, built_in[i].id)) return built_in[i].text;
    return NULL;
}

// Reads one description alone. `base` becomes the path or name of its base, or empty.
static bool read_one(Gpu *gpu, const char *id, char *base, Failure *failure) {
    const char *text = built_in_text(id);
    Reading reading = {gpu, id, text ? fmemopen((void *)text, strlen(text), "r") : fopen(id, "re"),
                       .failure = failure};
    if (!reading.file) {
        fail(failure, STATUS_NOT_FOUND, "%s: error: %s", id, strerror(errno));
        Guess guess = {id};
        for (size_t i = 0; !strpbrk(id, "./") && i < COUNT_OF(built_in); i++)
            guess_consider(&guess, built_in[i].id);
        failure_add(failure, guess_offer(&guess, failure) ? " The built-in GPUs are:"
                                                          : "; the built-in GPUs are:");
        for (size_t i = 0; i < COUNT_OF(built_in); i++) failure_add(failure, " %s", built_in[i].id);
        return false;
    }
    int bad_line = ini_parse_stream(next_line, &reading, take_pair, &reading);
    if (ferror(reading.file)) refuse_line(&reading, "%s", strerror(errno));
    fclose(reading.file);
    if (bad_line && !reading.failed) {
        reading.line = bad_line;
        refuse_line(&reading, "expected [section] or key = value");
    }
    const char *slash = strrchr(id, '/');
    bool beside = *reading.base && *reading.base != '/' && slash && !built_in_text(reading.base);
    snprintf(base, PATH_MAX, "%.*s%s", beside ? (int)(slash + 1 - id) : 0, id, reading.base);
    return !reading.failed;
}

// What was measured on one GPU is no measurement of another, so the source says whose it is.
static void inherit(Gpu *gpu, const Gpu *base, const char *base_id) {
    bool is_built_in = built_in_text(base_id);
    if (!*gpu->name) memcpy(gpu->name, base->name, sizeof gpu->name);
    for (int key = 0; key < KEY_COUNT; key++) {
        if (gpu->given[key]) continue;
        if (key == KEY_gpu_evidence) {
            gpu->given[key] = true;
            continue;
        }
        gpu->values[key] = base->values[key];
        gpu->given[key] = base->given[key];
        snprintf(gpu->sources[key], sizeof gpu->sources[key], "%s%.12s%s%.76s",
                 is_built_in ? "as " : "", is_built_in ? base_id : "", is_built_in ? ": " : "",
                 base->sources[key]);
    }
}

bool gpu_load(Gpu *gpu, const char *id, Failure *failure) {
    *gpu = (Gpu){0};
    snprintf(gpu->id, sizeof gpu->id, "%s", id);
    char next[PATH_MAX], current[PATH_MAX];
    if (!read_one(gpu, id, next, failure)) return false;
    verify_evidence(gpu);
    for (int depth = 0; *next; depth++) {
        if (depth == MAX_BASES)
            return fail(failure, STATUS_BAD_INPUT,
                        "%s: error: its bases form a circle, or number more than %d", id,
                        MAX_BASES);
        Gpu base = {0};
        memcpy(current, next, sizeof current);
        if (!read_one(&base, current, next, failure)) return false;
        inherit(gpu, &base, current);
    }
    if (!*gpu->name) snprintf(gpu->name, sizeof gpu->name, "%s", id);
    for (int key = 0; key < KEY_COUNT; key++)
        if (!gpu->given[key])
            return fail(failure, STATUS_BAD_INPUT,
                        "%s: error: %s.%s is missing; give it, or start with `base = h100`", id,
                        gpu_keys[key].section, gpu_keys[key].name);
    return true;
}

void gpu_visit_files(const char *id, void (*visit)(void *context, const char *path),
                     void *context) {
    char next[PATH_MAX], current[PATH_MAX];
    snprintf(next, sizeof next, "%s", id);
    for (int depth = 0; *next && depth <= MAX_BASES && !built_in_text(next); depth++) {
        memcpy(current, next, sizeof current);
        visit(context, current);
        // A pipe can be read only once, and that is left to gpu_load.
        struct stat status;
        if (stat(current, &status) || !S_ISREG(status.st_mode)) return;
        if (!read_one(&(Gpu){0}, current, next, &(Failure){0})) return;
    }
}

bool gpu_set(Gpu *gpu, const char *assignment, Failure *failure) {
    char section[64], name[64];
    int value_at = 0;
    if (sscanf(assignment, "%63[^.=].%63[^=]=%n", section, name, &value_at) != 2 || !value_at)
        return fail(failure, STATUS_BAD_INPUT, "%s: error: expected SECTION.KEY=VALUE, not '%s'",
                    gpu->id, assignment);
    int key = gpu_find_key(section, name);
    uint32_t before = key < 0 ? 0 : gpu->values[key];
    if (!assign(gpu, section, name, assignment + value_at, gpu->id, failure)) return false;
    if (bears_on_time(key) && gpu->values[key] != before)
        end_evidence(gpu, "a timing key has been changed");
    return true;
}
