// Runs a grid on the pool of host threads, without timing.
//
// A worker runs one cluster, which is usually one block, to its end, then takes the next. One that
// seems to wait for another is set aside while a further one starts, up to as many as the GPU
// holds. Small blocks run several at a time, as a team, so that their warps fill a gang.
#include "ptx/exec/warp.h"

#include <stdlib.h>

// A turn that ends in polling uses up patience this much faster than one that does not.
enum { PATIENCE = 4096, POLLING_COST = 512 };
enum { SHARES_PER_THREAD = 16, MAX_BATCH = 16 };

typedef struct {
    Launch *launch;
    uint64_t cluster_count, resident_limit;
    unsigned team, batch; // how many clusters a worker runs at once, and how many it takes at once
    _Alignas(64) _Atomic uint64_t next_cluster, resident;
} Grid;

typedef struct {
    Block *first;
    uint64_t times_set_aside;
} Cluster;

typedef struct {
    Grid *grid;
    Cluster *clusters;
    size_t count, capacity;
    uint64_t next, end; // the clusters that it has taken and not started
    Progress progress;
} Worker;

static bool has_more(Worker *worker) {
    Grid *grid = worker->grid;
    if (launch_has_stopped(grid->launch)) return false;
    if (worker->next < worker->end) return true;
    worker->next =
        atomic_fetch_add_explicit(&grid->next_cluster, grid->batch, memory_order_relaxed);
    worker->end = MIN(worker->next + grid->batch, grid->cluster_count);
    return worker->next < worker->end;
}

static bool start_next(Worker *worker, Cluster *cluster) {
    if (!has_more(worker)) return false;
    cluster_start(cluster->first, worker->next++);
    cluster->times_set_aside = 0;
    return true;
}

static bool make_room(Worker *worker) {
    if (worker->count < worker->capacity) return true;
    size_t capacity = MAX(4, 2 * worker->capacity);
    Cluster *moved = realloc(worker->clusters, capacity * sizeof *moved);
    if (!moved) return false;
    worker->clusters = moved;
    worker->capacity = capacity;
    return true;
}

static void admit_cluster(Worker *worker) {
    Grid *grid = worker->grid;
    if (worker->next >= worker->end && atomic_load(&grid->next_cluster) >= grid->cluster_count)
        return;
    bool owes_work = !worker->count && worker->next < worker->end;
    if (atomic_fetch_add(&grid->resident, 1) < grid->resident_limit || owes_work) {
        Cluster cluster = {make_room(worker) ? cluster_create(grid->launch) : NULL};
        if (!cluster.first) launch_stop(grid->launch, STATUS_NO_MEMORY);
        if (cluster.first && start_next(worker, &cluster)) {
            worker->clusters[worker->count++] = cluster;
            return;
        }
        cluster_destroy(cluster.first);
    }
    atomic_fetch_sub(&grid->resident, 1);
}

static bool run_to_end(Worker *worker, Cluster *cluster) {
    for (unsigned spent = 0; spent < PATIENCE;) {
        BlockState state = BLOCK_DONE;
        FOR_PEERS (peer, cluster->first) {
            BlockState own = block_run(*peer);
            state = MAX(state, own);
            progress_note(&worker->progress, *peer);
        }
        if (state == BLOCK_DONE) return true;
        spent += state == BLOCK_POLLING ? POLLING_COST : 1;
    }
    if (is_power_of_two(++cluster->times_set_aside)) cluster_check_progress(cluster->first);
    return false;
}

static void run_team(Worker *worker) {
    Block *blocks[MAX_GANG];
    for (size_t i = 0; i < worker->count; i++) blocks[i] = worker->clusters[i].first;
    for (unsigned spent = 0; spent < PATIENCE; spent++) {
        if (!blocks_run_together(blocks, (unsigned)worker->count)) return;
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a team has at least one block
        progress_note(&worker->progress, blocks[spent % worker->count]);
    }
}

// Gives each of the worker's clusters a turn. False when none of them finished.
static bool run_round(Worker *worker) {
    size_t count = worker->count, kept = 0;
    bool finished_any = false, has_extras = count > worker->grid->team;
    if (count > 1 && !has_extras) run_team(worker);
    for (size_t i = 0; i < count; i++) {
        Cluster cluster = worker->clusters[i];
        bool has_ended = run_to_end(worker, &cluster);
        finished_any |= has_ended;
        if (!has_ended || (!has_extras && start_next(worker, &cluster))) {
            worker->clusters[kept++] = cluster;
        } else {
            progress_report(&worker->progress, cluster.first);
            cluster_destroy(cluster.first);
            atomic_fetch_sub(&worker->grid->resident, 1);
        }
    }
    worker->count = kept;
    return finished_any;
}

static void work(void *context) {
    Worker worker = {.grid = context};
    size_t team = worker.grid->team, wanted = team;
    for (;;) {
        while (wanted--) admit_cluster(&worker);
        if (!worker.count) break;
        // Doubling keeps a grid-wide barrier from taking a round for every block.
        wanted = run_round(&worker) ? team - MIN(worker.count, team) : worker.count;
    }
    free(worker.clusters);
}

void launch_run(Launch *launch, Pool *pool, uint64_t first_block, uint64_t resident_blocks) {
    uint64_t count = launch->block_count / launch->cluster_blocks,
             limit = resident_blocks / launch->cluster_blocks;
    unsigned threads = (unsigned)MIN(pool_threads(pool), MIN(count, limit));
    // Taking several at once must not leave a thread idle for long, or a resident block unstarted.
    uint64_t spare = MIN(count / SHARES_PER_THREAD, limit / 2) / threads;
    unsigned fit = launch->cluster_blocks > 1 ? 1 : launch->gang_size / launch->warps_per_block;
    Grid grid = {launch,
                 count,
                 limit,
                 .team = (unsigned)MAX(1, MIN(fit, spare)),
                 .batch = (unsigned)MAX(1, MIN(MAX_BATCH, spare / 4)),
                 .next_cluster = first_block / launch->cluster_blocks};
    pool_run(pool, threads, work, &grid);
}
