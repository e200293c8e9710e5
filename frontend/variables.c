// Declarations of registers, variables and parameters, and where each one is stored.
#include "frontend/parser.h"

#include "ptx/ir/texture.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_ALIGNMENT = 1 << 16 };

void declaration_begin(Parser *parser, Space space) {
    parser->declaration = (Declaration){.space = space, .vector = 1, .linkage = parser->linkage};
    parser->linkage = LINKAGE_NONE;
}

void declaration_align(Parser *parser, Operand alignment) {
    uint64_t bytes = whole_number(parser, alignment, 1, MAX_ALIGNMENT, "an alignment");
    if (!is_power_of_two(bytes))
        report(parser, alignment.place, "an alignment must be a power of two");
    else if (!parser->declaration.after_ptr)
        parser->declaration.alignment = (uint32_t)bytes;
}

void declaration_attribute(Parser *parser, Name *attribute, Place place) {
    if (!strcmp(attribute->text, ".managed"))
        parser->declaration.is_managed = true;
    else if (strcmp(attribute->text, ".unified") != 0)
        report(parser, place, "'%s' is not an attribute", attribute->text);
}

void declarator_begin(Parser *parser, Operand name) {
    const Declaration *declaration = &parser->declaration;
    const char *text = name.name ? name.name->text : "_";
    if (strchr(text, '.')) report(parser, name.place, "a name cannot contain '.'");
    if (!declaration->type) give_up(parser, name.place, "'%s' needs a type", text);
    if (!type_info[declaration->type].fundamental)
        report(parser, name.place, "a variable cannot have the type .%s; use .b%u",
               type_info[declaration->type].name, type_bits(declaration->type));
    if (declaration->type == TYPE_PRED &&
        (declaration->space != SPACE_REG || declaration->vector > 1))
        report(parser, name.place, "a predicate must be a scalar register");
    unsigned element_bytes = type_bytes(declaration->type) * declaration->vector;
    if (element_bytes > 16) report(parser, name.place, "a vector cannot exceed 128 bits");

    Symbol *symbol = NEW(parser->arena, Symbol);
    *symbol = (Symbol){.name = text,
                       .kind = declaration->space == SPACE_REG ? SYMBOL_REGISTER : SYMBOL_VARIABLE,
                       .place = name.place,
                       .space = declaration->space,
                       .type = declaration->type,
                       .vector = declaration->vector,
                       .is_external = declaration->linkage == LINKAGE_EXTERN,
                       .is_weak = declaration->linkage == LINKAGE_WEAK,
                       .is_managed = declaration->is_managed,
                       .is_static = !parser->function && (declaration->space == SPACE_REG ||
                                                          declaration->space == SPACE_LOCAL),
                       .alignment = MAX(declaration->alignment, element_bytes),
                       .bytes = element_bytes};
    // `.tex .u32` is how old PTX declares a texture.
    if (symbol->space == SPACE_TEX)
        symbol->space = SPACE_GLOBAL, symbol->type = TYPE_TEXREF, symbol->alignment = 8;
    parser->declarator = (Declarator){.symbol = symbol};
}

static void make_opaque(Parser *parser, Symbol *symbol) {
    if (symbol->is_array)
        report(parser, symbol->place, "textures and surfaces cannot form an array");
    Texture *texture = NEW(parser->arena, Texture);
    *texture = texture_unbound(symbol->type);
    symbol->initial.items = (uint8_t *)texture;
    symbol->bytes = symbol->initial.count = symbol->initial.capacity = sizeof *texture;
}

void declarator_dimension(Parser *parser, const Operand *extent, Place place) {
    Declarator *declarator = &parser->declarator;
    if (declarator->rank == MAX_DIMENSIONS)
        give_up(parser, place, "an array may have at most %d dimensions", MAX_DIMENSIONS);
    if (declarator->symbol->kind == SYMBOL_REGISTER)
        report(parser, place, "registers cannot form an array");
    if (!extent && declarator->rank) report(parser, place, "only the first size may be left out");
    declarator->symbol->is_array = true;
    uint64_t least = declarator->rank > 0;
    declarator->extents[declarator->rank++] =
        extent ? whole_number(parser, *extent, least, MAX_VARIABLE_BYTES, "an array's size")
               : least;
}

void declarator_shape(Parser *parser) {
    Declarator *declarator = &parser->declarator;
    Symbol *symbol = declarator->symbol;
    if (symbol->vector > 1) declarator->extents[declarator->rank++] = symbol->vector;
    symbol->bytes = type_bytes(symbol->type);
    for (unsigned i = declarator->rank; i-- > 0;) {
        declarator->strides[i] = symbol->bytes;
        if (declarator->extents[i] > MAX_VARIABLE_BYTES / symbol->bytes)
            give_up(parser, symbol->place, "'%s' is larger than the limit of %" PRIu64 " bytes",
                    symbol->name, MAX_VARIABLE_BYTES);
        symbol->bytes *= declarator->extents[i];
    }
    if (symbol->space == SPACE_GLOBAL && type_info[symbol->type].kind == KIND_OPAQUE)
        make_opaque(parser, symbol);
}

uint32_t new_register(Parser *parser, Type type) {
    LIST_ADD(parser->arena, parser->function->registers, type);
    return parser->function->registers.count - 1;
}

static uint64_t reserve(Parser *parser, Symbol *symbol, uint64_t used, uint64_t limit,
                        const char *what) {
    symbol->offset = round_up(used, symbol->alignment);
    if (symbol->offset + symbol->bytes > limit)
        give_up(parser, symbol->place, "'%s' takes %s past the limit of %" PRIu64 " bytes",
                symbol->name, what, limit);
    return symbol->offset + symbol->bytes;
}

