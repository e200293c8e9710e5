// Libraries and modules: loading them, and finding things in them.
#include "runtime/cuda/code/code.h"

static void finish_library(void *object) {
    Library *library = object;
    while (library->modules.count) object_destroy(library->modules.items[0]);
    EACH (kernel, library->kernels) free((*kernel)->name), object_destroy(*kernel);
    EACH (variable, library->managed) object_destroy(*variable);
    free(library->modules.items), free(library->kernels.items), free(library->managed.items);
    free(library->inputs), free(library->image), free(library->name);
}

CudaError library_create(Library **library, const char *name, const Image *images, size_t count) {
    Library *made = object_create(sizeof *made, LIBRARY, NULL, finish_library);
    REQUIRE_MEMORY(made);
    if (!(made->name = strdup(name)) || !(made->inputs = calloc(count + 1, sizeof *made->inputs)))
        return object_destroy(made), cudaErrorMemoryAllocation;
    for (; made->input_count < count; images++)
        made->inputs[made->input_count++] =
            (heddle_input){made->name, images->start, images->bytes};
    return GIVE(library, made);
}

CudaError library_from_image(Library **library, const char *name, Image image) {
    char *copy = calloc(image.bytes + 1, 1);
    size_t count = split_linked(image, NULL);
    Image *parts = calloc(count + 1, sizeof *parts);
    if (copy && parts)
        split_linked((Image){memcpy(copy, image.start, image.bytes), image.bytes}, parts);
    CudaError error =
        copy && parts ? library_create(library, name, parts, count) : cudaErrorMemoryAllocation;
    free(parts);
    if (!error) (*library)->compilation = linked_options(image);
    return error ? (free(copy), error) : GIVE(&(*library)->image, copy);
}

static void finish_module(void *object) {
    Module *module = object;
    EACH (function, module->functions) object_destroy(*function);
    EACH (reference, module->references) free((*reference)->name), object_destroy(*reference);
    free(module->functions.items), free(module->references.items);
    heddle_module_unload(module->engine);
    REMOVE(module->library->modules, module);
    if (module->owns_library) object_destroy(module->library);
}

// The first module gives managed variables their values.
static CudaError share_managed(Library *library, const Module *module) {
    const char *name;
    for (size_t i = 0; (name = heddle_module_managed(module->engine, i)); i++) {
        void *value;
        size_t bytes;
        Allocation *shared;
        heddle_module_variable(module->engine, name, &value, &bytes);
        if (i == library->managed.count) {
            TRY(allocation_create(&shared, MANAGED_MEMORY, MAX(bytes, 1),
                                  module->object.context->device, NULL));
            memcpy(shared->start, host_view(value), bytes);
            if (!APPEND(library->managed, shared))
                return object_destroy(shared), cudaErrorMemoryAllocation;
        }
        REQUIRE_MEMORY(!heddle_module_move(module->engine, name, library->managed.items[i]->start));
    }
    return cudaSuccess;
}

static heddle_status link_as_driver(heddle_device *engine, const Library *library,
                                    heddle_module **module) {
    bool needs_exception;
    heddle_status status =
        heddle_module_check(engine, library->inputs, library->input_count, &needs_exception)
            ?: heddle_module_link(engine, library->inputs, library->input_count, module);
    if (status) return status;
    heddle_module_compile(*module, &library->compilation);
    if (needs_exception)
        report_note("This GPU would refuse the program's code, which is for sm_75. Heddle runs it, "
                    "since nvcc makes nothing older.");
    const char *note;
    for (size_t i = 0; (note = heddle_module_note(*module, i)); i++) report_note(note);
    return HEDDLE_OK;
}

CudaError library_module(Module **module, Library *library, Context *context) {
    EACH (known, library->modules)
        if ((*known)->object.context == context) return GIVE(module, *known);
    TRY(library->load_error);
    Module *made = object_create(sizeof *made, MODULE, context, finish_module);
    REQUIRE_MEMORY(made);
    made->library = library;
    heddle_status status = link_as_driver(context->device->engine, library, &made->engine);
    if (status && status != HEDDLE_NO_MEMORY) {
        report_finding("unsupported", NULL, heddle_error());
        library->load_error =
            status == HEDDLE_UNSUPPORTED ? cudaErrorNoKernelImageForDevice : cudaErrorInvalidPtx;
    }
    CudaError error = THEN(library->load_error, !status && APPEND(library->modules, made)
                                                    ? share_managed(library, made)
                                                    : cudaErrorMemoryAllocation);
    return error ? (object_destroy(made), error) : GIVE(module, made);
}

