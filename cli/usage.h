// The commands and the options, with their help. Manual pages and completion are made from that.
#pragma once
#include "cli/cli.h"

enum {
    KERNEL,
    GRID,
    BLOCK,
    CLUSTER,
    SHARED,
    LINK,
    TEXTURE,
    SAVE,
    EXPECT,
    AGAINST,
    ULP,
    RTOL,
    ATOL,
    SEED,
    CHECK,
    SCHEDULES,
    SCHEDULE,
    SUPPRESS,
    REQUIRE_CUDA,
    TRACE,
    TRACE_BLOCK,
    TRACE_WARP,
    TRACE_LINE,
    GPU,
    SET,
    TIMING,
    FLUSH,
    PROFILE,
    SKIP,
    COUNT,
    INVOCATIONS,
    STOP,
    SAMPLE,
    SAMPLE_ONLY,
    ESTIMATE,
    LOWERED,
    PIPELINE,
    TIMELINE,
    SM,
    TIMEOUT,
    MAX_INSTRUCTIONS,
    THREADS,
    DEVICES,
    JSON,
    CSV,
    HTML,
    SARIF,
    MAX_ERROR,
    DECIMAL,
    PLOT,
    OUT,
    FIT,
    VARY,
    METRIC,
    JOBS,
    SLURM,
    POINT,
    HELP,
    OPTION_COUNT
};

typedef struct {
    const char *name, *value;
    unsigned commands;
    const char *help;
} OptionUsage;

typedef struct {
    const char *name;
    Command command;
    int (*run)(const Options *options);
    const char *purpose, *arguments, *details, *examples;
} CommandUsage;

extern const OptionUsage option_table[OPTION_COUNT];
extern const CommandUsage command_table[]; // it ends with one that has no name

static inline bool takes(Command command, int option) {
    return option_table[option].commands & (command == DEBUG ? RUN | EXEC : command);
}

void print_help(Command command); // 0 for all
