// The instruction table, and what it says about one spelling such as `ld.global.v2.f32`.
#pragma once
#include "ptx/ir/matrix.h"

// What an instruction does to control flow, and which part of an SM it occupies.
typedef enum __attribute__((packed)) {
    CLASS_MOVE,
    CLASS_INT,
    CLASS_INT_MULTIPLY,
    CLASS_INT_DIVIDE,
    CLASS_BIT_SCAN,
    CLASS_F16,
    CLASS_F32,
    CLASS_F32_DIVIDE,
    CLASS_F64,
    CLASS_F64_DIVIDE,
    CLASS_SPECIAL_FUNCTION,
    CLASS_CONVERT,
    CLASS_TENSOR,
    CLASS_LOAD,
    CLASS_STORE,
    CLASS_ATOMIC,
    CLASS_COPY,
    CLASS_BULK_COPY,
    CLASS_MBARRIER,
    CLASS_TEXTURE,
    CLASS_STACK,
    CLASS_SHUFFLE,
    CLASS_VOTE,
    CLASS_BARRIER,
    CLASS_FENCE,
    CLASS_SLEEP,
    CLASS_BRANCH,
    CLASS_CALL,
    CLASS_RETURN,
    CLASS_EXIT,
    CLASS_COUNT
} OpClass;

// One row of forms.def.
typedef struct {
    const char *syntax, *operands; // `operands` is NULL for a form that is not built
    unsigned target;
    OpClass op_class;
} Form;

// A form's target is the least sm that has it, perhaps with one of these.
enum {
    SM_MASK = 0xff,
    SUFFIXED = 0x100, // the module's target must end in `a` or `f`
    NO_LATER = 0x200,
    RETIRED = 0x400, // not from sm_70 on, since ISA 6.4
    BEFORE_ISA_6_5 = 0x800,
    NEVER_LEGAL = 0x1000,
};

extern const Form forms[];
extern const size_t form_count;

typedef enum __attribute__((packed)) {
    ROLE_DESTINATION,
    ROLE_SOURCE,
    ROLE_IMMEDIATE,
    ROLE_ADDRESS,
    ROLE_LABEL,
    ROLE_LABEL_LIST,
    ROLE_CALL,
    ROLE_POINTER,
    ROLE_OBJECT,
    ROLE_REREAD, // from here on, the PTX does not spell the operand
    ROLE_CARRY_IN,
    ROLE_CARRY_OUT,
} Role;

typedef struct {
    Role role;
    Type type;
    uint8_t elements;
    bool optional;
    bool paired;       // may be followed by `|p`
    bool relaxed;      // the register may be wider than the type
    bool special;      // may be a special register
    bool packable;     // may be a vector whose elements add up to the type
    bool wants_policy; // present exactly when .L2::cache_hint is
    bool must_pair;
    bool may_sink, must_sink;
    bool may_select, must_select; // a byte or half-word of its register
    bool negatable;
    bool is_tuple;      // written in braces even with one element
    Space space;        // of an address
    const char *values; // that an immediate may have, such as "4|8|16"; up to a space or the end
} OperandRule;

enum { MAX_RULES = 12, MAX_TYPES = 4 };

typedef struct Opcode {
    const char *text;
    const Form *form;
    const char *other_operands;       // the form's next way to write them, or NULL
    const struct Opcode *alternative; // that way, once the frontend has read it
    unsigned minimum_sm;
    Type types[MAX_TYPES];
    MatrixForm matrix;
    Space space;
    uint8_t vector; // 1 without .v2, .v4 or .v8
    uint8_t rule_count;
    OperandRule rules[MAX_RULES];
} Opcode;

typedef enum { MATCH_FOUND, MATCH_UNKNOWN_NAME, MATCH_UNKNOWN_FORM } Match;

// `text` must outlive the opcode. On MATCH_UNKNOWN_FORM, `*stray` is the offset of a modifier
// that no form of the instruction takes, or 0 where only their combination is wrong.
Match opcode_match(const char *text, Opcode *opcode, size_t *stray);

// The same opcode with `other_operands`.
Opcode opcode_alternative(const Opcode *opcode);

// The position in `choices` (such as "rn|rz") of a modifier that the opcode has, or -1.
int opcode_choice(const Opcode *opcode, const char *choices);

static inline bool opcode_has(const Opcode *opcode, const char *choices) {
    return opcode_choice(opcode, choices) >= 0;
}

static inline bool opcode_is_built(const Opcode *opcode) { return opcode->form->operands; }

// The N of a tensor copy's .Nd.
static inline unsigned opcode_rank(const Opcode *opcode) {
    return (unsigned)opcode_choice(opcode, "1d|2d|3d|4d|5d") + 1;
}

// How many coordinates a texture or surface has, apart from its layer and its sample.
static inline unsigned opcode_axes(const Opcode *opcode) {
    return opcode_has(opcode, "1d|a1d") ? 1 : opcode_has(opcode, "3d|cube|acube") ? 3 : 2;
}
