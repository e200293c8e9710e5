/* libheddle: run PTX kernels on the CPU, and predict how long a GPU would take.
 *
 *     heddle_gpu_load("h100", &gpu);
 *     heddle_device_create(gpu, &options, &device);
 *     heddle_module_load(device, "saxpy.ptx", text, length, &module);
 *     heddle_module_find(module, "saxpy", &kernel);
 *     heddle_allocate(device, bytes, "x", &x);
 *     heddle_launch(kernel, &shape, arguments);
 *
 * examples/embed.c is a whole program. Link with -lheddle.
 *
 * A function that can fail returns a status, and heddle_error() then explains it. Any thread may
 * call any function. Launches on one device may overlap. The library never
 * exits and never prints, and it leaves the locale, signals and floating-point mode as it found
 * them.
 */
#ifndef HEDDLE_H
#define HEDDLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef enum {
    HEDDLE_OK,
    HEDDLE_BAD_INPUT,   /* malformed PTX, a wrong description, a wrong pointer */
    HEDDLE_NOT_FOUND,   /* no such GPU, key, kernel or variable */
    HEDDLE_UNSUPPORTED, /* legal, but not implemented yet, or not on this GPU */
    HEDDLE_NO_MEMORY,   /* on the device or on the host */
    HEDDLE_BAD_LAUNCH,  /* beyond the limits of the GPU or of the kernel */
    /* The rest stop a running kernel. A finding gives the details. */
    HEDDLE_ILLEGAL_ADDRESS,
    HEDDLE_MISALIGNED,
    HEDDLE_TRAP,
    HEDDLE_ASSERT,
    HEDDLE_DEADLOCK,
    HEDDLE_CUT_SHORT, /* by heddle_supervision, or by heddle_device_interrupt */
} heddle_status;

/* The message of this thread's last failure. It may have several lines, and has no final newline.
 */
const char *heddle_error(void);
const char *heddle_version(void);
/* The version and the linker's build ID of this library, as in "0.1.0+3fa85c2e91b7d046". */
const char *heddle_build(void);

/* The one of `words`, which end in NULL, that a mistyped word was likely meant to be; or NULL. */
const char *heddle_closest(const char *typed, const char *const *words);

/* GPU descriptions */

typedef struct heddle_gpu heddle_gpu;

/* The names of the built-in descriptions; NULL past the last. */
const char *heddle_gpu_built_in(size_t index);

/* `id` is a built-in name or the path of a description. */
heddle_status heddle_gpu_load(const char *id, heddle_gpu **gpu);
void heddle_gpu_free(heddle_gpu *gpu);

/* Visits the file of a description and those of its bases, as far as they can be read. */
void heddle_gpu_visit_files(const char *id, void (*visit)(void *context, const char *path),
                            void *context);

/* Changes one key, as in "l2.size_kib=4096". Getting a key whose value is a word gives the word's
 * position among those that the key allows. */
heddle_status heddle_gpu_set(heddle_gpu *gpu, const char *assignment);
heddle_status heddle_gpu_get(const heddle_gpu *gpu, const char *section, const char *key,
                             uint32_t *value);
const char *heddle_gpu_name(const heddle_gpu *gpu);

/* Checks the rules that tie keys together. heddle_device_create does so too. */
heddle_status heddle_gpu_check(const heddle_gpu *gpu);

/* Writes every key, with its help and its source, as a description that loads again. */
void heddle_gpu_write(const heddle_gpu *gpu, FILE *file);

/* Records. A device hands them to its callbacks, and they last until the callback returns. */

typedef struct {
    uint32_t x, y, z;
} heddle_dim3;

typedef struct {
    const char *name; /* as in Nsight Compute */
    double value;
} heddle_metric;

/* How many global transactions had 32, 64 and 128 bytes. */
typedef struct {
    uint64_t load[3], store[3], atomic[3];
} heddle_transactions;

enum { HEDDLE_STATES = 18, HEDDLE_CAUSES = 8 };

