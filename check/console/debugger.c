// When the debugger stops.
#include "check/console/parts.h"

static void pause_at(Debugger *debugger, Warp *warp, const Op *op, LaneMask lanes) {
    debugger->block = warp->block->number;
    debugger->warp = warp->index;
    if (!(lanes >> debugger->lane & 1) && lanes) debugger->lane = lowest_bit(lanes);
    Pause pause = {debugger, warp, op, lanes};
    show_position(&pause);
    take_commands(&pause);
}

static bool has_stepped_enough(Debugger *debugger, const Warp *warp) {
    if (debugger->mode == RUNNING) return false;
    if (debugger->block != UINT64_MAX &&
        (debugger->block != warp->block->number || debugger->warp != warp->index))
        return false;
    if (debugger->mode != STEPPING_LINE) return !debugger->steps_left || !--debugger->steps_left;
    SourceFrame now = module_source(warp->launch->program->image->module, warp->pc->instruction);
    return !debugger->left_line.file || (now.file && (now.file != debugger->left_line.file ||
                                                      now.line != debugger->left_line.line));
}

// A warp stops when it comes to a line from another, or back to it, not at each instruction of it.
static const Stop *breakpoint_at(const Debugger *debugger, const Warp *warp) {
    const Module *module = warp->launch->program->image->module;
    const Op *before = shadow_of(warp)->last_op;
    for (const Stop *stop = debugger->stops; stop < debugger->stops + debugger->stop_count; stop++)
        if (stop->number && !stop->is_watch &&
            lines_hold(&stop->lines, module, warp->pc->instruction) &&
            (!before || before >= warp->pc ||
             !lines_hold(&stop->lines, module, before->instruction)))
            return stop;
    return NULL;
}

void debugger_before(Debugger *debugger, Warp *warp) {
    const Stop *stop = breakpoint_at(debugger, warp);
    if (stop) fprintf(debugger->out, "Breakpoint %u.\n", stop->number);
    if (stop || has_stepped_enough(debugger, warp))
        pause_at(debugger, warp, warp->pc, warp->active);
}

static bool watch_has_changed(Debugger *debugger, const Warp *warp, Stop *stop) {
    uint64_t bits;
    if (!stop->number || !stop->is_watch) return false;
    Spot spot = stop->spot;
    spot.owner = NULL;
    FOR_PEERS (peer, warp->block)
        if ((*peer)->number == stop->block) spot.owner = *peer;
    if ((spot.space == SPACE_SHARED && !spot.owner) || !read_spot(warp, spot, stop->type, &bits) ||
        bits == stop->bits)
        return false;
    fprintf(debugger->out, "Watch %u: %s has become %s.\n", stop->number,
            say_value(stop->type, stop->bits).text, say_value(stop->type, bits).text);
    stop->bits = bits;
    return true;
}

static bool shows_new_findings(Debugger *debugger, const Run *run) {
    uint32_t counts[] = {run->launch->finding_count, run->verdict->findings.count};
    Finding *const *lists[] = {run->launch->findings, run->verdict->findings.items};
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (uint32_t *seen = &debugger->findings_seen[i]; *seen < counts[i]; ++*seen) {
            const Finding *finding = lists[i][*seen];
            any = !debugger->ignores_findings;
            if (any)
                fprintf(debugger->out, "Finding: %s: %s\n", finding_names[finding->kind],
                        say_plainly(finding->message).text);
        }
    return any;
}

void debugger_after(Debugger *debugger, Warp *warp, const Op *op, LaneMask lanes) {
    WarpShadow *own = shadow_of(warp);
    own->last_op = op;
    bool stops = shows_new_findings(debugger, own->run);
    for (unsigned i = 0; i < debugger->stop_count; i++)
        stops |= watch_has_changed(debugger, warp, &debugger->stops[i]);
    if (stops) fputs("It has just run:\n", debugger->out), pause_at(debugger, warp, op, lanes);
    if (!warp->live && debugger->mode != RUNNING && debugger->mode != DETACHED &&
        debugger->block == warp->block->number && debugger->warp == warp->index) {
        fputs("The warp has ended.\n", debugger->out);
        debugger->mode = STEPPING, debugger->steps_left = 0, debugger->block = UINT64_MAX;
    }
}
