// Runs tests/instructions/*.txt. A line is some PTX, the registers before it, and those after:
//
//     add.s32 r0, r1, r2;   given r1=1 r2=-3   gives r0=-2
//
// Registers are p0 to p7 (.pred), c0 (.b8), h0 (.b16), r0 (.b32), l0 (.b64), q0 (.b128) and so on.
// `lane` is the lane's number, and `cell` points to 16 bytes of global memory that are its own.
// Each case runs on every vector path: on a whole warp, and then with every third lane branching
// around it, whose registers must not change. It runs again with constants as its inputs, which
// streamlining keeps elsewhere.
//
// Recordings from GPUs whose names end in .txt have the same format.
#include "tests/unit/hardware.h"
#include "tests/unit/harness.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VALUES = 16, LANES = 32 };
#define UNTOUCHED 0x5a5a5a5a5a5a5a5b

typedef struct {
    char name[3];
    uint64_t bits;
} Value;

typedef struct {
    Value items[MAX_VALUES];
    size_t count;
} Values;

static unsigned width_of(const Value *value) {
    return (unsigned[]){1, 8, 16, 32, 64}[strchr("pchrl", *value->name) - "pchrl"];
}

static Values parse_values(const char *text) {
    Values values = {0};
    for (int used = 0;
         text && values.count < MAX_VALUES &&
         sscanf(text, " %2[a-z0-9]=%n", values.items[values.count].name, &used) == 1 && used;
         used = 0) {
        Value *value = &values.items[values.count++];
        value->bits = strtoull(text + used, (char **)&text, 0) & low_bits(width_of(value));
    }
    return values;
}

// Registers start from memory, so that a GPU's compiler cannot work out the result itself.
typedef struct {
    uint64_t cells[LANES][2], after[LANES][MAX_VALUES], before[2 * MAX_VALUES];
    uint32_t skipping;
} Exchange;

typedef struct {
    const char *ptx;
    Values given, gives;
    bool from_constants;
} Case;

static Case parse_case(char *line) {
    char *after = strstr(line, " gives "), *before = strstr(line, " given ");
    Case parsed = {line, parse_values(before ? before + 7 : NULL),
                   parse_values(after ? after + 7 : NULL)};
    EXPECT(parsed.gives.count, "no result in: %s", line);
    if (after) *(before ? before : after) = '\0';
    return parsed;
}

static void set_register(FILE *out, const Value *value, const char *source) {
    if (*value->name == 'p')
        fprintf(out, "setp.ne.u64 %s, %s, 0;\n", value->name, source);
    else
        fprintf(out, "cvt.u%u.u64 %s, %s;\n", width_of(value), value->name, source);
}

static void load_register(FILE *out, const Value *value, size_t index) {
    fprintf(out, "ld.global.u64 wide, [at+%zu];", offsetof(Exchange, before) + 8 * index);
    set_register(out, value, "wide");
}

static char *kernel_for(const Case *one, const char *head, Exchange *exchange) {
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    fprintf(out,
            "%s.entry k(.param .u64 exchange) {\n"
            ".reg .pred p<8>, skip; .reg .b8 c<8>; .reg .b16 h<8>; .reg .b32 r<8>, lane, t;\n"
            ".reg .b64 l<8>, at, cell, wide; %s ld.param.u64 at, [exchange];\n",
            head, strstr(one->ptx, "b128") ? ".reg .b128 q<8>;" : "");
    size_t loaded = 0;
    for (size_t i = 0; i < one->gives.count; i++) {
        exchange->before[loaded] = UNTOUCHED;
        load_register(out, &one->gives.items[i], loaded++);
    }
    for (size_t i = 0; i < one->given.count; i++) {
        const Value *value = &one->given.items[i];
        char constant[24];
        snprintf(constant, sizeof constant, "0x%" PRIx64, value->bits);
        exchange->before[loaded] = value->bits;
        if (one->from_constants)
            set_register(out, value, constant);
        else
            load_register(out, value, loaded++);
    }
    fprintf(out,
            "mov.u32 lane, %%laneid; ld.global.u32 t, [at+%zu]; shr.u32 t, t, lane;\n"
            "mad.wide.u32 cell, lane, 16, at;\n"
            "and.b32 t, t, 1; setp.ne.u32 skip, t, 0; @skip bra done;\n%s\n"
            "done: mad.wide.u32 at, lane, %d, at;\n",
            offsetof(Exchange, skipping), one->ptx, 8 * MAX_VALUES);
    for (size_t i = 0; i < one->gives.count; i++) {
        const Value *value = &one->gives.items[i];
        if (*value->name == 'p')
            fprintf(out, "selp.u64 wide, 1, 0, %s;", value->name);
        else
            fprintf(out, "cvt.u64.u%u wide, %s;", width_of(value), value->name);
        fprintf(out, " st.global.u64 [at+%zu], wide;\n", offsetof(Exchange, after) + 8 * i);
    }
    fputs("}\n", out);
    fclose(out);
    return text;
}

