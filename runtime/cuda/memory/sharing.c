// Memory and events that other processes under Heddle can use. Each moves into a file in memory,
// which the other process opens through /proc.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// What the 64 bytes of a handle hold. The inode tells the file from a later one of the same number.
typedef struct {
    uint64_t inode;
    pid_t process;
    int file;
    PoolName pool; // of pooled memory; other memory has only the index of its device there
} Shared;

static CudaError describe(CudaIpcHandle *handle, int file, PoolName pool) {
    struct stat facts;
    REQUIRE_OR(cudaErrorOperatingSystem, !fstat(file, &facts));
    TRY(GIVE(handle, (CudaIpcHandle){0}));
    memcpy(handle, &(Shared){facts.st_ino, getpid(), file, pool}, sizeof(Shared));
    return cudaSuccess;
}

static Shared contents_of(const CudaIpcHandle *handle) {
    Shared shared;
    memcpy(&shared, handle, sizeof shared);
    return shared;
}

// The handle of an allocation or an event is for other processes only.
static CudaError check_foreign(const CudaIpcHandle *handle) {
    return contents_of(handle).process == getpid() ? cudaErrorDeviceUninitialized : cudaSuccess;
}

static CudaError open_shared(const CudaIpcHandle *handle, PoolName pool, int *file, size_t *bytes) {
    struct stat facts;
    char path[64];
    REQUIRE(handle);
    Shared shared = contents_of(handle);
    REQUIRE(shared.pool.id == pool.id && shared.pool.process == pool.process);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", shared.process, shared.file);
    REQUIRE_HANDLE(!stat(path, &facts) && facts.st_ino == shared.inode && S_ISREG(facts.st_mode) &&
                   facts.st_size);
    REQUIRE_OR(cudaErrorOperatingSystem, (*file = open(path, O_RDWR | O_CLOEXEC)) >= 0);
    return GIVE(bytes, (size_t)facts.st_size);
}

// -1 on failure.
static int file_holding(const char *bytes, size_t count) {
    int file = memfd_create("heddle", MFD_CLOEXEC);
    for (ssize_t written; file >= 0 && count; bytes += written, count -= (size_t)written)
        if ((written = write(file, bytes, count)) <= 0) return close(file), -1;
    return file;
}

static CudaError export_memory(CudaIpcHandle *handle, const void *pointer, MemoryKind kind) {
    wait_for_context(NULL);
    Allocation *allocation = allocation_at(pointer);
    REQUIRE(allocation && allocation->kind == kind &&
            (kind != POOLED_MEMORY || pool_name(allocation->pool).id));
    if (allocation->file < 0) {
        REQUIRE_MEMORY((allocation->file =
                            file_holding(host_view(allocation->start), allocation->bytes)) >= 0);
        REQUIRE_MEMORY(map_file(allocation->start, allocation->bytes, allocation->file, 0));
        heddle_track(devices->engine, allocation->start, allocation->bytes, false);
    }
    PoolName name = pool_name(allocation->pool);
    name.index = allocation->device->index;
    return describe(handle, allocation->file, name);
}

typedef struct {
    const Context *context;
    uint64_t inode;
    Allocation *found;
} Search;

static void match_import(Allocation *allocation, void *context) {
    Search *search = context;
    struct stat facts;
    if (allocation->kind == IMPORTED_MEMORY && allocation->object.context == search->context &&
        !fstat(allocation->file, &facts) && facts.st_ino == search->inode)
        search->found = allocation;
}

static Allocation *already_open(const CudaIpcHandle *handle, const Context *context) {
    Search search = {context, contents_of(handle).inode};
    for_each_allocation(match_import, &search);
    return search.found;
}

// Memory of a device that this process cannot see counts as the context's own.
static Device *owner_of(const CudaIpcHandle *handle, const Context *context) {
    int ordinal = visible_ordinal(contents_of(handle).pool.index);
    return ordinal < 0 ? context->device : &devices[ordinal];
}

// Into the thread's context where `pool` is NULL.
static CudaError import_memory(void **pointer, const CudaIpcHandle *handle, Pool *pool) {
    Context *context = NULL;
    Allocation *allocation;
    int file;
    size_t bytes;
    REQUIRE(pointer);
    if (!pool) TRY(current_context(&context));
    allocation = pool ? NULL : already_open(handle, context);
    if (allocation) {
        allocation->further_opens++;
        return GIVE(pointer, allocation->start);
    }
    TRY(open_shared(handle, pool_name(pool), &file, &bytes));
    CudaError error = pool ? pool_allocate(&allocation, pool, bytes)
                           : allocation_create(&allocation, IMPORTED_MEMORY, bytes,
                                               owner_of(handle, context), context);
    if (error) return close(file), error;
    REQUIRE_MEMORY(map_file(allocation->start, bytes, allocation->file = file, 0));
    heddle_track(devices->engine, allocation->start, bytes, false);
    return GIVE(pointer, allocation->start);
}

