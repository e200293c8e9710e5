// The fatbins, kernels and variables that nvcc's code registers as a program starts, before any
// device exists. It knows each by an address on the host.
#include "runtime/cuda/code/code.h"

#include <dlfcn.h>
#include <limits.h>
#include <search.h>

typedef struct Entry Entry;

typedef struct {
    Library *library;
    POINTERS(Entry) entries;
} Fatbin;

struct Entry {
    const void *host;
    const char *name;
    Fatbin *fatbin;
    Kernel *kernel;  // NULL for a variable
    bool is_managed; // then `host` is where the program keeps its address
};

static void *entries;

static int by_host(const void *a, const void *b) {
    uintptr_t x = (uintptr_t)((const Entry *)a)->host, y = (uintptr_t)((const Entry *)b)->host;
    return (x > y) - (x < y);
}

static Entry *entry_for(const void *host) {
    Entry **found = tfind(&(Entry){.host = host}, &entries, by_host);
    return found ? *found : NULL;
}

Kernel *registered_kernel(const void *host) {
    return entry_for(host) ? entry_for(host)->kernel : NULL;
}

// A failure shows later, as a kernel or a symbol that is not known.
static void add_entry(Entry entry, bool is_kernel) {
    Entry *kept = entry.fatbin ? malloc(sizeof *kept) : NULL;
    if (!kept) return;
    pthread_mutex_lock(&api_lock);
    *kept = entry;
    if ((!is_kernel || !library_kernel(&kept->kernel, entry.fatbin->library, entry.name)) &&
        APPEND(entry.fatbin->entries, kept))
        tsearch(kept, &entries, by_host);
    else
        free(kept);
    pthread_mutex_unlock(&api_lock);
}

EXPORTED(Fatbin *, __cudaRegisterFatBinary, const FatbinWrapper *wrapper) {
    Dl_info object;
    char name[PATH_MAX];
    bool has_file = dladdr(wrapper->data, &object);
    snprintf(name, sizeof name, "%s(PTX)", has_file ? object.dli_fname : "program");
    if (has_file) record_code_file(object.dli_fname);
    size_t linked = 0;
    while (wrapper->version == 2 && wrapper->linked && wrapper->linked[linked]) linked++;
    Fatbin *fatbin = calloc(1, sizeof *fatbin);
    Image *images = calloc(linked + 1, sizeof *images);
    for (size_t i = 0; images && i < MAX(linked, 1); i++)
        images[i] = image_at(linked ? wrapper->linked[i] : wrapper->data);
    pthread_mutex_lock(&api_lock);
    if (fatbin && (!images || library_create(&fatbin->library, name, images, MAX(linked, 1))))
        free(fatbin), fatbin = NULL;
    pthread_mutex_unlock(&api_lock);
    free(images);
    return fatbin;
}

EXPORTED(void, __cudaRegisterFatBinaryEnd, UNUSED Fatbin *fatbin) {}

// These three have further parameters, which Heddle does not need.
EXPORTED(void, __cudaRegisterFunction, Fatbin *fatbin, const void *host, const char *name) {
    add_entry((Entry){host, name, fatbin}, true);
}
EXPORTED(void, __cudaRegisterVar, Fatbin *fatbin, const void *host, UNUSED char *unused,
         const char *name) {
    add_entry((Entry){host, name, fatbin}, false);
}
EXPORTED(void, __cudaRegisterManagedVar, Fatbin *fatbin, void **host, UNUSED char *unused,
         const char *name) {
    add_entry((Entry){host, name, fatbin, .is_managed = true}, false);
}

// A child of fork has no workers to wait for, and so leaves everything as it is.
EXPORTED(void, __cudaUnregisterFatBinary, Fatbin *fatbin) {
    pthread_mutex_lock(&api_lock);
    if (fatbin && (!fatbin->library->modules.count || (!initialize(false) && !is_in_callback))) {
        EACH (entry, fatbin->entries) {
            if (entry_for((*entry)->host) == *entry) tdelete(*entry, &entries, by_host);
            free(*entry);
        }
        library_unload(fatbin->library);
        free(fatbin->entries.items);
        free(fatbin);
    }
    pthread_mutex_unlock(&api_lock);
}

static CudaError find_variable(const Entry *entry, void **pointer, size_t *bytes) {
    Module *module;
    TRY(WITH_CONTEXT(library_module(&module, entry->fatbin->library, context)));
    return module_variable(pointer, bytes, module, entry->name) ? cudaErrorInvalidSymbol
                                                                : cudaSuccess;
}

static CudaError publish_managed(const Fatbin *fatbin) {
    REQUIRE(fatbin);
    EACH (entry, fatbin->entries) {
        CudaError error = (*entry)->is_managed
                              ? find_variable(*entry, (void **)(*entry)->host, NULL)
                              : cudaSuccess;
        if (error != cudaErrorInvalidSymbol) TRY(error);
    }
    return cudaSuccess;
}

// Called before the host first touches a __managed__ variable.
EXPORTED(char, __cudaInitModule, Fatbin *fatbin) {
    CudaError refusal = enter((Caller){.is_runtime = true});
    return (char)!leave(THEN(refusal, publish_managed(fatbin)));
}

// The program names a managed variable by the variable itself.
CudaError find_symbol(const void *symbol, char **pointer, size_t *bytes) {
    const Entry *entry = entry_for(symbol);
    if (entry && !entry->kernel) return find_variable(entry, (void **)pointer, bytes);
    const Allocation *managed = allocation_at(symbol);
    REQUIRE_OR(cudaErrorInvalidSymbol, managed && managed->kind == MANAGED_MEMORY &&
                                           !managed->object.context && managed->start == symbol);
    *pointer = managed->start;
    return GIVE(bytes, managed->bytes);
}

// clang-format off
RUNTIME(cudaGetSymbolAddress, (char **pointer, const void *symbol),
        IF_VALID(pointer, find_symbol(symbol, pointer, &(size_t){0})))
RUNTIME(cudaGetSymbolSize, (size_t *bytes, const void *symbol),
        IF_VALID(bytes, find_symbol(symbol, &(char *){0}, bytes)))
RUNTIME(cudaGetKernel, (Kernel **kernel, const void *host),
        registered_kernel(host) ? GIVE(kernel, registered_kernel(host))
                                : cudaErrorInvalidDeviceFunction)

// nvcc's code asks once, keeps the answer, and does not look at the error.
EXPORTED(CudaError, __cudaGetKernel, const void **handle, const void *host) {
    return GIVE(handle, host);
}
