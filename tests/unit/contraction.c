// Compares contraction with ptxas. The twin of a kernel spells out what Heddle makes of it, with an
// fma for each contracted sum. If Heddle fuses what ptxas does, then ptxas makes the same machine
// code of the kernel, and of the twin under --fmad=false. Each way to run the kernel must then give
// the twin's results.
#include "frontend/frontend.h"
#include "ptx/passes/contract.h"
#include "tests/unit/harness.h"

#include "ptx/float/softfloat.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HEAD PTX_HEAD_FOR("sm_90")
#define DEBUG_HEAD PTX_HEAD_FOR("sm_90, debug")

enum {
    REGISTERS = 10,
    MOST_REGISTERS = 200,
    STATEMENTS = 14,
    RECENT = 3, // results that a statement is most likely to read
    LANES = 32,
    RANDOM_KERNELS = 20,
    // Of random kernels. ptxas does more than fuse, and not always the same to a kernel and its
    // twin.
    MOST_DIFFERING_PERCENT = 8,
};

typedef struct {
    const char *name;
    unsigned bits, least_target;
    bool takes_ftz_and_sat;
    const char *literal;
} FloatType;

static const FloatType float_types[] = {
    {"f32", 32, 75, true, "0x3f9a3f9b"}, {"f64", 64, 75, false, "0x3ff3456789abcdef"},
    {"f16", 16, 75, true, "0x3d9b"},     {"f16x2", 32, 75, true, "0x3d9a3d9b"},
    {"bf16", 16, 90, false, "0x3f9b"},   {"bf16x2", 32, 90, false, "0x3f9a3f9b"}};

typedef struct {
    uint64_t inputs[REGISTERS];
    uint32_t flags; // of the guards and branches
    uint32_t laps;
    uint64_t outputs[REGISTERS + 5 * STATEMENTS];
} LaneData;

// Kernels

typedef struct {
    FILE *out;
    FloatType type;
    uint64_t seed;
    bool flushes; // in most instructions
    unsigned recent[RECENT], stores, labels;
    bool is_product[REGISTERS];
} Generator;

static unsigned below(Generator *g, unsigned limit) {
    return (unsigned)(next_random(&g->seed) % limit);
}

static void write_source(Generator *g, bool may_be_constant) {
    if (may_be_constant && !below(g, 5))
        fputs(below(g, 2) ? ", parameter" : ", literal", g->out);
    else
        fprintf(g->out, ", v%u", below(g, 3) ? g->recent[below(g, RECENT)] : below(g, REGISTERS));
}

static void write_arithmetic(Generator *g, const char *name, unsigned sources) {
    bool is_mul = !strcmp(name, "mul"), has_modifiers = g->type.takes_ftz_and_sat && sources > 1;
    bool is_rounded = sources == 3 || (sources == 2 && !below(g, 16));
    bool flushes = has_modifiers && g->flushes != !below(g, 16);
    bool saturates = has_modifiers && !below(g, 20);
    unsigned result = below(g, REGISTERS);
    if (!below(g, 16)) fputs("@p ", g->out);
    if (*name)
        fprintf(g->out, "%s%s%s%s.%s v%u", name, is_rounded ? ".rn" : "", flushes ? ".ftz" : "",
                saturates ? ".sat" : "", g->type.name, result);
    else
        fprintf(g->out, "mov.b%u v%u", g->type.bits, result);
    for (unsigned i = 0; i < sources; i++) {
        if (is_mul && i == 0)
            fprintf(g->out, ", v%u", below(g, REGISTERS));
        else
            write_source(g, i == 1);
    }
    fputs(";\n", g->out);
    memmove(g->recent + 1, g->recent, sizeof g->recent - sizeof *g->recent);
    g->recent[0] = result;
    g->is_product[result] = is_mul || sources == 1;
}

static void write_store(Generator *g, const char *guard, unsigned number) {
    fprintf(g->out, "%sst.volatile.global.b%u [at+%zu], v%u;\n", guard, g->type.bits,
            offsetof(LaneData, outputs) + sizeof(uint64_t) * g->stores++, number);
}

static void write_statements(Generator *g, unsigned count, bool may_branch);