/* docs/explaining.md says what they mean. NULL past the last. */
const char *heddle_state_name(size_t index);
const char *heddle_cause_name(size_t index);

typedef struct {
    uint64_t issued;                   /* machine instructions */
    uint64_t executed, threads;        /* by so many warps, and threads whose guard held */
    uint64_t states[HEDDLE_STATES];    /* in warp-cycles */
    uint64_t awaited, awaited_briefly; /* the long and short scoreboard of others, for its result */
    uint64_t memory_stalls[HEDDLE_CAUSES]; /* in cycles of the memory stage */
    uint64_t requests, sectors, ideal_sectors, wavefronts, ideal_wavefronts;
} heddle_cost;

/* One instruction of the PTX. */
typedef struct {
    uint32_t index; /* within the kernel and the functions that it calls */
    const char *ptx_file, *ptx_text;
    uint32_t ptx_line;
    const char *file; /* the CUDA source, or NULL without line information */
    uint32_t line;
    heddle_cost cost;
} heddle_line;

typedef struct {
    uint64_t cycle;              /* from the launch's start */
    uint64_t warps;              /* resident then */
    uint64_t issued, dram_bytes; /* until then */
} heddle_moment;

typedef struct {
    const char *kernel; /* demangled */
    heddle_dim3 grid, block;
    uint64_t warp_instructions, thread_instructions; /* of PTX */
    bool finished;                                   /* false where a fault stopped it */
    bool timed;                                      /* whether the rest is filled in */
    uint64_t cycles;
    double seconds, start_seconds; /* the second is on the device's clock */
    heddle_transactions transactions;
    const heddle_metric *metrics;
    size_t metric_count;
    heddle_cost cost;
    const heddle_line *lines; /* those that cost anything */
    size_t line_count;
    const char *register_source;           /* "cubin", "ptxas" or "estimate" */
    bool is_estimate;                      /* from a sample; the rest says how good it is */
    uint64_t timed_blocks, skipped_blocks; /* the second were not even run */
    double uncertainty;                    /* as a share of the time */
    uint64_t touched_bytes;       /* of global memory, in whole sectors, where races are checked */
    const heddle_moment *moments; /* up to 64, over the blocks that were timed */
    size_t moment_count;
    unsigned device; /* its ordinal; this and the rest come without timing too */
    uint64_t number; /* of launches on that device before it */
    uint64_t stream; /* from heddle_launch_options */
} heddle_launch_record;

/* A place in a kernel, or a call that led there. An inlined function has a frame too. */
typedef struct {
    const char *function; /* demangled */
    const char *file;     /* the CUDA source, or NULL */
    uint32_t line;
    const char *ptx_file;
    uint32_t ptx_line;
} heddle_frame;

/* All that one instruction did wrong in one way. The message is about the first thread. */
typedef struct {
    const char *kind; /* such as "out-of-bounds"; docs/reference.md lists them */
    const char *message;
    const char *kernel;
    uint64_t count;       /* of times that it happened */
    const char *ptx_file; /* this and the next three may be NULL and 0 */
    const char *ptx_text;
    uint32_t ptx_line, ptx_column;
    const char *file; /* the CUDA source, or NULL without line information */
    uint32_t line;
    const heddle_frame *stack; /* the innermost first */
    size_t depth;
    const char *relation; /* what the second stack is, such as "the other access"; or NULL */
    const heddle_frame *related;
    size_t related_depth;
    const char *related_file; /* like `file`, of that stack */
    uint32_t related_line;
} heddle_finding;

const char *heddle_finding_kind(size_t index); /* NULL past the last */

/* For a timeline: a slice of a track or, without a name, the track's value from `start` on. */
typedef struct {
    unsigned device;
    const char *group, *track, *name;
    double start, end; /* in seconds */
    double value;
} heddle_event;

/* A record as one line of JSON, in the form that a result file has. The caller frees it. NULL when
 * out of memory. */
char *heddle_launch_json(const heddle_launch_record *record);
char *heddle_finding_json(const heddle_finding *finding);
char *heddle_event_json(const heddle_event *event);

