// Code on a device. A library is PTX and belongs to no context; it becomes a module in each context
// that first needs it. Likewise a kernel of a library is a function of each of those modules.
#pragma once
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/attributes.h"

typedef struct Library Library;
typedef struct Module Module;

typedef struct {
    Object object;
    Library *library;
    char *name;
} Kernel;

enum { FUNCTION_ATTRIBUTES = cudaFuncAttributeClusterSchedulingPolicyPreference + 1 };

typedef struct {
    Object object;
    Module *module;
    heddle_kernel *engine;
    int attributes[FUNCTION_ATTRIBUTES];
    unsigned cache_preference; // known once it is ready
    unsigned features;         // from heddle_kernel_features
    bool is_ready, was_refused, has_settled_registers;
} Function;

// A .texref or .surfref variable, and what the program has said of it.
typedef struct {
    Object object;
    Module *module;
    char *name;
    CuResourceDesc resource;
    CuTextureDesc sampling;
} Reference;

struct Module {
    Object object;
    Library *library;
    heddle_module *engine;
    POINTERS(Function) functions;   // that have been asked for
    POINTERS(Reference) references; // the same
    bool owns_library;
};

struct Library {
    Object object;
    char *name;
    heddle_input *inputs;
    size_t input_count;
    void *image; // its own copy, or NULL where the program keeps it
    POINTERS(Module) modules;
    POINTERS(Kernel) kernels;
    POINTERS(Allocation) managed; // one for each managed variable, which all its modules share
    CudaError load_error;
    heddle_jit_options compilation; // from the options with which it was linked or loaded
};

// images.c. An image is PTX text, a fatbin, a cubin, or what cuLinkComplete makes of several.

typedef struct {
    const char *start;
    size_t bytes;
} Image;

Image image_at(const void *start);                    // the APIs give no size
CudaError read_image(Image *image, const char *path); // the caller frees it

typedef struct {
    unsigned count;
    const int *names;
    void **values;
} JitOptions;

void read_jit_options(JitOptions options,
                      heddle_jit_options *compilation); // changes those that they name
void write_logs(JitOptions options, const char *error);

// libraries.c

// The images must outlive the first; the second keeps a copy.
CudaError library_create(Library **library, const char *name, const Image *images, size_t count);
CudaError library_from_image(Library **library, const char *name, Image image);
CudaError library_module(Module **module, Library *library, Context *context);
CudaError library_kernel(Kernel **kernel, Library *library,
                         const char *name); // does not check the name
CudaError library_unload(Library *library);
CudaError module_function(Function **function, Module *module, const char *name);
CudaError module_variable(void **pointer, size_t *bytes, Module *module, const char *name);

// linking.c. Splits an image from cuLinkComplete; any other is its only part.
size_t linked_bytes(const void *start); // 0 for any other
heddle_jit_options linked_options(Image image);
size_t split_linked(Image image, Image *parts); // counts them; `parts` may be NULL

// registry.c. What nvcc's code registers as a program starts, by the addresses that it knows.

Kernel *registered_kernel(const void *host); // or NULL
CudaError find_symbol(const void *symbol, char **pointer, size_t *bytes);

// refusals.c

void begin_launch_checks(void);
// The reason for refusing the launch that this thread checks, where its error does not say enough.
void set_refusal_reason(const char *format, ...) __attribute__((format(printf, 1, 2)));
void take_refusal_reason_from_engine(void);
// These report a launch unless `error` is cudaSuccess, and return the error.
CudaError report_refusal(const void *handle, CudaError error);
CudaError report_refusal_of(const char *what, CudaError error);

// As ENTRY_POINT under both names, for a launch. That is reported even where no call is allowed.
#define LAUNCH_UNDER(name, is_runtime, has_own_stream, parameters, report, subject, ...) \
    EXPORTED(CudaError, name, UNWRAPPED parameters) {                                    \
        CudaError refusal = enter((Caller){is_runtime, has_own_stream});                 \
        begin_launch_checks();                                                           \
        return leave(report(subject, refusal ? refusal : (__VA_ARGS__)));                \
    }
#define LAUNCH_POINT(name, is_runtime, ...)            \
    LAUNCH_UNDER(name, is_runtime, false, __VA_ARGS__) \
    LAUNCH_UNDER(name##_ptsz, is_runtime, true, __VA_ARGS__)

// functions.c

// From a function, a kernel or a kernel's address on the host; `context` may be NULL for the
// thread's.
CudaError find_function(Function **function, const void *handle, Context *context);
void settle_registers(Function *function); // in its attributes
CudaError explain_refusal(Function *function, heddle_status status);
void apply_attributes(const Function *function, heddle_shape *shape, Attributes attributes);
CudaError check_cluster(const Function *function, heddle_shape *shape); // fills in a required one

// kernel_work.c

// A launch, as the program describes it.
typedef struct {
    const void *handle;
    Context *context; // NULL for the thread's
    CudaDim3 grid, block;
    size_t shared_bytes;
    void *const *arguments;
    void **extra;
    Attributes attributes;
} KernelCall;

// A node gets its cluster and its grid in separate calls, so whether they agree is left to
// kernel_work_refusal. So is whether a cooperative grid fits.
Made kernel_work(const KernelCall *call);
CudaError kernel_work_refusal(const Work *work);
CudaError report_kernel_work_refusal(const Work *work); // the same, but it is reported

Made kernel_node_work(const CudaKernelNodeParams *parameters);
Made driver_kernel_node_work(const CuKernelNodeParams *parameters);
Made kernel_work_with(const Work *work, Attributes attributes); // in the place of its own
Attributes kernel_work_attributes(const Work *work);
CudaLaunchAttributeValue kernel_work_attribute(const Work *work, int id); // or its default
int kernel_work_priority(const Work *work);
const char *kernel_work_name(Work *work); // empty once its module is unloaded
bool is_cooperative(const Work *work);
bool uses_dynamic_parallelism(const Work *work);
const Context *kernel_work_context(const Work *work);
CudaKernelNodeParams kernel_work_parameters(const Work *work);

static inline heddle_dim3 size_of(CudaDim3 size) { return (heddle_dim3){size.x, size.y, size.z}; }
static inline uint64_t volume_of(heddle_dim3 size) { return (uint64_t)size.x * size.y * size.z; }

#define CONFIG_OF_DRIVER(given)                                                                  \
    ((given) ? &(CudaLaunchConfig){(given)->gridDim, (given)->blockDim, (given)->sharedMemBytes, \
                                   (given)->hStream, (given)->attrs, (given)->numAttrs}          \
             : NULL)
