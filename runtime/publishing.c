// Hands what a launch has found and cost to the device's callbacks.
#include "runtime/jobs.h"

#include "ptx/exec/warp.h"
#include "ptx/support/names.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN_PTX_BYTES = 120, MAX_COUNTED_FINDINGS = 100 };
typedef char PtxText[SHOWN_PTX_BYTES + 1];

_Static_assert(sizeof(heddle_cost) == sizeof(Cost) && (int)HEDDLE_STATES == STATE_COUNT &&
                   (int)HEDDLE_CAUSES == CAUSE_COUNT,
               "the two forms of a cost agree");

const char *heddle_state_name(size_t index) {
    return index < STATE_COUNT ? state_names[index] : NULL;
}
const char *heddle_cause_name(size_t index) {
    return index < CAUSE_COUNT ? cause_names[index] : NULL;
}

const char *heddle_finding_kind(size_t index) {
    return index < FINDING_KINDS ? finding_names[index] : NULL;
}

static const char *copy_text(PtxText text, const Module *module, const Instruction *instruction) {
    const char *start = module->text + instruction->place.offset;
    snprintf(text, sizeof(PtxText), "%.*s", (int)MIN(strcspn(start, ";\r\n"), SHOWN_PTX_BYTES),
             start);
    return text;
}

static int by_place(const void *left, const void *right) {
    const Finding *a = *(Finding *const *)left, *b = *(Finding *const *)right;
    uint32_t first = a->stack.at[0]->place.offset, second = b->stack.at[0]->place.offset;
    return first != second ? (first > second) - (first < second) : (int)a->kind - (int)b->kind;
}

typedef struct {
    heddle_frame frames[MAX_CALLS * MAX_INLINED];
    char *demangled[MAX_CALLS * MAX_INLINED];
    size_t count;
} Frames;

static void list_frames(Frames *all, const Program *program, const CallStack *stack) {
    const Module *module = program->image->module;
    all->count = 0;
    for (const Instruction *const *at = stack->at; at < stack->at + stack->depth; at++) {
        SourceFrame sources[MAX_INLINED];
        unsigned count = module_source_frames(module, *at, sources);
        for (const SourceFrame *source = sources; source < sources + count;
             source++, all->count++) {
            const char *name =
                source->function ? source->function : function_holding(program, *at)->name;
            char *plain = all->demangled[all->count] = demangled(name, false);
            // nvcc puts static functions in a namespace of its own making.
            if (plain && !strncmp(plain, "_INTERNAL_", 10) && strchr(plain, ':'))
                plain = strchr(plain, ':') + 2;
            all->frames[all->count] =
                (heddle_frame){plain ? plain : name, source->file, source->line,
                               module_text_name(module, (*at)->place), (*at)->place.line};
        }
    }
}

static void free_frames(Frames *all) {
    while (all->count) free(all->demangled[--all->count]);
}

// Gets a finding's record, which lasts until it returns.
typedef bool FindingReceiver(const heddle_device *device, const heddle_finding *record,
                             const heddle_launch_record *running);

// False where the caller has suppressed the finding.
static bool receive_finding(const heddle_device *device, const heddle_finding *record,
                            const heddle_launch_record *running) {
    void *context = device->options.context;
    if (device->monitor.on_finding) return device->monitor.on_finding(context, record, running);
    if (device->options.on_finding && !running) device->options.on_finding(context, record);
    return true;
}

static bool receive_place(const heddle_device *device, const heddle_finding *record,
                          const heddle_launch_record *running) {
    return device->monitor.on_snapshot(device->options.context, running, record);
}

static bool deliver(const Job *job, const Program *program, const Finding *finding,
                    FindingReceiver *receive, const heddle_launch_record *running) {
    const heddle_device *device = job->module->device;
    const Module *module = job->module->parsed;
    heddle_finding record = {finding_names[finding->kind], finding->message,
                             kernel_name(job->kernel), finding->count};
    const Instruction *instruction = finding->stack.at[0];
    if (!instruction) return receive(device, &record, running);
    const char *start = module->text + instruction->place.offset, *line = start;
    while (line > module->text && line[-1] != '\n') line--;
    PtxText text;
    SourceFrame source = module_own_source(module, finding->stack.at, finding->stack.depth);
    SourceFrame other = module_own_source(module, finding->related.at, finding->related.depth);
    Frames stack, related;
    list_frames(&stack, program, &finding->stack);
    list_frames(&related, program, finding->relation ? &finding->related : &(CallStack){0});
    record = (heddle_finding){record.kind,
                              record.message,
                              record.kernel,
                              record.count,
                              module_text_name(module, instruction->place),
                              copy_text(text, module, instruction),
                              instruction->place.line,
                              (uint32_t)(start - line) + 1,
                              source.file,
                              source.line,
                              stack.frames,
                              stack.count,
                              finding->relation,
                              related.frames,
                              related.count,
                              other.file,
                              other.line};
    bool answer = receive(device, &record, running);
    free_frames(&stack), free_frames(&related);
    return answer;
}