static CudaError open_memory(void **pointer, const CudaIpcHandle *handle, unsigned flags) {
    Context *context;
    REQUIRE(flags <= cudaIpcMemLazyEnablePeerAccess);
    TRY(current_context(&context));
    TRY(check_foreign(handle));
    TRY(import_memory(pointer, handle, NULL));
    if (flags) grant(*pointer, allocation_at(*pointer)->bytes, only(context->device), true);
    return cudaSuccess;
}

static CudaError close_memory(void *pointer) {
    Allocation *allocation = allocation_at(pointer);
    if (!allocation || allocation->start != pointer || !allocation->further_opens)
        return free_allocation(pointer, 1 << IMPORTED_MEMORY);
    allocation->further_opens--;
    return cudaSuccess;
}

static CudaError map_event(Event *event, int file) {
    void *page =
        file < 0 ? MAP_FAILED
                 : mmap(NULL, sizeof *event->shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (page == MAP_FAILED && file >= 0) close(file);
    REQUIRE_MEMORY(page != MAP_FAILED);
    event->shared = page;
    event->shared_file = file;
    return cudaSuccess;
}

static CudaError export_event(CudaIpcHandle *handle, Event *event) {
    REQUIRE_HANDLE(exists(event, EVENT) && event->flags & cudaEventInterprocess);
    if (!event->shared) {
        wait_for_task(event->task);
        TRY(map_event(event, file_holding((char[sizeof(SharedEvent)]){0}, sizeof(SharedEvent))));
    }
    return describe(handle, event->shared_file, (PoolName){0});
}

static CudaError import_event(Event **event, const CudaIpcHandle *handle) {
    int file;
    size_t bytes;
    TRY(event_create(event, cudaEventInterprocess | cudaEventDisableTiming));
    CudaError error =
        THEN(open_shared(handle, (PoolName){0}, &file, &bytes), map_event(*event, file));
    if (error) object_destroy(*event);
    return error;
}

// A pool's file holds only its name.
static CudaError export_pool(int *file, const Pool *pool, int type, uint64_t flags) {
    PoolName name = pool_name(pool);
    REQUIRE(name.id && !is_imported_pool(pool) && type == cudaMemHandleTypePosixFileDescriptor &&
            !flags);
    return THEN(GIVE(file, file_holding((char *)&name, sizeof name)),
                *file < 0 ? cudaErrorOperatingSystem : cudaSuccess);
}

static CudaError import_pool(Pool **pool, int file, int type, uint64_t flags) {
    PoolName name;
    REQUIRE(type == cudaMemHandleTypePosixFileDescriptor && !flags &&
            pread(file, &name, sizeof name, 0) == sizeof name);
    return pool_import(pool, name);
}

// clang-format off
BOTH(cuIpcGetMemHandle, cudaIpcGetMemHandle, (CudaIpcHandle *handle, void *pointer),
     export_memory(handle, pointer, DEVICE_MEMORY))
BOTH(cuIpcOpenMemHandle_v2, cudaIpcOpenMemHandle,
     (void **pointer, CudaIpcHandle handle, unsigned flags),
     open_memory(pointer, &handle, flags))
BOTH(cuIpcCloseMemHandle, cudaIpcCloseMemHandle, (void *pointer),
     close_memory(pointer))
BOTH(cuIpcGetEventHandle, cudaIpcGetEventHandle, (CudaIpcHandle *handle, Event *event),
     export_event(handle, event))
BOTH(cuIpcOpenEventHandle, cudaIpcOpenEventHandle, (Event **event, CudaIpcHandle handle),
     THEN(check_foreign(&handle), import_event(event, &handle)))
BOTH(cuMemPoolExportToShareableHandle, cudaMemPoolExportToShareableHandle,
     (int *file, Pool *pool, int type, unsigned flags), export_pool(file, pool, type, flags))
BOTH(cuMemPoolImportFromShareableHandle, cudaMemPoolImportFromShareableHandle,
     (Pool **pool, intptr_t file, int type, unsigned flags),
     import_pool(pool, (int)file, type, flags))
BOTH(cuMemPoolExportPointer, cudaMemPoolExportPointer, (CudaIpcHandle *handle, void *pointer),
     export_memory(handle, pointer, POOLED_MEMORY))
BOTH(cuMemPoolImportPointer, cudaMemPoolImportPointer,
     (void **pointer, Pool *pool, const CudaIpcHandle *handle),
     IF_VALID(pool, import_memory(pointer, handle, pool)))