CudaError library_kernel(Kernel **kernel, Library *library, const char *name) {
    Kernel *made = object_create(sizeof *made, KERNEL, NULL, NULL);
    REQUIRE_MEMORY(made);
    made->library = library;
    if ((made->name = strdup(name)) && APPEND(library->kernels, made)) return GIVE(kernel, made);
    return free(made->name), object_destroy(made), cudaErrorMemoryAllocation;
}

CudaError library_unload(Library *library) {
    REQUIRE(exists(library, LIBRARY));
    if (library->modules.count) wait_for_context(NULL);
    return destroy_handle(library, LIBRARY);
}

static CudaError function_of(Function **function, Module *module, heddle_kernel *engine) {
    EACH (known, module->functions)
        if ((*known)->engine == engine) return GIVE(function, *known);
    Function *made = object_create(sizeof *made, FUNCTION, NULL, NULL);
    REQUIRE_MEMORY(made);
    *made = (Function){made->object, module, engine};
    return APPEND(module->functions, made) ? GIVE(function, made)
                                           : (object_destroy(made), cudaErrorMemoryAllocation);
}

// Only the exact symbol will do, as with the driver.
CudaError module_function(Function **function, Module *module, const char *name) {
    REQUIRE(name);
    EACH (known, module->functions)
        if (!strcmp(heddle_kernel_symbol((*known)->engine), name)) return GIVE(function, *known);
    heddle_kernel *engine;
    for (size_t i = 0; (engine = heddle_module_kernel(module->engine, i)); i++)
        if (!strcmp(heddle_kernel_symbol(engine), name))
            return function_of(function, module, engine);
    return cudaErrorSymbolNotFound;
}

CudaError module_variable(void **pointer, size_t *bytes, Module *module, const char *name) {
    REQUIRE(name && (pointer || bytes));
    return heddle_module_variable(module->engine, name, pointer ? pointer : &(void *){0},
                                  bytes ? bytes : &(size_t){0})
               ? cudaErrorSymbolNotFound
               : cudaSuccess;
}

static CudaError managed_variable(void **pointer, size_t *bytes, Module *module, const char *name) {
    REQUIRE(name);
    const char *managed;
    for (size_t i = 0; (managed = heddle_module_managed(module->engine, i)); i++)
        if (!strcmp(managed, name)) return module_variable(pointer, bytes, module, name);
    return cudaErrorSymbolNotFound;
}

// From `start`, or else from the file.
static CudaError load_library(Library **library, const void *start, const char *path,
                              JitOptions options) {
    REQUIRE(library && (start || path));
    Image image = start ? image_at(start) : (Image){0};
    if (!start) TRY(read_image(&image, path));
    CudaError error = library_from_image(library, start ? "loaded PTX" : path, image);
    if (!start) free((char *)image.start);
    TRY(error);
    read_jit_options(options, &(*library)->compilation);
    return cudaSuccess;
}

static CudaError load_module(Module **module, const void *start, const char *path,
                             JitOptions options) {
    Context *context;
    Library *library;
    TRY(current_context(&context));
    REQUIRE(module);
    TRY(load_library(&library, start, path, options));
    CudaError error = library_module(module, library, context);
    write_logs(options, error ? heddle_error() : "");
    return error ? (object_destroy(library), error) : GIVE(&(*module)->owns_library, true);
}

static CudaError unload_module(Module *module) {
    REQUIRE_HANDLE(exists(module, MODULE));
    REQUIRE_OR(cudaErrorNotPermitted, module->owns_library);
    wait_for_context(module->object.context);
    return destroy_handle(module, MODULE);
}

static CudaError current_module(Module **module, Library *library) {
    REQUIRE_HANDLE(exists(library, LIBRARY));
    return WITH_CONTEXT(library_module(module, library, context));
}

// For asking what a library has, which needs no current context.
static CudaError any_module(Module **module, Library *library) {
    Context *context;
    REQUIRE_HANDLE(exists(library, LIBRARY));
    if (library->modules.count) return GIVE(module, library->modules.items[0]);
    if (current_context(&context)) TRY(primary_context(0, &context));
    return library_module(module, library, context);
}

