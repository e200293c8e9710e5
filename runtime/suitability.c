// Refuses code that a driver would not load on the GPU, and names a GPU that would.
#include "runtime/objects.h"

#include "frontend/frontend.h"

static bool runs_on(const Suitability *code, unsigned sm) {
    return (code->is_cubin ? cubin_runs_on : ptx_runs_on)(code->target, sm);
}

// The oldest built-in GPU that runs the code, or NULL.
static const char *suitable_gpu(const Suitability *code) {
    const char *best = NULL, *name;
    unsigned best_sm = UINT32_MAX;
    for (size_t i = 0; (name = heddle_gpu_built_in(i)); i++) {
        heddle_gpu *gpu;
        if (heddle_gpu_load(name, &gpu)) continue;
        unsigned sm = gpu->gpu.gpu_compute_capability;
        heddle_gpu_free(gpu);
        if (!runs_on(code, sm) || sm >= best_sm) continue;
        best = name;
        best_sm = sm;
    }
    return best;
}

// The driver's error for PTX text is that it does not compile, and for a container that it has no
// image for the GPU.
static bool refuse_code(const Gpu *gpu, const char *name, const Suitability *code) {
    const char *suitable = suitable_gpu(code);
    Failure *failure = last_failure();
    fail(failure, code->is_text ? STATUS_BAD_INPUT : STATUS_UNSUPPORTED, "%s: error: ", name);
    if (runs_on(code, gpu->gpu_compute_capability)) {
        failure_add(failure,
                    "CUDA_FORCE_PTX_JIT or CUDA_DISABLE_PTX_JIT rules out the only code here "
                    "that %s runs",
                    gpu->name);
        return false;
    }
    failure_add(failure, "%sits %s is for %s, which %s (sm_%u) cannot run. ",
                code->has_bare_cubin ? "the cubin for this GPU holds no PTX, and " : "",
                code->is_cubin ? "cubin" : "PTX", target_name(code->target).text, gpu->name,
                gpu->gpu_compute_capability);
    if (suitable)
        failure_add(failure, "Use `--gpu %s`", suitable);
    else
        failure_add(
            failure,
            "No built-in GPU can, but `--gpu h100 --set gpu.compute_capability=%u` presents one",
            code->target.sm);
    failure_add(failure, ", or rebuild for this GPU");
    return false;
}

heddle_status heddle_module_check(heddle_device *device, const heddle_input *inputs, size_t count,
                                  bool *needs_exception) {
    *needs_exception = false;
    for (const heddle_input *input = inputs; input < inputs + count; input++) {
        Suitability code;
        if (!frontend_assess((Input){input->name, input->image, input->bytes},
                             device->gpu.gpu_compute_capability, &code, last_failure()))
            return status_of(false);
        if (code.fit == DOES_NOT_FIT)
            return status_of(refuse_code(&device->gpu, input->name, &code));
        *needs_exception |= code.fit == FITS_BY_EXCEPTION;
    }
    return HEDDLE_OK;
}
