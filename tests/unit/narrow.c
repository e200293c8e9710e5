// Conversions to and from the floats of eight bits and fewer, and tf32, against MPFR. Every 16-bit
// input is tried; f32 inputs are those of bf16, and their neighbours on both sides.
#include "tests/unit/hardware.h"

#include <math.h>
#include <mpfr.h>
#include <stdlib.h>
#include <string.h>

enum { CASES = 1 << 16, BLOCK = 128, RECORDED_CASES = 16 };

// As the ISA's section on alternate formats gives them. Codes above `largest` are not finite.
typedef struct {
    const char *name;
    int exponent_bits, fraction_bits;
    uint32_t largest;
} Format;

static const Format narrow_formats[] = {{"e4m3", 4, 3, 0x7e},
                                        {"e5m2", 5, 2, 0x7b},
                                        {"e2m3", 2, 3, 0x1f},
                                        {"e3m2", 3, 2, 0x1f},
                                        {"e2m1", 2, 1, 7}},
                    half = {"f16", 5, 10, 0x7bff}, brain = {"bf16", 8, 7, 0x7f7f},
                    single = {"f32", 8, 23, 0x7f7fffff}, tf32 = {"tf32", 8, 10, 0x3fbff};

static uint32_t sign_of(Format f) { return 1u << (f.exponent_bits + f.fraction_bits); }
static int least_unit(Format f) { return 2 - (1 << (f.exponent_bits - 1)) - f.fraction_bits; }

static double value_of(Format f, uint32_t bits) {
    uint32_t magnitude = bits & (sign_of(f) - 1), hidden = 1u << f.fraction_bits,
             field = magnitude / hidden;
    double value = magnitude > f.largest ? (magnitude % hidden ? NAN : INFINITY)
                                         : ldexp(magnitude % hidden + (field ? hidden : 0),
                                                 least_unit(f) + (int)field - (field > 0));
    return bits & sign_of(f) ? -value : value;
}

// With no upper limit. MPFR_RNDNA rounds ties away from zero.
static double rounded(Format f, double value, mpfr_rnd_t mode) {
    if (!isfinite(value) || value == 0) return value;
    int unit = MAX(ilogb(value) - f.fraction_bits, least_unit(f));
    MPFR_DECL_INIT(x, 64);
    mpfr_set_d(x, ldexp(value, -unit), MPFR_RNDN);
    mode == MPFR_RNDNA ? mpfr_round(x, x) : mpfr_rint(x, x, mode);
    return ldexp(mpfr_get_d(x, MPFR_RNDN), unit);
}

static bool is_same(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && signbit(a) == signbit(b);
}

// Pairs of an input and a result.
typedef struct {
    Bench bench;
    uint32_t (*cases)[2];
    FILE *recording; // where a GPU runs them instead
} Rig;

// From the input in r1. Its low bits are in h1 and c1, and the upper half of r2.
#define SOURCES "cvt.u16.u32 h1, r1; cvt.u8.u32 c1, r1; shl.b32 r2, r1, 16; "

// As a line of tests/instructions.
static void record(const Rig *rig, const char *instructions, uint32_t i) {
    fprintf(rig->recording, SOURCES "%s; given r1=0x%x gives r0=0x%x\n", instructions,
            rig->cases[i][0], rig->cases[i][1]);
}

// The result goes to r0. False where the GPU does not have the instruction.
static bool run(Rig *rig, const char *instructions) {
    char *ptx = format_text(
        "%s.entry k(.param .u64 cases) { .reg .b32 i, t, r<3>; .reg .b16 h1; .reg .b8 c1;"
        ".reg .b64 at; mov.u32 i, %%ctaid.x; mov.u32 t, %%tid.x; mad.lo.u32 i, i, %d, t;"
        "ld.param.u64 at, [cases]; mad.wide.u32 at, i, 8, at; ld.global.u32 r1, [at];" SOURCES
        "%s; st.global.u32 [at+4], r0; }",
        rig->recording ? hardware_head() : PTX_HEAD, BLOCK, instructions);
    heddle_shape shape = line_of(CASES / BLOCK, BLOCK);
    bool ran =
        !rig->recording || hardware_run(ptx, "k", shape, rig->cases, CASES * sizeof *rig->cases);
    if (!rig->recording)
        REQUIRE_OK(heddle_launch(bench_kernel(&rig->bench, ptx), &shape, (void *[]){&rig->cases}));
    for (uint32_t i = 1; rig->recording && ran && i <= RECORDED_CASES; i++)
        record(rig, instructions, i * (CASES / RECORDED_CASES - 9));
    free(ptx);
    return ran;
}

// The first case that is wrong ends a check, and is recorded too.
static bool note(const Rig *rig, const char *instructions, uint32_t i, bool is_right) {
    EXPECT(is_right, "%s: 0x%x gives 0x%x", instructions, rig->cases[i][0], rig->cases[i][1]);
    if (!is_right && rig->recording) record(rig, instructions, i);
    return is_right;
}

