// Tensor cores. Each form of tests/tensor/*.txt, in which {a,b} expands as in a shell, multiplies
// small whole numbers, which no type rounds. Rounding is compared with results recorded on GPUs.
#include "tests/unit/layouts.h"

#include "tests/unit/hardware.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static Numbers numbers;

static double small_number(const char *type, uint64_t *seed) {
    uint64_t bits = next_random(seed);
    if (*type == 'u' || *type == 's' || !strcmp(type, "b1"))
        return (double)(int64_t)extend(bits, MIN(bits_in(type), 16), *type == 's');
    return (double)(bits % 9) - 4;
}

static void choose_numbers(const Product *p, uint64_t *seed) {
    static const uint8_t in_order[] = {0x4, 0xe, 0x8, 0xc, 0x9, 0xd}; // tf32 has the first two
    for (unsigned i = 0; i < p->m; i++) {
        for (unsigned g = 0; p->is_sparse && g < p->k / sparse_group(p); g++)
            numbers.places[i][g] = in_order[next_random(seed) % (sparse_group(p) == 2 ? 2 : 6)];
        for (unsigned k = 0; k < p->k; k++)
            numbers.a[i][k] = p->is_sparse && !sparse_keeps(p, &numbers, i, k)
                                  ? 0
                                  : small_number(p->types[A], seed);
        for (unsigned j = 0; j < p->n; j++) numbers.c[i][j] = small_number(p->types[C], seed);
    }
    for (unsigned k = 0; k < p->k; k++)
        for (unsigned j = 0; j < p->n; j++) numbers.b[k][j] = small_number(p->types[B], seed);
    if (*p->types[C] == 's') numbers.c[0][0] = INT32_MAX, numbers.c[0][1] = INT32_MIN;
}

static double plain_result(const Product *p, unsigned i, unsigned j) {
    double sum = numbers.c[i][j];
    bool differences = strstr(p->spelling, "xor");
    for (unsigned k = 0; k < p->k; k++)
        sum += differences ? numbers.a[i][k] != numbers.b[k][j] : numbers.a[i][k] * numbers.b[k][j];
    if (*p->types[D] != 's') return sum;
    return strstr(p->spelling, "satfinite") ? fmax(INT32_MIN, fmin(sum, INT32_MAX))
                                            : (int32_t)(uint32_t)(int64_t)sum;
}

static bool places_every_element(Bench *bench, const char *spelling) {
    static uint64_t seed = 3;
    Product p = product_named(spelling);
    for (unsigned way = 0; way < (p.is_wgmma || p.is_sparse ? 4 : 2); way++) {
        p.c_by_column = p.a_in_shared = way & 1;
        p.quarter = (unsigned)next_random(&seed) % 4;
        p.transposed = way & 2 && bits_in(p.types[A]) == 16;
        p.selector = p.is_sparse ? way % (16 * sparse_group(&p) / p.k) : 0;
        choose_numbers(&p, &seed);
        if (!multiply(bench, &p, &numbers)) return false;
        unsigned wrong = 0;
        for (unsigned i = 0; i < p.m; i++)
            for (unsigned j = 0; j < p.n; j++) wrong += numbers.d[i][j] != plain_result(&p, i, j);
        EXPECT(!wrong, "%s, way %u: %u wrong", spelling, way, wrong);
    }
    return true;
}

static void check_form(void *bench, char *spelling) { places_every_element(bench, spelling); }

static void run_file(void) {
    size_t forms = 0;
    for (size_t path = 0; path <= SIMD_COUNT; path++) {
        Bench bench;
        bool timed = path == SIMD_COUNT;
        if (!bench_open(&bench, "h100", "", timed, 1, timed ? NULL : simd_names[path])) continue;
        forms = for_each_line(true, check_form, &bench);
        bench_close(&bench);
    }
    printf("# %zu forms\n", forms);
}

static void tensor_cores_pass_on_infinity_and_nan(void) {
    Bench bench;
    Product p = product_named("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32");
    bench_open(&bench, "h100", "", false, 1, NULL);
    memset(&numbers, 0, sizeof numbers);
    numbers.a[0][0] = INFINITY;
    numbers.b[0][0] = -2;
    numbers.c[1][0] = 0x1p-140;
    multiply(&bench, &p, &numbers);
    EXPECT(numbers.d[0][0] == -INFINITY, "infinity times -2");
    EXPECT(isnan(numbers.d[0][1]), "infinity times 0");
    EXPECT(numbers.d[1][0] == 0x1p-140, "nothing added to a subnormal");
    bench_close(&bench);
}

