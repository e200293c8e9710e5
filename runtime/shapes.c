// Checks the shape of a launch against its kernel and the GPU.
#include "runtime/objects.h"

#include <inttypes.h>

enum { FIRST_SM_WITH_CLUSTERS = 90, USUAL_BLOCK_THREADS = 256 };

bool refuse_kernel(heddle_kernel *kernel, Status status, const char *format, ...) {
    fail(last_failure(), status, "%s: error: %.300s: ", kernel->module->parsed->name,
         kernel_name(kernel));
    va_list arguments;
    va_start(arguments, format);
    failure_add_list(last_failure(), format, arguments);
    va_end(arguments);
    return false;
}

// Without timing nothing is lowered, so registers are estimated from the values live in the PTX.
static void build(heddle_kernel *kernel) {
    enum { LEAST_REGISTERS = 16 };
    const heddle_device *device = kernel->module->device;
    const Image *image = &kernel->module->image;
    find_registers(kernel, device->model);
    if (device->model) {
        kernel->schedule = schedule_build(image, kernel->function, device->simd, &device->gpu,
                                          kernel->registers, last_failure());
        if (kernel->schedule)
            kernel->program = kernel->schedule->program,
            kernel->registers = kernel->schedule->registers;
    } else {
        kernel->program =
            program_decode(image, kernel->function, device->simd, (Decoding){0}, last_failure());
        if (kernel->program && !kernel->registers)
            kernel->registers = MAX(kernel->program->live_words + 2, LEAST_REGISTERS);
    }
}

// Only the registers of the machine code that a GPU would run can make a block too large.
static bool has_real_registers(const heddle_kernel *kernel) {
    return kernel->register_source == FROM_CUBIN ||
           (kernel->register_source == FROM_PTXAS && kernel->module->is_compiled_by_driver);
}

// Without timing, ptxas is worth its time only where registers may rule a block out. One of 256
// threads always fits. One of 1,024 has 64 for each, and ptxas often takes more than the values
// that are live.
static void settle_registers(heddle_kernel *kernel, uint32_t threads) {
    enum { SAFE_THREADS = 256, SAFE_LIVE_WORDS = 44 };
    const Function *function = kernel->function;
    uint32_t estimate = kernel->registers;
    if (!kernel->module->is_compiled_by_driver || kernel->register_source != FROM_ESTIMATE ||
        kernel->has_settled_registers || threads <= SAFE_THREADS ||
        kernel->program->live_words <= SAFE_LIVE_WORDS || function->max_threads.x ||
        function->required_threads.x)
        return;
    kernel->has_settled_registers = true;
    find_registers(kernel, true);
    if (kernel->registers) return;
    kernel->registers = estimate;
    publish_note(
        kernel->module->device,
        "Neither a cubin nor ptxas gives the registers of a kernel that needs many, so a GPU "
        "may refuse a large block that runs here.");
}

static uint32_t registers_for(const heddle_kernel *kernel, uint32_t threads) {
    if (has_real_registers(kernel)) return kernel->registers;
    uint32_t allowed = registers_allowed(&kernel->module->device->gpu, kernel->function,
                                         (uint32_t)divide_up(threads, WARP_LANES));
    return MIN(kernel->registers, allowed);
}

static bool decode(heddle_kernel *kernel) {
    const heddle_device *device = kernel->module->device;
    if (!kernel->program) build(kernel);
    if (!kernel->program) return false;
    if (!kernel->has_stack_use && !(kernel->has_stack_use = find_stack_use(kernel))) return false;
    const Opcode *newest = kernel->program->newest;
    if (newest && device->gpu.gpu_compute_capability < newest->minimum_sm)
        return refuse_kernel(kernel, STATUS_UNSUPPORTED,
                             "%s needs the hardware of sm_%u, which %s does not have", newest->text,
                             newest->minimum_sm, device->gpu.name);
    return true;
}

static Dim3 to_dim3(heddle_dim3 size) { return (Dim3){size.x, size.y, size.z}; }

static bool fits(heddle_kernel *kernel, const char *what, Dim3 size, Dim3 most) {
    if (size.x && size.y && size.z && size.x <= most.x && size.y <= most.y && size.z <= most.z)
        return true;
    return refuse_kernel(kernel, STATUS_BAD_LAUNCH,
                         "a %s of %u,%u,%u is not possible; its sizes go from 1 to %u,%u,%u", what,
                         size.x, size.y, size.z, most.x, most.y, most.z);
}