// The store in each branch and loop keeps ptxas from removing it.
static void write_control(Generator *g) {
    unsigned label = g->labels++, count = 1 + below(g, 4);
    bool loops = !below(g, 3);
    if (loops)
        fprintf(g->out, "L%u: .pragma \"nounroll\";\n", label);
    else
        fprintf(g->out, "@q%u bra L%u;\n", label, label);
    write_statements(g, count, false);
    write_store(g, "", g->recent[0]);
    if (loops)
        fprintf(g->out, "sub.s32 laps, laps, 1;\nsetp.gt.s32 again, laps, 0;\n@again bra L%u;\n",
                label);
    else
        fprintf(g->out, "L%u:\n", label);
}

static void write_statements(Generator *g, unsigned count, bool may_branch) {
    for (unsigned i = 0; i < count; i++) {
        unsigned choice = below(g, 100);
        if (choice < 36)
            write_arithmetic(g, "mul", 2);
        else if (choice < 78)
            write_arithmetic(g, choice < 62 ? "add" : "sub", 2);
        else if (choice < 88)
            write_arithmetic(g, choice < 82 ? "neg" : choice < 83 ? "abs" : "", 1);
        else if (choice < 90)
            write_arithmetic(g, "fma", 3);
        else if (choice < 94)
            write_store(g, choice < 92 ? "" : "@p ", below(g, REGISTERS));
        else if (may_branch)
            write_control(g);
    }
}

static void write_prologue(const Generator *g, unsigned number) {
    unsigned bits = g->type.bits;
    fprintf(g->out,
            ".visible .entry k%u(.param .u64 words, .param .b%u scale) {\n"
            ".reg .b%u v<%d>, parameter, literal, discarded, negative<4>, saved<%d>;\n"
            ".reg .b64 at; .reg .b32 thread, flags, flag, laps; .reg .pred p, again, q<%d>;\n"
            "ld.param.u64 at, [words];\nld.param.b%u parameter, [scale];\nmov.b%u literal, %s;\n"
            "mov.u32 thread, %%tid.x;\nmad.wide.u32 at, thread, %zu, at;\n"
            "ld.volatile.global.u32 flags, [at+%zu];\nld.volatile.global.u32 laps, [at+%zu];\n"
            "setp.lt.s32 p, flags, 0;\n",
            number, bits, bits, REGISTERS, MOST_REGISTERS, STATEMENTS, bits, bits, g->type.literal,
            sizeof(LaneData), offsetof(LaneData, flags), offsetof(LaneData, laps));
    for (unsigned i = 0; i < STATEMENTS; i++)
        fprintf(g->out, "and.b32 flag, flags, %u;\nsetp.ne.u32 q%u, flag, 0;\n", 1u << i, i);
    for (unsigned i = 0; i < REGISTERS; i++)
        fprintf(g->out, "ld.volatile.global.b%u v%u, [at+%u];\n", bits, i, 8 * i);
}

static void write_random_kernel(FILE *out, FloatType type, unsigned number) {
    Generator g = {.out = out, .type = type, .seed = number, .recent = {0, 1, 2}};
    g.flushes = !below(&g, 4);
    write_prologue(&g, number);
    write_statements(&g, STATEMENTS, true);
    for (unsigned i = 0; i < REGISTERS; i++)
        if (!g.is_product[i] || !below(&g, 10)) write_store(&g, "", i);
    fputs("}\n", out);
}

static void write_rule_kernel(FILE *out, FloatType type, unsigned number, const char *text) {
    Generator g = {.out = out, .type = type};
    write_prologue(&g, number);
    for (const char *at = text; *at; at++) {
        if (!strncmp(at, " st v", 5)) {
            write_store(&g, " ", (unsigned)(at[5] - '0'));
            at = strchr(at, ';');
        } else if (*at == 'T') {
            fputs(type.name, out);
        } else if (*at == 'B') {
            fprintf(out, "b%u", type.bits);
        } else {
            fprintf(out, strchr(";:", *at) ? "%c\n" : "%c", *at);
        }
    }
    fputs("}\n", out);
}

// Twins. Each instruction of a kernel has a line of its own.

typedef struct {
    char *ptx;
    unsigned *sums;   // by kernel: how many were contracted
    const char *text; // of the module
    FILE *out;
} Twin;

static void write_name(const Twin *twin, const char *before, const Operand *operand) {
    const char *name = twin->text + operand->place.offset;
    if (operand->is_synthetic)
        fprintf(twin->out, "%ssaved%u", before, operand->index);
    else
        fprintf(twin->out, "%s%.*s", before, (int)strcspn(name, ",;"), name);
}

