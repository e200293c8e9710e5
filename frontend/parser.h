// What the lexer, the grammar and the semantic checks share while one module loads.
#pragma once
#include "frontend/frontend.h"

typedef struct Scope {
    struct Scope *parent;
    unsigned depth;
    bool closed;
    uint32_t first_label_use;
    uint32_t frame_mark; // the stack in use when the scope opened
} Scope;

typedef struct Binding {
    Symbol *symbol;
    Scope *scope;
    union {
        uint64_t count; // of a range such as %r<10>
        struct {
            uint32_t number; // of a register of a range, which shares the range's symbol
            bool is_member;
        };
    };
    struct Binding *shadowed;
} Binding;

// Each spelling is stored once, along with what it currently means.
typedef struct Name {
    const char *text;
    uint32_t length;
    struct Name *stem; // "%r" for "%r12"
    uint64_t number;
    Binding *binding, *range;
    Symbol *exported; // what every linked text may mean by it
    const Opcode *opcode;
    DebugString *debug_string; // that it labels, if a .loc has asked for it
} Name;

typedef struct {
    uint32_t file, line, column;
} Position;

typedef enum { LINKAGE_NONE, LINKAGE_VISIBLE, LINKAGE_WEAK, LINKAGE_EXTERN } Linkage;

// What the directives at the top of one text say.
typedef struct {
    uint32_t text; // its position in Module.texts
    unsigned version, target;
    bool has_address_size, has_suffix, is_for_debugging;
} Header;

// The qualifiers in front of a variable's name.
typedef struct {
    Space space;
    Type type;
    uint8_t vector;
    uint32_t alignment;
    Linkage linkage;
    bool is_managed, after_ptr;
} Declaration;

enum { MAX_DIMENSIONS = 16 };

// The variable being declared, and how far its initialiser has come.
typedef struct {
    Symbol *symbol;
    uint64_t extents[MAX_DIMENSIONS + 1]; // outermost first; a vector adds one; 0 if left open
    unsigned rank, depth;
    uint64_t strides[MAX_DIMENSIONS + 1], counts[MAX_DIMENSIONS + 1];
    bool broken;
} Declarator;

// An instruction that the text does not spell. Operands that it does not have are absent.
typedef struct {
    Name *spelling;
    Operand operands[3];
} Sequel;

typedef struct {
    const Symbol *room;
    Operand parts;
} WideResult;

// How far the function being read has come.
typedef struct Body {
    uint32_t frame_top, frame_floor, carry_register;
    Linkage linkage;
    SourceLine source;
    LIST(WideResult) wide_results;
    // Of the function in which this one is declared.
    Function *outer_function;
    struct Body *outer;
} Body;

typedef struct StaticCopy {
    Function *function;
    uint32_t number;
    struct StaticCopy *next;
} StaticCopy;

typedef struct {
    Type type;
    bool is_carried; // through calls, since a device function uses it
    StaticCopy *copies;
} StaticRegister;

typedef struct {
    LIST(StaticRegister) registers;
    uint32_t local_bytes, alignment; // the strictest of any variable on a kernel's stack
    Symbols kernels_variables;       // those on the stack
} Statics;

typedef struct {
    Module *module;
    Arena *arena, *scratch; // the module's, and one that ends with the load
    Failure *failure;
    unsigned errors;

    Place next; // of the lexer
    unsigned open_brackets;
    Header header;

    struct NameEntry *names;
    uint32_t name_count, name_capacity;
    Symbol member; // the register of a range that was last looked up
    Scope *scope;
    LIST(Operand *) label_uses; // not yet resolved

    Function *function;
    Body body;
    LIST(Sequel) sequels; // that follow the instruction being read, under its guard
    Statics statics;
    uint64_t longest_argument;
    struct Location *locations; // the latest .loc at each position, by hash
    DebugString *debug_string;  // being read
    Linkage linkage;
    bool in_prototype;
    bool forbids_unrolling, forbids_all_unrolling; // at the next instruction; in the module
    Declaration declaration;
    Declarator declarator;
    Operand operand_room[8], address_room[4]; // for the usual instruction, until it is added
} Parser;

// lexer.l
void parse_text(Parser *parser, const LinkedText *text);

