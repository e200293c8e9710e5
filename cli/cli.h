// What the commands share: options, messages and files.
#pragma once
#include "runtime/heddle.h"

#include <stdarg.h>

enum { EXIT_FINDINGS = 1, EXIT_BAD_INPUT = 2 };

typedef struct {
    const char **items;
    size_t count;
} Words;

typedef enum {
    RUN = 1,
    EXEC = 2,
    DEBUG = 4,
    INSPECT = 8,
    GPUS = 16,
    REPORT = 32,
    CORRELATE = 64,
    CALIBRATE = 128,
    SWEEP = 256
} Command;

typedef struct {
    Command command;
    Words arguments, sets, links, textures, saves, expects, varies, fits, metrics, suppressions;
    const char *gpu, *kernel, *json, *csv, *html, *timeline, *out, *plot, *slurm, *decimal, *sarif,
        *against;
    heddle_checking checking; // without its files
    bool traces, debugs;
    bool requires_cuda, has_requirement;
    heddle_supervision supervision;
    heddle_choice choice;
    bool stops, profiles, estimates_registers, shows_lowered, has_max_error;
    double max_error;
    unsigned jobs;
    uint64_t point; // of a sweep, plus 1
    bool timing, flushes_caches, has_pipeline;
    unsigned watched_sm;
    uint64_t first_cycle, last_cycle;
    unsigned threads, devices;
    uint64_t seed;
    heddle_shape shape;
    bool has_grid, has_block;
    bool has_ulp, has_tolerance;
    uint64_t ulp;
    double rtol, atol;
} Options;

// options.c
Options parse_options(Command command, int count, char **words);
void free_options(Options *options);

// gpus.c
heddle_gpu *load_gpu(const Options *options, const char *id);
uint32_t gpu_value(const heddle_gpu *gpu, const char *section, const char *name);
double dram_bytes_per_second(const heddle_gpu *gpu);
const char *evidence_word(const heddle_gpu *gpu);
// To follow the name of a GPU; empty where it has its own.
const char *evidence_note(const char *word);

int command_run(const Options *options);
int command_exec(const Options *options);
int command_debug(const Options *options);
int command_inspect(const Options *options);
int command_gpus(const Options *options);
int command_report(const Options *options);
int command_correlate(const Options *options);
int command_calibrate(const Options *options);
int command_sweep(const Options *options);

// main.c. Ends the program with EXIT_BAD_INPUT; `file` may be NULL.
_Noreturn void refuse(const char *file, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// basics.c. The first three refuse where they fail.
void require(heddle_status status);
void *checked(void *allocated) __attribute__((returns_nonnull));
char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *formatted_list(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));
size_t byte_order_mark_bytes(const void *text, size_t bytes); // that UTF-8 may start with
bool has_suffix(const char *text, const char *suffix);
void add_word(Words *words, const char *word); // the list ends in NULL
void add_words(Words *words, const char *const *added, size_t count);
void free_words(Words *words);     // and each of its items
char *lowercase(const char *text); // a copy
const char *last_component(const char *path);
bool parse_whole(const char *text, const char **end, uint64_t *value); // decimal, or hex after 0x

// signals.c
void handle_signals(void);
void remove_at_end(const char *path);
void remove_leftovers(void);                     // those paths, now
void interrupt_on_signal(heddle_device *device); // instead of ending at once; NULL undoes that
bool was_interrupted(void);
void pass_on_interruption(void); // ends by that signal, so that a calling script does too

// files.c
typedef struct {
    char *data;
    size_t size;
    bool mapped;
} Contents;

Contents read_file(const char *path, size_t limit);
void free_contents(Contents *contents);

// A regular file is replaced only once it is complete; a pipe or device is written in place.
typedef struct {
    FILE *stream;
    const char *path;
    char *target, *temporary;
} Output;

void check_writable(const char *path);
bool is_standard_output(const char *path);
// Where symbolic links lead, even to no file. The caller frees it.
char *link_target(const char *path);
Output open_output(const char *path);
void close_output(Output *output);

// A path in a folder of its own; both are removed when the program ends.
char *scratch_file(const char *name);

// claims.c. No output may be an input or another output; whichever is claimed second is refused.
void claim_input(const char *path);
void claim_output(const char *path);
void check_outputs(const Options *options); // claims every file that the options name
bool writes_standard_output(const Options *options);

// sources.c: PTX, a fatbin, or CUDA source through nvcc.
typedef struct {
    heddle_input *inputs;
    Contents *contents;
    size_t count;
} Sources;

Sources read_sources(const heddle_gpu *gpu, const char *first, const Words *links);
Words included_files(const heddle_gpu *gpu, const char *cuda_source, bool is_linked);
heddle_module *load_sources(heddle_device *device, const Sources *sources);
void free_sources(Sources *sources);
