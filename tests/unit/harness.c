// Runs the tests, and reports in the Test Anything Protocol. An argument picks tests by name.
// `--record` runs the instruction tests on a GPU instead, and `--support` writes docs/support.md.
#include "tests/unit/harness.h"

#include "tests/unit/hardware.h"

#include <glob.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_FAILURES = 10 };

const char *const simd_names[SIMD_COUNT] = {"portable", "avx2", "avx512"};

static CU_pSuite suite;
static const char *wanted = "", *skip_reason;
static unsigned failures;

void passed(void) { CU_PASS(); }

void failed(const char *file, unsigned line, const char *format, ...) {
    if (failures++ >= SHOWN_FAILURES && !*wanted) return;
    va_list arguments;
    va_start(arguments, format);
    printf("# %s:%u: ", file, line);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
    CU_assertImplementation(CU_FALSE, line, "", file, "", CU_FALSE);
}

void expect_equal(const char *file, unsigned line, const char *what, uint64_t got, uint64_t want) {
    passed();
    if (got != want) failed(file, line, "%s is %" PRIu64 ", not %" PRIu64, what, got, want);
}

void require_ok(const char *file, unsigned line, heddle_status status) {
    if (!status) return;
    failed(file, line, "%s", heddle_error());
    CU_FAIL_FATAL("a call failed");
}

void skip(const char *reason) { skip_reason = reason; }

void add_test(const char *name, void (*function)(void)) {
    if (strstr(name, wanted)) CU_add_test(suite, name, function);
}

void add_file_tests(const char *pattern, void (*function)(void)) {
    char *full = format_text("%s%s", *pattern == '/' ? "" : SOURCE_ROOT "/tests/", pattern);
    glob_t found;
    if (glob(full, 0, NULL, &found) && *pattern != '/')
        exit(puts("Bail out! a test's data files are missing"));
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_test(found.gl_pathv[i] + (*pattern == '/' ? 0 : sizeof SOURCE_ROOT), function);
    globfree(&found);
    free(full);
}

const char *current_file(void) { return CU_get_current_test()->pName; }

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    if (vasprintf(&text, format, arguments) < 0) abort();
    va_end(arguments);
    return text;
}

char *read_text(const char *path) {
    char *full = format_text("%s%s", *path == '/' ? "" : SOURCE_ROOT "/", path), *text = NULL;
    size_t room = 0;
    FILE *file = fopen(full, "r");
    if (!file || getdelim(&text, &room, '\0', file) < 0)
        exit(printf("Bail out! cannot read %s\n", full));
    fclose(file);
    free(full);
    return text;
}

char *find_ptxas(void) {
    const char *nvcc = getenv("NVCC"), *slash = nvcc ? strrchr(nvcc, '/') : NULL;
    return slash ? format_text("%.*s/ptxas", (int)(slash - nvcc), nvcc) : NULL;
}

const char *current_gpu(void) {
    static char name[32];
    char *text = read_text(current_file()), *at = strstr(text, RUNS_ON);
    bool is_named = at && sscanf(at, RUNS_ON "%31s", name) == 1;
    free(text);
    return is_named ? name : "h100";
}

static size_t expand(char *line, void (*visit)(void *context, char *line), void *context) {
    const char *open = strchr(line, '{'), *close = strchr(line, '}');
    if (!open) return visit(context, line), 1;
    size_t count = 0;
    for (const char *choice = open + 1; choice <= close; choice += strcspn(choice, ",}") + 1) {
        char *one = format_text("%.*s%.*s%s", (int)(open - line), line, (int)strcspn(choice, ",}"),
                                choice, close + 1);
        count += expand(one, visit, context);
        free(one);
    }
    return count;
}

size_t for_each_line(bool expands, void (*visit)(void *context, char *line), void *context) {
    char *text = read_text(current_file()), *rest = NULL;
    size_t count = 0;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (*line != '#')
            count += expands ? expand(line, visit, context) : (visit(context, line), 1u);
    free(text);
    return count;
}

uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    uint64_t mixed = (*state ^ *state >> 31) * 0xd6e8feb86659fd93;
    return mixed ^ mixed >> 32;
}

static void keep_launch(void *context, const heddle_launch_record *record) {
    Bench *bench = context;
    bench->launch = *record;
    bench->line_cycles = 0;
    for (size_t i = 0; i < record->line_count * HEDDLE_STATES; i++)
        bench->line_cycles += record->lines[i / HEDDLE_STATES].cost.states[i % HEDDLE_STATES];
    if (record->timed)
        memcpy(bench->metrics, record->metrics, record->metric_count * sizeof *record->metrics);
}

static void keep_finding(void *context, const heddle_finding *finding) {
    Bench *bench = context;
    size_t used = strlen(bench->findings);
    snprintf(bench->findings + used, sizeof bench->findings - used, "%u: %s: %s\n",
             finding->ptx_line, finding->kind, finding->message);
}

static void keep_print(void *context, const char *text, size_t bytes) {
    Bench *bench = context;
    size_t used = strlen(bench->printed);
    snprintf(bench->printed + used, sizeof bench->printed - used, "%.*s", (int)bytes, text);
}