static uint64_t value_before(const Value *value, const Values *given) {
    for (size_t i = 0; i < given->count; i++)
        if (!strcmp(given->items[i].name, value->name)) return given->items[i].bits;
    return UNTOUCHED & low_bits(width_of(value));
}

static void expect_results(const Case *one, const Exchange *exchange, const char *where) {
    for (size_t i = 0; i < one->gives.count; i++)
        for (unsigned lane = 0; lane < LANES; lane++) {
            const Value *value = &one->gives.items[i];
            uint64_t got = exchange->after[lane][i], want = exchange->skipping >> lane & 1
                                                                ? value_before(value, &one->given)
                                                                : value->bits;
            EXPECT(got == want, "%s: %s lane %u: %s is 0x%" PRIx64 ", not 0x%" PRIx64, where,
                   one->ptx, lane, value->name, got, want);
            if (got != want) break;
        }
}

typedef struct {
    Bench bench;
    Exchange *exchange;
    const char *simd;
} Path;

static void run_on(Path *path, Case one) {
    static const uint32_t skipped_lanes[] = {0, 0x49249249};
    char *ptx = kernel_for(&one, PTX_HEAD, path->exchange);
    heddle_module *module;
    REQUIRE_OK(heddle_module_load(path->bench.device, "test.ptx", ptx, strlen(ptx), &module));
    heddle_shape shape = line_of(1, LANES);
    for (size_t pass = 0; pass < COUNT_OF(skipped_lanes); pass++) {
        path->exchange->skipping = skipped_lanes[pass];
        REQUIRE_OK(
            heddle_launch(heddle_module_kernel(module, 0), &shape, (void *[]){&path->exchange}));
        expect_results(&one, path->exchange, path->simd);
    }
    heddle_module_unload(module);
    free(ptx);
}

static void run_case(void *path, char *line) {
    Case one = parse_case(line);
    run_on(path, one);
    one.from_constants = true;
    run_on(path, one);
}

static void run_file(void) {
    size_t cases = 0;
    for (size_t simd = 0; simd < SIMD_COUNT; simd++) {
        Path path = {.simd = simd_names[simd]};
        if (!bench_open(&path.bench, current_gpu(), "", false, 1, path.simd)) continue;
        path.exchange = bench_memory(&path.bench, sizeof(Exchange));
        cases = for_each_line(false, run_case, &path);
        bench_close(&path.bench);
    }
    if (!cases) skip("it has no case");
}

static void assemble_case(void *ptxas, char *line) {
    Case one = parse_case(line);
    char *ptx = kernel_for(&one, PTX_HEAD, &(Exchange){0}),
         *command = format_text("'%s' -w -arch=sm_100a -o /dev/null /dev/stdin", (char *)ptxas);
    FILE *input = popen(command, "w"); // NOLINT(cert-env33-c)
    fputs(ptx, input);
    EXPECT(!pclose(input), "ptxas refuses %s", one.ptx);
    free(ptx), free(command);
}

// Or else no GPU could confirm a case.
static void run_and_assemble_file(void) {
    char *ptxas = find_ptxas();
    run_file();
    if (ptxas) for_each_line(false, assemble_case, ptxas);
    free(ptxas);
}

void add_instruction_tests(void) {
    add_file_tests("instructions/*.txt", run_and_assemble_file);
    add_file_tests("instructions/pascal/*.txt", run_and_assemble_file);
    add_replays("txt", run_file);
}

static void record_case(void *out, char *line) {
    Exchange exchange = {0};
    Case one = parse_case(line);
    char *ptx = kernel_for(&one, hardware_head(), &exchange);
    bool ran = hardware_run(ptx, "k", line_of(1, LANES), &exchange, sizeof exchange);
    free(ptx);
    fprintf(out, ran ? "%s given" : "# not on this GPU: %s\n", one.ptx);
    if (!ran) return;
    expect_results(&one, &exchange, "the GPU");
    for (size_t i = 0; i < one.given.count; i++)
        fprintf(out, " %s=0x%" PRIx64, one.given.items[i].name, one.given.items[i].bits);
    fputs(" gives", out);
    for (size_t i = 0; i < one.gives.count; i++)
        fprintf(out, " %s=0x%" PRIx64, one.gives.items[i].name, exchange.after[0][i]);
    fputc('\n', out);
}

static void record_file(void) { hardware_record("txt", false, record_case); }

void add_instruction_recorders(void) { add_file_tests("instructions/*.txt", record_file); }
