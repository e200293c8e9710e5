// What the unit tests share. Each test is a CUnit test; data files each become one.
#pragma once
#include "ptx/support/basics.h"
#include "runtime/heddle.h"

#include <CUnit/Basic.h>

#define EXPECT(condition, ...) ((condition) ? passed() : failed(__FILE__, __LINE__, __VA_ARGS__))
#define EXPECT_EQUAL(got, want) \
    expect_equal(__FILE__, __LINE__, #got, (uint64_t)(got), (uint64_t)(want))
#define REQUIRE_OK(call) require_ok(__FILE__, __LINE__, call)

void passed(void);
void failed(const char *file, unsigned line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void expect_equal(const char *file, unsigned line, const char *what, uint64_t got, uint64_t want);
void require_ok(const char *file, unsigned line, heddle_status status); // ends the test otherwise
void skip(const char *reason);

#define ADD_TEST(function) add_test(#function, function)
void add_test(const char *name, void (*function)(void));
// One test for each file under tests/ that fits the pattern; `current_file` then names it.
// An absolute pattern may fit none.
void add_file_tests(const char *pattern, void (*function)(void));
const char *current_file(void);

// The description that a line of the current file names after RUNS_ON, or else h100.
#define RUNS_ON "# runs on: "
const char *current_gpu(void);

char *find_ptxas(void);            // beside NVCC, or NULL; the caller frees it
char *read_text(const char *path); // relative to the source tree's root, unless absolute
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
uint64_t next_random(uint64_t *state);

// Calls `visit` for each line of the current file that is not empty or a comment. Where it
// `expands`, {a,b} gives several lines, as in a shell. Returns how many there were.
size_t for_each_line(bool expands, void (*visit)(void *context, char *line), void *context);

// A device, with what its callbacks have been given.
typedef struct {
    heddle_device *device;
    heddle_launch_record launch;
    heddle_metric metrics[160];
    uint64_t line_cycles; // the states of all its lines
    char findings[4096], printed[4096];
} Bench;

// Settings with which each instruction is one operation, in the order given.
#define NO_LOWERING                                                                 \
    "lowering.fold=no lowering.expand=no lowering.predicate=no lowering.unroll=no " \
    "lowering.merge=no lowering.reorder=no lowering.balance=no"

// `settings` are assignments with spaces between them; `simd` may be NULL. False where the host
// does not have that vector hardware.
bool bench_open(Bench *bench, const char *gpu, const char *settings, bool timing, unsigned threads,
                const char *simd);
void bench_open_checked(Bench *bench, const char *id, heddle_checking checking);
void bench_close(Bench *bench);
heddle_kernel *bench_kernel(Bench *bench, const char *ptx); // the module's last
void *bench_memory(Bench *bench, size_t bytes);
double bench_metric(const Bench *bench, const char *name);
// Of the last launch: cycles, a state, a cause, a field of its cost, a metric, or such as load.32.
double bench_count(const Bench *bench, const char *name);

static inline heddle_shape line_of(uint32_t blocks, uint32_t threads) {
    return (heddle_shape){{blocks, 1, 1}, {threads, 1, 1}, 0};
}

enum { SIMD_COUNT = 3 };
extern const char *const simd_names[SIMD_COUNT];

#define PTX_HEAD_FOR(target) ".version 8.8\n.target " target "\n.address_size 64\n"
#define PTX_HEAD PTX_HEAD_FOR("sm_100a")

void add_instruction_tests(void);
void add_oracle_tests(void);
void add_contraction_tests(void);
void add_instruction_recorders(void);
void add_oracle_recorders(void);
void add_narrow_recorders(void);
void add_tensor_recorders(void);
void add_kernel_recorders(void);
void add_support_tests(void);
void write_support_table(FILE *out);
void add_kernel_tests(void);
void add_frontend_tests(void);
void add_legality_tests(void);
void add_tensor_tests(void);
void add_copy_tests(void);
void add_narrow_tests(void);
void add_access_tests(void);
void add_memory_tests(void);
void add_step_tests(void);
void add_core_tests(void);
void add_lowering_tests(void);
void add_property_tests(void);
void add_model_tests(void);
void add_library_tests(void);
