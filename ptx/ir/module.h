// A loaded module: its symbols, and one instruction list per function. It never changes after
// loading, and holds no device addresses.
#pragma once
#include "ptx/ir/opcode.h"
#include "ptx/support/arena.h"

typedef struct {
    uint32_t offset, line; // in the PTX text
} Place;

typedef struct {
    uint32_t file, line; // from .loc; line 0 means none
    const struct Inlining *inlined;
} SourceLine;

typedef struct {
    LIST(char) bytes;
    uint32_t text; // whose .debug_str has it
} DebugString;

typedef struct Inlining {
    SourceLine at;
    const DebugString *function; // that was inlined there
} Inlining;

typedef struct {
    uint32_t x, y, z;
} Dim3;

static inline uint64_t dim3_volume(Dim3 size) { return (uint64_t)size.x * size.y * size.z; }

static inline Dim3 dim3_position(Dim3 size, uint64_t number) {
    if (number < size.x) return (Dim3){(uint32_t)number, 0, 0};
    return (Dim3){(uint32_t)(number % size.x), (uint32_t)(number / size.x % size.y),
                  (uint32_t)(number / size.x / size.y)};
}

typedef enum {
    SYMBOL_REGISTER,
    SYMBOL_VARIABLE,
    SYMBOL_FUNCTION,
    SYMBOL_LABEL,
    SYMBOL_LABEL_LIST,
    SYMBOL_PROTOTYPE, // .callprototype or .calltargets
} SymbolKind;

typedef struct Symbol Symbol;
typedef struct Function Function;
typedef struct Operand Operand;
typedef LIST(Symbol *) Symbols;
typedef LIST(Operand) Operands;

// Part of an initialiser that holds an address.
typedef struct {
    const Symbol *target;
    uint64_t at, addend;
    uint8_t bytes, shift;
    bool generic;
} Relocation;

struct Symbol {
    const char *name;
    SymbolKind kind;
    Place place;
    Space space;
    Type type;
    uint8_t vector;
    bool is_array, is_external, is_weak, is_managed, is_kernel_parameter;
    bool is_static; // a register or a local variable outside any function
    uint32_t alignment;
    uint64_t bytes;
    // A register's number, a label's instruction, or a position in Module.variables.
    uint32_t index;
    // Within the stack frame, the kernel's parameters or the constant bank.
    uint64_t offset;
    LIST(uint8_t) initial; // may be shorter than the variable; the rest is zero
    LIST(Relocation) relocations;
    Function *function;
    Operands labels;
};

// Local variables and the parameters of device functions live on each thread's stack.
static inline bool symbol_is_on_stack(const Symbol *symbol) {
    return symbol->kind == SYMBOL_VARIABLE && !symbol->is_kernel_parameter && !symbol->is_static &&
           (symbol->space == SPACE_LOCAL || symbol->space == SPACE_PARAM);
}

typedef enum __attribute__((packed)) {
    OPERAND_ABSENT,
    OPERAND_SINK,
    OPERAND_REGISTER, // `index`, and the `selector` of a video instruction or NULL
    OPERAND_SPECIAL,  // `index` is the Special, and `value` its component
    OPERAND_CONSTANT, // `value` holds the bits, in the operand's type
    OPERAND_SYMBOL,   // `symbol`, plus `value`; in the frontend, `index` is 1 + an index register
    OPERAND_ADDRESS,  // items[0] plus `value`
    OPERAND_VECTOR,   // `index` items
    OPERAND_PAIR,     // items[0] | items[1]
    OPERAND_LIST,     // `index` items, in a call
    // These last only until the frontend has checked the instruction.
    OPERAND_NAME,
    OPERAND_SIGNED,
    OPERAND_UNSIGNED,
    OPERAND_F32,
    OPERAND_F64,
    OPERAND_INVALID, // already reported
} OperandKind;

struct Operand {
    OperandKind kind;
    Type type; // as the instruction uses it
    bool negated : 1, is_written : 1;
    bool parenthesized : 1, generic : 1, indexed : 1, minus : 1;
    bool has_offset : 1, is_one_register : 1; // `name+0`; a vector that one name stands for
    bool is_synthetic : 1; // a register that a pass added, which has no name in the text
    uint8_t mask_byte;     // 1 + the byte that a mask() in an initialiser takes
    uint32_t index;
    Place place;
    uint64_t value;
    union {
        const Symbol *symbol;
        Operand *items;
        struct Name *name;
        const char *selector;
    };
};

// A pointer is a vector of its base and its offset. A texture, surface or tensor map has those two,
// then a sampler or nothing, then its coordinates.
enum { POINTER_BASE, POINTER_OFFSET, OBJECT_SAMPLER, OBJECT_COORDINATES };

#define NO_REGISTER UINT32_MAX