// CUDA 9 and 10 could ask for this, as the programming guide's `satf`.
static void old_wmma_saturates_before_ampere(void) {
    static const char *const ptx =
        ".version 6.4\n.target sm_70\n.address_size 64\n.entry k(.param .u64 out) {"
        ".reg .b32 z, up, down, nan, d<8>; .reg .b64 at; ld.param.u64 at, [out]; mov.b32 z, 0;"
        "mov.b32 up, 0x7f800000; mov.b32 down, 0xff800000; mov.b32 nan, 0x7fc00000;"
        "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32.satfinite {d0,d1,d2,d3,d4,d5,d6,d7},"
        "{z,z,z,z,z,z,z,z}, {z,z,z,z,z,z,z,z}, {up,down,nan,z,z,z,z,z};"
        "st.global.v4.b32 [at], {d0,d1,d2,d3}; }";
    for (int saturates = 0; saturates < 2; saturates++) {
        Bench bench;
        bench_open(&bench, saturates ? "v100" : "a100", "", false, 1, NULL);
        float *out = bench_memory(&bench, 4 * sizeof *out), most = saturates ? FLT_MAX : INFINITY;
        heddle_shape shape = line_of(1, 32);
        REQUIRE_OK(heddle_launch(bench_kernel(&bench, ptx), &shape, (void *[]){&out}));
        EXPECT(out[0] == most && out[1] == -most && (saturates ? out[2] == 0 : isnan(out[2])),
               "it gives %g, %g and %g", out[0], out[1], out[2]);
        bench_close(&bench);
    }
}

static double next_float(char **at, int base) {
    return BIT_CAST(uint32_t, float, (uint32_t)strtoul(*at, at, base));
}

typedef struct {
    Bench bench;
    unsigned products;
} Replay;

// Each line of the files is one dot product. Eight of them lie on the diagonal of one matrix.
static void replay_files(Replay *replay, const Product *p, char **at, bool has_c,
                         const char *what) {
    enum { AT_ONCE = 8, LINES = 500 };
    unsigned length = (unsigned)(strcspn(at[A], "\n") + 1) / sizeof "3f800000", total = 0;
    for (unsigned count = AT_ONCE; count == AT_ONCE; total += count) {
        memset(&numbers, 0, sizeof numbers);
        for (count = 0; count < AT_ONCE && strpbrk(at[C], "01"); count++) {
            for (unsigned k = 0; k < length; k++) {
                numbers.a[count][k] = next_float(&at[A], 16);
                numbers.b[k][count] = next_float(&at[B], 16);
            }
            double c = next_float(&at[C], 2);
            numbers.c[count][count] = has_c ? c : 0;
        }
        multiply(&replay->bench, p, &numbers);
        for (unsigned i = 0; i < count; i++) {
            double want = next_float(&at[D], 2);
            EXPECT(numbers.d[i][i] == want, "%s, line %u: %a, not %a", what, total + i + 1,
                   numbers.d[i][i], want);
        }
    }
    EXPECT_EQUAL(total, LINES);
    replay->products += total;
}

// A line is a folder of recordings, and an instruction to replay them with.
static void replay_line(void *context, char *line) {
    static const char *const descriptions[][2] = {
        {"V100", "v100"}, {"A100", "a100"}, {"L40S", "l40"}, {"H100", "h100"}};
    char gpu[8], type[8], spelling[128], *texts[4], *at[4];
    EXPECT_EQUAL(sscanf(line, "%7[^/]/%7s %127s", gpu, type, spelling), 3);
    Product p = product_named(spelling);
    bool halves = bits_in(p.types[D]) == 16;
    for (Role role = A; role <= D; role++) {
        char *path = format_text("%s/tensor-cores/%s/%s/%c_%s_%s.txt",
                                 getenv("HEDDLE_HARDWARE_DATA"), gpu, type, "abcd"[role], gpu,
                                 role <= B             ? type
                                 : role == D && halves ? "fp16"
                                                       : "fp32");
        texts[role] = read_text(path);
        free(path);
    }
    // The H100's fp8 results in f32 were recorded without c.
    bool has_c = halves || *type != 'E' || *gpu != 'H';
    Replay *replay = context;
    for (size_t i = 0; i < COUNT_OF(descriptions) * SIMD_COUNT; i++) {
        const char *const *description = descriptions[i / SIMD_COUNT];
        if (strcmp(gpu, description[0]) != 0 ||
            !bench_open(&replay->bench, description[1], "", false, 1, simd_names[i % SIMD_COUNT]))
            continue;
        replay_files(replay, &p, memcpy(at, texts, sizeof at), has_c, line);
        bench_close(&replay->bench);
    }
    for (Role role = A; role <= D; role++) free(texts[role]);
}