/* Devices */

typedef struct heddle_device heddle_device;

/* Which launches are timed. The others run without timing. All zero means every one. */
typedef struct {
    const char *kernels;  /* a name as for heddle_module_find, or "regex:" and an expression */
    uint64_t invocations; /* only the first so many of each kernel match; 0 for all */
    uint64_t skip, count; /* of those that match; a count of 0 means all */
    bool samples;         /* time only some blocks and launches, and estimate the rest */
    bool skips_the_rest;  /* and do not run those, which leaves wrong results */
    void (*on_last)(void *context); /* when `count` of them have ended */
} heddle_choice;

/* docs/checking.md says what each finds. */
enum {
    HEDDLE_CHECK_MEMORY = 1,
    HEDDLE_CHECK_RACES = 2,
    HEDDLE_CHECK_UNINITIALIZED = 4,
    HEDDLE_CHECK_SYNC = 8,
    HEDDLE_CHECK_ALL = 15,
    HEDDLE_CHECK_FLOAT = 16,
    HEDDLE_CHECK_ROUNDING = 32,
    HEDDLE_CHECK_LEAKS = 64
};

/* Reads a list such as "race,memory" or "all,float". */
heddle_status heddle_checks_parse(const char *list, unsigned *checks);

/* A launch that has any of these runs on one host thread, and the same way each time. */
typedef struct {
    unsigned checks;
    uint64_t schedule;  /* the order of its blocks, warps and lanes; 0 is the usual one */
    unsigned schedules; /* reruns in so many further orders, whose outputs are compared */
    uint64_t seed;      /* of those */
    FILE *trace;        /* gets a line for each instruction of each warp */
    const char *traced_block, *traced_warp, *traced_lines; /* such as "1,2", "0", "a.cu:5-9" */
    FILE *commands, *answers;                              /* of the debugger */
} heddle_checking;

/* The limits are for each launch together with the grids that it launches; 0 means none. */
typedef struct {
    double timeout;            /* in seconds of the host */
    uint64_t max_instructions; /* of warps, as in its record */
    FILE *terminal;            /* on which long launches show their progress, or NULL */
} heddle_supervision;

/* All zero is a good default. The callbacks must not call into the device. */
typedef struct {
    bool timing;
    unsigned threads; /* on the host; 0 means one for each core */
    void (*on_launch)(void *context, const heddle_launch_record *record);
    void (*on_finding)(void *context, const heddle_finding *finding);
    void (*on_print)(void *context, const char *text, size_t bytes); /* printf; on any thread */
    void *context;
    heddle_device *sibling; /* a device whose addresses it shares, or NULL; see heddle_grant */
    unsigned ordinal;       /* what cudaGetDevice gives in its kernels */

    /* The rest bear on timing. */
    bool flushes_caches; /* before each launch that finds the device idle */
    unsigned watched_sm; /* whose warps the next two show */
    void (*on_event)(void *context, const heddle_event *event);
    void (*on_pipeline)(void *context, const char *text, size_t bytes); /* once for each cycle */
    uint64_t first_watched_cycle, last_watched_cycle; /* for that, from a launch's first block */
    heddle_choice choice;
    const char *ptxas;        /* a program to ask for register counts, or NULL; it is not copied */
    bool estimates_registers; /* even where a cubin or ptxas could tell */

    heddle_checking checking;
    heddle_supervision supervision;
} heddle_options;

/* The device keeps its own copy of the description. `options` may be NULL. */
heddle_status heddle_device_create(const heddle_gpu *gpu, const heddle_options *options,
                                   heddle_device **device);

/* Also frees its memory and its modules. */
void heddle_device_destroy(heddle_device *device);

/* Lets launches run again after heddle_device_interrupt. Call it once those have ended. */
void heddle_device_resume(heddle_device *device);

/* Cuts short its launches, and any later ones. A signal handler may call this. */
void heddle_device_interrupt(heddle_device *device);

