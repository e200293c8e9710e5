// Every copy is one of a box, between two ends that have rows and slices.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

#include <unistd.h>

// The programming guide says that a copy from the host of up to this much does not wait.
enum { MOST_STAGED_BYTES = 64 << 10 };

typedef struct {
    char *first;
    size_t pitch, height, span;
    bool is_pageable, is_on_host;
    Device *device; // NULL on the host
} Place;

typedef struct {
    Work work;
    Copy given;
    Place to, from;
    char staged[];
} CopyWork;

static bool is_within(size_t start, size_t count, size_t size) {
    return start <= size && count <= size - start;
}

// A copy cannot be partly of registered memory, but the driver locks whole pages.
static bool runs_into_last_page(const Allocation *known, const char *first, size_t span) {
    uintptr_t end = (uintptr_t)known->start + known->bytes;
    return known->kind == REGISTERED_MEMORY && (uintptr_t)first + span > end &&
           (uintptr_t)first + span <= round_up(end, (size_t)getpagesize());
}

static CudaError resolve(Place *place, End end, CudaExtent extent) {
    if (end.array) {
        REQUIRE_HANDLE(exists(end.array, ARRAY));
        REQUIRE(end.at.x % end.array->texel_bytes == 0);
        CudaExtent size = end.array->extent;
        end = (End){
            NULL, end.array->texels.data, end.array->texel_bytes * size.width, size.height, end.at,
            true};
        REQUIRE(is_within(end.at.x, extent.width, end.pitch) &&
                is_within(end.at.y, extent.height, size.height) &&
                is_within(end.at.z, extent.depth, size.depth));
    }
    bool has_slices = extent.depth > 1 || end.at.z;
    REQUIRE_OR(cudaErrorInvalidPitchValue, (extent.height == 1 && !has_slices) ||
                                               (is_within(end.at.x, extent.width, end.pitch) &&
                                                end.pitch <= device_attribute(DEVICE_MAX_PITCH)));
    REQUIRE(!has_slices || is_within(end.at.y, extent.height, end.height));
    size_t skipped =
               span_of((CudaExtent){end.at.x, end.at.y + 1, end.at.z + 1}, end.pitch, end.height),
           span = span_of(extent, end.pitch, end.height);
    REQUIRE(end.pointer && skipped < PTRDIFF_MAX && span < PTRDIFF_MAX);
    char *first = end.pointer + skipped;
    const Allocation *known = allocation_at(first);
    bool pageable = is_pageable(first) || (known && runs_into_last_page(known, first, span));
    if (pageable ? end.must_be_on_device : !is_device_memory(first, span))
        return refuse_range("copies", first, span);
    bool is_on_host =
        pageable || (known && (known->kind == PINNED_MEMORY || known->kind == REGISTERED_MEMORY));
    return GIVE(place, (Place){first, end.pitch, end.height, span, pageable, is_on_host,
                               is_on_host ? NULL : device_holding(first)});
}

double transfer_seconds(size_t bytes, bool crosses_link) {
    if (!is_timed) return 0;
    double mb_per_s = crosses_link
                          ? gpu_key("host", "link_mb_per_s")
                          : (double)gpu_key("dram", "channels") * gpu_key("dram", "bus_bits") / 8 *
                                gpu_key("dram", "transfers_mhz");
    return 1e-9 * gpu_key("host", "copy_overhead_ns") + (double)bytes / (1e6 * mb_per_s);
}

CudaError check_still_mapped(const void *first, size_t span, const char *what) {
    if (is_mapped(first, span)) return cudaSuccess;
    char message[160];
    snprintf(message, sizeof message, "a %s of %zu bytes at %p comes after that memory was freed",
             what, span, first);
    report_finding("use-after-free", NULL, message);
    return cudaErrorIllegalAddress;
}

static CudaError run_copy(const Work *work, UNUSED CudaError fault, double *seconds) {
    const CopyWork *own = (const CopyWork *)work;
    CudaExtent extent = own->given.extent;
    const Place *to = &own->to, *from = &own->from;
    if (!to->first) return cudaSuccess;
    if (!to->is_pageable) TRY(check_still_mapped(to->first, to->span, "copy"));
    if (!from->is_pageable) TRY(check_still_mapped(from->first, from->span, "copy"));
    char *to_bytes = host_view(to->first), *from_bytes = host_view(from->first);
    for (size_t z = 0; z < extent.depth; z++)
        for (size_t y = 0; y < extent.height; y++) {
            char *target = to->first + (z * to->height + y) * to->pitch,
                 *source = from->first + (z * from->height + y) * from->pitch;
            char *written = to_bytes + (target - to->first);
            if (!to->is_on_host) heddle_will_fill(written, extent.width);
            memmove(written, from_bytes + (source - from->first), extent.width);
            if (to->is_on_host) heddle_note_read(devices->engine, source, extent.width);
            heddle_note_write(devices->engine, target, source, extent.width);
        }
    size_t bytes = extent.width * extent.height * extent.depth;
    *seconds = work->resource == THE_HOST        ? 0
               : work->resource == KERNEL_ENGINE ? transfer_seconds(2 * bytes, false)
                                                 : transfer_seconds(bytes, true);
    return cudaSuccess;
}

