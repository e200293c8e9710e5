// Reads the notation of forms.def. Each distinct spelling in a module is matched once.
#include "ptx/ir/opcode.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const Form forms[] = {
#define FORM(syntax, operands, sm, op_class, semantics) {syntax, operands, sm, CLASS_##op_class},
#define NOT_BUILT(syntax) {syntax, NULL, 0, CLASS_INT},
#define ILLEGAL(syntax) {syntax, NULL, NEVER_LEGAL, CLASS_INT},
#include "ptx/ir/forms.def"
};

const size_t form_count = COUNT_OF(forms);

// Modifiers that need a later target than the forms that take them.
static const struct {
    const char *modifiers;
    unsigned sm;
} newer_modifiers[] = {
    {"relaxed|acquire|release|acq_rel|b128", 70},
    {"L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate", 70},
    {"L2::64B|L2::128B", 75},
    {"L2::256B|L2::cache_hint|L2::evict_last|L2::evict_normal", 80},
    {"cluster|shared::cluster", 90},
};

typedef struct {
    const char *start;
    size_t length;
} Word;

enum { MAX_WORDS = 24 };

typedef struct {
    Word words[MAX_WORDS]; // the name, then the modifiers
    unsigned kinds[MAX_WORDS];
    unsigned count;
} Spelling;

// Takes the text before `separator` from the front of `rest`.
static Word take_word(Word *rest, char separator) {
    const char *found = memchr(rest->start, separator, rest->length);
    Word word = {rest->start, found ? (size_t)(found - rest->start) : rest->length};
    size_t used = word.length + (found != NULL);
    *rest = (Word){rest->start + used, rest->length - used};
    return word;
}

static Word whole(const char *text) { return (Word){text, strlen(text)}; }

static int position_in(Word choices, Word word) {
    for (int position = 0; choices.length; position++) {
        Word choice = take_word(&choices, '|');
        if (choice.length == word.length && !memcmp(choice.start, word.start, word.length))
            return position;
    }
    return -1;
}

static bool strip_brackets(Word *group) {
    if (group->start[0] != '[') return false;
    *group = (Word){group->start + 1, group->length - 2};
    return true;
}

static int space_named(Word word) {
    int space = position_in(whole("global|shared|local|const|param"), take_word(&word, ':'));
    return space < 0 ? -1 : SPACE_GLOBAL + space;
}

// Modifiers may come in any order, but those of each of these kinds keep theirs.
static unsigned ordered_kind(Word word) {
    if (type_named(word.start, word.length)) return 1;
    return space_named(word) >= 0 ? 2 : position_in(whole("row|col"), word) >= 0 ? 4 : 0;
}

static unsigned find_modifier(const Spelling *spelling, uint32_t used, Word group) {
    unsigned passed = 0;
    for (unsigned i = 1; i < spelling->count; i++) {
        if (used >> i & 1) continue;
        if (position_in(group, spelling->words[i]) >= 0 && !(spelling->kinds[i] & passed)) return i;
        passed |= spelling->kinds[i];
    }
    return 0;
}

// Adds to `*known` each modifier that the form mentions, whether or not the form matches.
static bool form_matches(const Form *form, Word groups, const Spelling *spelling, uint32_t *known) {
    uint32_t used = 1;
    bool complete = true;
    while (groups.length) {
        Word group = take_word(&groups, ' ');
        bool optional = strip_brackets(&group);
        for (unsigned i = 1; i < spelling->count; i++)
            if (position_in(group, spelling->words[i]) >= 0) {
                *known |= 1u << i;
                if (!form->operands) used |= 1u << i, optional = true;
            }
        unsigned found = find_modifier(spelling, used, group);
        used |= 1u << found;
        complete &= found || optional;
    }
    return complete && (!form->operands || used == low_bits(spelling->count));
}

static Type rule_type(const Opcode *opcode, Word name) {
    Type first = opcode->types[0];
    if (!name.length) return first;
    if (name.start[0] == 'w') return type_of(type_info[first].kind, 2 * type_bits(first));
    if (name.start[0] == '1') return opcode->types[1];
    return type_named(name.start, name.length);
}