void publish_unplaced(const heddle_device *device, FindingKind kind, const char *kernel,
                      const char *message) {
    receive_finding(device, &(heddle_finding){finding_names[kind], message, kernel, 1}, NULL);
}

// A kernel may expect a launch of its own to be refused, so that is a finding only with checks.
static bool is_finding(const Job *job, const Finding *finding) {
    return finding->kind != FINDING_REFUSED_LAUNCH || job->module->device->options.checking.checks;
}

// The fault that has stopped a launch is reported even past the limit.
void publish_finding(Job *job, const Program *program, Finding *finding) {
    bool is_new = finding->publication == UNPUBLISHED,
         is_limited = !finding->stopped_launch && !job->sought;
    if (is_new && is_limited && job->counted_findings >= MAX_COUNTED_FINDINGS) {
        finding->publication = WITHHELD;
        job->withheld_findings++;
    }
    if (finding->publication == WITHHELD) return;
    finding->publication = PUBLISHED;
    if (deliver(job, program, finding, receive_finding, NULL) && is_new) job->counted_findings++;
}

void publish_findings(Job *job) {
    Launch *launch = &job->launch;
    if (launch->finding_count)
        qsort(launch->findings, launch->finding_count, sizeof(Finding *), by_place);
    const heddle_device *device = job->module->device;
    for (uint32_t i = 0; i < launch->finding_count; i++) {
        Finding *finding = launch->findings[i];
        if (finding->kind == FINDING_REFUSED_LAUNCH && device->monitor.on_refusal)
            device->monitor.on_refusal(device->options.context, kernel_name(job->kernel),
                                       finding->message, finding->count);
        if (is_finding(job, finding)) publish_finding(job, launch->program, finding);
    }
    if (!job->withheld_findings) return;
    char message[160];
    snprintf(message, sizeof message,
             "a launch has reached its limit of %d findings, and %u more are not reported",
             MAX_COUNTED_FINDINGS, job->withheld_findings);
    publish_unplaced(device, FINDING_LIMIT, kernel_name(job->kernel), message);
}

// The part of a launch's record that needs no timing. `pass` may be a checker's rerun.
static heddle_launch_record untimed_record(const Job *job, const Launch *pass) {
    return (heddle_launch_record){.kernel = kernel_name(job->kernel),
                                  .grid = job->shape.grid,
                                  .block = job->shape.block,
                                  .warp_instructions = pass->warp_instructions,
                                  .thread_instructions = pass->thread_instructions,
                                  .touched_bytes = job->touched_bytes,
                                  .device = job->module->device->options.ordinal,
                                  .number = pass->number,
                                  .stream = job->root->options.stream};
}

static void preview_findings(const Job *job, const Program *program, Finding *const *findings,
                             uint32_t count, const heddle_launch_record *running) {
    uint32_t counted = job->counted_findings;
    for (uint32_t i = 0; i < count && counted < MAX_COUNTED_FINDINGS; i++)
        if (findings[i]->count && is_finding(job, findings[i]))
            counted += deliver(job, program, findings[i], receive_finding, running);
}

bool publish_snapshot(const Job *job, Block *block) {
    Launch *pass = block->launch;
    heddle_launch_record running = untimed_record(job, pass);
    if (job->checking) {
        uint32_t count;
        Finding *const *findings = checking_findings(job->checking, &count);
        preview_findings(job, pass->program, findings, count, &running);
    }
    pthread_mutex_lock(&pass->lock);
    preview_findings(job, pass->program, pass->findings, pass->finding_count, &running);
    pthread_mutex_unlock(&pass->lock);

    ThreadPlace thread = block_running_thread(block);
    Finding place = {FINDING_CUT_SHORT, .count = 1};
    size_t used = finding_place(&place, thread.warp, thread.op, thread.lane);
    snprintf(place.message + used, sizeof place.message - used,
             "it was last seen here, and its process ended before the launch did");
    return deliver(job, pass->program, &place, receive_place, &running);
}

