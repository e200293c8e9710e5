// What stands behind the handles of heddle.h.
#pragma once
#include "check/check.h"
#include "runtime/heddle.h"
#include "timing/model.h"

#include <regex.h>

struct heddle_gpu {
    Gpu gpu;
};

typedef struct heddle_pending Job;

typedef struct {
    Job *first, *last;
} Jobs;

// The launches of a device with timing.
typedef struct {
    pthread_mutex_t lock; // held while the model runs
    Jobs ready, running;
    size_t running_count;
    Cycle last_end;
} Timed;

typedef struct {
    char *name;
    regex_t regex;
    bool has_regex;
    uint64_t matched, ended;
} Chooser;

// Its times are the host's, in seconds.
typedef struct {
    _Atomic double first_heard_at, drawn_at;
    atomic_bool is_shown;
} ProgressLine;

typedef struct Precedent Precedent; // what the last timed launch of a shape cost

typedef enum { FROM_ESTIMATE, FROM_PTXAS, FROM_CUBIN } RegisterSource;

struct heddle_device {
    pthread_mutex_t lock; // of its modules, its counts and its callbacks
    Timed timed;
    Chooser chooser;
    Gpu gpu;
    heddle_options options;
    heddle_monitor monitor;
    const Simd *simd;
    uint64_t least_blocks_to_streamline;
    Memory memory;
    Pool *pool;
    Model *model;     // NULL without timing
    Marks *marks;     // NULL unless it checks for uninitialised memory
    Console *console; // NULL unless it traces or debugs
    heddle_module *modules;
    uint64_t launches, untimed_cycles;
    double seconds;
    atomic_bool is_interrupted, has_noted_visible_memory;
    ProgressLine progress_line;
};

struct heddle_kernel {
    heddle_module *module;
    const Function *function;
    char *name;           // demangled when first needed
    Program *program;     // decoded when first needed
    Program *streamlined; // the same, for launches that nothing observes
    Schedule *schedule;   // with timing; it owns the program
    Subject *subject;     // decoded again for the checkers, when first needed
    uint32_t registers;
    RegisterSource register_source;
    bool was_assembled; // by ptxas, whether or not that gave anything
    bool has_estimated_frames, has_noted_stack, has_settled_registers;
    bool has_stack_use;    // The next two have been worked out.
    uint32_t local_bytes;  // of each thread's stack, as far as that is known before it runs
    uint32_t *frame_sizes; // on a GPU, by Function.index; NULL where the stack has a known bound
    uint64_t launches;
    Precedent *precedents;
};

struct heddle_module {
    heddle_device *device;
    heddle_module *next;
    Module *parsed;
    Image image;
    bool is_compiled_by_driver;
    struct {
        Arena arena;
        ResourceList resources;
        ResourceList unit_resources; // of its texts, each compiled for linking
        bool has_run, has_units;
    } assembled; // what ptxas has made of its kernels
    size_t kernel_count;
    heddle_kernel kernels[];
};

Failure *last_failure(void); // of this thread

static inline heddle_status status_of(bool succeeded) {
    return succeeded ? HEDDLE_OK : (heddle_status)last_failure()->status;
}

static inline void publish_note(const heddle_device *device, const char *sentence) {
    if (device->monitor.on_note) device->monitor.on_note(device->options.context, sentence);
}

static inline bool out_of_memory(void) {
    return fail(last_failure(), STATUS_NO_MEMORY, "out of host memory");
}

// shapes.c. Decodes the kernel, and gives the launch its program, its sizes and its cluster.
bool check_launch(heddle_kernel *kernel, const heddle_shape *shape, Launch *launch,
                  Occupancy *occupancy);
bool refuse_kernel(heddle_kernel *kernel, Status status, const char *format, ...) PRINTF_LIKE(3, 4);

heddle_shape shape_of_child(const Child *child);
heddle_kernel *module_kernel_of(heddle_module *module, const Function *function);

// registers.c
extern const char *const register_source_names[];
// Leaves 0 where they must be estimated.
void find_registers(heddle_kernel *kernel, bool may_assemble);
// The list that has a kernel: that of its own cubin, or else of ptxas. NULL where neither has it.
const ResourceList *resources_with(heddle_kernel *kernel, bool may_assemble);
// The frames of a kernel that calls functions of other texts, which ptxas cannot compile by itself.
const ResourceList *unit_resources_with(heddle_kernel *kernel);
const FunctionResources *resources_named(const ResourceList *list, const char *name); // or NULL

// stacks.c. Sets `local_bytes` and `frame_sizes` of a decoded kernel. False when out of memory.
bool find_stack_use(heddle_kernel *kernel);

// checking.c
bool checking_set_up(heddle_device *device);

// choosing.c
bool chooser_init(Chooser *chooser, const heddle_choice *choice);
void chooser_release(Chooser *chooser);
void precedents_free(Precedent *first);

char *kernel_function_name(const heddle_kernel *kernel); // without parameters; the caller frees it

// These expect the device to be locked.
bool kernel_answers_to(heddle_kernel *kernel, const char *name);
const char *kernel_name(heddle_kernel *kernel);
void module_release(heddle_module *module);