// PTX has no vectors of three.
static uint8_t padded(unsigned elements) { return (uint8_t)(elements == 3 ? 4 : elements); }

static void read_mark(const Opcode *opcode, OperandRule *rule, char mark) {
    switch (mark) {
    case '?': rule->optional = true; break;
    case '|': rule->paired = rule->may_sink = true; break;
    case 'P': rule->paired = rule->may_sink = rule->must_pair = true; break;
    case '~': rule->relaxed = true; break;
    case '%': rule->special = true; break;
    case '+': rule->packable = true; break;
    case '-': rule->negatable = true; break;
    case '_': rule->may_sink = true; break;
    case '!': rule->may_sink = rule->must_sink = true; break;
    case 'e': rule->may_select = true; break;
    case 'E': rule->may_select = rule->must_select = true; break;
    case 'h': rule->optional = rule->wants_policy = true; break;
    case 'v': rule->elements = opcode->vector; break;
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): such a form has a count
    case 'x': rule->elements = (uint8_t)(1 << opcode_choice(opcode, "x1|x2|x4")); break;
    case 'N': rule->elements = (uint8_t)opcode_rank(opcode); break;
    case 'I': rule->elements = (uint8_t)(opcode_rank(opcode) - 2); break;
    case 'O': rule->elements = padded(opcode_axes(opcode)), rule->is_tuple = true; break;
    case 'G':
        rule->elements = padded(opcode_axes(opcode) + opcode_has(opcode, "a1d|a2d|acube|a2dms") +
                                opcode_has(opcode, "2dms|a2dms"));
        if (opcode_has(opcode, "a1d|a2d|acube|2dms|a2dms")) rule->type = TYPE_B32;
        break;
    default:
        rule->elements = (uint8_t)matrix_registers(&opcode->matrix, (Matrix)(mark - 'A'));
        rule->type = matrix_register_type(opcode->matrix.types[mark - 'A']);
    }
}

static OperandRule read_rule(const Opcode *opcode, Word values) {
    static const char roles[] = "ds#@LTC&[^<>";
    Word suffix = take_word(&values, '='), head = take_word(&suffix, ':');
    int space = space_named(suffix);
    OperandRule rule = {.role = (Role)(strchr(roles, head.start[0]) - roles),
                        .type = rule_type(opcode, suffix),
                        .elements = 1,
                        .space = space >= 0 ? (Space)space : opcode->space,
                        .values = values.length ? values.start : NULL};
    if (rule.role == ROLE_IMMEDIATE) rule.type = TYPE_S32;
    if (rule.role == ROLE_OBJECT) rule.space = SPACE_GENERIC;
    for (size_t i = 1; i < head.length; i++) read_mark(opcode, &rule, head.start[i]);
    return rule;
}

static void read_rules(Opcode *opcode, const char *operands) {
    Word others = whole(operands), rest = take_word(&others, '/');
    opcode->other_operands = others.length ? others.start + 1 : NULL;
    opcode->rule_count = 0;
    while (rest.length) {
        Word word = take_word(&rest, ' ');
        if (isdigit((unsigned char)*word.start))
            opcode->minimum_sm = MAX(opcode->minimum_sm, (unsigned)strtoul(word.start, NULL, 10));
        else
            opcode->rules[opcode->rule_count++] = read_rule(opcode, word);
    }
}

Opcode opcode_alternative(const Opcode *opcode) {
    Opcode other = *opcode;
    read_rules(&other, opcode->other_operands);
    return other;
}

static void read_shape(MatrixForm *matrix, Word word) {
    if (word.start[0] != 'm' || !isdigit((unsigned char)word.start[1])) return;
    char *at;
    unsigned long m = strtoul(word.start + 1, &at, 10);
    matrix->m = (uint16_t)(m == 64 ? 16 : m);
    matrix->n = (uint16_t)strtoul(at + 1, &at, 10);
    matrix->k = (uint16_t)strtoul(at + 1, &at, 10);
}

