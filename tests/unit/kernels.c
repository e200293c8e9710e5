// Runs tests/kernels/*.ptx. The module's last kernel takes one pointer, to zeroed 32-bit words.
// Comments say how to launch it and what must happen:
//
//     // launch: BLOCKS THREADS [DYNAMIC_SHARED_BYTES]      each size may be X,Y,Z
//     // out: 1 2 0x3 7*32        the words; 7*32 repeats, and 0..31 counts
//     // prints: TEXT             a line of its output
//     // needs: h100              so it does not also run on a v100
//     // stops                    a fault ends it
//     // only in Heddle           a GPU cannot run it as it stands
//     ld.u32 ...; // finding: KIND: TEXT       a finding on this line, whose message has the text
//
// It runs on every vector path, on two host threads, under both timing models, and with checkers.
#include "tests/unit/hardware.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 4096 };

typedef struct {
    heddle_shape shape;
    uint32_t words[MAX_WORDS];
    size_t count;
    char printed[1024];
    bool stops;
} Script;

static heddle_dim3 read_size(char **at) {
    uint32_t size[] = {1, 1, 1};
    for (int i = 0; i == 0 || (i < 3 && **at == ','); i++)
        size[i] = (uint32_t)strtoul(*at + (i > 0), at, 10);
    return (heddle_dim3){size[0], size[1], size[2]};
}

static void read_words(Script *script, char *at) {
    while (*(at += strspn(at, " ")) != '\n') {
        uint32_t first = (uint32_t)strtoll(at, &at, 0), count = 1, step = *at == '.';
        if (*at == '*') count = (uint32_t)strtoul(at + 1, &at, 10);
        if (step) count = (uint32_t)strtoul(at + 2, &at, 0) - first + 1;
        for (uint32_t i = 0; i < count && script->count < MAX_WORDS; i++)
            script->words[script->count++] = first + i * step;
    }
}

static void read_script(Script *script, char *ptx) {
    char *at = strstr(ptx, "// launch:");
    if (at) at += 10, script->shape.grid = read_size(&at), script->shape.block = read_size(&at);
    if (at && *at == ' ') script->shape.shared_bytes = strtoul(at, NULL, 10);
    for (at = ptx; (at = strstr(at, "// out:")); at++) read_words(script, at + 7);
    for (at = ptx; (at = strstr(at, "// prints: ")); at++)
        strncat(script->printed, at + 11, strcspn(at + 11, "\n") + 1);
    script->stops = strstr(ptx, "// stops\n");
}

static void check_findings(const Bench *bench, const char *ptx, const char *mode) {
    const char *next = bench->findings;
    unsigned line = 1;
    for (const char *at = ptx; *at; line += *at++ == '\n') {
        if (strncmp(at, "// finding: ", 12) != 0) continue;
        int kind = (int)strcspn(at + 12, ":") + 2;
        char *start = format_text("%u: %.*s", line, kind, at + 12),
             *text = format_text("%.*s", (int)strcspn(at + 12 + kind, "\n"), at + 12 + kind);
        const char *end = strchrnul(next, '\n'), *found = strstr(next, text);
        EXPECT(!strncmp(next, start, strlen(start)) && found && found < end,
               "%s: wanted %s%s, and found: %s", mode, start, text, next);
        next = end + (*end != '\0');
        free(start), free(text);
    }
    EXPECT(!*next, "%s: unwanted findings: %s", mode, next);
}

static void check_words(const Script *script, const uint32_t *out, const char *mode) {
    size_t i = 0;
    while (i < script->count && out[i] == script->words[i]) i++;
    EXPECT(i == script->count, "%s: word %zu is %u (0x%x), not %u", mode, i, out[i], out[i],
           script->words[i]);
}

static void run_on(Bench *bench, const Script *script, const char *ptx, const char *mode) {
    uint32_t *out = bench_memory(bench, script->count * sizeof *out);
    heddle_status status =
        heddle_launch(bench_kernel(bench, ptx), &script->shape, (void *[]){&out});
    EXPECT(script->stops ? status >= HEDDLE_ILLEGAL_ADDRESS : !status, "%s: status %d: %s", mode,
           status, heddle_error());
    check_findings(bench, ptx, mode);
    check_words(script, out, mode);
    EXPECT(!strcmp(bench->printed, script->printed), "%s: it printed: %s", mode, bench->printed);
    bench_close(bench);
}

static void run_file(void) {
    char *ptx = read_text(current_file());
    Script script = {0};
    read_script(&script, ptx);
    Bench bench;
    for (size_t i = 0; i < SIMD_COUNT; i++)
        if (bench_open(&bench, "h100", "", false, 1, simd_names[i]))
            run_on(&bench, &script, ptx, simd_names[i]);
    if (bench_open(&bench, "h100", "", false, 2, NULL)) run_on(&bench, &script, ptx, "two threads");
    if (bench_open(&bench, "h100", "", true, 1, NULL)) run_on(&bench, &script, ptx, "timed h100");
    if (!strstr(ptx, "// needs: h100\n") && bench_open(&bench, "v100", "", true, 1, NULL))
        run_on(&bench, &script, ptx, "timed v100");
    bench_open_checked(
        &bench, "h100",
        (heddle_checking){HEDDLE_CHECK_MEMORY | HEDDLE_CHECK_SYNC | HEDDLE_CHECK_ROUNDING});
    run_on(&bench, &script, ptx, "checked");
    free(ptx);
}

// A recording names its kernel on its first line, and has the words that a GPU gave.
static void replay_file(void) {
    char *recording = read_text(current_file()), path[256] = "";
    EXPECT_EQUAL(sscanf(recording, "# %255[^,]", path), 1);
    char *ptx = read_text(path);
    Script script = {0};
    read_script(&script, ptx);
    script.count = 0;
    read_script(&script, recording);
    Bench bench;
    bench_open(&bench, current_gpu(), "", false, 1, NULL);
    run_on(&bench, &script, ptx, "replayed");
    free(ptx), free(recording);
}

void add_kernel_tests(void) {
    add_file_tests("kernels/*.ptx", run_file);
    add_replays("words", replay_file);
}

static void record_file(void) {
    static uint32_t words[MAX_WORDS];
    char *ptx = read_text(current_file());
    Script script = {0};
    read_script(&script, ptx);
    memset(words, 0, sizeof words);
    if (strstr(ptx, "// finding: ") || strstr(ptx, "// only in Heddle\n") || *script.printed) {
        skip("it is about Heddle's own behaviour");
    } else if (!hardware_run(ptx, "test", script.shape, words, sizeof words)) {
        skip("this GPU cannot run it");
    } else {
        FILE *out = recording_begin();
        check_words(&script, words, "the GPU");
        fputs("// out:", out);
        for (size_t i = 0; i < script.count; i++) fprintf(out, " %u", words[i]);
        fputc('\n', out);
        recording_end(out, "words");
    }
    free(ptx);
}

void add_kernel_recorders(void) { add_file_tests("kernels/*.ptx", record_file); }