static void write_saving(const Twin *twin, const Instruction *mul) {
    for (unsigned i = 1; i <= 2; i++) {
        const Operand *copy = &mul->operands->items[i];
        if (copy->kind != OPERAND_REGISTER) continue;
        fprintf(twin->out, "mov.b%u", type_bits(copy->type));
        write_name(twin, " ", copy);
        write_name(twin, ", ", &mul->operands[i]);
        fputs("; ", twin->out);
    }
}

// ptxas puts the sign of a product on a literal factor, where there is one.
static bool is_negated(const Twin *twin, const Instruction *sum, unsigned operand) {
    const Operand *operands = sum->operands;
    bool has_literal =
        !strncmp(twin->text + operands[2].place.offset, "literal", strlen("literal"));
    return operands[has_literal && (operand == 1 || operand == 2) ? 3 - operand : operand].negated;
}

static void write_negations(const Twin *twin, const Instruction *sum) {
    for (unsigned i = 1; i <= 3; i++) {
        if (!is_negated(twin, sum, i)) continue;
        fprintf(twin->out, "neg.%s negative%u", type_info[sum->opcode->types[0]].name, i);
        write_name(twin, ", ", &sum->operands[i]);
        fputs("; ", twin->out);
    }
}

static void write_fma(const Twin *twin, const Instruction *sum) {
    fprintf(twin->out, "fma.rn%s", strchr(sum->opcode->text, '.'));
    for (unsigned i = 0; i <= 3; i++) {
        if (is_negated(twin, sum, i))
            fprintf(twin->out, ", negative%u", i);
        else
            write_name(twin, i ? ", " : " ", &sum->operands[i]);
    }
}

// Gives the place in the text from which to go on copying.
static const char *write_contracted(const Twin *twin, const char *copied, const Instruction *each) {
    bool saves = opcode_has(each->opcode, "mul") && each->operands->kind == OPERAND_VECTOR;
    if (!saves && each->contraction == NOT_CONTRACTED) return copied;
    const char *opcode = twin->text + each->place.offset, *line = opcode;
    while (line[-1] != '\n') line--;
    fwrite(copied, 1, (size_t)(line - copied), twin->out);
    if (saves) write_saving(twin, each);
    if ((saves ? each->operands->items : each->operands)->kind == OPERAND_SINK) {
        fprintf(twin->out, "%s discarded", each->opcode->text);
        return strchr(opcode, ',');
    }
    if (each->contraction != CONTRACTED_SUM) return line;
    write_negations(twin, each);
    fwrite(line, 1, (size_t)(opcode - line), twin->out);
    write_fma(twin, each);
    return strchr(opcode, ';');
}

static void write_twin(void *context, Arena *scratch) {
    Twin *twin = context;
    static Failure failure;
    Module *module =
        frontend_load(&(Input){"random", twin->text, strlen(twin->text)}, 1, 90, &failure);
    EXPECT(module, "%s", failure.message);
    if (!module) return;
    const char *copied = twin->text;
    FOR_EACH (function, module->functions) {
        const Function *contracted = contract(scratch, scratch, *function);
        FOR_EACH (each, contracted->instructions) {
            copied = write_contracted(twin, copied, each);
            twin->sums[contracted->index] += each->contraction == CONTRACTED_SUM;
        }
    }
    fputs(copied, twin->out);
    module_free(module);
}

static Twin twin_of(const char *ptx, unsigned kernels) {
    static Failure failure;
    Twin twin = {.text = ptx, .sums = calloc(kernels, sizeof(unsigned))};
    size_t length;
    twin.out = open_memstream(&twin.ptx, &length);
    arena_guard(&failure, write_twin, &twin);
    fclose(twin.out);
    return twin;
}

// Machine code

typedef struct {
    FILE *file;
    Elf *elf;
} Cubin;