/* Further callbacks, for a caller that suppresses findings, or whose process may be killed. They
 * get the `context` of the device's options, and any may be NULL. */
typedef struct {
    /* Takes the place of on_finding. It returns false for a finding that it suppresses, which then
     * does not count toward a launch's limit. `running` is NULL, except in a snapshot. */
    bool (*on_finding)(void *context, const heddle_finding *finding,
                       const heddle_launch_record *running);
    /* A long launch gives a snapshot about ten times a second: its findings so far, and then this
     * call with the place of one thread. The snapshot replaces the last, and the launch's own
     * findings and record replace it in turn. Returning true cuts the launch short. */
    bool (*on_snapshot)(void *context, const heddle_launch_record *running,
                        const heddle_finding *place);
    /* A kernel has tried so many times to launch a grid that the device runtime refused. */
    void (*on_refusal)(void *context, const char *kernel, const char *message, uint64_t count);
    /* A sentence for the user about something that is not checked as on a GPU. */
    void (*on_note)(void *context, const char *sentence);
} heddle_monitor;

/* Call it before the device's first launch. */
void heddle_device_monitor(heddle_device *device, const heddle_monitor *monitor);

/* The predicted time of all its launches so far; 0 without timing. */
double heddle_device_seconds(heddle_device *device);

/* Memory. The host reads and writes device memory through the same pointers as kernels do, unless
 * it is hidden. */

/* The bytes are zero, and aligned to 64 KiB. `label` names them in findings, and may be NULL. */
heddle_status heddle_allocate(heddle_device *device, size_t bytes, const char *label,
                              void **pointer);
heddle_status heddle_free(heddle_device *device, void *pointer);

/* Like heddle_allocate, but the bytes use none of the device's capacity, and no kernel can reach
 * them yet. The caller may map files over them, if it maps anonymous memory back before freeing.
 * `alignment` is 0 or a power of two. */
heddle_status heddle_reserve(heddle_device *device, size_t bytes, size_t alignment,
                             const char *label, void **pointer);

/* Says whether a device's kernels can reach an allocation of its own or of a sibling, or a part of
 * one that is cut at multiples of 64 KiB. */
heddle_status heddle_grant(heddle_device *device, void *pointer, size_t bytes, bool allowed);

/* The same, for kernels that may read the bytes but not write them. */
heddle_status heddle_grant_reading(heddle_device *device, void *pointer, size_t bytes);
/* Whether its kernels can read all the bytes, but cannot write them all. */
bool heddle_is_read_only(heddle_device *device, const void *pointer, size_t bytes);

/* From now on, the host faults when it dereferences a pointer to the memory that this device or a
 * sibling allocates, as it does with a GPU. That includes modules' variables and the heap, but not
 * what heddle_reserve gives. */
heddle_status heddle_hide_memory(heddle_device *device);
/* Like heddle_reserve, but the bytes are hidden wherever those of heddle_allocate are. */
heddle_status heddle_reserve_hidden(heddle_device *device, size_t bytes, size_t alignment,
                                    const char *label, void **pointer);
/* Where the host can read, write or map the bytes at any pointer. Unless they are hidden, that is
 * the pointer itself. */
void *heddle_host_view(heddle_device *device, const void *pointer);

/* Lets the kernels of a device and its siblings reach the caller's own memory. Lending 0 bytes at
 * the same pointer ends that. */
heddle_status heddle_lend(heddle_device *device, void *pointer, size_t bytes);

typedef enum {
    HEDDLE_ON_HOST,   /* not a device address */
    HEDDLE_ON_DEVICE, /* its kernels can reach all the bytes */
    HEDDLE_DANGLING,  /* a device address, but freed, out of bounds or not granted */
} heddle_place;

heddle_place heddle_locate(heddle_device *device, const void *pointer, size_t bytes);
void heddle_memory_use(heddle_device *device, size_t *used, size_t *total);

/* A hint that the caller is about to write all these bytes, so that they can have huge pages. */
void heddle_will_fill(void *pointer, size_t bytes);

