// The directives of a module and of its functions, and labels.
#include "frontend/parser.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_VERSION_WITH_ADDRESS_SIZE = 23, NEWEST_MAJOR_VERSION = 9, MAX_LABEL_RANGE = 1 << 20 };

static bool is(const Name *name, const char *text) { return !strcmp(name->text, text); }

void directive_version(Parser *parser, const char *text, Place place) {
    char *point;
    unsigned long major = strtoul(text, &point, 10), minor = strtoul(point + 1, NULL, 10);
    if (major < 1 || major > NEWEST_MAJOR_VERSION || minor > 9)
        give_up(parser, place, "Heddle reads PTX ISA 1.0 to %d.x, not %s", NEWEST_MAJOR_VERSION,
                text);
    parser->header.version = (unsigned)(10 * major + minor);
    parser->module->version = MAX(parser->module->version, parser->header.version);
}

void directive_target(Parser *parser, Name *name, Place place) {
    if (!fnmatch("@(sm|compute)_[1-9][0-9]?([0-9])?([af])", name->text, FNM_EXTMATCH)) {
        char *suffix;
        unsigned sm = (unsigned)strtoul(strchr(name->text, '_') + 1, &suffix, 10);
        parser->header.target = MAX(parser->header.target, sm);
        parser->header.has_suffix |= *suffix != '\0';
        parser->module->target = MAX(parser->module->target, sm);
    } else if (is(name, "debug")) {
        parser->header.is_for_debugging = true;
    } else if (!is(name, "texmode_unified") && !is(name, "texmode_independent") &&
               !is(name, "map_f64_to_f32")) {
        give_up(parser, place, "Heddle does not know the target '%s'", name->text);
    }
}

void directive_address_size(Parser *parser, Operand bits) {
    if (bits.value != 64)
        give_up(parser, bits.place,
                "Heddle runs only modules with 64-bit pointers (.address_size 64)");
    parser->header.has_address_size = true;
}

void directive_file(Parser *parser, Operand index, Name *name) {
    uint32_t number = (uint32_t)whole_number(parser, index, 0, UINT32_MAX, "a file index");
    LIST_ADD(parser->arena, parser->module->files,
             (SourceFile){parser->header.text, number, name->text});
}

static Symbol *device_function(Parser *parser, Operand name) {
    Symbol *symbol = name_lookup(parser, name.name);
    if (symbol && symbol->kind == SYMBOL_FUNCTION && !symbol->function->is_kernel) return symbol;
    report(parser, name.place, "'%s' is not a declared device function", name.name->text);
    return NULL;
}

void directive_alias(Parser *parser, Operand alias, Operand original) {
    Symbol *from = device_function(parser, alias), *to = device_function(parser, original);
    if (!from || !to) return;
    if (from->function->is_defined) report(parser, alias.place, "an alias cannot have a body");
    to->function->address_taken |= from->function->address_taken;
    from->function = to->function;
}

static Dim3 extent_of(Parser *parser, Operands values) {
    uint32_t sizes[] = {1, 1, 1};
    for (uint32_t i = 0; i < values.count; i++)
        sizes[i] = (uint32_t)whole_number(parser, values.items[i], 1, 1 << 16, "a size");
    return (Dim3){sizes[0], sizes[1], sizes[2]};
}

void directive_tuning(Parser *parser, Name *directive, Operands values, Place place) {
    static const struct {
        const char *name;
        uint32_t most_values;
    } known[] = {
        {".maxntid", 3},         {".reqntid", 3},
        {".maxnreg", 1},         {".minnctapersm", 1},
        {".maxnctapersm", 1},    {".noreturn", 0},
        {".abi_preserve", 1},    {".abi_preserve_control", 1},
        {".maxclusterrank", 1},  {".reqnctapercluster", 3},
        {".explicitcluster", 0}, {".blocksareclusters", 0},
    };
    size_t row = 0;
    while (row < COUNT_OF(known) && !is(directive, known[row].name)) row++;
    if (row == COUNT_OF(known)) {
        report(parser, place, "'%s' is not a directive of a function", directive->text);
        return;
    }
    uint32_t most = known[row].most_values;
    if (values.count > most || (most && !values.count)) {
        report(parser, place, "%s takes %s", directive->text,
               most == 3 ? "one to three numbers"
               : most    ? "one number"
                         : "no numbers");
        return;
    }
    Function *function = parser->function;
    if (parser->in_prototype) return;
    function->needs_explicit_cluster |= is(directive, ".explicitcluster");
    function->blocks_are_clusters |= is(directive, ".blocksareclusters");
    if (is(directive, ".reqnctapercluster")) function->required_cluster = extent_of(parser, values);
    if (is(directive, ".maxclusterrank"))
        function->max_cluster_blocks = extent_of(parser, values).x;
    if (is(directive, ".maxntid")) function->max_threads = extent_of(parser, values);
    if (is(directive, ".reqntid")) function->required_threads = extent_of(parser, values);
    if (is(directive, ".maxnreg")) function->max_registers = extent_of(parser, values).x;
    if (is(directive, ".minnctapersm")) function->min_blocks = extent_of(parser, values).x;
}

void function_lacks(Parser *parser, const char *what, Place place) {
    Function *function = parser->function;
    if (!function || function->not_built) return;
    function->not_built = what;
    function->not_built_place = place;
}