// Types are written D, A, B, C. wgmma leaves out C, wmma f16 A and B, and a transfer has only one.
static void name_matrix_types(Opcode *opcode, unsigned count) {
    MatrixForm *matrix = &opcode->matrix;
    const Type *given = opcode->types;
    matrix->family = (MatrixFamily)opcode_choice(opcode, "wmma|mma|wgmma");
    matrix->sparse = opcode_has(opcode, "sp|sp::ordered_metadata");
    matrix->types[MATRIX_D] = given[0];
    matrix->types[MATRIX_A] = count == 1 ? given[0] : count == 2 ? TYPE_F16 : given[1];
    matrix->types[MATRIX_B] = count == 1 ? given[0] : count == 2 ? TYPE_F16 : given[2];
    matrix->types[MATRIX_C] = count == 3 ? given[0] : given[count - 1];
}

static Tile tile_of(const Opcode *opcode) {
    const MatrixForm *form = &opcode->matrix;
    bool is_a = opcode_has(opcode, "a"), is_b = opcode_has(opcode, "b");
    unsigned rows = is_b ? form->n : form->m, columns = is_a || is_b ? form->k : form->n;
    unsigned bits = type_bits(opcode->types[0]);
    bool transposed = opcode_has(opcode, "col") != is_b;
    return (Tile){(uint8_t)(transposed ? columns : rows),
                  (uint8_t)((transposed ? rows : columns) * bits / 8), (uint8_t)bits, transposed};
}

static void describe(Opcode *opcode, const Spelling *spelling) {
    unsigned type_count = 0;
    for (unsigned i = 1; i < spelling->count; i++) {
        Word word = spelling->words[i];
        Type type = type_named(word.start, word.length);
        if (type && type_count < MAX_TYPES) opcode->types[type_count++] = type;
        if (space_named(word) >= 0) opcode->space = (Space)space_named(word);
    }
    opcode->vector = (uint8_t)(1 << (opcode_choice(opcode, "v2|v4|v8") + 1));
    if (!opcode_is_built(opcode)) return;
    opcode->minimum_sm = opcode->form->target & SM_MASK;
    for (size_t i = 0; i < COUNT_OF(newer_modifiers); i++)
        if (opcode_has(opcode, newer_modifiers[i].modifiers))
            opcode->minimum_sm = MAX(opcode->minimum_sm, newer_modifiers[i].sm);
    if (type_count && opcode_has(opcode, "wmma|mma|wgmma")) {
        for (unsigned i = 1; i < spelling->count; i++)
            read_shape(&opcode->matrix, spelling->words[i]);
        name_matrix_types(opcode, type_count);
        if (type_count == 1) opcode->matrix.tile = tile_of(opcode);
    }
    read_rules(opcode, opcode->form->operands);
}

Match opcode_match(const char *text, Opcode *opcode, size_t *stray) {
    Spelling spelling = {0};
    Word rest = whole(text);
    while (rest.length && spelling.count < MAX_WORDS)
        spelling.words[spelling.count++] = take_word(&rest, '.');
    for (unsigned i = 1; i < spelling.count; i++)
        spelling.kinds[i] = ordered_kind(spelling.words[i]);
    *stray = 0;
    if (rest.length || !spelling.count) return MATCH_UNKNOWN_FORM;

    uint32_t known = 0;
    for (const Form *form = forms; form < forms + COUNT_OF(forms); form++) {
        Word groups = whole(form->syntax);
        if (position_in(take_word(&groups, ' '), spelling.words[0]) < 0) continue;
        known |= 1;
        if (!form_matches(form, groups, &spelling, &known)) continue;
        if (form->target == NEVER_LEGAL) return MATCH_UNKNOWN_FORM;
        *opcode = (Opcode){.text = text, .form = form};
        describe(opcode, &spelling);
        return MATCH_FOUND;
    }
    if (!known) return MATCH_UNKNOWN_NAME;
    unsigned first_unknown = lowest_bit(~known);
    if (first_unknown < spelling.count)
        *stray = (size_t)(spelling.words[first_unknown].start - text) - 1;
    return MATCH_UNKNOWN_FORM;
}

int opcode_choice(const Opcode *opcode, const char *choices) {
    for (Word rest = whole(opcode->text); rest.length;) {
        int position = position_in(whole(choices), take_word(&rest, '.'));
        if (position >= 0) return position;
    }
    return -1;
}
