#include "check/console/parts.h"

#include <stdlib.h>

Console *console_create(const ConsoleOptions *options, Failure *failure) {
    Console wanted = {
        PTHREAD_MUTEX_INITIALIZER,
        options->trace,
        options->block,
        options->warp,
        options->line,
        .debugger = {options->commands, options->answers, options->commands ? STEPPING : DETACHED}};
    Dim3 warp = {0};
    if (options->block && !parse_position(options->block, &wanted.block))
        return fail(failure, STATUS_BAD_INPUT, "the block to trace must be X[,Y[,Z]], not '%s'",
                    options->block),
               NULL;
    if (options->warp &&
        (!parse_position(options->warp, &warp) || warp.x >= WARP_LANES || warp.y || warp.z))
        return fail(failure, STATUS_BAD_INPUT, "the warp to trace must be from 0 to 31, not '%s'",
                    options->warp),
               NULL;
    if (options->line && !parse_lines(options->line, &wanted.lines))
        return fail(failure, STATUS_BAD_INPUT,
                    "the lines to trace must be such as 12, a.cu:12-20 or ptx:40, not '%s'",
                    options->line),
               NULL;
    wanted.warp = warp.x;
    Console *console = malloc(sizeof *console);
    if (!console) return fail(failure, STATUS_NO_MEMORY, "out of host memory"), NULL;
    *console = wanted;
    return console;
}

void console_destroy(Console *console) { free(console); }

void console_begin(Console *console, const Launch *launch) {
    pthread_mutex_lock(&console->lock);
    Debugger *debugger = &console->debugger;
    Words name = say_name(launch->program->kernel->name);
    if (console->trace) fprintf(console->trace, "launch of %s\n", name.text);
    if (debugger->mode == DETACHED) return;
    memset(debugger->findings_seen, 0, sizeof debugger->findings_seen);
    if (debugger->mode == RUNNING) return;
    fprintf(debugger->out, "Launch of %s. `help` lists the commands.\n", name.text);
    debugger->mode = STEPPING, debugger->steps_left = 0, debugger->block = UINT64_MAX;
}

void console_end(Console *console, UNUSED const Launch *launch) {
    if (console->trace) fflush(console->trace);
    if (console->debugger.out) fflush(console->debugger.out);
    pthread_mutex_unlock(&console->lock);
}

void console_before(Console *console, Warp *warp) {
    if (console->debugger.mode != DETACHED && warp->pc->instruction)
        debugger_before(&console->debugger, warp);
}

static void trace(const Console *console, Warp *warp, const Op *op, LaneMask lanes) {
    Step step = step_of(warp, op, lanes);
    Dim3 id = warp->block->id;
    if ((console->has_block && memcmp(&id, &console->block, sizeof id) != 0) ||
        (console->has_warp && warp->index != console->warp) ||
        (console->has_lines &&
         !lines_hold(&console->lines, warp->launch->program->image->module, op->instruction)))
        return;
    FILE *out = console->trace;
    flockfile(out);
    fprintf(out, "block %u,%u,%u warp %u lanes %08x  ", id.x, id.y, id.z, warp->index, lanes);
    print_instruction(out, step.run, op->instruction);
    // Lanes that now wait for others have no results yet.
    bool has_results =
        lanes & warp->active && warp->state <= WARP_YIELDED && step.facts->action != ACT_CALL;
    for (unsigned i = 0; has_results && i < step.facts->results; i++) {
        const Operand *operand = step.facts->operands[i];
        if (operand->kind != OPERAND_REGISTER || operand->is_synthetic) continue;
        fprintf(out, "  %s = ", say_register(step.run, operand).text);
        print_lanes(out, warp, op->slots[i], operand->type, lanes);
    }
    fputc('\n', out);
    funlockfile(out);
}

void console_after(Console *console, Warp *warp, const Op *op, LaneMask lanes) {
    if (!op->instruction) return;
    if (console->trace) trace(console, warp, op, lanes);
    if (console->debugger.mode != DETACHED) debugger_after(&console->debugger, warp, op, lanes);
}