// frontend.c
void report(Parser *parser, Place place, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void give_up(Parser *parser, Place place, const char *format, ...) PRINTF_LIKE(3, 4);

// names.c
Name *name_intern(Parser *parser, const char *text, size_t length);
Symbol *name_lookup(Parser *parser, Name *name); // a register's lasts until the next call
Symbol *name_in_scope(Name *name, const Scope *scope);
void name_bind(Parser *parser, Name *name, Symbol *symbol, Scope *scope);
// The earlier meaning of a name being declared in `scope`, in this text or, with linkage, in
// another.
Symbol *name_declared(Parser *parser, Name *name, Scope *scope, Linkage linkage);
void name_bind_range(Parser *parser, Name *name, Symbol *pattern, uint64_t count);
void scope_open(Parser *parser);
void scope_close(Parser *parser);
void label_use(Parser *parser, Operand *operand);

// expression.c. Operators are named by their token.
Operand literal_integer(Parser *parser, const char *digits, int base, Place place);
Operand fold_unary(Parser *parser, int operation, Operand a, Place place);
Operand fold_binary(Parser *parser, int operation, Operand a, Operand b);
Operand fold_choice(Parser *parser, Operand condition, Operand a, Operand b);
Operand fold_cast(Parser *parser, Type type, Operand a, Place place);
Operand fold_function(Parser *parser, Operand function, Operand argument);
Operand fold_index(Parser *parser, Operand array, Operand index);
Operand group(Parser *parser, OperandKind kind, Operands items, Place place);
uint64_t whole_number(Parser *parser, Operand value, uint64_t least, uint64_t most,
                      const char *what);
bool constant_to_type(Parser *parser, Operand *constant, Type type);

static inline Operand number(OperandKind kind, uint64_t value, Place place) {
    return (Operand){.kind = kind, .value = value, .place = place};
}
static inline bool is_integer(const Operand *operand) {
    return operand->kind == OPERAND_SIGNED || operand->kind == OPERAND_UNSIGNED;
}
static inline bool is_literal(const Operand *operand) {
    return is_integer(operand) || operand->kind == OPERAND_F32 || operand->kind == OPERAND_F64;
}

// directives.c
void directive_version(Parser *parser, const char *text, Place place);
void directive_target(Parser *parser, Name *name, Place place);
void directive_address_size(Parser *parser, Operand bits);
void directive_pragma(Parser *parser, const Name *text);
void directive_file(Parser *parser, Operand index, Name *name);
void directive_alias(Parser *parser, Operand alias, Operand original);
void directive_tuning(Parser *parser, Name *directive, Operands values, Place place);
void function_begin(Parser *parser, bool is_kernel, Place place);
void function_declare(Parser *parser, Operand name, bool has_body);
void function_end(Parser *parser);
void abandon_statement(Parser *parser); // after a syntax error, perhaps within a declaration
void function_lacks(Parser *parser, const char *what, Place place);
Symbol *declare_label(Parser *parser, Operand name, SymbolKind kind);
void declare_label_list(Parser *parser, Operand name, Operands labels);
void add_label_range(Parser *parser, Operands *labels, Operand stem, Operand count);

// locations.c
void directive_location(Parser *parser, Position position, const Inlining *inlined);
const Inlining *inlining_at(Parser *parser, Position position, Name *function); // which may be NULL
void debug_label(Parser *parser, const Name *label);
void debug_byte(Parser *parser, Operand value);

// variables.c
void declaration_begin(Parser *parser, Space space);
void declaration_align(Parser *parser, Operand alignment);
void declaration_attribute(Parser *parser, Name *attribute, Place place);
void declarator_begin(Parser *parser, Operand name);
void declarator_dimension(Parser *parser, const Operand *extent, Place place); // NULL for []
void declarator_shape(Parser *parser);
void declare_variable(Parser *parser, Operand name);
void declare_parameter(Parser *parser, Operand name, bool is_result);
void declare_range(Parser *parser, Operand name, Operand count);
void give_storage(Parser *parser, Symbol *symbol);
uint32_t new_register(Parser *parser, Type type);

static inline Type register_type(const Parser *parser, const Operand *operand) {
    return parser->function->registers.items[operand->index];
}

// initializer.c
void initializer_begin(Parser *parser, Place place);
void initializer_open(Parser *parser, Place place);
void initializer_close(Parser *parser);
void initializer_value(Parser *parser, Operand value);
void initializer_field(Parser *parser, Operand name, Operand value);

// operands.c
void resolve_names(Parser *parser, Operand *operand);
void check_operand(Parser *parser, const Opcode *opcode, const OperandRule *rule, Operand *operand);
void check_scalar(Parser *parser, Operand *operand, Type type, bool is_written, bool relaxed);

void reject(Parser *parser, Operand *operand, const char *format, ...) PRINTF_LIKE(3, 4);
void check_data(Parser *parser, const Opcode *opcode, const OperandRule *rule, Operand *operand);

// addresses.c
void check_address(Parser *parser, const Opcode *opcode, const OperandRule *rule, Operand *operand);
void check_pointer(Parser *parser, const Opcode *opcode, const OperandRule *rule, Operand *operand);
void check_object(Parser *parser, const Opcode *opcode, const OperandRule *rule, Operand *operand);

// shorthand.c. Those that return an operand first add the instructions that compute it.
Sequel sequel_of(Parser *parser, const char *stem, const char *end, Operand d, Operand a,
                 Operand b);
void add_now(Parser *parser, Sequel sequel);
void add_sequels(Parser *parser, Operand guard, uint32_t first);
Operand in_register(Parser *parser, Operand operand, Type type);
Operand with_constant_added(Parser *parser, Operand operand);
Operand as_word(Parser *parser, Operand operand); // of an integer register
Operand element_address(Parser *parser, Operand element, Type type, bool is_generic);
Operand low_half(Parser *parser, Operand wide, Type type, bool is_written); // of a .b128

// statics.c
void static_registers_add(Parser *parser, Symbol *symbol, Type type, unsigned count);
uint32_t static_register(Parser *parser, uint32_t number); // the current function's copy
void statics_finish(Parser *parser);

// calls.c
void check_call(Parser *parser, Instruction *instruction, Operands given);
// The variable through which a vector or .b128 register is passed.
Symbol *wide_formal(Parser *parser, Operand name, bool is_result);
void store_wide_results(Parser *parser);
bool ends_without_size(const Symbols *formals);
void make_room_for_varying_arguments(Parser *parser);

// instructions.c
void add_instruction(Parser *parser, Operand guard, Name *spelling, Place place, Operands operands);
