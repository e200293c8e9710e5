// Runs tests/oracle/*.txt. A line is a number of sources and a spelling, in which {a,b} expands as
// in a shell. Each form runs on edge and seeded random inputs, and on every input where that has 16
// bits. All vector paths must give the same bits, and those must be what GMP or MPFR says.
#include "tests/unit/oracle.h"

#include "tests/unit/hardware.h"
#include "tests/unit/harness.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { RANDOM_CASES = 2048, MAX_CASES = 1 << 16, BLOCK = 128, RECORDED_CASES = 16 };

typedef struct {
    uint64_t inputs[4], result;
} Case;

typedef struct {
    Bench bench;
    Case *cases;
} Path;

// The same questions come for each case of a form, so the answers are kept by their address.
bool says(const Question *question, const char *words) {
    static struct {
        const char *words;
        unsigned serial;
        bool answer;
    } known[1024];
    size_t slot = (uintptr_t)words % COUNT_OF(known);
    if (known[slot].words == words && known[slot].serial == question->serial)
        return known[slot].answer;
    bool found = false;
    for (const char *word = words; !found && word;
         word = strchr(word, '|'), word = word ? word + 1 : NULL) {
        size_t length = strcspn(word, "|");
        for (const char *at = question->spelling; !found && at;
             at = strchr(at, '.'), at = at ? at + 1 : NULL)
            found = strcspn(at, ".") == length && !memcmp(at, word, length);
    }
    known[slot].words = words;
    known[slot].serial = question->serial;
    return known[slot].answer = found;
}

static bool read_type(const char *word, NumberType *type) {
    bool brain = !strncmp(word, "bf", 2);
    word += brain;
    if (!strchr("usbf", *word) || word[1] < '1' || word[1] > '9' || word[1] == '4') return false;
    char *end;
    unsigned bits = (unsigned)strtoul(word + 1, &end, 10);
    *type = (NumberType){*word, bits,
                         brain        ? 8
                         : bits == 16 ? 11
                         : bits == 32 ? 24
                                      : 53,
                         *end == 'x' ? 2 : 1};
    return true;
}

static Question ask(const char *line) {
    const char *spelling = line + 2;
    unsigned source_count = (unsigned)(*line - '0');
    static unsigned serial;
    Question q = {spelling, .source_count = source_count, .serial = ++serial};
    NumberType types[2] = {0}, count = {'u', 32, 0, 1};
    unsigned named = 0;
    for (const char *at = strchr(spelling, '.'); at; at = strchr(at + 1, '.'))
        named += read_type(at + 1, &types[named > 0]);
    q.result = says(&q, "popc|clz|bfind") ? count : types[0];
    for (unsigned i = 0; i < source_count; i++) q.sources[i] = types[named > 1];
    if (says(&q, "wide")) q.result.bits *= 2, q.sources[2] = q.result;
    if (says(&q, "shl|shr|bfe|bfi")) q.sources[source_count - 1] = count;
    if (says(&q, "bfe|bfi")) q.sources[source_count - 2] = count;
    return q;
}

static uint64_t integer_input(NumberType type, uint64_t *seed) {
    uint64_t bits = next_random(seed), power = (uint64_t)1 << next_random(seed) % type.bits;
    switch (next_random(seed) % 6) {
    case 0: return bits % 72;
    case 1: return bits % 5 - 2;
    case 2: return ((uint64_t)1 << (type.bits - 1)) + bits % 3 - 1;
    case 3:
        return power + (bits & 1 ? power >> 11 : power >> 24) + bits % 3 - 1; // near ties, for cvt
    case 4: return (uint64_t)((int64_t)bits >> next_random(seed) % 64);
    default: return bits;
    }
}

// Exponents cluster at the ends, near 1 and near the integers' limits; fractions have long runs.
static uint64_t float_input(NumberType type, uint64_t *seed) {
    unsigned fraction_bits = type.precision - 1, exponent_bits = type.bits - type.precision;
    uint64_t top = low_bits(exponent_bits), bias = top / 2, bits = next_random(seed),
             fraction = next_random(seed);
    uint64_t exponents[] = {0,
                            bits % 3,
                            top,
                            top - bits % 3,
                            bias - 2 + bits % 5,
                            bias + bits % 66,
                            bias - bits % 28,
                            bias - 150 + bits % 30,
                            bias + 126 + bits % 3,
                            bias / 2 - 12 + bits % 16,
                            bits};
    uint64_t run = low_bits((unsigned)(next_random(seed) % (fraction_bits + 1)));
    uint64_t fractions[] = {0, fraction & ~run, fraction | run, run, run + 1, fraction, fraction};
    uint64_t exponent = exponents[next_random(seed) % COUNT_OF(exponents)] & top;
    return (bits >> 63 << exponent_bits | exponent) << fraction_bits |
           (fractions[next_random(seed) % COUNT_OF(fractions)] & low_bits(fraction_bits));
}

static int exponent_bias(NumberType type) { return (int)low_bits(type.bits - type.precision - 1); }

