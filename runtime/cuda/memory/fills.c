// Filling a box with one value of one, two or four bytes.
#include "runtime/cuda/memory/memory.h"
#include "runtime/cuda/order/streams.h"

typedef struct {
    Work work;
    CudaMemsetParams plane;
    size_t depth, slice_rows, span;
    const Device *holder;
} FillWork;

static CudaError run_fill(const Work *work, UNUSED CudaError fault, double *seconds) {
    const FillWork *own = (const FillWork *)work;
    CudaMemsetParams plane = own->plane;
    if (!own->span) return cudaSuccess;
    TRY(check_still_mapped(plane.dst, own->span, "fill"));
    char *bytes = host_view(plane.dst);
    for (size_t z = 0; z < own->depth; z++)
        for (size_t y = 0; y < plane.height; y++) {
            size_t offset = (z * own->slice_rows + y) * plane.pitch;
            void *row = bytes + offset;
            heddle_note_write(devices->engine, plane.dst + offset, NULL,
                              plane.elementSize * plane.width);
            heddle_will_fill(row, plane.elementSize * plane.width);
            if (plane.elementSize == 1) memset(row, (int)plane.value, plane.width);
            for (size_t x = 0; plane.elementSize == 2 && x < plane.width; x++)
                ((uint16_t *)row)[x] = (uint16_t)plane.value;
            for (size_t x = 0; plane.elementSize == 4 && x < plane.width; x++)
                ((uint32_t *)row)[x] = plane.value;
        }
    *seconds = transfer_seconds(plane.elementSize * plane.width * plane.height * own->depth, false);
    return cudaSuccess;
}

static Made fill_work(CudaMemsetParams plane, size_t depth, size_t slice_rows) {
    static const WorkType type = {cudaGraphNodeTypeMemset, .run = run_fill};
    size_t size = plane.elementSize, width = plane.width * size;
    bool is_empty = !plane.width || !plane.height || !depth,
         has_rows = plane.height > 1 || depth > 1;
    size_t span =
        is_empty ? 0 : span_of((CudaExtent){width, plane.height, depth}, plane.pitch, slice_rows);
    bool is_valid =
        is_power_of_two(size) && size <= 4 && plane.width <= SIZE_MAX / 4 &&
        (is_empty || ((uintptr_t)plane.dst % size == 0 &&
                      (!has_rows || (width <= plane.pitch && plane.pitch % size == 0))));
    if (is_valid && !is_empty && !is_device_memory(plane.dst, span))
        return refused(refuse_range("fills", plane.dst, span));
    if (is_valid && !is_empty && is_read_only(plane.dst, span)) {
        report_read_only("fills", plane.dst, span);
        return refused(cudaErrorInvalidValue);
    }
    return is_valid ? MAKE_WORK(FillWork, {&type}, plane, depth, slice_rows, span,
                                device_holding(plane.dst))
                    : refused(cudaErrorInvalidValue);
}

Made fill_node_work(const CudaMemsetParams *parameters) {
    return parameters ? fill_work(*parameters, 1, 0) : refused(cudaErrorInvalidValue);
}
const CudaMemsetParams *fill_work_parameters(const Work *work) {
    return &((const FillWork *)work)->plane;
}

// A single row may change its width.
bool can_update_fill(const Work *old, const Work *fresh) {
    const FillWork *a = (const FillWork *)old, *b = (const FillWork *)fresh;
    if (!a->span || !b->span) return true;
    if (a->holder != b->holder || a->plane.height != b->plane.height || a->depth != b->depth)
        return false;
    return a->plane.height == 1 ||
           (a->plane.width == b->plane.width && a->plane.pitch == b->plane.pitch &&
            a->plane.elementSize == b->plane.elementSize);
}

static Made plane(void *to, size_t pitch, unsigned value, unsigned size, size_t width,
                  size_t height) {
    return fill_work((CudaMemsetParams){to, pitch, value, size, width, height}, 1, 0);
}

static CudaError fill_now(Made made) {
    Context *context;
    bool waits = !made.error && !current_context(&context) &&
                 always_synchronizes(fill_work_parameters(made.work)->dst, context);
    return waits ? submit_and_wait(NULL, made) : submit(NULL, made);
}

#define FILL_CALLS(API, name, suffix, parameters, made)  \
    API##_PTDS(name##suffix, parameters, fill_now(made)) \
        API##_PTSZ(name##Async, (UNWRAPPED parameters, Stream * stream), submit(stream, made))
#define DRIVER_FILLS(bits)                                                                   \
    FILL_CALLS(DRIVER, cuMemsetD##bits, _v2, (void *to, uint##bits##_t value, size_t count), \
               plane(to, 0, value, sizeof value, count, 1))                                  \
    FILL_CALLS(DRIVER, cuMemsetD2D##bits, _v2,                                               \
               (void *to, size_t pitch, uint##bits##_t value, size_t width, size_t height),  \
               plane(to, pitch, value, sizeof value, width, height))

// clang-format off
FILL_CALLS(RUNTIME, cudaMemset, , (void *to, unsigned value, size_t bytes),
           plane(to, 0, value, 1, bytes, 1))
FILL_CALLS(RUNTIME, cudaMemset2D, ,
           (void *to, size_t pitch, unsigned value, size_t width, size_t height),
           plane(to, pitch, value, 1, width, height))
FILL_CALLS(RUNTIME, cudaMemset3D, , (CudaPitchedPtr to, unsigned value, CudaExtent extent),
           fill_work((CudaMemsetParams){to.ptr, to.pitch, value, 1, extent.width, extent.height},
                     extent.depth, to.ysize))
DRIVER_FILLS(8)
DRIVER_FILLS(16)
DRIVER_FILLS(32)
