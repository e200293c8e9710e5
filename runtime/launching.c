// Runs launches and their children: one after another, or together in the timing model.
#include "runtime/jobs.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

enum { GRID_WORKSPACE_BYTES = 16, MAX_CHILDREN_IN_MODEL = 256 };

// A child that needs something that is not built is let through, so that running it says what.
static const char *refusal_of(void *module, const Child *child) {
    heddle_shape shape = shape_of_child(child);
    heddle_status status = heddle_launch_check(module_kernel_of(module, child->kernel), &shape);
    return status == HEDDLE_BAD_LAUNCH ? strstr(heddle_error(), "error: ") + strlen("error: ")
                                       : NULL;
}

static Hardware hardware_of(const Gpu *gpu) {
    return (Hardware){gpu->gpu_compute_capability,
                      gpu->gpu_sm_count,
                      gpu->sm_max_warps,
                      gpu->shared_unit_bytes,
                      gpu->block_reserved_shared_bytes,
                      gpu->gpu_clock_mhz,
                      gpu->tensor_group_products,
                      gpu->tensor_fraction_bits,
                      gpu->sm_reconvergence == RECONVERGENCE_STACK};
}

static void limit_stack(Job *job) {
    heddle_kernel *kernel = job->kernel;
    job->launch.stack =
        (StackLimit){kernel->frame_sizes, MAX(job->root->options.stack_bytes, kernel->local_bytes)};
    if (!kernel->has_estimated_frames || kernel->has_noted_stack) return;
    kernel->has_noted_stack = true;
    publish_note(
        job->module->device,
        "Neither a cubin nor ptxas gives the stack frames of a kernel that may recurse, so it "
        "may overflow cudaLimitStackSize on a GPU and not here.");
}

static bool check(Job *job, void *const *arguments) {
    heddle_device *device = job->module->device;
    heddle_kernel *kernel = job->kernel;
    pthread_mutex_lock(&device->lock);
    job->launch = (Launch){.memory = &device->memory,
                           .hardware = hardware_of(&device->gpu),
                           .arguments = arguments,
                           .number = device->launches,
                           .first_cycle = device->untimed_cycles,
                           .print = job->sought ? NULL : device->options.on_print,
                           .print_context = device->options.context,
                           .refusal_of = refusal_of,
                           .launch_context = job->module,
                           .device_ordinal = device->options.ordinal,
                           .supervisor = supervisor_of(job)};
    job->grid = (Grid){&job->launch, .name = kernel_name(kernel), .arrives_at = job->earliest,
                       .priority = job->shape.priority};
    bool possible = check_launch(kernel, &job->shape, &job->launch, &job->grid.occupancy);
    if (kernel->frame_sizes && job->root->options.stack_bytes) limit_stack(job);
    job->grid.schedule = kernel->schedule;
    job->grid.sample.is_wanted = device->options.choice.samples;
    if (possible && job == job->root && !job->sought) choose_treatment(job);
    if (possible && is_checked(job)) possible = checking_decode(job);
    device->launches += possible;
    pthread_mutex_unlock(&device->lock);
    return possible;
}

static void release(Job *job) {
    grid_release(&job->grid);
    launch_release(&job->launch);
    if (job->launch.grid_workspace)
        heddle_free(job->module->device, host_pointer(job->launch.grid_workspace));
}