void function_begin(Parser *parser, bool is_kernel, Place place) {
    if (!parser->header.target)
        give_up(parser, place, "the .target directive names no architecture");
    // Older PTX cannot say; there the registers of its addresses show it.
    if (!parser->header.has_address_size &&
        parser->header.version >= FIRST_VERSION_WITH_ADDRESS_SIZE)
        give_up(parser, place,
                "Heddle runs only modules with 64-bit pointers; add .address_size 64");
    Body *outer = parser->function ? NEW(parser->scratch, Body) : NULL;
    if (outer) *outer = parser->body;
    parser->body = (Body){.carry_register = NO_REGISTER,
                          .linkage = parser->linkage,
                          .outer_function = parser->function,
                          .outer = outer};
    parser->function = NEW(parser->arena, Function);
    *parser->function = (Function){.is_kernel = is_kernel,
                                   .is_for_debugging = parser->header.is_for_debugging,
                                   .frame_alignment = 16};
    parser->linkage = LINKAGE_NONE;
    scope_open(parser);
}

static bool same_sizes(const Symbols *a, const Symbols *b) {
    if (a->count != b->count) return false;
    for (uint32_t i = 0; i < a->count; i++)
        if (a->items[i]->bytes != b->items[i]->bytes) return false;
    return true;
}

void directive_pragma(Parser *parser, const Name *text) {
    if (strcmp(text->text, "nounroll") != 0) return;
    if (!parser->function)
        parser->forbids_all_unrolling = true;
    else if (!parser->function->instructions.count)
        parser->function->forbids_unrolling = true;
    else
        parser->forbids_unrolling = true;
}

// Calls that came before the definition hold the first declaration's Function, so that one is kept.
void function_declare(Parser *parser, Operand name, bool has_body) {
    Function *function = parser->function;
    function->name = name.name->text;
    function->place = name.place;
    function->is_defined = has_body;
    Linkage linkage = parser->body.linkage;
    Symbol *symbol = name_declared(parser, name.name, parser->scope->parent, linkage);
    if (!symbol) {
        symbol = NEW(parser->arena, Symbol);
        *symbol = (Symbol){function->name, SYMBOL_FUNCTION, name.place, .function = function,
                           .is_weak = linkage == LINKAGE_WEAK};
        if (linkage) name.name->exported = symbol;
        name_bind(parser, name.name, symbol, parser->scope->parent);
        function->index = parser->module->functions.count;
        LIST_ADD(parser->arena, parser->module->functions, function);
        return;
    }
    Function *earlier = symbol->function;
    bool gives_way = earlier && earlier->is_defined && linkage == LINKAGE_WEAK;
    if (!earlier || (earlier->is_defined && has_body && !gives_way && !symbol->is_weak)) {
        Place place = earlier ? earlier->place : symbol->place;
        report(parser, name.place, "'%s' is already defined on line %u of %s", symbol->name,
               place.line, module_text_name(parser->module, place));
    } else if (earlier->is_kernel != function->is_kernel ||
               !same_sizes(&earlier->parameters, &function->parameters) ||
               !same_sizes(&earlier->results, &function->results)) {
        report(parser, name.place, "'%s' does not match its declaration on line %u", symbol->name,
               symbol->place.line);
    } else if (has_body && !gives_way) {
        symbol->is_weak = linkage == LINKAGE_WEAK;
        function->index = earlier->index;
        function->address_taken = earlier->address_taken;
        *earlier = *function;
        parser->function = earlier;
    }
}

void function_end(Parser *parser) {
    store_wide_results(parser);
    scope_close(parser);
    parser->function = parser->body.outer_function;
    if (parser->function) parser->body = *parser->body.outer;
}

void abandon_statement(Parser *parser) {
    parser->in_prototype = false;
    if (parser->body.outer_function) function_end(parser);
}

Symbol *declare_label(Parser *parser, Operand name, SymbolKind kind) {
    const Symbol *earlier = name_in_scope(name.name, parser->scope);
    if (earlier)
        report(parser, name.place, "'%s' is already declared on line %u", earlier->name,
               earlier->place.line);
    Symbol *label = NEW(parser->arena, Symbol);
    *label =
        (Symbol){name.name->text, kind, name.place, .index = parser->function->instructions.count};
    name_bind(parser, name.name, label, parser->scope);
    return label;
}

void declare_label_list(Parser *parser, Operand name, Operands labels) {
    Operand kept = group(parser, OPERAND_LIST, labels, name.place);
    Symbol *list = declare_label(parser, name, SYMBOL_LABEL_LIST);
    list->labels = (Operands){kept.items, kept.index, kept.index};
    FOR_EACH (label, list->labels) label_use(parser, label);
}

void add_label_range(Parser *parser, Operands *labels, Operand stem, Operand count) {
    uint64_t total = whole_number(parser, count, 1, MAX_LABEL_RANGE, "the number of labels");
    // Every label takes up text, so a short file cannot ask for a long list.
    if ((labels->count + total) * stem.name->length > parser->module->text_bytes)
        give_up(parser, count.place, "the module does not have this many labels");
    size_t room = stem.name->length + 24;
    char *text = arena_alloc(parser->scratch, room);
    for (unsigned i = 0; i < total; i++) {
        Operand label = stem;
        label.name =
            name_intern(parser, text, (size_t)snprintf(text, room, "%s%u", stem.name->text, i));
        LIST_ADD(parser->scratch, *labels, label);
    }
}