/* With HEDDLE_CHECK_UNINITIALIZED, an allocation counts as written unless it is tracked. From then
 * on it starts as never written, and the caller tells of whatever it writes there. Without that
 * check these do nothing. */
void heddle_track(heddle_device *device, void *pointer, size_t bytes, bool is_tracked);
/* `from` is where the bytes were copied from, or NULL. */
void heddle_note_write(heddle_device *device, void *to, const void *from, size_t bytes);
/* Gives a finding where a kernel has copied more unwritten bytes there than padding explains. */
void heddle_note_read(heddle_device *device, const void *pointer, size_t bytes);

/* Says where an address lies, such as "8 bytes past the end of the allocation of 64 bytes at ...".
 */
void heddle_describe_address(heddle_device *device, const void *pointer, char *text, size_t room);

/* How much kernels may take with malloc; 8 MiB at first. It can be resized only while it is empty.
 */
size_t heddle_heap_size(heddle_device *device);
void heddle_check_heap(
    heddle_device *device); /* for HEDDLE_CHECK_LEAKS: gives a finding unless it is empty */
bool heddle_heap_was_used(heddle_device *device); /* by any kernel, since it was last reset */
bool heddle_resize_heap(heddle_device *device, size_t bytes);
void heddle_reset_heap(heddle_device *device); /* to how it was at first */

/* Tensor maps, textures and surfaces. Each is encoded into this many bytes. */

enum { HEDDLE_OBJECT_BYTES = 128 };

/* The fields are those of cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col. */
typedef struct {
    const char *type; /* u8 u16 u32 s32 u64 s64 f16 bf16 f32 f64 tf32 f32.ftz tf32.ftz */
    unsigned rank;
    void *address;
    uint64_t sizes[5];   /* the first is the innermost */
    uint64_t strides[4]; /* in bytes, of the dimensions after the first */
    uint32_t box[5];     /* for im2col: channels, then pixels */
    uint32_t steps[5];
    unsigned interleave_bytes, swizzle_bytes; /* 0 for none */
    bool fills_with_nan, is_im2col;
    int lower[3], upper[3]; /* the corners of im2col, with W first */
} heddle_tensor_map;

/* A kernel takes the bytes by value or through a pointer, aligned to 64 either way. */
heddle_status heddle_tensor_map_encode(const heddle_tensor_map *given, void *bytes);
heddle_status heddle_tensor_map_move(void *bytes, void *address); /* gives one a new address */

typedef enum { HEDDLE_CLAMP, HEDDLE_WRAP, HEDDLE_MIRROR, HEDDLE_BORDER } heddle_address_mode;

/* Texels lie in device memory: level after level, and within each, layers, then the faces of a cube
 * or the slices of a volume, then rows. All zero is a good default for what follows `size`. */
typedef struct {
    void *data;
    const char *type;  /* of a channel: u8 s8 u16 s16 u32 s32 f16 f32 */
    unsigned channels; /* 1, 2 or 4 */
    uint32_t size[3];  /* 0 for a dimension that it does not have */
    size_t pitch;      /* of rows, where they are not packed; only without levels */
    uint32_t layers, levels;
    bool is_surface, is_cube;
    bool is_linear_memory; /* with one dimension, it reads zero past its ends */
    bool normalized_coordinates, normalized_values, srgb;
    bool filters, filters_levels; /* linearly */
    heddle_address_mode address[3];
    uint32_t border[4]; /* the bits of floats or integers, as the texture gives */
    float level_bias, least_level, most_level;
    bool is_seamless;    /* filtering crosses the edges of a cube */
    unsigned anisotropy; /* the most probes along a gradient; up to 16 */
} heddle_texture;

/* `bytes` is device memory, whose address is then the handle that a kernel takes. */
heddle_status heddle_texture_encode(const heddle_texture *given, void *bytes);

/* Modules and kernels */

typedef struct heddle_module heddle_module;
typedef struct heddle_kernel heddle_kernel;

/* `image` is PTX text, or a fatbin, cubin or object file that holds some; `name` is what messages
 * call it. Neither is needed afterwards.
 */