// What ptx/passes/contract.c has made of an instruction. Besides these, a mul whose factors may be
// overwritten before a sum needs them has a vector of three results: the product and their copies.
typedef enum __attribute__((packed)) {
    NOT_CONTRACTED,
    CONTRACTED_SUM,     // an add or sub with the operands of an fma; a and c may be `negated`
    CONTRACTED_PRODUCT, // a mul whose result nothing needs, and which may go to a sink
} Contraction;

// Operands stand in the order of the form's rules, with the absent ones marked. A call has three:
// its results, its target and its arguments.
typedef struct {
    const Opcode *opcode;
    Operand *operands;
    uint32_t operand_count;
    uint32_t guard; // a register, or NO_REGISTER
    bool guard_negated;
    bool forbids_unrolling; // of the loop that it is in
    Contraction contraction;
    Place place;
    SourceLine source;
} Instruction;

struct Function {
    const char *name;
    Place place;
    uint32_t index; // in Module.functions
    bool is_kernel, is_defined, address_taken;
    bool is_variadic;   // a call may leave out its last argument
    bool holds_statics; // at the start of its frame
    Symbols parameters, results;
    LIST(Type) registers;
    LIST(Instruction) instructions;
    uint32_t parameter_bytes; // of a kernel
    uint32_t frame_bytes, frame_alignment;
    Dim3 max_threads, required_threads, required_cluster;
    uint32_t max_registers, min_blocks, max_cluster_blocks;
    bool needs_explicit_cluster, blocks_are_clusters, forbids_unrolling;
    bool is_for_debugging;    // its text has `.target debug`, so ptxas does not optimise it
    bool leaves_frame_unused; // of a copy that has all its parameters in registers
    // The first thing in it that Heddle cannot run.
    const char *not_built;
    Place not_built_place;
};

// A pass copies a Function, and then gives the copy its own items of each list that it changes.
#define LIST_UNSHARE(arena, list)                                                              \
    do {                                                                                       \
        (list).items =                                                                         \
            arena_copy(arena, (list).items, (list).count * sizeof(__typeof__(*(list).items))); \
        (list).capacity = (list).count;                                                        \
    } while (0)

typedef struct {
    uint32_t text, index;
    const char *name;
} SourceFile;

// How ptxas turns a text into what a GPU runs.
typedef struct {
    bool has_cubin;           // Otherwise the driver compiles it.
    bool forbids_contraction; // by --fmad=false, or by not optimising
    uint32_t max_registers;   // 0 for no limit
} Compilation;

// One of the texts that were linked into a module.
typedef struct {
    const char *name;
    uint32_t start, bytes;
    Compilation compilation;
} LinkedText;

// What a cubin for the GPU says of a function. Where ptxas has put a copy of a device function into
// a kernel's code, the name is $KERNEL$FUNCTION.
typedef struct {
    const char *name;
    uint32_t registers;
    uint32_t frame_bytes;
    uint32_t stack_bytes; // with the frames of its callees, as far as ptxas can bound them
} FunctionResources;

typedef LIST(FunctionResources) ResourceList;

typedef struct {
    Arena arena;
    const char *name, *text; // the first text's name; all the texts, each ending in a newline
    uint32_t text_bytes;
    LIST(LinkedText) texts;
    unsigned version; // 90 for ISA 9.0
    unsigned target;  // 75 for sm_75
    LIST(Function *) functions;
    Symbols variables; // global, constant and shared, whatever their scope
    uint64_t constant_bytes;
    LIST(SourceFile) files;
    ResourceList resources;   // from the cubins that came with the PTX
    LIST(const char *) notes; // about which of its inputs' code it has
} Module;

void module_free(Module *module);
uint32_t module_text_at(const Module *module, Place place); // its position in `texts`
const char *module_text_name(const Module *module, Place place);

typedef struct {
    const char *function; // mangled; NULL unless it was inlined
    const char *file;     // NULL without line information
    uint32_t line;
} SourceFrame;

enum { MAX_INLINED = 24 };

// Where an instruction comes from, the innermost function first. There is at least one.
unsigned module_source_frames(const Module *module, const Instruction *instruction,
                              SourceFrame frames[MAX_INLINED]);
// Of an instruction and the calls that led to it, the innermost frame that is not in a header of
// the toolkit, such as that of atomicAdd.
SourceFrame module_own_source(const Module *module, const Instruction *const *calls, size_t depth);

static inline SourceFrame module_source(const Module *module, const Instruction *instruction) {
    return module_own_source(module, &instruction, 1);
}

// Appends "file:line:column: error: ...", the line and a caret.
void module_diagnose(const Module *module, Failure *failure, Place place, const char *format,
                     va_list arguments) PRINTF_LIKE(4, 0);
