// Says in plain words what bounds a kernel, and why each of its lines costs what it does.
#include "cli/reports/result.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// In percent: a part that is this busy after the launch is the bound, and SMs that are less so lack
// work.
enum { BUSY = 60 };
enum { FEW_LANES = 16, COSTLIEST = 3 };

static const char *const parts[][2] = {
    {"DRAM", "dram__throughput" OF_PEAK},
    {"L2", "lts__throughput" OF_PEAK},
    {"reads from L2", "l1tex__m_xbar2l1tex_read_sectors" OF_PEAK},
    {"writes to L2", "l1tex__m_l1tex2xbar_write_sectors" OF_PEAK},
    {"L1 and shared memory", "l1tex__throughput" OF_PEAK},
    {"instruction issue", "smsp__issue_active" OF_PEAK},
    {"the integer units", "sm__pipe_alu_cycles_active" OF_PEAK},
    {"the FMA units", "sm__pipe_fma_cycles_active" OF_PEAK},
    {"the f16 units", "sm__pipe_fp16_cycles_active" OF_PEAK},
    {"the f64 units", "sm__pipe_fp64_cycles_active" OF_PEAK},
    {"special functions", "sm__pipe_xu_cycles_active" OF_PEAK},
    {"the tensor cores", "sm__pipe_tensor_cycles_active" OF_PEAK}};

// What warps do in each state.
static const char *const doings[][2] = {{"selected", "issue it often"},
                                        {"not_selected", "compete to issue"},
                                        {"wait", "wait for an earlier result"},
                                        {"math_pipe_throttle", "queue for an arithmetic unit"},
                                        {"dispatch_stall", "wait for register banks"},
                                        {"short_scoreboard", "wait for a slow result"},
                                        {"long_scoreboard", "wait for memory"},
                                        {"lg_throttle", "queue for the load-store unit"},
                                        {"mio_throttle", "queue for shared memory"},
                                        {"tex_throttle", "queue for the texture unit"},
                                        {"no_instruction", "wait for their code"},
                                        {"branch_resolving", "wait for a branch"},
                                        {"imc_miss", "wait for parameters or constants"},
                                        {"barrier", "wait at a barrier"},
                                        {"membar", "wait in a fence"},
                                        {"gmma", "wait for the tensor cores"},
                                        {"sleeping", "sleep"},
                                        {"drain", "wait for stores to leave"}};

static const char *doing_in(const char *state) {
    for (size_t i = 0; i < sizeof doings / sizeof *doings; i++)
        if (!strcmp(doings[i][0], state)) return doings[i][1];
    return "wait";
}

static double sum_of(json_t *counts) {
    double sum = 0;
    const char *key;
    json_t *value;
    json_object_foreach (counts, key, value) sum += json_number_value(value);
    return sum;
}

// Empty where none is above 0.
static const char *largest_of(json_t *counts) {
    const char *key, *largest = "";
    json_t *value;
    json_object_foreach (counts, key, value)
        if (json_number_value(value) > number_at(counts, largest)) largest = key;
    return largest;
}

static void add_all(json_t *sums, json_t *counts) {
    const char *key;
    json_t *value;
    json_object_foreach (counts, key, value) add_to(sums, key, json_number_value(value));
}

static void set_words(json_t *object, const char *key, char *words) {
    json_object_set_new(object, key, text_value(words));
    free(words);
}

static double stage_cycles_of(const json_t *line) {
    const json_t *cost = json_object_get(line, "cost");
    return number_at(cost, "requests") + sum_of(json_object_get(cost, "memory_stalls"));
}

static const char *const queueing[] = {"lg_throttle", "mio_throttle", "drain"};

// A wait for a result is the fault of the instruction that gives it, and a queue at the memory
// stage that of those which keep the stage busy.
static json_t *blame_of(const json_t *line, const json_t *states, double stage_cycles) {
    json_t *cost = json_object_get(line, "cost"), *blame = checked(json_object());
    add_all(blame, json_object_get(cost, "states"));
    if (!strstr(text_at(line, "ptx_text"), "wait_")) json_object_del(blame, "long_scoreboard");
    add_to(blame, "long_scoreboard", number_at(cost, "awaited"));
    json_object_set_new(blame, "short_scoreboard", json_real(number_at(cost, "awaited_briefly")));
    for (size_t i = 0; stage_cycles > 0 && i < sizeof queueing / sizeof *queueing; i++)
        json_object_set_new(
            blame, queueing[i],
            json_real(number_at(states, queueing[i]) * stage_cycles_of(line) / stage_cycles));
    return blame;
}

static char *cause_of(const json_t *line, json_t *blame) {
    const json_t *cost = json_object_get(line, "cost");
    const char *text = text_at(line, "ptx_text"), *doing = doing_in(largest_of(blame));
    double requests = number_at(cost, "requests"),
           lanes = number_at(cost, "threads") / number_at(cost, "executed");
    if (number_at(cost, "sectors") > 1.1 * number_at(cost, "ideal_sectors"))
        return formatted("%.3g sectors a request where %.3g would do",
                         number_at(cost, "sectors") / requests,
                         number_at(cost, "ideal_sectors") / requests);
    if (number_at(cost, "wavefronts") > 1.1 * number_at(cost, "ideal_wavefronts"))
        return formatted("%.3g passes through the banks where %.3g would do",
                         number_at(cost, "wavefronts") / requests,
                         number_at(cost, "ideal_wavefronts") / requests);
    if (!strcmp(largest_of(blame), "short_scoreboard"))
        doing = strstr(text, ".shared") ? "wait for shared memory" : "wait for its result";
    if (!strncmp(text, "atom", 4) || !strncmp(text, "red.", 4))
        doing = "wait for atomics to take turns";
    if (strstr(text, ".local")) return formatted("its data is in local memory, not in registers");
    if (lanes >= 1 && lanes < FEW_LANES && strncmp(text, "bra", 3) != 0)
        return formatted("warps %s; only %.2g of 32 lanes work", doing, lanes);
    return formatted("warps %s", doing);
}