static bool check_threads(heddle_kernel *kernel, Dim3 grid, Dim3 block) {
    const Gpu *gpu = &kernel->module->device->gpu;
    Dim3 required = kernel->function->required_threads;
    uint64_t threads = dim3_volume(block), bound = dim3_volume(kernel->function->max_threads);
    if (!fits(kernel, "grid", grid, (Dim3){INT32_MAX, UINT16_MAX, UINT16_MAX}) ||
        !fits(kernel, "block", block, (Dim3){gpu->block_max_threads, gpu->block_max_threads, 64}))
        return false;
    if (threads > gpu->block_max_threads)
        return refuse_kernel(kernel, STATUS_BAD_LAUNCH,
                             "a block of %" PRIu64 " threads is more than the %u that %s allows",
                             threads, gpu->block_max_threads, gpu->name);
    if (bound && threads > bound)
        return refuse_kernel(kernel, STATUS_BAD_LAUNCH,
                             "a block of %" PRIu64 " threads is more than its .maxntid of %" PRIu64,
                             threads, bound);
    if (required.x && (block.x != required.x || block.y != required.y || block.z != required.z))
        return refuse_kernel(kernel, STATUS_BAD_LAUNCH,
                             "its .reqntid asks for a block of exactly %u,%u,%u", required.x,
                             required.y, required.z);
    return true;
}

// Gives the launch its cluster, which may change its grid.
static bool check_cluster(heddle_kernel *kernel, heddle_dim3 given, uint64_t resident_blocks,
                          Launch *launch) {
    const Function *function = kernel->function;
    const Gpu *gpu = &kernel->module->device->gpu;
    Dim3 required = function->required_cluster, *grid = &launch->grid;
    bool is_given = given.x || given.y || given.z;
    Dim3 size = launch->cluster = is_given     ? to_dim3(given)
                                  : required.x ? required
                                               : (Dim3){1, 1, 1};
    uint32_t most = function->max_cluster_blocks
                        ? MIN(function->max_cluster_blocks, MAX_CLUSTER_BLOCKS)
                        : MAX_CLUSTER_BLOCKS;
    launch->has_explicit_cluster = is_given || required.x;
    if (!fits(kernel, "cluster", size, (Dim3){most, most, most}) || !size.x || !size.y || !size.z)
        return false;
    if (dim3_volume(size) > 1 && gpu->gpu_compute_capability < FIRST_SM_WITH_CLUSTERS)
        return refuse_kernel(kernel, STATUS_UNSUPPORTED,
                             "it needs clusters, which %s does not have", gpu->name);
    if (function->needs_explicit_cluster && !launch->has_explicit_cluster)
        return refuse_kernel(kernel, STATUS_BAD_LAUNCH,
                             "its .explicitcluster asks for the size of a cluster");
    if (required.x && (size.x != required.x || size.y != required.y || size.z != required.z))
        return refuse_kernel(kernel, STATUS_BAD_LAUNCH,
                             "its .reqnctapercluster asks for a cluster of exactly %u,%u,%u",
                             required.x, required.y, required.z);
    if (dim3_volume(size) > MIN(most, resident_blocks))
        return refuse_kernel(kernel, STATUS_BAD_LAUNCH,
                             "its clusters can have at most %" PRIu64 " blocks",
                             MIN(most, resident_blocks));
    if (function->blocks_are_clusters) {
        if (!fits(kernel, "grid", *grid,
                  (Dim3){INT32_MAX / size.x, UINT16_MAX / size.y, UINT16_MAX / size.z}))
            return false;
        *grid = (Dim3){grid->x * size.x, grid->y * size.y, grid->z * size.z};
    }
    return !(grid->x % size.x || grid->y % size.y || grid->z % size.z) ||
           refuse_kernel(kernel, STATUS_BAD_LAUNCH,
                         "a grid of %u,%u,%u does not divide into clusters of %u,%u,%u", grid->x,
                         grid->y, grid->z, size.x, size.y, size.z);
}

static bool check_shape(heddle_kernel *kernel, const heddle_shape *shape, Occupancy *occupancy) {
    const Gpu *gpu = &kernel->module->device->gpu;
    if (!decode(kernel) || !check_threads(kernel, to_dim3(shape->grid), to_dim3(shape->block)))
        return false;
    uint32_t fixed = shape->shared_bytes ? kernel->program->dynamic_shared_offset
                                         : kernel->program->shared_bytes;
    if (shape->shared_bytes > gpu->block_max_shared_bytes ||
        fixed + shape->shared_bytes > gpu->block_max_shared_bytes)
        return refuse_kernel(
            kernel, STATUS_BAD_LAUNCH,
            "%u static and %zu dynamic bytes of shared memory are more than the %u that "
            "%s allows a block",
            fixed, shape->shared_bytes, gpu->block_max_shared_bytes, gpu->name);
    uint32_t threads = (uint32_t)dim3_volume(to_dim3(shape->block));
    settle_registers(kernel, threads);
    *occupancy = occupancy_of(
        gpu, registers_for(kernel, threads), threads, fixed + (uint32_t)shape->shared_bytes,
        shape->has_carveout ? (int)MIN(shape->carveout_percent, 100) : NO_PREFERENCE);
    return occupancy->blocks ||
           refuse_kernel(kernel, STATUS_BAD_LAUNCH, "one block needs more %s than an SM of %s has",
                         limit_names[occupancy->limiter], gpu->name);
}