static void replay_recordings(void) {
    const char *folder = getenv("HEDDLE_HARDWARE_DATA");
    Replay replay = {0};
    if (!folder || !*folder) return skip("HEDDLE_HARDWARE_DATA is not set");
    size_t lines = for_each_line(true, replay_line, &replay);
    printf("# %zu pairs of a recording and an instruction; %u dot products\n", lines,
           replay.products);
}

// Our own recordings have a line for each dot product: a form, C, D, and then pairs of A and B. A
// sparse A has the first half of each group.

enum { DOTS = 8 };

static void clear_numbers(void) {
    memset(&numbers, 0, sizeof numbers);
    memset(numbers.places, 0x4, sizeof numbers.places);
}

// The first products are of like sizes, and the next of unlike. The last two are tiny and huge.
static double awkward_number(const char *type, unsigned dot, uint64_t *seed) {
    static const struct {
        const char *name;
        int precision, least, most;
    } types[] = {{"f16", 11, -14, 15},    {"bf16", 8, -126, 127}, {"tf32", 11, -126, 127},
                 {"f32", 24, -126, 127},  {"e4m3", 4, -6, 7},     {"e5m2", 3, -14, 15},
                 {"f64", 53, -1022, 1023}};
    size_t row = 0;
    while (row + 1 < COUNT_OF(types) && strcmp(types[row].name, type) != 0) row++;
    int spread = (int)(next_random(seed) % (dot < DOTS / 2 ? 4 : 12)),
        exponent = dot == DOTS - 2   ? types[row].least + spread / 3
                   : dot == DOTS - 1 ? types[row].most - spread
                                     : spread - 5;
    uint64_t bits = next_random(seed);
    return ldexp((bits >> 63 ? -1. : 1.) *
                     (double)(bits & low_bits((unsigned)types[row].precision)),
                 exponent + 1 - types[row].precision);
}

static void record_form(void *out, char *spelling) {
    uint64_t seed = 5;
    Product p = product_named(spelling);
    bool ran = places_every_element(NULL, spelling);
    fprintf(out, "# %s: %s\n", ran ? "ran" : "not on this GPU", spelling);
    if (!ran || *p.types[D] == 's' || p.a_by_column || !p.b_by_column) return;
    clear_numbers();
    for (unsigned i = 0; i < DOTS; i++) {
        numbers.c[i][i] = awkward_number(p.types[C], i, &seed);
        for (unsigned k = 0; k < p.k; k++) {
            if (p.is_sparse && !sparse_keeps(&p, &numbers, i, k)) continue;
            numbers.a[i][k] = awkward_number(p.types[A], i, &seed);
            numbers.b[k][i] = awkward_number(p.types[B], i < DOTS - 2 ? i : 0, &seed);
        }
    }
    multiply(NULL, &p, &numbers);
    for (unsigned i = 0; i < DOTS; i++) {
        fprintf(out, "%s %a %a", spelling, numbers.c[i][i], numbers.d[i][i]);
        for (unsigned k = 0; k < p.k; k++) fprintf(out, " %a %a", numbers.a[i][k], numbers.b[k][i]);
        fputc('\n', out);
    }
}

static void record_file(void) { hardware_record("dots", true, record_form); }

void add_tensor_recorders(void) { add_file_tests("tensor/*mma.txt", record_file); }

static void replay_dot(void *bench, char *line) {
    char *at = strchrnul(line, ' ');
    if (*at) *at++ = '\0';
    Product p = product_named(line);
    clear_numbers();
    numbers.c[0][0] = strtod(at, &at);
    double want = strtod(at, &at);
    for (unsigned k = 0; k < p.k; k++)
        numbers.a[0][k] = strtod(at, &at), numbers.b[k][0] = strtod(at, &at);
    multiply(bench, &p, &numbers);
    double got = numbers.d[0][0];
    EXPECT(isnan(want) ? isnan(got) : got == want && signbit(got) == signbit(want),
           "%s with C of %a: %a, not %a", line, numbers.c[0][0], got, want);
}

static void replay_dots(void) {
    Bench bench;
    bench_open(&bench, current_gpu(), "", false, 1, NULL);
    if (!for_each_line(false, replay_dot, &bench)) skip("it has no case");
    bench_close(&bench);
}

void add_tensor_tests(void) {
    add_replays("dots", replay_dots);
    add_file_tests("tensor/*mma.txt", run_file);
    add_file_tests("tensor/recorded.txt", replay_recordings);
    ADD_TEST(tensor_cores_pass_on_infinity_and_nan);
    ADD_TEST(old_wmma_saturates_before_ampere);
}
