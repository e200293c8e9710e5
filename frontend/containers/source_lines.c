// The PTX in a cubin has an empty line where each .loc was. But .nv_debug_line_sass gives the line
// of PTX for each address of the machine code, and .debug_line gives the source line for it.
#include "frontend/containers/containers.h"

#include "frontend/containers/line_tables.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    uint32_t text, ptx_line;
    uint32_t order; // of its machine code, of which the first counts
    const LineRow *source;
} LineMatch;

typedef struct {
    Arena *scratch;
    Module *module;
    const TextHolder *holder;
    LineRows sources;
    const LineRow **by_address; // those rows again
    const Inlining **inlinings; // of each of them
    const LineUnit **units;     // of each text
    LIST(LineMatch) matches;
} LineJoin;

static int compare(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

static int compare_addresses(CodeAddress a, CodeAddress b) {
    return compare(a.symbol, b.symbol) ?: compare(a.offset, b.offset);
}

// Of several rows for one address, the last is the innermost of its inlined calls.
static int by_address(const void *left, const void *right) {
    const LineRow *a = *(const LineRow *const *)left, *b = *(const LineRow *const *)right;
    return compare_addresses(a->address, b->address) ?: compare(!!a->line, !!b->line) ?: (a > b) - (a < b);
}

static int by_ptx_line(const void *left, const void *right) {
    const LineMatch *a = left, *b = right;
    return compare(a->text, b->text) ?: compare(a->ptx_line, b->ptx_line);
}

static int by_ptx_line_and_order(const void *left, const void *right) {
    return by_ptx_line(left, right)
               ?: compare(((const LineMatch *)left)->order, ((const LineMatch *)right)->order);
}

static const LineRow *source_at(const LineJoin *join, CodeAddress address) {
    size_t low = 0, high = join->sources.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_addresses(join->by_address[middle]->address, address) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const LineRow *row = low ? join->by_address[low - 1] : NULL;
    return row && row->line && address.symbol && row->address.symbol == address.symbol ? row : NULL;
}

// The table of a cubin that may be linked names the section of its PTX as its file.
static const EmbeddedText *text_of(const TextHolder *holder, const LineUnit *unit) {
    FOR_EACH (text, holder->texts)
        if (!strcmp(text->section, unit->files.count ? unit->files.items->name : PTX_SECTION))
            return text;
    return NULL;
}

static void add_files(LineJoin *join, uint32_t text, const LineUnit *unit) {
    Arena *arena = &join->module->arena;
    join->units[text] = unit;
    FOR_EACH (file, unit->files) {
        char path[4096];
        snprintf(path, sizeof path, "%s%s%s", file->folder, *file->folder ? "/" : "", file->name);
        LIST_ADD(arena, join->module->files,
                 (SourceFile){text, (uint32_t)(file - unit->files.items) + 1,
                              arena_text(arena, path, strlen(path))});
    }
}

static void match_rows(LineJoin *join, LineRows ptx_rows) {
    const EmbeddedText *text = NULL;
    for (uint32_t i = 0; i + 1 < ptx_rows.count; i++) {
        const LineRow *row = &ptx_rows.items[i], *source = source_at(join, row->address);
        if (!i || row->unit != row[-1].unit) text = text_of(join->holder, row->unit);
        if (!text || !source || !row->line || !compare_addresses(row->address, row[1].address))
            continue;
        if (!join->units[text->text]) add_files(join, text->text, source->unit);
        if (join->units[text->text] == source->unit)
            LIST_ADD(join->scratch, join->matches, (LineMatch){text->text, row->line, i, source});
    }
}

static SourceLine line_of(const LineJoin *join, const LineRow *row) {
    return (SourceLine){row->file, row->line, join->inlinings[row - join->sources.items]};
}

// nvlink joins the names of its units without changing their offsets, so those of a later unit
// cannot be found.
static const DebugString *inlined_name(const LineJoin *join, DebugString *names,
                                       const LineRow *row) {
    uint64_t offset = row->unit->names_offset + row->name_offset;
    if ((!row->unit->is_first && !row->unit->names_offset) || offset >= names->bytes.count)
        return NULL;
    DebugString *name = NEW(&join->module->arena, DebugString);
    name->bytes.items = names->bytes.items + offset;
    name->bytes.count = names->bytes.count - (uint32_t)offset;
    return name;
}

static void link_inlined_calls(LineJoin *join) {
    Arena *arena = &join->module->arena;
    const CubinSection *strings = cubin_section(join->holder->cubin, ".debug_str");
    DebugString names = {0};
    if (strings) {
        names.bytes.count = (uint32_t)cursor_left(&strings->bytes);
        names.bytes.items = arena_copy(arena, strings->bytes.at, names.bytes.count);
    }
    for (uint32_t i = 0; i < join->sources.count; i++) {
        const LineRow *row = &join->sources.items[i];
        if (!row->caller) continue;
        Inlining *inlining = NEW(arena, Inlining);
        *inlining = (Inlining){line_of(join, &join->sources.items[row->caller - 1]),
                               inlined_name(join, &names, row)};
        join->inlinings[i] = inlining;
    }
}

static const LineRow *source_of(const LineJoin *join, uint32_t text,
                                const Instruction *instruction) {
    const LineMatch *match =
        bsearch(&(LineMatch){text, instruction->place.line}, join->matches.items,
                join->matches.count, sizeof *match, by_ptx_line);
    return match ? match->source : NULL;
}

static bool follows_empty_line(const Module *module, const Instruction *instruction) {
    uint32_t start = instruction[-1].place.offset, end = instruction->place.offset;
    return start < end && memmem(module->text + start, end - start, "\n\n", 2);
}

// Instructions with no empty line between them had one .loc. So one that ptxas has folded away
// takes the line of a neighbour, and has none where they have all been folded.
static void place_function(const LineJoin *join, Function *function) {
    uint32_t text = module_text_at(join->module, function->instructions.items->place);
    Instruction *end = function->instructions.items + function->instructions.count;
    for (Instruction *first = function->instructions.items, *next; first < end; first = next) {
        const LineRow *source = source_of(join, text, first);
        for (next = first + 1; next < end && !follows_empty_line(join->module, next); next++)
            if (!source) source = source_of(join, text, next);
        for (Instruction *at = first; source && at < next; at++) {
            source = source_of(join, text, at) ?: source;
            at->source = line_of(join, source);
        }
    }
}

void add_source_lines(Arena *scratch, const TextHolder *holder, Module *module) {
    LineJoin join = {scratch, module, holder,
                     read_line_table(scratch, holder->cubin, ".debug_line")};
    uint32_t count = join.sources.count;
    if (!count) return;
    join.by_address = NEW_ARRAY(scratch, const LineRow *, count);
    join.inlinings = NEW_ARRAY(scratch, const Inlining *, count);
    join.units = NEW_ARRAY(scratch, const LineUnit *, module->texts.count);
    for (uint32_t i = 0; i < count; i++) join.by_address[i] = &join.sources.items[i];
    qsort(join.by_address, count, sizeof(const LineRow *), by_address);
    match_rows(&join, read_line_table(scratch, holder->cubin, ".nv_debug_line_sass"));
    if (!join.matches.count) return;

    qsort(join.matches.items, join.matches.count, sizeof(LineMatch), by_ptx_line_and_order);
    uint32_t kept = 1;
    FOR_EACH (match, join.matches)
        if (by_ptx_line(match, &join.matches.items[kept - 1])) join.matches.items[kept++] = *match;
    join.matches.count = kept;
    link_inlined_calls(&join);
    FOR_EACH (function, module->functions)
        if ((*function)->instructions.count) place_function(&join, *function);
}