// The encoding of a normal number, or of one of its two neighbours.
static uint64_t float_near(NumberType type, double value, uint64_t *seed) {
    int exponent = ilogb(value);
    uint64_t significand = (uint64_t)ldexp(fabs(value), (int)type.precision - 1 - exponent);
    uint64_t magnitude =
        ((uint64_t)(exponent + exponent_bias(type) - 1) << (type.precision - 1)) + significand;
    return (uint64_t)(value < 0) << (type.bits - 1) | (magnitude + next_random(seed) % 3 - 1);
}

// Makes the result fall within a few units of the smallest normal number, where .ftz decides.
static void aim_at_underflow(const Question *q, Case *one, uint64_t *seed) {
    double smallest = ldexp(next_random(seed) & 1 ? 1 : -1, 1 - exponent_bias(q->result));
    double factor = 2 + ldexp((double)(next_random(seed) >> next_random(seed) % 64), -63);
    double quarter_units =
        ldexp((double)(1 + next_random(seed) % 8), -2 - (int)q->result.precision);
    double inputs[3] = {0};
    if (says(q, "fma|mad") && next_random(seed) & 1) {
        inputs[0] = -quarter_units;
        inputs[1] = inputs[2] = smallest;
    } else if (says(q, "mul|fma|mad|div")) {
        inputs[0] = smallest * factor;
        inputs[1] = says(q, "div") ? factor : 1 / factor;
    } else if (says(q, "rcp")) {
        inputs[0] = 1 / smallest;
    } else if (says(q, "cvt") && q->sources[0].bits > q->result.bits) {
        inputs[0] = smallest * (1 - quarter_units);
    }
    for (unsigned j = 0; inputs[0] != 0 && j < q->source_count; j++) {
        NumberType type = q->sources[j];
        one->inputs[j] = 0;
        for (unsigned k = 0; inputs[j] != 0 && k < type.elements; k++)
            one->inputs[j] |= float_near(type, inputs[j], seed) << k * type.bits;
    }
}

static size_t make_cases(const Question *q, Case *cases) {
    NumberType first = q->sources[0];
    bool exhaustive =
        first.bits == 16 && (q->source_count == 1 || first.kind == 'f') && first.elements == 1;
    uint64_t seed = 1;
    size_t count =
        exhaustive ? MAX_CASES : RANDOM_CASES * q->source_count * (first.kind == 'f' ? 2 : 1);
    for (size_t i = 0; i < count; i++) {
        cases[i] = (Case){0};
        for (unsigned j = 0; j < q->source_count; j++) {
            NumberType type = q->sources[j];
            for (unsigned k = 0; k < type.elements; k++)
                cases[i].inputs[j] |=
                    ((type.kind == 'f' ? float_input : integer_input)(type, &seed) &
                     low_bits(type.bits))
                    << k * type.bits;
        }
        // These come a warp at a time, so that other warps take the handlers' usual paths.
        if (i / 32 % 8 == 3 && first.kind == 'f' && q->result.kind == 'f')
            aim_at_underflow(q, &cases[i], &seed);
        if (exhaustive) cases[i].inputs[0] = i;
        // Nearly equal operands, for comparisons and for cancellation.
        if (i % 16 == 5 && q->sources[1].bits == first.bits)
            cases[i].inputs[1] =
                cases[i].inputs[0] ^ (i >> 4 & 1) ^ (i >> 5 & 1) << (first.bits - 1);
    }
    return count;
}

// A byte has a wider register, except beside bf16, where ptxas refuses one.
static unsigned register_bits(const Question *q, NumberType type) {
    return MAX(says(q, "bf16") ? 8 : 16, type.bits * type.elements);
}

static char *kernel_for(const Question *q, const char *head) {
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    fputs(head, out);
    fprintf(
        out,
        ".entry k(.param .u64 cases) { .reg .b32 block, thread; .reg .b64 at; .reg .b%u d;\n"
        "mov.u32 block, %%ctaid.x; mov.u32 thread, %%tid.x; mad.lo.u32 thread, block, %d, thread;\n"
        "ld.param.u64 at, [cases]; mad.wide.u32 at, thread, %zu, at;\n",
        register_bits(q, q->result), BLOCK, sizeof(Case));
    // A 16-bit source is loaded with its sign, so that the spare bits of its row are not zero.
    for (unsigned i = 0; i < q->source_count; i++)
        fprintf(out, ".reg .b%u s%u; ld.global.s%u s%u, [at+%u];\n",
                register_bits(q, q->sources[i]), i, register_bits(q, q->sources[i]), i, 8 * i);
    fprintf(out, "%s d", q->spelling);
    for (unsigned i = 0; i < q->source_count; i++) fprintf(out, ", s%u", i);
    fprintf(out, ";\nst.global.b%u [at+32], d; }", q->result.bits * q->result.elements);
    fclose(out);
    return text;
}

