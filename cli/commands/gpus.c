// The GPU that the options choose, and heddle gpus.
#include "cli/cli.h"

#include <string.h>

uint32_t gpu_value(const heddle_gpu *gpu, const char *section, const char *name) {
    uint32_t value;
    require(heddle_gpu_get(gpu, section, name, &value));
    return value;
}

const char *evidence_word(const heddle_gpu *gpu) {
    return (const char *[]){"none", "relatives", "own"}[gpu_value(gpu, "gpu", "evidence")];
}

const char *evidence_note(const char *word) {
    return !strcmp(word, "none")        ? ": never compared with measured times"
           : !strcmp(word, "relatives") ? ": compared only with the times of a related GPU"
                                        : "";
}

// It is still the same GPU, so it keeps its evidence.
static void use_base_clock(heddle_gpu *gpu) {
    char clock[64], evidence[64];
    snprintf(clock, sizeof clock, "gpu.clock_mhz=%u", gpu_value(gpu, "gpu", "base_clock_mhz"));
    snprintf(evidence, sizeof evidence, "gpu.evidence=%s", evidence_word(gpu));
    require(heddle_gpu_set(gpu, clock));
    require(heddle_gpu_set(gpu, evidence));
}

heddle_gpu *load_gpu(const Options *options, const char *id) {
    heddle_gpu *gpu;
    require(heddle_gpu_load(id, &gpu));
    for (size_t i = 0; i < options->sets.count; i++)
        require(heddle_gpu_set(gpu, options->sets.items[i]));
    if (options->profiles) use_base_clock(gpu);
    require(heddle_gpu_check(gpu));
    if (options->watched_sm >= gpu_value(gpu, "gpu", "sm_count"))
        refuse(NULL, "--sm must be below %u, which is how many %s has",
               gpu_value(gpu, "gpu", "sm_count"), heddle_gpu_name(gpu));
    return gpu;
}

double dram_bytes_per_second(const heddle_gpu *gpu) {
    return 1e6 * gpu_value(gpu, "dram", "transfers_mhz") * gpu_value(gpu, "dram", "channels") *
           gpu_value(gpu, "dram", "bus_bits") / 8;
}

static void summarise(const char *id, const heddle_gpu *gpu) {
    printf("%-9s %-26s sm_%u, %3u SMs at %4u MHz, %4.3g MiB of L2, %4.0f GB/s%s\n", id,
           heddle_gpu_name(gpu), gpu_value(gpu, "gpu", "compute_capability"),
           gpu_value(gpu, "gpu", "sm_count"), gpu_value(gpu, "gpu", "clock_mhz"),
           gpu_value(gpu, "l2", "size_kib") / 1024.0, dram_bytes_per_second(gpu) / 1e9,
           evidence_note(evidence_word(gpu)));
}

int command_gpus(const Options *options) {
    const Words *named = &options->arguments;
    if (named->count > 1) refuse(NULL, "`heddle gpus` takes at most one name");
    for (size_t i = 0; named->count ? i < 1 : heddle_gpu_built_in(i) != NULL; i++) {
        heddle_gpu *gpu =
            load_gpu(options, named->count ? named->items[0] : heddle_gpu_built_in(i));
        if (named->count)
            heddle_gpu_write(gpu, stdout);
        else
            summarise(heddle_gpu_built_in(i), gpu);
        heddle_gpu_free(gpu);
    }
    return 0;
}