// A function's exit is charged to its last instruction.
static size_t list_lines(const Job *job, heddle_line *lines, PtxText *texts) {
    const Module *module = job->module->parsed;
    const Program *program = job->launch.program;
    size_t count = 0;
    for (uint32_t i = 0; i < program->op_count; i++) {
        uint32_t position = job->grid.schedule->positions[i];
        const Instruction *instruction = program->ops[position].instruction;
        Cost cost = job->grid.costs[position];
        if (!instruction) continue;
        if (!program->ops[i + 1].instruction) cost_add(&cost, &job->grid.costs[i + 1]);
        if (!memcmp(&cost, &(Cost){0}, sizeof cost)) continue;
        SourceFrame source = module_source(module, instruction);
        lines[count] = (heddle_line){i,
                                     module_text_name(module, instruction->place),
                                     copy_text(texts[count], module, instruction),
                                     instruction->place.line,
                                     source.file,
                                     source.line};
        memcpy(&lines[count++].cost, &cost, sizeof cost);
    }
    return count;
}

static heddle_transactions transactions_of(const Counters *counters) {
    heddle_transactions all;
    for (size_t size = 0; size < TRANSACTION_SIZES; size++) {
        all.load[size] = counters->transactions[ACCESS_LOAD][size];
        all.store[size] = counters->transactions[ACCESS_STORE][size];
        all.atomic[size] = counters->transactions[ACCESS_ATOMIC][size] +
                           counters->transactions[ACCESS_REDUCTION][size];
    }
    return all;
}

void publish_launch(const Job *job) {
    const heddle_device *device = job->module->device;
    const Launch *launch = &job->launch;
    const Grid *grid = &job->grid;
    if (!device->options.on_launch) return;
    heddle_launch_record record = untimed_record(job, launch);
    record.finished = !launch_has_stopped(launch);
    record.timed = record.finished && job->treatment != UNTIMED;
    heddle_metric metrics[MAX_METRICS];
    heddle_moment moments[MAX_MOMENTS];
    heddle_line *lines = NULL;
    if (record.timed) {
        Metric own[MAX_METRICS];
        Cost total;
        uint32_t ops = launch->program->op_count;
        record.cycles = grid->ended_at - grid->began_at;
        record.seconds = gpu_seconds_of(&device->gpu, record.cycles);
        record.start_seconds = gpu_seconds_of(&device->gpu, grid->began_at);
        record.transactions = transactions_of(&grid->counters);
        record.register_source = register_source_names[job->kernel->register_source];
        record.is_estimate = grid->timed_blocks < launch->block_count;
        record.timed_blocks = grid->timed_blocks;
        record.skipped_blocks =
            device->options.choice.skips_the_rest ? launch->block_count - grid->timed_blocks : 0;
        record.uncertainty = grid->sample.uncertainty;
        record.metrics = metrics;
        record.metric_count = grid_metrics(grid, &device->gpu, &total, own);
        for (size_t i = 0; i < record.metric_count; i++)
            metrics[i] = (heddle_metric){own[i].name, own[i].value};
        memcpy(&record.cost, &total, sizeof total);
        record.moments = moments;
        for (const Moment *at = grid->activity.moments; record.moment_count < grid->activity.count;
             at++)
            moments[record.moment_count++] =
                (heddle_moment){at->cycle - grid->began_at, at->warps, at->issued, at->dram_bytes};
        record.lines = lines = malloc(ops * (sizeof *lines + sizeof(PtxText)));
        record.line_count = lines ? list_lines(job, lines, (PtxText *)(lines + ops)) : 0;
    }
    device->options.on_launch(device->options.context, &record);
    free(lines);
}

static void print_pipeline(void *context, const char *text, size_t bytes) {
    const heddle_options *options = &((heddle_device *)context)->options;
    options->on_pipeline(options->context, text, bytes);
}

static void publish_event(void *context, const Event *event) {
    const heddle_device *device = context;
    const Gpu *gpu = &device->gpu;
    device->options.on_event(device->options.context,
                             &(heddle_event){device->options.ordinal, event->group, event->track,
                                             event->name, gpu_seconds_of(gpu, event->start),
                                             gpu_seconds_of(gpu, event->end), event->value});
}

Watching device_watching(heddle_device *device) {
    const heddle_options *options = &device->options;
    return (Watching){options->watched_sm,
                      MIN(options->first_watched_cycle, NEVER / 2),
                      MIN(options->last_watched_cycle, NEVER / 2),
                      options->on_pipeline ? print_pipeline : NULL,
                      options->on_event ? publish_event : NULL,
                      device};
}