static Cubin assemble(const char *ptxas, const char *target, const char *options, const char *ptx) {
    char source[] = "/tmp/heddle-contraction-XXXXXX";
    FILE *file = fdopen(mkstemp(source), "w");
    fprintf(file, PTX_HEAD_FOR("%s") "%s", target, ptx + strlen(HEAD));
    fclose(file);
    char *output = format_text("%s.cubin", source);
    char *command =
        format_text("'%s' -w -arch=%s %s -o %s %s", ptxas, target, options, output, source);
    EXPECT(system(command) == 0, "%s failed", command); // NOLINT(cert-env33-c)
    Cubin cubin = {.file = fopen(output, "r")};
    elf_version(EV_CURRENT);
    if (cubin.file) cubin.elf = elf_begin(fileno(cubin.file), ELF_C_READ, NULL);
    unlink(source);
    unlink(output);
    free(command);
    free(output);
    return cubin;
}

static void cubin_close(Cubin cubin) {
    elf_end(cubin.elf);
    if (cubin.file) fclose(cubin.file);
}

static const Elf_Data *code_of(Cubin cubin, unsigned kernel) {
    char wanted[32];
    snprintf(wanted, sizeof wanted, ".text.k%u", kernel);
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(cubin.elf, &names)) return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(cubin.elf, section));)
        if (gelf_getshdr(section, &header) &&
            !strcmp(elf_strptr(cubin.elf, names, header.sh_name), wanted))
            return elf_getdata(section, NULL);
    return NULL;
}

static bool have_same_code(Cubin a, Cubin b, unsigned kernel) {
    const Elf_Data *x = code_of(a, kernel), *y = code_of(b, kernel);
    return x && y && x->d_size == y->d_size && !memcmp(x->d_buf, y->d_buf, x->d_size);
}

// Suites: modules whose kernels are named k0, k1 and so on

typedef struct {
    FloatType type;
    char *rule; // NULL for a random kernel
} Kernel;

typedef struct {
    char *ptx;
    size_t length;
    FILE *out;
    unsigned target;
    Kernel *kernels;
    unsigned count;
    Twin twin;
} Suite;

static void add_kernel(Suite *suite, FloatType type, const char *rule, const char *statements) {
    if (type.least_target > suite->target) return;
    suite->kernels = reallocarray(suite->kernels, suite->count + 1, sizeof(Kernel));
    suite->kernels[suite->count] = (Kernel){type, rule ? strdup(rule) : NULL};
    if (rule)
        write_rule_kernel(suite->out, type, suite->count, statements);
    else
        write_random_kernel(suite->out, type, suite->count);
    suite->count++;
}

static void add_rule(Suite *suite, const char *line) {
    char *types = strndup(line + 2, strcspn(line + 2, " "));
    for (size_t i = 0; i < COUNT_OF(float_types); i++)
        if (opcode_has(&(Opcode){.text = float_types[i].name}, types))
            add_kernel(suite, float_types[i], line, strchr(line + 2, ' '));
    free(types);
}