static void place_on_stack(Parser *parser, Symbol *symbol) {
    Function *function = parser->function;
    parser->body.frame_top =
        (uint32_t)reserve(parser, symbol, parser->body.frame_top, MAX_FRAME_BYTES, "local memory");
    // The arguments of one call may reuse the room of another's; local variables keep theirs.
    if (symbol->space == SPACE_LOCAL) parser->body.frame_floor = parser->body.frame_top;
    function->frame_bytes = MAX(function->frame_bytes, parser->body.frame_top);
    function->frame_alignment = MAX(function->frame_alignment, symbol->alignment);
    if (!function->is_kernel) return;
    LIST_ADD(parser->scratch, parser->statics.kernels_variables, symbol);
    parser->statics.alignment = MAX(parser->statics.alignment, symbol->alignment);
}

static void place_constant(Parser *parser, Symbol *symbol) {
    Module *module = parser->module;
    if (symbol->space == SPACE_CONST && !symbol->is_external)
        module->constant_bytes =
            reserve(parser, symbol, module->constant_bytes, MAX_CONSTANT_BYTES, "constant memory");
}

void give_storage(Parser *parser, Symbol *symbol) {
    Function *function = parser->function;
    if (symbol->kind == SYMBOL_REGISTER) {
        // A .b128 register is two of .b64.
        bool halved = symbol->type == TYPE_B128;
        Type type = halved ? TYPE_B64 : symbol->type;
        unsigned count = (unsigned)symbol->vector << halved;
        if (symbol->is_static) return static_registers_add(parser, symbol, type, count);
        symbol->index = function->registers.count;
        while (count--) new_register(parser, type);
    } else if (symbol->is_static) {
        parser->statics.local_bytes = (uint32_t)reserve(parser, symbol, parser->statics.local_bytes,
                                                        MAX_FRAME_BYTES, "local memory");
    } else if (symbol->is_kernel_parameter) {
        function->parameter_bytes =
            (uint32_t)reserve(parser, symbol, function->parameter_bytes, MAX_PARAMETER_BYTES,
                              "the kernel's parameters");
    } else if (symbol_is_on_stack(symbol)) {
        place_on_stack(parser, symbol);
    } else {
        place_constant(parser, symbol);
        symbol->index = parser->module->variables.count;
        LIST_ADD(parser->arena, parser->module->variables, symbol);
    }
}

static bool is_in_its_scope(Parser *parser, const Symbol *symbol) {
    bool belongs_inside =
        symbol->is_static ? parser->header.version >= 30 : symbol_is_on_stack(symbol);
    if (parser->function || !belongs_inside) return true;
    report(parser, symbol->place, "a .%s variable must be inside a function",
           space_names[symbol->space]);
    return false;
}

static void redeclare(Parser *parser, Symbol *earlier, const Symbol *symbol) {
    if (earlier->kind != SYMBOL_VARIABLE || earlier->space != symbol->space ||
        !(earlier->is_external || symbol->is_external || earlier->is_weak || symbol->is_weak)) {
        report(parser, symbol->place, "'%s' is already declared on line %u of %s", symbol->name,
               earlier->place.line, module_text_name(parser->module, earlier->place));
    } else if (!symbol->is_external &&
               (earlier->is_external ||
                (earlier->is_weak && (!symbol->is_weak || symbol->bytes > earlier->bytes)))) {
        uint32_t index = earlier->index;
        *earlier = *symbol;
        earlier->index = index;
        place_constant(parser, earlier);
    }
}

static void add_to_scope(Parser *parser, Name *name, Symbol *symbol) {
    // Every unsized .extern .shared array names the dynamic part, each with its own alignment.
    Linkage linkage = symbol->space == SPACE_SHARED && !symbol->bytes ? LINKAGE_NONE
                                                                      : parser->declaration.linkage;
    Symbol *earlier = name ? name_declared(parser, name, parser->scope, linkage) : NULL;
    if (earlier) {
        redeclare(parser, earlier, symbol);
        return;
    }
    give_storage(parser, symbol);
    if (name) name_bind(parser, name, symbol, parser->scope);
    if (name && linkage) name->exported = symbol;
}

void declare_variable(Parser *parser, Operand name) {
    Symbol *symbol = parser->declarator.symbol;
    if (!symbol->bytes && !symbol->is_external)
        report(parser, name.place, "'%s' needs a size", symbol->name);
    if (is_in_its_scope(parser, symbol)) add_to_scope(parser, name.name, symbol);
}

void declare_parameter(Parser *parser, Operand name, bool is_result) {
    if (parser->in_prototype) return;
    Function *function = parser->function;
    Symbol *symbol = parser->declarator.symbol;
    if (symbol->space != SPACE_PARAM && (function->is_kernel || symbol->space != SPACE_REG))
        give_up(parser, name.place, "a parameter cannot be in the .%s space",
                space_names[symbol->space]);
    Symbols *list = is_result ? &function->results : &function->parameters;
    if ((!symbol->bytes && (function->is_kernel || is_result)) || ends_without_size(list))
        report(parser, name.place, "only the last parameter of a device function may have no size");
    symbol->is_kernel_parameter = function->is_kernel;
    add_to_scope(parser, name.name, symbol);
    if (symbol->kind == SYMBOL_REGISTER && (symbol->vector > 1 || symbol->type == TYPE_B128) &&
        name.name && !parser->errors)
        symbol = wide_formal(parser, name, is_result);
    LIST_ADD(parser->arena, *list, symbol);
}

void declare_range(Parser *parser, Operand name, Operand count) {
    declarator_begin(parser, name);
    Symbol *pattern = parser->declarator.symbol;
    uint64_t total = whole_number(parser, count, 0, UINT32_MAX, "the number of variables");
    if (is_in_its_scope(parser, pattern)) name_bind_range(parser, name.name, pattern, total);
}