static bool is_between_devices(const CopyWork *copy) {
    return copy->to.device && copy->from.device && copy->to.device != copy->from.device;
}

static Made make_copy(Copy copy, bool may_stage) {
    static const WorkType type = {cudaGraphNodeTypeMemcpy, .run = run_copy};
    CopyWork model = {{&type, THE_HOST}, copy};
    bool is_empty = !copy.extent.width || !copy.extent.height || !copy.extent.depth;
    CudaError error =
        THEN(copy.error, is_empty ? cudaSuccess
                                  : THEN(resolve(&model.to, copy.to, copy.extent),
                                         resolve(&model.from, copy.from, copy.extent)));
    if (error) return refused(error);
    if (!is_empty && is_read_only(model.to.first, model.to.span)) {
        report_read_only("copies over", model.to.first, model.to.span);
        return refused(cudaErrorInvalidValue);
    }
    if (!is_empty && !(model.to.is_on_host && model.from.is_on_host))
        model.work.resource = model.from.is_on_host                               ? INWARD_ENGINE
                              : model.to.is_on_host || is_between_devices(&model) ? OUTWARD_ENGINE
                                                                                  : KERNEL_ENGINE;
    size_t staged = may_stage && model.from.is_pageable && !model.to.is_on_host &&
                            model.from.span <= MOST_STAGED_BYTES
                        ? model.from.span
                        : 0;
    Made made = work_make(&model, sizeof model, staged);
    CopyWork *own = (CopyWork *)made.work;
    if (own && staged) own->from.first = memcpy(own->staged, model.from.first, staged);
    return made;
}

Made copy_work(Copy copy) { return make_copy(copy, false); }
const Copy *copy_of_work(const Work *work) { return &((const CopyWork *)work)->given; }

bool needs_host_or_array(const Work *work) {
    const CopyWork *own = (const CopyWork *)work;
    return own->to.is_pageable || own->from.is_pageable || own->given.to.array ||
           own->given.from.array;
}

bool is_line_copy(const Work *work) {
    CudaExtent extent = copy_of_work(work)->extent;
    return extent.width && extent.height == 1 && extent.depth == 1;
}

// An empty copy is nowhere, so anything may take its place.
bool can_update_copy(const Work *old, const Work *fresh) {
    const CopyWork *a = (const CopyWork *)old, *b = (const CopyWork *)fresh;
    if (!a->to.first || !b->to.first) return true;
    return a->to.device == b->to.device && a->from.device == b->from.device &&
           !a->given.to.array == !b->given.to.array && !a->given.from.array == !b->given.from.array;
}

static DeviceSet devices_at(const Place *place) { return place->device ? only(place->device) : 0; }

// By the programming guide, a copy between devices in the NULL stream comes after all earlier work
// of both and before all later work. One that only touches another device's memory, or that is
// asynchronous, is ordered as if it were in that device's legacy stream too.
static Ordering ordering_of(const CopyWork *copy, const Stream *stream, bool is_async) {
    const Context *context = stream->object.context;
    DeviceSet own = only(context->device);
    DeviceSet touched = devices_at(&copy->to) | devices_at(&copy->from) | copy->given.peers;
    bool is_between = is_between_devices(copy) || copy->given.peers;
    if (is_async)
        return (Ordering){is_between && stream == context->legacy_stream ? touched & ~own : 0};
    if (copy->given.peers) return (Ordering){touched | own, true};
    return is_between ? (Ordering){touched, true} : (Ordering){touched & ~own};
}

static bool must_wait(const CopyWork *copy, const Stream *stream, bool is_async) {
    const Place *to = &copy->to, *from = &copy->from;
    if (is_async)
        return to->is_pageable || (from->is_pageable && from->first != copy->staged) ||
               (to->is_on_host && from->is_on_host);
    return stream->capture || to->is_on_host || from->is_on_host ||
           always_synchronizes(to->first, stream->object.context) ||
           always_synchronizes(from->first, stream->object.context);
}

// By the reference's page on the synchronisation of the API.
CudaError issue_copy(Copy copy, Stream *handle, bool is_async) {
    Stream *stream = handle;
    TRY(find_stream(&stream));
    if (stream->capture && is_async) return submit(handle, copy_work(copy));
    Made made = make_copy(copy, is_async);
    TRY(made.error);
    bool waits = must_wait((const CopyWork *)made.work, stream, is_async);
    Ordering ordering = ordering_of((const CopyWork *)made.work, stream, is_async);
    if (!ordering.devices) return waits ? submit_and_wait(handle, made) : submit(handle, made);
    TRY(submit_between(handle, made, ordering));
    return waits ? submit_and_wait(handle, (Made){0}) : cudaSuccess;
}