static bool open_with(Bench *bench, const char *id, const char *settings, heddle_options options,
                      const char *simd) {
    *bench = (Bench){0};
    heddle_gpu *gpu;
    REQUIRE_OK(heddle_gpu_load(id, &gpu));
    char *copy = strdup(settings), *rest = NULL;
    for (char *one = strtok_r(copy, " ", &rest); one; one = strtok_r(NULL, " ", &rest))
        REQUIRE_OK(heddle_gpu_set(gpu, one));
    free(copy);
    setenv("HEDDLE_SIMD", simd ? simd : "", true);
    // Most tests have too few blocks to be streamlined of their own accord.
    setenv("HEDDLE_STREAMLINE", simd && strcmp(simd, "portable") == 0 ? "" : "always", true);
    options.on_launch = keep_launch, options.on_finding = keep_finding,
    options.on_print = keep_print;
    options.context = bench;
    heddle_status status = heddle_device_create(gpu, &options, &bench->device);
    heddle_gpu_free(gpu);
    if (status && simd && strstr(heddle_error(), "this host can run")) return false;
    REQUIRE_OK(status);
    return true;
}

bool bench_open(Bench *bench, const char *id, const char *settings, bool timing, unsigned threads,
                const char *simd) {
    return open_with(bench, id, settings, (heddle_options){timing, threads}, simd);
}

void bench_open_checked(Bench *bench, const char *id, heddle_checking checking) {
    open_with(bench, id, "", (heddle_options){.checking = checking}, NULL);
}

void bench_close(Bench *bench) { heddle_device_destroy(bench->device); }

heddle_kernel *bench_kernel(Bench *bench, const char *ptx) {
    heddle_module *module;
    REQUIRE_OK(heddle_module_load(bench->device, "test.ptx", ptx, strlen(ptx), &module));
    return heddle_module_kernel(module, heddle_module_describe(module).kernel_count - 1);
}

void *bench_memory(Bench *bench, size_t bytes) {
    void *pointer;
    REQUIRE_OK(heddle_allocate(bench->device, bytes, "out", &pointer));
    return pointer;
}

double bench_metric(const Bench *bench, const char *name) {
    for (size_t i = 0; i < bench->launch.metric_count; i++)
        if (!strcmp(bench->metrics[i].name, name)) return bench->metrics[i].value;
    failed(__FILE__, __LINE__, "there is no metric %s", name);
    return 0;
}

double bench_count(const Bench *bench, const char *name) {
    const heddle_launch_record *launch = &bench->launch;
    const heddle_cost *cost = &launch->cost;
    const struct {
        const char *name;
        uint64_t count;
    } counts[] = {{"cycles", launch->cycles},
                  {"issued", cost->issued},
                  {"awaited", cost->awaited},
                  {"awaited_briefly", cost->awaited_briefly},
                  {"requests", cost->requests},
                  {"load.32", launch->transactions.load[0]},
                  {"atomic.32", launch->transactions.atomic[0]}};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (!strcmp(name, counts[i].name)) return (double)counts[i].count;
    for (size_t i = 0; i < HEDDLE_STATES; i++)
        if (!strcmp(name, heddle_state_name(i))) return (double)cost->states[i];
    for (size_t i = 0; i < HEDDLE_CAUSES; i++)
        if (!strcmp(name, heddle_cause_name(i))) return (double)cost->memory_stalls[i];
    return bench_metric(bench, name);
}

// A test that checks nothing fails.
static bool run_test(CU_pTest test, unsigned number) {
    failures = 0;
    skip_reason = NULL;
    CU_run_test(suite, test);
    bool good = !CU_get_number_of_failures() && (CU_get_number_of_asserts() || skip_reason);
    printf("%s %u - %s%s%s\n", good ? "ok" : "not ok", number, test->pName,
           skip_reason ? " # SKIP " : "", skip_reason ? skip_reason : "");
    return good;
}

static void add_all_tests(void) {
    add_frontend_tests();
    add_instruction_tests();
    add_oracle_tests();
    add_contraction_tests();
    add_narrow_tests();
    add_kernel_tests();
    add_legality_tests();
    add_support_tests();
    add_tensor_tests();
    add_copy_tests();
    add_access_tests();
    add_memory_tests();
    add_step_tests();
    add_core_tests();
    add_lowering_tests();
    add_property_tests();
    add_model_tests();
    add_library_tests();
}

int main(int count, char **arguments) {
    const char *first = count > 1 ? arguments[1] : "";
    if (!strcmp(first, "--support")) return write_support_table(stdout), 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (CU_initialize_registry() || !(suite = CU_add_suite("heddle", NULL, NULL))) return 1;
    if (!strcmp(first, "--record") && count > 2) {
        if (count > 3) wanted = arguments[3];
        hardware_open(arguments[2]);
        add_instruction_recorders();
        add_oracle_recorders();
        add_narrow_recorders();
        add_tensor_recorders();
        add_kernel_recorders();
    } else {
        wanted = first;
        add_all_tests();
    }
    printf("1..%u\n", suite->uiNumberOfTests);
    unsigned number = 0;
    bool good = true;
    for (CU_pTest test = suite->pTest; test; test = test->pNext) good &= run_test(test, ++number);
    CU_cleanup_registry();
    return !good;
}