static CudaError get_kernel(Kernel **kernel, Library *library, const char *name) {
    Module *module;
    TRY(any_module(&module, library));
    TRY(module_function(&(Function *){0}, module, name));
    EACH (known, library->kernels)
        if (!strcmp((*known)->name, name)) return GIVE(kernel, *known);
    return IF_VALID(kernel, library_kernel(kernel, library, name));
}

static unsigned kernel_count(const Module *module) {
    return (unsigned)heddle_module_describe(module->engine).kernel_count;
}

static CudaError list_kernels(Kernel **kernels, unsigned room, Library *library) {
    Module *module;
    TRY(any_module(&module, library));
    REQUIRE(kernels);
    for (unsigned i = 0; i < MIN(room, kernel_count(module)); i++)
        TRY(get_kernel(&kernels[i], library,
                       heddle_kernel_symbol(heddle_module_kernel(module->engine, i))));
    return cudaSuccess;
}

static CudaError list_functions(Function **functions, unsigned room, Module *module) {
    REQUIRE(functions);
    for (unsigned i = 0; i < MIN(room, kernel_count(module)); i++)
        TRY(function_of(&functions[i], module, heddle_module_kernel(module->engine, i)));
    return cudaSuccess;
}

#define OF_MODULE(...) (exists(module, MODULE) ? (__VA_ARGS__) : cudaErrorInvalidResourceHandle)
#define IN(find, ...)                              \
    ({                                             \
        Module *module;                            \
        THEN(find(&module, library), __VA_ARGS__); \
    })

// clang-format off
DRIVER(cuModuleLoad, (Module **module, const char *path),
       load_module(module, NULL, path, (JitOptions){0}))
DRIVER(cuModuleLoadData, (Module **module, const void *image),
       load_module(module, image, NULL, (JitOptions){0}))
DRIVER(cuModuleLoadFatBinary, (Module **module, const void *image),
       load_module(module, image, NULL, (JitOptions){0}))
DRIVER(cuModuleLoadDataEx,
       (Module **module, const void *image, unsigned count, const int *names, void **values),
       load_module(module, image, NULL, (JitOptions){count, names, values}))
DRIVER(cuModuleUnload, (Module *module), unload_module(module))
DRIVER(cuModuleGetFunction, (Function **function, Module *module, const char *name),
       OF_MODULE(module_function(function, module, name)))
DRIVER(cuModuleGetGlobal_v2, (void **pointer, size_t *bytes, Module *module, const char *name),
       OF_MODULE(module_variable(pointer, bytes, module, name)))
DRIVER(cuModuleGetFunctionCount, (unsigned *count, Module *module),
       OF_MODULE(GIVE(count, kernel_count(module))))
DRIVER(cuModuleEnumerateFunctions, (Function **functions, unsigned room, Module *module),
       OF_MODULE(list_functions(functions, room, module)))

// The library's own options follow the parameters of these two, and are only hints.
BOTH(cuLibraryLoadData, cudaLibraryLoadData,
     (Library **library, const void *image, const int *names, void **values, unsigned count),
     load_library(library, image, NULL, (JitOptions){count, names, values}))
BOTH(cuLibraryLoadFromFile, cudaLibraryLoadFromFile,
     (Library **library, const char *path, const int *names, void **values, unsigned count),
     load_library(library, NULL, path, (JitOptions){count, names, values}))
BOTH(cuLibraryUnload, cudaLibraryUnload, (Library *library), library_unload(library))
BOTH(cuLibraryGetKernel, cudaLibraryGetKernel,
     (Kernel **kernel, Library *library, const char *name), get_kernel(kernel, library, name))
BOTH(cuLibraryGetKernelCount, cudaLibraryGetKernelCount, (unsigned *count, Library *library),
     IN(any_module, GIVE(count, kernel_count(module))))
BOTH(cuLibraryEnumerateKernels, cudaLibraryEnumerateKernels,
     (Kernel **kernels, unsigned room, Library *library), list_kernels(kernels, room, library))
BOTH(cuLibraryGetGlobal, cudaLibraryGetGlobal,
     (void **pointer, size_t *bytes, Library *library, const char *name),
     IN(current_module, module_variable(pointer, bytes, module, name)))
BOTH(cuLibraryGetManaged, cudaLibraryGetManaged,
     (void **pointer, size_t *bytes, Library *library, const char *name),
     IN(any_module, managed_variable(pointer, bytes, module, name)))
DRIVER(cuLibraryGetModule, (Module **module, Library *library), current_module(module, library))