heddle_status heddle_module_load(heddle_device *device, const char *name, const void *image,
                                 size_t bytes, heddle_module **module);

typedef struct {
    const char *name;
    const void *image;
    size_t bytes;
} heddle_input;

/* Makes one module of several, whose .extern names may refer to each other's. */
heddle_status heddle_module_link(heddle_device *device, const heddle_input *inputs, size_t count,
                                 heddle_module **module);
void heddle_module_unload(heddle_module *module);

/* Loading takes code for any target. This fails where a driver would refuse the code for this GPU:
 * with HEDDLE_BAD_INPUT for PTX text, and else with HEDDLE_UNSUPPORTED. As an exception, GPUs older
 * than sm_75 accept that target, since nvcc makes nothing older. */
heddle_status heddle_module_check(heddle_device *device, const heddle_input *inputs, size_t count,
                                  bool *needs_exception);

/* The options with which a driver compiles the PTX that came without a cubin. */
typedef struct {
    bool is_unoptimized;    /* so that no mul fuses with an add */
    unsigned max_registers; /* 0 for no limit */
} heddle_jit_options;

/* Before any kernel of the module is used, says that a driver compiles it. The registers that ptxas
 * gives a kernel then limit its blocks, as those in a cubin do. */
void heddle_module_compile(heddle_module *module, const heddle_jit_options *options);

/* A sentence for the user where the module's code is not quite what a GPU would run; NULL past the
 * last. */
const char *heddle_module_note(const heddle_module *module, size_t index);

typedef struct {
    unsigned isa_version; /* 90 for PTX ISA 9.0 */
    unsigned target;      /* 75 for sm_75 */
    size_t kernel_count, constant_bytes;
} heddle_module_info;

heddle_module_info heddle_module_describe(const heddle_module *module);
heddle_kernel *heddle_module_kernel(heddle_module *module, size_t index); /* NULL past the last */

/* Takes the name in the PTX, the demangled name, or that without its parameters if only one fits.
 */
heddle_status heddle_module_find(heddle_module *module, const char *name, heddle_kernel **kernel);

/* A .global or .const variable, by its name in the PTX. */
heddle_status heddle_module_variable(heddle_module *module, const char *name, void **pointer,
                                     size_t *bytes);

/* The name of a variable that is .managed; NULL past the last. */
const char *heddle_module_managed(const heddle_module *module, size_t index);

/* Before any kernel of the module is used, makes a .global variable be memory that the caller
 * keeps. Its value is not copied. */
heddle_status heddle_module_move(heddle_module *module, const char *name, void *pointer);

/* What the PTX declares of a .texref or .surfref variable: which it is, and how it is sampled. */
heddle_status heddle_module_reference(heddle_module *module, const char *name,
                                      heddle_texture *declared);

/* Binds such a variable, which decides whether it is a surface. NULL, or a failure, unbinds it. */
heddle_status heddle_module_bind(heddle_module *module, const char *name,
                                 const heddle_texture *texture);

typedef struct {
    const char *name;
    const char *type; /* "u32", "f64"; that of an element for an array */
    size_t bytes;
    bool is_array; /* a struct passed by value is an array of "b8" */
    size_t offset; /* where the parameters are packed together */
} heddle_parameter;

/* A symbol as the source has it, with parameters. The caller frees it. NULL when out of memory. */
char *heddle_demangle(const char *symbol);

const char *heddle_kernel_symbol(const heddle_kernel *kernel); /* as in the PTX */
const char *heddle_kernel_name(heddle_kernel *kernel);         /* demangled */
size_t heddle_kernel_parameter_count(const heddle_kernel *kernel);
heddle_parameter heddle_kernel_parameter(const heddle_kernel *kernel, size_t index);

typedef struct {
    heddle_dim3 grid, block;
    size_t shared_bytes; /* dynamic */
    heddle_dim3 cluster; /* in blocks; all 0 for the kernel's own size, or for none */
    bool cooperative;    /* its blocks must all fit on the GPU, and can wait for each other */
    bool has_carveout;
    unsigned carveout_percent; /* of an SM's most shared memory, that the kernel would like */
    int priority;              /* with timing, the blocks of the lowest go first */
} heddle_shape;