// Kernels need the default floating-point mode, whatever the program has set.
static fenv_t use_default_mode(void) {
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

static void run_checked(Job *job) {
    fenv_t callers = use_default_mode();
    checking_run(job);
    fesetenv(&callers);
}

static bool prepare(Job *job, void *const *arguments) {
    heddle_device *device = job->module->device;
    if (!check(job, arguments) ||
        (job->shape.cooperative &&
         !memory_allocate(&device->memory, GRID_WORKSPACE_BYTES, "grid barrier",
                          &job->launch.grid_workspace, last_failure())))
        return false;
    if (job->treatment == ESTIMATED)
        job->grid.costs = calloc(job->launch.program->op_count, sizeof(Cost));
    bool is_ready = launch_prepare(&job->launch);
    if (is_ready && is_checked(job) && job->treatment != UNTIMED) run_checked(job);
    if (is_ready && job->launch.status != STATUS_NO_MEMORY &&
        (job->treatment == TIMED ? model_submit(device->model, &job->grid)
                                 : job->treatment == UNTIMED || job->grid.costs))
        return true;
    release(job);
    return out_of_memory();
}

static bool prepare_child(Job *job) {
    const Symbols *parameters = &job->issued->kernel->parameters;
    void **arguments = calloc(parameters->count + 1, sizeof *arguments);
    if (!arguments) return out_of_memory();
    for (uint32_t i = 0; i < parameters->count; i++)
        arguments[i] = memory_host(&job->module->device->memory,
                                   job->issued->parameters + parameters->items[i]->offset);
    bool prepared = prepare(job, arguments);
    free(arguments);
    return prepared;
}

static void run_transfer(heddle_device *device, const Child *child) {
    char *to = memory_host(&device->memory, child->to);
    if (child->from)
        memmove(to, memory_host(&device->memory, child->from), child->bytes);
    else
        memset(to, child->fill, child->bytes);
    heddle_note_write(device, host_pointer(child->to), host_pointer(child->from), child->bytes);
}

// True for a grid that must now run. Anything else has ended.
static bool start_child(Job *job, Jobs *ready) {
    const Child *child = job->issued;
    if (!job->root->status && child->kernel) {
        if (prepare_child(job)) return true;
        job_fail(job);
    } else if (!job->root->status) {
        run_transfer(job->module->device, child);
    }
    job->ended_at = job->earliest;
    job_end(job, ready);
    return false;
}

// NULL where it would not repay its cost.
static const Program *streamlined_for(const Job *job) {
    heddle_device *device = job->module->device;
    heddle_kernel *kernel = job->kernel;
    if (job->launch.block_count < device->least_blocks_to_streamline) return NULL;
    pthread_mutex_lock(&device->lock);
    if (!kernel->streamlined)
        kernel->streamlined =
            program_decode(&job->module->image, kernel->function, device->simd,
                           (Decoding){promote_parameters, .streamlines = true}, &(Failure){0});
    const Program *program = kernel->streamlined;
    pthread_mutex_unlock(&device->lock);
    return program;
}

static void run_blocks(Job *job, uint64_t first) {
    const heddle_device *device = job->module->device;
    Launch *launch = &job->launch;
    const Program *usual = launch->program, *streamlined = streamlined_for(job);
    fenv_t callers = use_default_mode();
    launch->observer = NULL;
    if (streamlined && !launch_change_program(launch, streamlined))
        launch_stop(launch, STATUS_NO_MEMORY);
    launch_run(launch, device->pool, first,
               (uint64_t)job->grid.occupancy.blocks * device->gpu.gpu_sm_count);
    launch->program = usual;
    fesetenv(&callers);
}

// Runs the blocks that a sample has left, unless they are to be skipped.
static void complete_sample(Job *job) {
    const heddle_device *device = job->module->device;
    Launch *launch = &job->launch;
    Grid *grid = &job->grid;
    if (grid->timed_blocks == launch->block_count || launch_has_stopped(launch)) return;
    uint64_t timed = launch->warp_instructions;
    if (!device->options.choice.skips_the_rest) run_blocks(job, grid->timed_blocks);
    sample_extrapolate(grid, &device->gpu, launch->warp_instructions - timed);
}

static void finish_grid(Job *job, Jobs *ready) {
    heddle_device *device = job->module->device;
    Launch *launch = &job->launch;
    if (job->treatment == TIMED) complete_sample(job);
    supervision_end(job);
    pthread_mutex_lock(&device->lock);
    if (job->treatment == UNTIMED) job->grid.began_at = job->grid.ended_at = job->root->earliest;
    if (job->treatment == ESTIMATED) estimate_launch(job);
    if (job->treatment == TIMED && !launch_has_stopped(launch)) remember_launch(job);
    device->seconds += gpu_seconds_of(&device->gpu, job->grid.ended_at - job->grid.began_at);
    device->untimed_cycles += launch->warp_instructions * UNTIMED_CYCLES;
    if (!job->sought) publish_findings(job), publish_launch(job);
    if (launch_has_stopped(launch)) {
        launch->status == STATUS_NO_MEMORY
            ? out_of_memory()
            : refuse_kernel(job->kernel, launch->status,
                            launch->status == STATUS_CUT_SHORT ? "it was cut short"
                                                               : "a fault stopped it");
        job_fail(job);
    }
    pthread_mutex_unlock(&device->lock);
    job->ended_at = job->grid.ended_at;
    job_adopt_children(job, ready);
    release(job);
    job_end(job, ready);
}

static void run_untimed(Job *root) {
    const heddle_device *device = root->module->device;
    Jobs ready = {0};
    for (Job *job = root; job; job = jobs_take(&ready)) {
        if (job != root && !start_child(job, &ready)) continue;
        if (job->treatment == UNTIMED && is_checked(job))
            run_checked(job);
        else if (job->treatment == UNTIMED || !device->options.choice.skips_the_rest)
            run_blocks(job, 0);
        finish_grid(job, &ready);
    }
}

static void start_children(Timed *timed) {
    for (Job *job;
         timed->running_count < MAX_CHILDREN_IN_MODEL && (job = jobs_take(&timed->ready));)
        if (start_child(job, &timed->ready)) jobs_add(&timed->running, job), timed->running_count++;
}

static void advance(heddle_device *device, Cycle until) {
    Timed *timed = &device->timed;
    fenv_t callers = use_default_mode();
    bool ran = model_advance(device->model, until, last_failure());
    fesetenv(&callers);
    for (Job *job = timed->running.first; !ran && job; job = job->next) job_fail(job);
    Jobs before = timed->running;
    timed->running = (Jobs){0};
    for (Job *job; (job = jobs_take(&before));) {
        if (job->grid.has_ended) {
            timed->running_count--;
            finish_grid(job, &timed->ready);
        } else {
            job_adopt_children(job, &timed->ready);
            jobs_add(&timed->running, job);
        }
    }
    start_children(timed);
}

static Cycle cycle_at(const heddle_device *device, double seconds) {
    return (Cycle)(MIN(MAX(seconds, 0) * 1e6 * device->gpu.gpu_clock_mhz, (double)NEVER / 2) + 0.5);
}

static heddle_status begin(heddle_kernel *kernel, const heddle_shape *shape, void *const *arguments,
                           double seconds, heddle_launch_options options, DeviceAddress sought,
                           heddle_pending **pending) {
    heddle_device *device = kernel->module->device;
    Job *job = *pending = calloc(1, sizeof *job);
    if (!job) return status_of(out_of_memory());
    *job = (Job){kernel->module, kernel, *shape, .sought = sought, .options = options, .root = job};
    Timed *timed = &device->timed;
    if (device->model) {
        pthread_mutex_lock(&timed->lock);
        job->earliest = seconds >= 0 ? cycle_at(device, seconds) : timed->last_end;
    }
    bool began = prepare(job, arguments);
    if (began && job->treatment == TIMED) jobs_add(&timed->running, job), timed->running_count++;
    if (device->model) pthread_mutex_unlock(&timed->lock);
    if (began && job->treatment != TIMED) run_untimed(job);
    if (!began) free(job), *pending = NULL;
    return status_of(began);
}

heddle_status heddle_launch_begin(heddle_kernel *kernel, const heddle_shape *shape,
                                  void *const *arguments, double seconds,
                                  heddle_pending **pending) {
    return begin(kernel, shape, arguments, seconds, (heddle_launch_options){0}, 0, pending);
}

heddle_status heddle_launch_begin_with(heddle_kernel *kernel, const heddle_shape *shape,
                                       void *const *arguments, double seconds,
                                       const heddle_launch_options *options,
                                       heddle_pending **pending) {
    return begin(kernel, shape, arguments, seconds, *options, 0, pending);
}

double heddle_device_advance(heddle_device *device, double seconds) {
    if (!device->model) return 0;
    pthread_mutex_lock(&device->timed.lock);
    advance(device, model_now(device->model) + cycle_at(device, seconds));
    double now = gpu_seconds_of(&device->gpu, model_now(device->model));
    pthread_mutex_unlock(&device->timed.lock);
    return now;
}

bool heddle_launch_has_ended(heddle_pending *pending) {
    Timed *timed = &pending->module->device->timed;
    pthread_mutex_lock(&timed->lock);
    bool has_ended = pending->is_complete;
    pthread_mutex_unlock(&timed->lock);
    return has_ended;
}

heddle_status heddle_launch_end(heddle_pending *pending, double *seconds) {
    Job *job = pending;
    heddle_device *device = job->module->device;
    pthread_mutex_lock(&device->timed.lock);
    while (!job->is_complete) advance(device, NEVER);
    device->timed.last_end = MAX(device->timed.last_end, job->ended_at);
    const heddle_choice *choice = &device->options.choice;
    bool is_last = job->treatment != UNTIMED && ++device->chooser.ended == choice->count;
    pthread_mutex_unlock(&device->timed.lock);
    if (is_last && choice->on_last) choice->on_last(device->options.context);
    if (seconds) *seconds = device->model ? gpu_seconds_of(&device->gpu, job->ended_at) : 0;
    bool finished = !job->status || fail(last_failure(), job->status, "%s",
                                         job->message ? job->message : "out of host memory");
    free(job->message);
    free(job);
    return status_of(finished);
}

heddle_status heddle_launch_seeking(heddle_kernel *kernel, const heddle_shape *shape,
                                    void *const *arguments, const void *sought) {
    heddle_pending *pending;
    heddle_status status = begin(kernel, shape, arguments, -1, (heddle_launch_options){0},
                                 (uintptr_t)sought, &pending);
    return pending ? heddle_launch_end(pending, NULL) : status;
}

heddle_status heddle_launch(heddle_kernel *kernel, const heddle_shape *shape,
                            void *const *arguments) {
    return heddle_launch_seeking(kernel, shape, arguments, NULL);
}