static void fill_inputs(Rig *rig, Format from, int nudge) {
    for (uint32_t i = 0; i < CASES; i++)
        rig->cases[i][0] =
            from.fraction_bits == single.fraction_bits ? (i << 16) + (uint32_t)nudge : i;
}

static unsigned element_bits(Format f) { return f.largest == 7 ? 4 : 8; }

static void check_narrowing(Rig *rig, Format to, Format from, bool relu, int nudge) {
    bool is_single = from.fraction_bits == single.fraction_bits, tiny = element_bits(to) == 4;
    char *text =
        format_text("cvt.rn.satfinite%s.%sx2.%s%s %s, %s; cvt.u32.u%d r0, %s", relu ? ".relu" : "",
                    to.name, from.name, is_single ? "" : "x2", tiny ? "c1" : "h1",
                    is_single ? "r1, 0.0" : "r2", tiny ? 8 : 16, tiny ? "c1" : "h1");
    fill_inputs(rig, from, nudge);
    bool right = run(rig, text);
    double most = value_of(to, to.largest);
    bool has_nan = to.largest + 1 < sign_of(to);
    for (uint32_t i = 0; right && i < CASES; i++) {
        double input = value_of(from, rig->cases[i][0]),
               want = isnan(input) ? (has_nan ? NAN : most)
                      : relu && signbit(input)
                          ? 0
                          : fmax(-most, fmin(rounded(to, input, MPFR_RNDN), most));
        uint32_t got = rig->cases[i][1];
        right = note(rig, text, i,
                     is_same(value_of(to, got >> element_bits(to)), want) &&
                         !(got & low_bits(element_bits(to))));
    }
    free(text);
}

static void check_widening(Rig *rig, Format to, Format from) {
    unsigned bits = element_bits(from);
    char *text =
        format_text("cvt.rn.%sx2.%sx2 r0, %s", to.name, from.name, bits == 4 ? "c1" : "h1");
    fill_inputs(rig, half, 0);
    bool right = run(rig, text);
    for (uint32_t i = 0; right && i < 1u << 2 * bits; i++) {
        uint32_t got = rig->cases[i][1];
        right = note(rig, text, i,
                     is_same(value_of(to, got), value_of(from, i)) &&
                         is_same(value_of(to, got >> 16), value_of(from, i >> bits)));
    }
    free(text);
}

static void check_tf32(Rig *rig, const char *rounding, mpfr_rnd_t mode, int nudge) {
    char *text = format_text("cvt.%s.tf32.f32 r0, r1", rounding);
    fill_inputs(rig, single, nudge);
    bool right = run(rig, text);
    for (uint32_t i = 0; right && i < CASES; i++) {
        double input = value_of(single, rig->cases[i][0]), want = rounded(tf32, input, mode),
               most = value_of(tf32, tf32.largest);
        if (fabs(want) > most) want = copysign(strstr(rounding, "finite") ? most : INFINITY, want);
        right =
            note(rig, text, i, isnan(input) || is_same(value_of(single, rig->cases[i][1]), want));
    }
    free(text);
}

static void check_all(Rig *rig) {
    for (const Format *f = narrow_formats; f < narrow_formats + COUNT_OF(narrow_formats); f++) {
        check_widening(rig, half, *f);
        check_widening(rig, brain, *f);
        for (int relu = 0; relu < 2; relu++) {
            check_narrowing(rig, *f, half, relu, 0);
            check_narrowing(rig, *f, brain, relu, 0);
            for (int nudge = -1; nudge <= 1; nudge++) check_narrowing(rig, *f, single, relu, nudge);
        }
    }
    static const int around_ties[] = {-1, 0xfff, 0x1000, 0x1001, 0x3000};
    for (size_t i = 0; i < COUNT_OF(around_ties); i++) {
        check_tf32(rig, "rn", MPFR_RNDN, around_ties[i]);
        check_tf32(rig, "rz", MPFR_RNDZ, around_ties[i]);
        check_tf32(rig, "rna", MPFR_RNDNA, around_ties[i]);
        check_tf32(rig, "rna.satfinite", MPFR_RNDNA, around_ties[i]);
    }
}

static void narrow_floats_convert_as_mpfr_says(void) {
    Rig rig = {0};
    bench_open(&rig.bench, "h100", "", false, 1, NULL);
    rig.cases = bench_memory(&rig.bench, CASES * sizeof *rig.cases);
    check_all(&rig);
    bench_close(&rig.bench);
}

void add_narrow_tests(void) { ADD_TEST(narrow_floats_convert_as_mpfr_says); }

static void record_all(void) {
    static uint32_t cases[CASES][2];
    Rig rig = {.cases = cases, .recording = recording_begin()};
    check_all(&rig);
    recording_end(rig.recording, "txt");
}

void add_narrow_recorders(void) { add_test("tests/narrow", record_all); }
