// A sweep: a grid of points, each a run of this command with a result of its own.
#pragma once
#include "cli/children.h"

typedef struct {
    char *name;
    Words values;
} Dimension;

typedef struct {
    const Options *options;
    Dimension *dimensions; // the first varies fastest
    size_t dimension_count, point_count;
    char **names; // of the files of each point
} Sweep;

// Files in its folder.
#define TABLE_NAME "table.csv"
#define PLOT_NAME "plot.svg"
#define SCRIPT_NAME "job.sh"

// points.c. The caller frees each `char *`.
const char *value_at(const Sweep *sweep, size_t point, size_t dimension);
const char *after_placeholder(const char *at, const char *name); // NULL unless {name} is there
char *point_name(const Sweep *sweep, size_t point);
char *point_file(const Sweep *sweep, size_t point, const char *suffix);
bool point_is_done(const Sweep *sweep, size_t point);
void point_claim_files(const Sweep *sweep, size_t point);
char *point_drop_if_stale(const Sweep *sweep, size_t point); // gives what has changed, or NULL
void point_stamp(const Sweep *sweep, size_t point); // records what its next result will come from
pid_t point_start(const Sweep *sweep, size_t point);
void point_finish(const Sweep *sweep, size_t point, int status);

void run_on_slurm(const Sweep *sweep); // slurm.c
void write_sweep(const Sweep *sweep);  // sweep_table.c: its table and its plot