typedef struct {
    size_t instructions, static_shared_bytes, local_bytes;
    unsigned max_block_threads;                  /* that the kernel and the GPU allow */
    heddle_dim3 cluster;                         /* that the kernel requires, or all 0 */
    unsigned registers;                          /* for each thread */
    const char *register_source;                 /* "cubin", "ptxas" or "estimate" */
    size_t machine_instructions, spill_accesses; /* in its code; with timing */
    unsigned block_threads;                      /* that the figures below are for */
    unsigned blocks_per_sm, warps_per_sm;
    const char *limiter; /* "warps", "blocks", "registers" or "shared memory" */
} heddle_resources;

/* Without a shape, it takes the kernel's launch bounds, or else 256 threads. Fails as a launch
 * would, also for a kernel that needs something that is not implemented. */
heddle_status heddle_kernel_resources(heddle_kernel *kernel, const heddle_shape *shape,
                                      heddle_resources *resources);

enum { HEDDLE_USES_PRINTF = 1, HEDDLE_USES_DYNAMIC_PARALLELISM = 2 };

/* Those of them that its code has, whether or not a launch gets there. 0 for a kernel that cannot
 * run. */
unsigned heddle_kernel_features(heddle_kernel *kernel);

/* With timing, lists the kernel's instructions as they issue, with the units that each goes to. */
heddle_status heddle_kernel_write_lowered(heddle_kernel *kernel, FILE *file);

/* Fails as a launch of this shape would, before it starts. */
heddle_status heddle_launch_check(heddle_kernel *kernel, const heddle_shape *shape);

/* Runs a kernel to its end, and then the grids that it has launched. `arguments` points to the
 * value of each parameter. HEDDLE_OK means that it finished, perhaps with findings. */
heddle_status heddle_launch(heddle_kernel *kernel, const heddle_shape *shape,
                            void *const *arguments);

/* The same without timing, checks or records, but for a finding of the kind "mismatch" whenever a
 * grid has written the byte at `sought`. That has the place, and names the thread that was last. */
heddle_status heddle_launch_seeking(heddle_kernel *kernel, const heddle_shape *shape,
                                    void *const *arguments, const void *sought);

/* With timing, launches that have begun run together. */

typedef struct heddle_pending heddle_pending;

/* The launch reaches the device at `seconds` on its clock or, where that is negative, when the last
 * one ended. Without timing it runs now. Unless this fails, heddle_launch_end must follow, before
 * the kernel's module is unloaded. */
heddle_status heddle_launch_begin(heddle_kernel *kernel, const heddle_shape *shape,
                                  void *const *arguments, double seconds, heddle_pending **pending);

/* What a launch takes from the CUDA stream and context that it is in. */
typedef struct {
    uint64_t stream; /* for its record */
    /* As cudaLimitStackSize. Recursion or alloca past it stops the kernel; a stack whose size is
     * known beforehand always fits. 0 leaves only Heddle's own limit. */
    size_t stack_bytes;
    /* As cudaLimitDevRuntimePendingLaunchCount. A grid that launches more gives a note; 0 gives
     * none. */
    size_t pending_launches;
} heddle_launch_options;

heddle_status heddle_launch_begin_with(heddle_kernel *kernel, const heddle_shape *shape,
                                       void *const *arguments, double seconds,
                                       const heddle_launch_options *options,
                                       heddle_pending **pending);

/* Runs for about that long, or until a grid ends or launches another. Gives the device's clock. */
double heddle_device_advance(heddle_device *device, double seconds);
bool heddle_launch_has_ended(heddle_pending *pending);

/* Runs until the launch and its children have ended, and gives when that was, unless `seconds` is
 * NULL. It frees `pending`. */
heddle_status heddle_launch_end(heddle_pending *pending, double *seconds);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
#endif
