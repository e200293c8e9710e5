// The CUDA runtime as kernels see it, for dynamic parallelism. A stream is only a number here;
// runtime/jobs.c keeps its work in order.
#include "ptx/calls/call.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    SUCCESS,
    INVALID_VALUE,
    NO_MEMORY,
    INVALID_CONFIGURATION = 9,
    INVALID_FUNCTION = 98,
} Error;

enum { TAIL_STREAM = 3, FORGOTTEN_STREAM = 4, FIRST_HANDLE = 0x100, MAX_PARAMETER_BYTES = 1 << 15 };

static uint64_t word(const Request *request, unsigned index) {
    return request->arguments[index].word;
}

static int by_thread(const void *left, const void *right) {
    const ThreadError *a = left, *b = right;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

// Gives the thread's last error, and replaces it if `replaces`.
static Error exchange_error(const Request *request, bool replaces, Error error) {
    Launch *launch = request->warp->launch;
    ThreadError key = {thread_number(request->warp, request->lane), error}, *fresh;
    pthread_mutex_lock(&launch->lock);
    ThreadError **found = tfind(&key, &launch->thread_errors, by_thread);
    Error before = found ? (*found)->error : SUCCESS;
    if (found && replaces) (*found)->error = error;
    if (!found && error &&
        (!(fresh = malloc(sizeof key)) ||
         !tsearch(memcpy(fresh, &key, sizeof key), &launch->thread_errors, by_thread)))
        free(fresh), launch_stop(launch, STATUS_NO_MEMORY);
    pthread_mutex_unlock(&launch->lock);
    return before;
}

static uint64_t outcome(const Request *request, Error error) {
    if (error) exchange_error(request, true, error);
    return error;
}

static uint64_t get_last_error(const Request *request) {
    return exchange_error(request, true, SUCCESS);
}
static uint64_t peek_at_last_error(const Request *request) {
    return exchange_error(request, false, SUCCESS);
}
static uint64_t succeed(UNUSED const Request *request) { return SUCCESS; }

static char *bytes_at(const Request *request, unsigned index, uint64_t bytes, Purpose purpose) {
    return access_checked(request->warp, request->op, request->lane,
                          (Pointer){SPACE_GENERIC, word(request, index)}, bytes, 1, purpose);
}

// Through the first argument.
static uint64_t give(const Request *request, uint64_t value, size_t bytes) {
    char *place = bytes_at(request, 0, bytes, WRITING);
    if (place) memcpy(place, &value, bytes);
    return outcome(request, place ? SUCCESS : INVALID_VALUE);
}

static uint64_t create_handle(const Request *request) {
    return give(request, FIRST_HANDLE + request->warp->launch->handles++, sizeof(void *));
}
static uint64_t wait_for_event(const Request *request) {
    request->warp->launch->waits_for_events = true;
    return SUCCESS;
}
static uint64_t get_device(const Request *request) {
    return give(request, request->warp->launch->device_ordinal, sizeof(int));
}

static uint64_t allocate(const Request *request) {
    DeviceAddress address = heap_take(request->warp, word(request, 1));
    return address ? give(request, address, sizeof address) : outcome(request, NO_MEMORY);
}

static uint64_t release(const Request *request) {
    return outcome(request, heap_return(request->warp, word(request, 0)) ? SUCCESS : INVALID_VALUE);
}

static void push(Launch *launch, Child **list, Child *child) {
    pthread_mutex_lock(&launch->lock);
    child->next = *list;
    *list = child;
    pthread_mutex_unlock(&launch->lock);
}

// Device memory that lasts until the launch ends, or until the child that takes it has run.
static DeviceAddress make_buffer(const Request *request, Child wanted, uint64_t bytes) {
    Launch *launch = request->warp->launch;
    Failure ignored;
    Child *child = malloc(sizeof *child);
    if (!child || !memory_allocate(launch->memory, MAX(bytes, 1), "a buffer of the device runtime",
                                   &wanted.parameters, &ignored))
        return free(child), outcome(request, NO_MEMORY), 0;
    *child = wanted;
    push(launch, &launch->unlaunched, child);
    return wanted.parameters;
}

static const Function *kernel_at(const Request *request, uint64_t address) {
    const Module *module = request->warp->launch->program->image->module;
    uint64_t index = (address - FUNCTION_BASE) / FUNCTION_SPACING;
    const Function *function =
        index < module->functions.count ? module->functions.items[index] : NULL;
    return function && function->is_kernel && function->is_defined ? function : NULL;
}

// The kernel is the first argument, and its grid, block and shared bytes start at `first`.
static Child grid_of(const Request *request, unsigned first) {
    return (Child){.kernel = kernel_at(request, word(request, 0)),
                   request->arguments[first].size,
                   request->arguments[first + 1].size,
                   (uint32_t)word(request, first + 2)};
}

static uint64_t get_shaped_buffer(const Request *request) {
    Child child = grid_of(request, 1);
    if (!child.kernel) return outcome(request, INVALID_FUNCTION), 0;
    return make_buffer(request, child, child.kernel->parameter_bytes);
}

// The launch is not known yet, so there is room for any kernel's parameters.
static uint64_t get_buffer(const Request *request) {
    return make_buffer(request, (Child){0}, MAX_PARAMETER_BYTES);
}

static Child *take_buffer(Launch *launch, DeviceAddress buffer) {
    pthread_mutex_lock(&launch->lock);
    Child **link = &launch->unlaunched;
    while (*link && (*link)->parameters != buffer) link = &(*link)->next;
    Child *child = *link;
    if (child) *link = child->next;
    pthread_mutex_unlock(&launch->lock);
    return child;
}

static Error check_child_grid(const Request *request, const Child *child) {
    const Launch *launch = request->warp->launch;
    const char *reason =
        child->kernel ? launch->refusal_of(launch->launch_context, child) : "what is not a kernel";
    if (!reason) return SUCCESS;
    report_thread(request->warp, request->op, request->lane, FINDING_REFUSED_LAUNCH, STATUS_OK,
                  "cannot launch %s", reason);
    return child->kernel ? INVALID_CONFIGURATION : INVALID_FUNCTION;
}

static uint64_t issue(const Request *request, Child *child, uint64_t stream) {
    Launch *launch = request->warp->launch;
    if (!child) return outcome(request, INVALID_VALUE);
    Error error = child->to ? SUCCESS : check_child_grid(request, child);
    // Each block has a default stream of its own.
    child->stream = stream >= FIRST_HANDLE       ? stream
                    : stream == FORGOTTEN_STREAM ? 0
                                                 : ~request->warp->block->number;
    child->follows_events = launch->waits_for_events;
    child->is_tail = stream == TAIL_STREAM;
    child->cycle = request->warp->block->cycle;
    error ? child_free(child, launch->memory) : push(launch, &launch->children, child);
    return outcome(request, error);
}

static uint64_t launch_shaped(const Request *request) {
    return issue(request, take_buffer(request->warp->launch, word(request, 0)), word(request, 1));
}

static uint64_t launch_with_shape(const Request *request) {
    DeviceAddress buffer = word(request, 1) ? word(request, 1) : get_buffer(request);
    Child *child = take_buffer(request->warp->launch, buffer);
    if (child) *child = grid_of(request, 2), child->parameters = buffer;
    return issue(request, child, word(request, 5));
}

// Shared and local memory are gone by the time that the work is done.
static uint64_t issue_transfer(const Request *request, bool copies, uint64_t stream) {
    uint64_t bytes = word(request, 2);
    if (!bytes) return SUCCESS;
    if (space_of_generic(word(request, 0)) != SPACE_GLOBAL ||
        (copies && space_of_generic(word(request, 1)) != SPACE_GLOBAL))
        return outcome(request, INVALID_VALUE);
    Child transfer = {.to = bytes_at(request, 0, bytes, WRITING) ? word(request, 0) : 0,
                      .from = copies && bytes_at(request, 1, bytes, READING) ? word(request, 1) : 0,
                      .bytes = bytes,
                      .fill = (uint8_t)word(request, 1)};
    Child *child = transfer.to && (transfer.from || !copies) ? malloc(sizeof *child) : NULL;
    if (child) *child = transfer;
    return issue(request, child, stream);
}

static uint64_t copy(const Request *request) {
    return issue_transfer(request, true, word(request, 4));
}
static uint64_t fill(const Request *request) {
    return issue_transfer(request, false, word(request, 3));
}

static uint64_t text_of_error(const Request *request, bool by_name) {
    static const char *const texts[][2] = {
        [SUCCESS] = {"no error", "cudaSuccess"},
        [INVALID_VALUE] = {"invalid argument", "cudaErrorInvalidValue"},
        [NO_MEMORY] = {"out of memory", "cudaErrorMemoryAllocation"},
        [INVALID_CONFIGURATION] = {"invalid configuration argument",
                                   "cudaErrorInvalidConfiguration"},
        [INVALID_FUNCTION] = {"invalid device function", "cudaErrorInvalidDeviceFunction"}};
    uint32_t error = (uint32_t)word(request, 0);
    const char *text = error < COUNT_OF(texts) && *texts[error] ? texts[error][by_name]
                                                                : "unrecognized error code";
    DeviceAddress buffer = make_buffer(request, (Child){0}, strlen(text) + 1);
    if (buffer) memcpy(memory_host(request->warp->memory, buffer), text, strlen(text) + 1);
    return buffer;
}

static uint64_t error_string(const Request *request) { return text_of_error(request, false); }
static uint64_t error_name(const Request *request) { return text_of_error(request, true); }

// The handle of a graph's condition is the address of its value.
static uint64_t set_condition(const Request *request) {
    return give(request, word(request, 1), sizeof(uint32_t));
}

const Service device_runtime[] = {
    {"__cudaCDP2GetParameterBufferV2", 4, get_shaped_buffer},
    {"__cudaCDP2LaunchDeviceV2", 2, launch_shaped, USES_DYNAMIC_PARALLELISM},
    {"__cudaCDP2GetParameterBuffer", 2, get_buffer},
    {"__cudaCDP2LaunchDevice", 6, launch_with_shape, USES_DYNAMIC_PARALLELISM},
    {"__cudaCDP2MemcpyAsync", 5, copy},
    {"__cudaCDP2MemsetAsync", 4, fill},
    {"__cudaCDP2Malloc", 2, allocate},
    {"__cudaCDP2Free", 1, release},
    {"__cudaCDP2StreamCreateWithFlags", 2, create_handle},
    {"__cudaCDP2StreamDestroy", 1, succeed},
    {"__cudaCDP2StreamWaitEvent", 3, wait_for_event},
    {"__cudaCDP2EventCreateWithFlags", 2, create_handle},
    {"__cudaCDP2EventRecord", 2, succeed},
    {"__cudaCDP2EventRecordWithFlags", 3, succeed},
    {"__cudaCDP2EventDestroy", 1, succeed},
    {"__cudaCDP2GetDevice", 1, get_device},
    {"__cudaCDP2GetLastError", 0, get_last_error},
    {"__cudaCDP2PeekAtLastError", 0, peek_at_last_error},
    {"__cudaCDP2GetErrorString", 1, error_string},
    {"__cudaCDP2GetErrorName", 1, error_name},
    {"cudaGraphSetConditional", 2, set_condition},
    {0},
};
