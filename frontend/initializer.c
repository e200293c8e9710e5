// Writes an initialiser into its variable's bytes as the grammar meets each value.
#include "frontend/parser.h"

#include "ptx/ir/texture.h"

#include <string.h>

// One report for each initialiser: a table with a wrong shape would give thousands.
static void refuse(Parser *parser, Place place, const char *reason) {
    Declarator *declarator = &parser->declarator;
    if (!declarator->broken) report(parser, place, "%s for '%s'", reason, declarator->symbol->name);
    declarator->broken = true;
}

void initializer_begin(Parser *parser, Place place) {
    Symbol *symbol = parser->declarator.symbol;
    if (symbol->is_external || (symbol->space != SPACE_GLOBAL && symbol->space != SPACE_CONST))
        refuse(parser, place,
               "only .global and .const definitions take an initialiser; there is one");
    // A texture or sampler has only named fields.
    if (type_info[symbol->type].kind == KIND_OPAQUE) parser->declarator.broken = true;
}

static void count_element(Parser *parser, Place place) {
    Declarator *declarator = &parser->declarator;
    if (!declarator->depth) return;
    unsigned level = declarator->depth - 1;
    uint64_t count = ++declarator->counts[level];
    if (!declarator->extents[level])
        declarator->symbol->bytes = count * declarator->strides[level];
    else if (count > declarator->extents[level])
        refuse(parser, place, "too many values");
    if (declarator->symbol->bytes > MAX_VARIABLE_BYTES) refuse(parser, place, "too many values");
}

void initializer_open(Parser *parser, Place place) {
    Declarator *declarator = &parser->declarator;
    if (declarator->depth == declarator->rank) refuse(parser, place, "too many braces");
    if (declarator->broken) return;
    count_element(parser, place);
    declarator->counts[declarator->depth++] = 0;
}

void initializer_close(Parser *parser) {
    if (!parser->declarator.broken) parser->declarator.depth--;
}

static void add_address(Parser *parser, Operand value, uint64_t at) {
    Symbol *symbol = parser->declarator.symbol;
    // A variable may hold its own address, though it is not yet in scope.
    Symbol *target = value.name->text == symbol->name ? symbol : name_lookup(parser, value.name);
    unsigned bytes = type_bytes(symbol->type);
    if (!target) {
        report(parser, value.place, "'%s' is not declared", value.name->text);
    } else if (target->kind != SYMBOL_FUNCTION && target->space != SPACE_GLOBAL &&
               target->space != SPACE_CONST) {
        refuse(parser, value.place, "only functions, .global and .const variables have an address");
    } else if (type_is_float(symbol->type) || value.negated || value.minus || value.indexed ||
               (!value.mask_byte &&
                bytes < (target->space == SPACE_GLOBAL || value.generic ? 8u : 4u))) {
        refuse(parser, value.place, "this address does not fit the type given");
    } else {
        if (target->function) target->function->address_taken = true;
        Relocation relocation = {.target = target,
                                 .at = at,
                                 .addend = value.value,
                                 .bytes = (uint8_t)(value.mask_byte ? 1 : MIN(bytes, 8)),
                                 .shift =
                                     (uint8_t)(value.mask_byte ? 8 * (value.mask_byte - 1) : 0),
                                 .generic = value.generic};
        LIST_ADD(parser->arena, symbol->relocations, relocation);
    }
}

static Type type_taken(Type declared, const Operand *value) {
    if (is_integer(value)) return declared;
    return declared == TYPE_B32 ? TYPE_F32 : declared == TYPE_B64 ? TYPE_F64 : declared;
}

void initializer_value(Parser *parser, Operand value) {
    Declarator *declarator = &parser->declarator;
    Symbol *symbol = declarator->symbol;
    if (declarator->depth != declarator->rank) refuse(parser, value.place, "braces are missing");
    if (!declarator->broken) count_element(parser, value.place);
    if (declarator->broken || value.kind == OPERAND_INVALID) return;

    uint64_t at = 0;
    for (unsigned i = 0; i < declarator->rank; i++)
        at += (declarator->counts[i] - 1) * declarator->strides[i];
    unsigned bytes = type_bytes(symbol->type);
    if (at + bytes > MAX_INITIALIZER_BYTES)
        give_up(parser, value.place, "an initialiser may cover at most %d bytes",
                MAX_INITIALIZER_BYTES);
    if (value.kind == OPERAND_NAME) {
        add_address(parser, value, at);
    } else if (!is_literal(&value)) {
        refuse(parser, value.place, "expected a constant");
    } else if (constant_to_type(parser, &value, type_taken(symbol->type, &value))) {
        while (symbol->initial.capacity < at + bytes)
            symbol->initial.items =
                list_enlarge(parser->arena, symbol->initial.items, &symbol->initial.capacity, 1);
        symbol->initial.count = (uint32_t)(at + bytes);
        memcpy(symbol->initial.items + at, &value.value, MIN(bytes, sizeof value.value));
    } else {
        declarator->broken = true;
    }
}

static int word_among(const Operand *value, const char *const *words, int count) {
    while (count-- > 0)
        if (value->kind == OPERAND_NAME && !strcmp(value->name->text, words[count])) break;
    return count;
}

// Binding a texture gives its size and format, so only the fields about sampling are kept.
void initializer_field(Parser *parser, Operand name, Operand value) {
    static const char *const fields[] = {"addr_mode_0",
                                         "addr_mode_1",
                                         "addr_mode_2",
                                         "filter_mode",
                                         "normalized_coords",
                                         "force_unnormalized_coords",
                                         "width",
                                         "height",
                                         "depth",
                                         "channel_data_type",
                                         "channel_order",
                                         "array_size",
                                         "num_mipmap_levels",
                                         "num_samples",
                                         "memory_layout"};
    static const char *const modes[] = {"wrap", "mirror", "clamp_ogl", "clamp_to_edge",
                                        "clamp_to_border"};
    static const char *const filters[] = {"nearest", "linear"};
    const Symbol *symbol = parser->declarator.symbol;
    int field = word_among(&name, fields, COUNT_OF(fields));
    int choice = field < 3            ? word_among(&value, modes, COUNT_OF(modes))
                 : field == 3         ? word_among(&value, filters, COUNT_OF(filters))
                 : is_integer(&value) ? value.value != 0
                                      : -1;
    if (type_info[symbol->type].kind != KIND_OPAQUE || symbol->space != SPACE_GLOBAL || field < 0) {
        report(parser, name.place, "'%s' has no field '%s'", symbol->name, name.name->text);
        return;
    }
    Texture *texture = (Texture *)symbol->initial.items;
    if (choice < 0)
        report(parser, value.place, "this is not a value of '%s'", name.name->text);
    else if (field < 3)
        texture->sampler.address[field] = (AddressMode)choice;
    else if (field == 3)
        texture->sampler.filter = (Filter)choice;
    else if (field == 4)
        texture->normalized_coordinates = choice;
    else if (field == 5)
        texture->sampler.forces_unnormalized = choice;
}