// With so many random kernels of each type; or, for none, with the kernels of the rules.
static void suite_open(Suite *suite, unsigned target, unsigned random_kernels) {
    *suite = (Suite){.target = target};
    suite->out = open_memstream(&suite->ptx, &suite->length);
    fputs(HEAD, suite->out);
    char *rules = read_text("tests/oracle/contraction/rules.txt"), *rest = NULL;
    for (char *line = strtok_r(rules, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (!random_kernels && *line != '#') add_rule(suite, line);
    free(rules);
    for (unsigned i = 0; i < random_kernels * COUNT_OF(float_types); i++)
        add_kernel(suite, float_types[i % COUNT_OF(float_types)], NULL, NULL);
    fclose(suite->out);
    suite->twin = twin_of(suite->ptx, suite->count);
}

static void suite_close(Suite *suite) {
    for (unsigned i = 0; i < suite->count; i++) free(suite->kernels[i].rule);
    free(suite->kernels);
    free(suite->ptx);
    free(suite->twin.ptx);
    free(suite->twin.sums);
}

// ptxas does not fold a neg.bf16x2 into an fma, so a twin cannot spell out such a difference.
static bool has_comparable_twin(const Kernel *kernel) {
    return kernel->rule || strcmp(kernel->type.name, "bf16x2") != 0;
}

static void compare_with_ptxas(const char *ptxas, unsigned target, unsigned random_kernels) {
    Suite suite;
    suite_open(&suite, target, random_kernels);
    char *name = format_text("sm_%u", target);
    Cubin original = assemble(ptxas, name, "", suite.ptx);
    Cubin twin = assemble(ptxas, name, "--fmad=false", suite.twin.ptx);
    unsigned compared = 0, fusing = 0, differing = 0;
    for (unsigned i = 0; i < suite.count; i++) {
        const Kernel *kernel = &suite.kernels[i];
        if (!has_comparable_twin(kernel)) continue;
        bool is_same = have_same_code(original, twin, i);
        if (kernel->rule) EXPECT(is_same, "%s, %s: %s", name, kernel->type.name, kernel->rule);
        compared++;
        fusing += suite.twin.sums[i] > 0;
        differing += !is_same;
    }
    printf("# %s: %u kernels, %u with contraction; the code of %u differs from the twin's\n", name,
           compared, fusing, differing);
    EXPECT(fusing * 3 >= compared, "%s: too few kernels have contraction", name);
    EXPECT(differing * 100 <= compared * MOST_DIFFERING_PERCENT, "%s: too many differ", name);
    cubin_close(original);
    cubin_close(twin);
    free(name);
    suite_close(&suite);
}

static void compare_on_targets(unsigned random_kernels) {
    char *ptxas = find_ptxas();
    if (!ptxas) return skip("nvcc is not installed");
    compare_with_ptxas(ptxas, 75, random_kernels);
    compare_with_ptxas(ptxas, 80, random_kernels);
    compare_with_ptxas(ptxas, 90, random_kernels);
    free(ptxas);
}

static void contraction_rules_agree_with_ptxas(void) { compare_on_targets(0); }

static void contraction_of_random_kernels_agrees_with_ptxas(void) {
    const char *more = getenv("HEDDLE_CONTRACTION_KERNELS");
    compare_on_targets(more ? (unsigned)strtoul(more, NULL, 10) : RANDOM_KERNELS);
}

// Results

// Between 1 and 2 in magnitude, so that sums cancel and show how the product was rounded.
static uint64_t random_input(FloatType type, uint64_t *seed) {
    Format format = format_of(type_named(type.name, strlen(type.name)));
    uint64_t bits = 0, random_part = format_sign(format) | low_bits(format.fraction_bits);
    for (unsigned at = 0; at < type.bits; at += format_bits(format))
        bits |= (format_one(format) | (next_random(seed) & random_part)) << at;
    return bits;
}

typedef struct {
    LaneData lanes[LANES];
    uint64_t instructions;
} Outcome;

// The caller frees the outcomes.
static Outcome *run_suite(Bench *bench, const Suite *suite, const char *head, const char *ptx) {
    Outcome *outcomes = calloc(suite->count, sizeof *outcomes);
    LaneData *lanes = bench_memory(bench, sizeof outcomes->lanes);
    char *text = format_text("%s%s", head, ptx + strlen(HEAD));
    heddle_module *module;
    REQUIRE_OK(heddle_module_load(bench->device, "test.ptx", text, strlen(text), &module));
    for (unsigned i = 0; i < suite->count; i++) {
        uint64_t seed = i, scale = random_input(suite->kernels[i].type, &seed);
        for (unsigned lane = 0; lane < LANES; lane++) {
            lanes[lane] = (LaneData){.flags = (uint32_t)next_random(&seed), .laps = lane % 3};
            for (unsigned j = 0; j < REGISTERS; j++)
                lanes[lane].inputs[j] = random_input(suite->kernels[i].type, &seed);
        }
        heddle_shape shape = line_of(1, LANES);
        REQUIRE_OK(
            heddle_launch(heddle_module_kernel(module, i), &shape, (void *[]){&lanes, &scale}));
        memcpy(outcomes[i].lanes, lanes, sizeof outcomes->lanes);
        outcomes[i].instructions = bench->launch.warp_instructions;
    }
    free(text);
    bench_close(bench);
    return outcomes;
}

static bool have_same_results(const Outcome *a, const Outcome *b) {
    return !memcmp(a->lanes, b->lanes, sizeof a->lanes);
}

// `fused` are the twin's outcomes, and `apart` those of the kernels without contraction.
static void expect_outcomes(Bench *bench, const char *mode, const Suite *suite,
                            const Outcome *fused, const Outcome *apart) {
    Outcome *got = run_suite(bench, suite, HEAD, suite->ptx);
    for (unsigned i = 0; i < suite->count; i++) {
        const char *rule = suite->kernels[i].rule ? suite->kernels[i].rule : "random";
        EXPECT(have_same_results(&got[i], &fused[i]), "%s: k%u differs from its twin: %s", mode, i,
               rule);
        EXPECT_EQUAL(got[i].instructions, apart[i].instructions);
    }
    free(got);
}

static void check_results(unsigned random_kernels) {
    Suite suite;
    suite_open(&suite, 90, random_kernels);
    Bench bench;
    bench_open(&bench, "h100", "", false, 1, "portable");
    Outcome *fused = run_suite(&bench, &suite, DEBUG_HEAD, suite.twin.ptx);
    bench_open(&bench, "h100", "", false, 1, "portable");
    Outcome *apart = run_suite(&bench, &suite, DEBUG_HEAD, suite.ptx);
    for (unsigned i = 0; !random_kernels && i < suite.count; i++) {
        const Kernel *kernel = &suite.kernels[i];
        unsigned sums = (unsigned)(*kernel->rule - '0');
        EXPECT(suite.twin.sums[i] == sums, "%s: %u fuse in %s", kernel->type.name,
               suite.twin.sums[i], kernel->rule);
        EXPECT(have_same_results(&fused[i], &apart[i]) == !sums,
               "%s: the inputs do not show contraction in %s", kernel->type.name, kernel->rule);
    }
    for (size_t i = 0; i < SIMD_COUNT; i++)
        if (bench_open(&bench, "h100", "", false, 1, simd_names[i]))
            expect_outcomes(&bench, simd_names[i], &suite, fused, apart);
    bench_open(&bench, "h100", "", true, 1, NULL);
    expect_outcomes(&bench, "timed", &suite, fused, apart);
    bench_open_checked(&bench, "h100", (heddle_checking){.checks = HEDDLE_CHECK_ALL});
    expect_outcomes(&bench, "checked", &suite, fused, apart);
    EXPECT(!*bench.findings, "%s", bench.findings);
    free(fused);
    free(apart);
    suite_close(&suite);
}

static void contraction_rules_give_their_twins_results(void) { check_results(0); }

static void contraction_of_random_kernels_gives_their_twins_results(void) {
    check_results(RANDOM_KERNELS * 4);
}

// A factor is overwritten before the sum, and the product is too large for a half. 300 * 300 -
// 60000 is not.
static void contraction_is_one_operation_to_the_float_checks(void) {
    static const char ptx[] =
        HEAD ".entry k(.param .u64 halves) { .reg .b64 at; .reg .b16 a, b, c, d;\n"
             "ld.param.u64 at, [halves]; ld.global.v4.b16 {a, b, c, d}, [at];\n"
             "mul.f16 d, a, b; mov.b16 a, c; sub.f16 d, d, a; st.global.b16 [at+6], d; }";
    enum { THREE_HUNDRED = 0x5cb0, THIRTY_THOUSAND = 0x7753, SIXTY_THOUSAND = 0x7b53 };
    Bench bench;
    bench_open_checked(&bench, "h100",
                       (heddle_checking){.checks = HEDDLE_CHECK_FLOAT | HEDDLE_CHECK_ROUNDING});
    uint16_t *halves = bench_memory(&bench, 4 * sizeof *halves);
    heddle_kernel *kernel = bench_kernel(&bench, ptx);
    heddle_shape shape = line_of(1, 1);
    halves[0] = halves[1] = THREE_HUNDRED;
    halves[2] = SIXTY_THOUSAND;
    REQUIRE_OK(heddle_launch(kernel, &shape, (void *[]){&halves}));
    EXPECT_EQUAL(halves[3], THIRTY_THOUSAND);
    EXPECT(!*bench.findings, "%s", bench.findings);

    halves[2] = THREE_HUNDRED;
    REQUIRE_OK(heddle_launch(kernel, &shape, (void *[]){&halves}));
    EXPECT(strstr(bench.findings,
                  "sub.f16, fused with its mul, makes an infinity of 300 and 300 and 300"),
           "%s", bench.findings);
    bench_close(&bench);
}

void add_contraction_tests(void) {
    ADD_TEST(contraction_is_one_operation_to_the_float_checks);
    ADD_TEST(contraction_rules_agree_with_ptxas);
    ADD_TEST(contraction_rules_give_their_twins_results);
    ADD_TEST(contraction_of_random_kernels_agrees_with_ptxas);
    ADD_TEST(contraction_of_random_kernels_gives_their_twins_results);
}