static heddle_shape usual_shape(const Function *function, const Gpu *gpu) {
    Dim3 required = function->required_threads;
    uint64_t bound = dim3_volume(function->max_threads),
             threads = MIN(bound ? bound : USUAL_BLOCK_THREADS, gpu->block_max_threads);
    return (heddle_shape){{1, 1, 1},
                          required.x ? (heddle_dim3){required.x, required.y, required.z}
                                     : (heddle_dim3){(uint32_t)threads, 1, 1},
                          0};
}

_Static_assert((int)HEDDLE_USES_PRINTF == USES_PRINTF &&
                   (int)HEDDLE_USES_DYNAMIC_PARALLELISM == USES_DYNAMIC_PARALLELISM,
               "heddle.h repeats KernelFeature");

unsigned heddle_kernel_features(heddle_kernel *kernel) {
    heddle_device *device = kernel->module->device;
    pthread_mutex_lock(&device->lock);
    unsigned features = decode(kernel) ? kernel->program->features : 0;
    pthread_mutex_unlock(&device->lock);
    return features;
}

heddle_status heddle_kernel_resources(heddle_kernel *kernel, const heddle_shape *shape,
                                      heddle_resources *resources) {
    heddle_device *device = kernel->module->device;
    heddle_shape chosen = shape ? *shape : usual_shape(kernel->function, &device->gpu);
    Occupancy occupancy = {0};
    pthread_mutex_lock(&device->lock);
    bool possible = check_shape(kernel, &chosen, &occupancy);
    pthread_mutex_unlock(&device->lock);
    if (!possible) return status_of(false);
    unsigned threads = (unsigned)dim3_volume(to_dim3(chosen.block));
    uint64_t bound = MAX(dim3_volume(kernel->function->max_threads),
                         dim3_volume(kernel->function->required_threads));
    bound = MIN(bound ? bound : UINT32_MAX, device->gpu.block_max_threads);
    if (has_real_registers(kernel))
        bound = MIN(bound, (uint64_t)warps_with(&device->gpu, kernel->registers) * WARP_LANES);
    Dim3 cluster = kernel->function->required_cluster;
    *resources = (heddle_resources){
        .instructions = kernel->program->op_count - kernel->program->routines.count,
        .static_shared_bytes = kernel->program->shared_bytes,
        .local_bytes = kernel->local_bytes,
        .max_block_threads = (unsigned)bound,
        .cluster = {cluster.x, cluster.y, cluster.z},
        .registers = occupancy.registers,
        .register_source = register_source_names[kernel->register_source],
        .machine_instructions = kernel->schedule ? kernel->schedule->instructions : 0,
        .spill_accesses = kernel->schedule ? kernel->schedule->spill_accesses : 0,
        .block_threads = threads,
        .blocks_per_sm = occupancy.blocks,
        .warps_per_sm = occupancy.blocks * (unsigned)divide_up(threads, WARP_LANES),
        .limiter = limit_names[occupancy.limiter]};
    return HEDDLE_OK;
}

heddle_status heddle_kernel_write_lowered(heddle_kernel *kernel, FILE *file) {
    pthread_mutex_lock(&kernel->module->device->lock);
    bool has_schedule = decode(kernel) &&
                        (kernel->schedule || refuse_kernel(kernel, STATUS_BAD_INPUT,
                                                           "only a device with timing lowers it"));
    if (has_schedule && kernel->schedule) schedule_write(kernel->schedule, file);
    pthread_mutex_unlock(&kernel->module->device->lock);
    return status_of(has_schedule);
}

bool check_launch(heddle_kernel *kernel, const heddle_shape *shape, Launch *launch,
                  Occupancy *occupancy) {
    if (!check_shape(kernel, shape, occupancy)) return false;
    uint64_t resident = (uint64_t)occupancy->blocks * kernel->module->device->gpu.gpu_sm_count;
    launch->program = kernel->program;
    launch->grid = to_dim3(shape->grid);
    launch->block = to_dim3(shape->block);
    launch->dynamic_shared_bytes = (uint32_t)shape->shared_bytes;
    return check_cluster(kernel, shape->cluster, resident, launch) &&
           (!shape->cooperative || dim3_volume(launch->grid) <= resident ||
            refuse_kernel(kernel, STATUS_BAD_LAUNCH,
                          "a cooperative launch can have at most %" PRIu64 " blocks", resident));
}

heddle_status heddle_launch_check(heddle_kernel *kernel, const heddle_shape *shape) {
    Launch launch;
    Occupancy occupancy = {0};
    pthread_mutex_lock(&kernel->module->device->lock);
    bool possible = check_launch(kernel, shape, &launch, &occupancy);
    pthread_mutex_unlock(&kernel->module->device->lock);
    return status_of(possible);
}

heddle_shape shape_of_child(const Child *child) {
    return (heddle_shape){{child->grid.x, child->grid.y, child->grid.z},
                          {child->block.x, child->block.y, child->block.z},
                          child->shared_bytes};
}