static double share_of(const json_t *line) { return number_at(line, "share"); }

// The copies of an instruction in an unrolled loop are one line to whoever wrote it.
static json_t *costliest_of(const json_t *lines) {
    json_t *groups = checked(json_object()), *in_order = ranked(lines, share_of), *line;
    size_t i;
    json_array_foreach (in_order, i, line) {
        const char *text = text_at(line, "ptx_text");
        char *instruction = checked(strndup(text, strcspn(text, " \t"))),
             *key = formatted("%s %.0f %s", instruction,
                              number_at(line, json_object_get(line, "file") ? "line" : "index"),
                              text_at(line, "file"));
        json_t *group = json_object_get(groups, key);
        if (group) {
            add_to(group, "share", share_of(line));
        } else {
            json_object_set_new(groups, key, group = checked(json_copy(line)));
            json_object_del(group, "cost");
            json_object_set_new(group, "instruction", text_value(instruction));
        }
        free(key), free(instruction);
    }
    json_t *costliest = ranked(groups, share_of);
    for (i = json_array_size(costliest); i--;)
        if (i >= COSTLIEST || share_of(json_array_get(costliest, i)) <= 0)
            json_array_remove(costliest, i);
    json_decref(groups), json_decref(in_order);
    return costliest;
}

static void diagnose_lines(json_t *kernel) {
    json_t *lines = json_object_get(kernel, "lines"), *states = checked(json_object()), *line;
    size_t i;
    double stage_cycles = 0;
    json_array_foreach (lines, i, line) {
        add_all(states, json_object_get(json_object_get(line, "cost"), "states"));
        stage_cycles += stage_cycles_of(line);
    }
    double total = fmax(sum_of(states), 1);
    json_array_foreach (lines, i, line) {
        json_t *blame = blame_of(line, states, stage_cycles);
        json_object_set_new(line, "share", json_real(sum_of(blame) / total));
        set_words(line, "cause", cause_of(line, blame));
        json_decref(blame);
    }
    json_object_set_new(kernel, "states", states);
    json_object_set_new(kernel, "costliest", costliest_of(lines));
}

static char *bound_of(const json_t *kernel, const json_t *device) {
    json_t *busy = json_object_get(kernel, "busy");
    const char *part = largest_of(busy);
    double share = number_at(busy, part), sms = number_at(device, "sm_count"),
           blocks = volume_of(json_object_get(json_object_get(kernel, "longest"), "grid")),
           launching = 100e-9 * number_at(device, "launch_overhead_ns") *
                       number_at(kernel, "timed") / number_at(kernel, "seconds"),
           waves = metric_of(kernel, "launch__waves_per_multiprocessor"),
           active = 100 * metric_of(kernel, "sm__cycles_active.avg") /
                    metric_of(kernel, "gpc__cycles_elapsed.max");
    if (launching < BUSY && 100 * share >= BUSY * (100 - launching))
        return formatted("%s, at %.0f%% of the peak", part, share);
    if (launching >= 100 - BUSY)
        return formatted("the launch itself, which is %.0f%% of so short a kernel", launching);
    if (100 * blocks < BUSY * sms)
        return formatted("too few blocks: %.0f for %.0f SMs", blocks, sms);
    if (100 * waves < BUSY)
        return formatted("too small a grid: it fills %.0f%% of the GPU", 100 * waves);
    if (active + launching < BUSY)
        return formatted("uneven or tiny blocks: an SM has none for %.0f%% of the time",
                         100 - active);
    return formatted("latency: warps %s (busiest: %s, %.0f%%)",
                     doing_in(largest_of(json_object_get(kernel, "states"))), part, share);
}

static const char *limiter_of(const json_t *kernel) {
    static const char *const limits[][2] = {
        {"warps", "launch__occupancy_limit_warps"},
        {"blocks", "launch__occupancy_limit_blocks"},
        {"registers", "launch__occupancy_limit_registers"},
        {"shared memory", "launch__occupancy_limit_shared_mem"}};
    size_t least = 0;
    for (size_t i = 1; i < sizeof limits / sizeof *limits; i++)
        if (metric_of(kernel, limits[i][1]) < metric_of(kernel, limits[least][1]) - 1e-6) least = i;
    return limits[least][0];
}

void diagnose(json_t *result) {
    json_t *kernel;
    size_t i;
    json_array_foreach (json_object_get(result, "kernels"), i, kernel) {
        if (number_at(kernel, "seconds") <= 0) continue;
        json_t *busy = checked(json_object());
        for (size_t part = 0; part < sizeof parts / sizeof *parts; part++)
            add_to(busy, parts[part][0], fmin(metric_of(kernel, parts[part][1]), 100));
        json_object_set_new(kernel, "busy", busy);
        diagnose_lines(kernel);
        set_words(kernel, "bound", bound_of(kernel, json_object_get(result, "device")));
        json_object_set_new(kernel, "limiter", json_string(limiter_of(kernel)));
    }
}