static bool is_right(const Question *q, const Case *one, uint64_t *wanted) {
    bool right = true;
    for (unsigned k = 0; right && k < q->result.elements; k++) {
        uint64_t inputs[4];
        for (unsigned j = 0; j < q->source_count; j++)
            inputs[j] = one->inputs[j] >> k * q->sources[j].bits & low_bits(q->sources[j].bits);
        uint64_t got = one->result >> k * q->result.bits & low_bits(q->result.bits);
        right = q->result.kind == 'f' || q->sources[0].kind == 'f'
                    ? float_answer_is(q, inputs, got, wanted)
                    : (*wanted = integer_answer(q, inputs)) == got;
    }
    return right;
}

static void expect_right(const Question *q, const Case *cases, size_t count) {
    const Case *one = cases;
    uint64_t wanted = 0;
    while (one < cases + count && is_right(q, one, &wanted)) one++;
    EXPECT(one == cases + count,
           "%s of %" PRIx64 " %" PRIx64 " %" PRIx64 " is %" PRIx64 ", not %" PRIx64, q->spelling,
           one->inputs[0], one->inputs[1], one->inputs[2], one->result, wanted);
}

static void check_form(void *context, char *line) {
    Path *paths = context;
    if (!paths[0].cases) return;
    Question q = ask(line);
    size_t count = make_cases(&q, paths[0].cases);
    char *ptx = kernel_for(&q, PTX_HEAD);
    heddle_shape shape = line_of((uint32_t)(count / BLOCK), BLOCK);
    for (size_t i = SIMD_COUNT; i-- > 0;) {
        if (!paths[i].cases || !paths[0].cases) continue;
        memmove(paths[i].cases, paths[0].cases, count * sizeof(Case));
        REQUIRE_OK(
            heddle_launch(bench_kernel(&paths[i].bench, ptx), &shape, (void *[]){&paths[i].cases}));
    }
    free(ptx);
    for (size_t i = 1; i < SIMD_COUNT && paths[i].cases && paths[0].cases; i++)
        EXPECT(!memcmp(paths[i].cases, paths[0].cases, count * sizeof(Case)),
               "%s: %s and portable differ", q.spelling, simd_names[i]);
    expect_right(&q, paths[0].cases, count);
}

static void run_file(void) {
    Path paths[SIMD_COUNT] = {0};
    size_t count = 0;
    for (; count < SIMD_COUNT &&
           bench_open(&paths[count].bench, "h100", "", false, 1, simd_names[count]);
         count++)
        paths[count].cases = bench_memory(&paths[count].bench, MAX_CASES * sizeof(Case));
    if (!count) return;
    printf("# %zu forms on %zu vector paths\n", for_each_line(true, check_form, paths), count);
    while (count) bench_close(&paths[--count].bench);
}

void add_oracle_tests(void) { add_file_tests("oracle/*.txt", run_file); }

static char register_letter(const Question *q, NumberType type) {
    return "chrl"[lowest_bit(register_bits(q, type) / 8)];
}

// As a line of tests/instructions. Bits of a register above an 8-bit result were not stored.
static void write_case(FILE *out, const Question *q, const Case *one) {
    fprintf(out, "%s %c0", q->spelling, register_letter(q, q->result));
    for (unsigned i = 0; i < q->source_count; i++)
        fprintf(out, ", %c%u", register_letter(q, q->sources[i]), i + 1);
    fputs(q->result.bits < register_bits(q, q->result) && q->result.elements == 1
              ? "; and.b16 h0, h0, 255; given"
              : "; given",
          out);
    for (unsigned i = 0; i < q->source_count; i++)
        fprintf(out, " %c%u=0x%" PRIx64, register_letter(q, q->sources[i]), i + 1, one->inputs[i]);
    fprintf(out, " gives %c0=0x%" PRIx64 "\n", register_letter(q, q->result), one->result);
}

// The GPU runs every case. A spread of them is kept, and the first that the oracle disputes.
// An approximation has no one right answer, so there is nothing of it to replay.
static void record_form(void *out, char *line) {
    static Case cases[MAX_CASES];
    Question q = ask(line);
    size_t count = make_cases(&q, cases), disputed = 0;
    char *ptx = kernel_for(&q, hardware_head());
    bool ran = hardware_run(ptx, "k", line_of((uint32_t)(count / BLOCK), BLOCK), cases,
                            count * sizeof *cases);
    free(ptx);
    if (!ran) {
        fprintf(out, "# not on this GPU: %s\n", q.spelling);
        return;
    }
    expect_right(&q, cases, count);
    uint64_t wanted;
    for (size_t i = 0; i < count && !says(&q, "approx|full"); i++)
        if (i % (count / RECORDED_CASES + 1) == 0 ||
            (disputed < RECORDED_CASES && !is_right(&q, &cases[i], &wanted) && ++disputed))
            write_case(out, &q, &cases[i]);
}

static void record_file(void) { hardware_record("txt", true, record_form); }

void add_oracle_recorders(void) { add_file_tests("oracle/*.txt", record_file); }
