// Interned names, and the scopes that give them meanings.
#include "frontend/parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct NameEntry {
    Name *name;
    uint32_t hash;
} NameEntry;

// Compilers number registers in order, so names that differ only in their last letter lie together.
enum { NEIGHBOURS = 16 };

static uint32_t hash_of(const char *text, size_t length) {
    uint32_t hash = 2166136261u; // FNV-1a
    for (size_t i = 0; i + 1 < length; i++) hash = (hash ^ (uint8_t)text[i]) * 16777619u;
    return (hash ^ hash >> 15) * 0x9e3779b1u + (length ? (uint8_t)text[length - 1] : 0);
}

// Without a text, it finds an empty place.
static NameEntry *place_for(Parser *parser, const char *text, size_t length, uint32_t hash) {
    for (uint32_t i = hash;; i += NEIGHBOURS + 1) {
        NameEntry *entry = &parser->names[i & (parser->name_capacity - 1)];
        if (!entry->name || (entry->hash == hash && text && entry->name->length == length &&
                             !memcmp(entry->name->text, text, length)))
            return entry;
    }
}

static void enlarge_table(Parser *parser) {
    const NameEntry *old = parser->names;
    uint32_t old_capacity = parser->name_capacity;
    parser->name_capacity = MAX(1024, 2 * old_capacity);
    parser->names = NEW_ARRAY(parser->scratch, NameEntry, parser->name_capacity);
    for (uint32_t i = 0; i < old_capacity; i++)
        if (old[i].name) *place_for(parser, NULL, 0, old[i].hash) = old[i];
}

Name *name_intern(Parser *parser, const char *text, size_t length) {
    if (parser->name_count >= parser->name_capacity / 3 * 2) enlarge_table(parser);
    uint32_t hash = hash_of(text, length);
    NameEntry *entry = place_for(parser, text, length, hash);
    if (entry->name) return entry->name;

    Name *name = NEW(parser->scratch, Name);
    *entry = (NameEntry){name, hash};
    parser->name_count++;
    *name = (Name){arena_text(parser->arena, text, length), (uint32_t)length};
    size_t stem = length;
    while (stem > 0 && isdigit((unsigned char)text[stem - 1])) stem--;
    if (stem > 0 && stem < length) {
        name->number = strtoull(name->text + stem, NULL, 10);
        name->stem = name_intern(parser, text, stem);
    }
    return name;
}

// Closing a scope touches no names; their stale bindings drop off here.
static Binding *innermost(Binding **chain) {
    while (*chain && (*chain)->scope->closed) *chain = (*chain)->shadowed;
    return *chain;
}

static void bind(Parser *parser, Binding **chain, Binding binding) {
    while (innermost(chain) && (*chain)->scope->depth > binding.scope->depth)
        chain = &(*chain)->shadowed;
    binding.shadowed = *chain;
    *chain = NEW(parser->scratch, Binding);
    **chain = binding;
}

void name_bind(Parser *parser, Name *name, Symbol *symbol, Scope *scope) {
    bind(parser, &name->binding, (Binding){.symbol = symbol, .scope = scope});
}

void name_bind_range(Parser *parser, Name *name, Symbol *pattern, uint64_t count) {
    Binding *earlier = innermost(&name->range);
    if (earlier && earlier->scope == parser->scope)
        report(parser, pattern->place, "'%s<N>' is already declared on line %u", name->text,
               earlier->symbol->place.line);
    bind(parser, &name->range,
         (Binding){.symbol = pattern, .scope = parser->scope, .count = count});
}

Symbol *name_in_scope(Name *name, const Scope *scope) {
    for (Binding *binding = innermost(&name->binding); binding; binding = binding->shadowed)
        if (binding->scope == scope) return binding->symbol;
    return NULL;
}

Symbol *name_declared(Parser *parser, Name *name, Scope *scope, Linkage linkage) {
    Symbol *own = name_in_scope(name, scope);
    if (own && linkage && !name->exported) name->exported = own;
    if (own || !linkage || !name->exported) return own;
    name_bind(parser, name, name->exported, scope);
    return name->exported;
}

static Symbol *member_register(Parser *parser, const Name *name, const Binding *binding) {
    parser->member = *binding->symbol;
    parser->member.name = name->text;
    parser->member.index = binding->number;
    return &parser->member;
}

// A member of a range exists from its first use, so that %r<1000000> costs nothing.
Symbol *name_lookup(Parser *parser, Name *name) {
    Binding *own = innermost(&name->binding);
    Binding *range = name->stem ? innermost(&name->stem->range) : NULL;
    while (range && name->number >= range->count) range = innermost(&range->shadowed);
    if (!range || (own && own->scope->depth >= range->scope->depth))
        return !own ? NULL : own->is_member ? member_register(parser, name, own) : own->symbol;

    bool is_register = range->symbol->kind == SYMBOL_REGISTER;
    Symbol *member = is_register ? &parser->member : NEW(parser->arena, Symbol);
    *member = *range->symbol;
    member->name = name->text;
    give_storage(parser, member);
    parser->body.frame_floor = parser->body.frame_top;
    bind(parser, &name->binding,
         (Binding){is_register ? range->symbol : member, range->scope, .number = member->index,
                   .is_member = is_register});
    return member;
}

void scope_open(Parser *parser) {
    Scope *scope = NEW(parser->scratch, Scope);
    *scope = (Scope){.parent = parser->scope,
                     .depth = parser->scope ? parser->scope->depth + 1 : 0,
                     .first_label_use = parser->label_uses.count,
                     .frame_mark = parser->body.frame_top};
    parser->scope = scope;
}

void label_use(Parser *parser, Operand *operand) {
    LIST_ADD(parser->scratch, parser->label_uses, operand);
}

// A label may be used before it is declared, so its uses wait for the end of their scope.
void scope_close(Parser *parser) {
    Scope *scope = parser->scope;
    uint32_t kept = scope->first_label_use;
    for (uint32_t i = kept; i < parser->label_uses.count; i++) {
        Operand *use = parser->label_uses.items[i];
        const Symbol *label = name_in_scope(use->name, scope);
        if (label && label->kind == SYMBOL_LABEL) {
            use->kind = OPERAND_SYMBOL;
            use->symbol = label;
        } else if (scope->depth == 1) {
            report(parser, use->place, "there is no label '%s' in this function", use->name->text);
        } else {
            parser->label_uses.items[kept++] = use;
        }
    }
    parser->label_uses.count = kept;
    parser->body.frame_top = MAX(scope->frame_mark, parser->body.frame_floor);
    scope->closed = true;
    parser->scope = scope->parent;
}
