// A kernel decoded for execution. Each instruction has become an Op: a handler specialised for its
// types and modifiers, and the slots in which its operands lie.
#pragma once
#include "ptx/decode/image.h"

typedef struct Op Op;
typedef struct Warp Warp;
typedef struct Routine Routine;

// Some lanes of a warp; at least one.
typedef struct {
    Warp *warp;
    LaneMask lanes;
} Member;

// Executes one instruction for each of up to MAX_GANG warps; at least one.
typedef void Handler(const Op *op, const Member *first, const Member *end);
enum { MAX_GANG = 16 };

static inline void run_alone(Handler *handler, const Op *op, Warp *warp, LaneMask lanes) {
    Member alone = {warp, lanes};
    handler(op, &alone, &alone + 1);
}

// A row holds 32 bits for each lane; a 64-bit value takes two. Narrower values take one, and the
// bits above them mean nothing. A predicate is one LaneMask.
enum { ROW_BYTES = WARP_LANES * 4, MAX_BANK_ROWS = UINT16_MAX };

// Each width of register has a bank of its own, so that a lane only ever touches its own bytes,
// whatever frames the other lanes are in.
typedef enum __attribute__((packed)) {
    BANK_PREDICATE,
    BANK_WORD,
    BANK_PAIR,
    BANK_CONSTANT, // the same for the whole launch; row 0 has every bit set
    BANK_BLOCK,    // see BlockRow
    BANK_THREAD,   // see ThreadRow
    BANK_HELD,     // operands kept for an access that takes effect later
    BANK_COUNT,
    REGISTER_BANKS = BANK_CONSTANT,
} Bank;

typedef enum {
    ROW_CTAID = 0,
    ROW_SMID = 4,
    ROW_CLUSTERID = 5,
    ROW_CLUSTER_CTAID = 9,
    ROW_CLUSTER_CTARANK = 13,
    BLOCK_ROWS,
    MAX_BLOCK_ROWS = 48 // with hoisted values
} BlockRow;
typedef enum { ROW_TID = 0, ROW_WARPID = 4, THREAD_ROWS } ThreadRow;

typedef struct {
    uint16_t index; // of a row, or of a predicate
    Bank bank;
    uint8_t negated : 1; // a predicate, or a source of a contracted sum
    uint8_t wide : 1, written : 1;
    uint8_t unread : 1; // nothing uses what is written here
    uint8_t absent : 1; // an optional operand that was left out; it reads as zero
} Slot;

typedef enum {
    OP_GUARDED = 1,
    OP_ENDS_RUN = 2,       // may change which lanes run, or where
    OP_POLLS = 4,          // may be how a thread waits for another
    OP_FRAME_RELATIVE = 8, // its address is within the current stack frame
    OP_ORDERED = 16,       // an access that other threads must see happen: volatile or atomic
    OP_TILE = 32,          // the warp moves one matrix; `table` is its Tile
    OP_IMAGINED = 64,      // a function's exit, which is not a PTX instruction
    OP_ROWS = 128,         // each of the first lanes gives the address of one row of a matrix
    OP_PURE = 256,         // its results follow from its sources, and it does nothing else
    OP_COPIES = 512,       // its result is its source
    OP_JUMPS = 1024,       // it only sends its lanes to `target`
    OP_MEETS = 2048,       // it ends a run only where some of a warp's lanes are elsewhere
    OP_OVERHANGS = 4096,   // its access ends out of bounds, and has been excused
} OpFlag;

// Handlers look up so many slots whether or not they use them, so every op has them.
enum { FIRST_SLOTS = 5 };

// Slots follow the form's operands, with vectors and pairs spread out; an address takes one.
struct Op {
    Handler *run;
    const Slot *slots;
    Slot guard;
    uint16_t straight; // how many ops, from this one on, run without a change of course
    uint16_t idle;     // how many, from this one on, streamlining has left out
    uint32_t variant;  // modifiers, in whatever form the handler likes
    uint16_t flags, slot_count;
    Space space;                      // of an access
    uint8_t address_slot, lane_bytes; // the same
    union {
        uint64_t offset;  // added to an address
        const Op *target; // of a branch
        Handler *finish;  // the second half of an instruction at which threads meet
    };
    union {
        const Op *rejoin; // where lanes that part here meet again, or NULL
        // Of an access, for what its quick handler declines; or one that `run` wraps.
        Handler *general;
    };
    const void *table;
    const Instruction *instruction;
};

// An argument or result, as the caller or the callee holds it.
typedef struct {
    bool on_stack;
    uint32_t offset, bytes;
    const Slot *slot;
    bool is_predicate; // which its bank does not say once it is hoisted
} Passed;

typedef LIST(Passed) PassedList;
typedef LIST(const Op *) Targets;

typedef struct {
    const Routine *caller, *callee; // no callee for an indirect call or a service
    const struct Service *service;
    PassedList arguments, results;
} Call;

struct Routine {
    const Function *function;
    Op *ops; // one for each instruction, then the exit
    uint32_t rows[REGISTER_BANKS];
    uint32_t zeroed_rows[REGISTER_BANKS]; // the first ones, which may be read before any write
    PassedList parameters, results;
    bool allocates; // with alloca
};

// In a device function, the first row of words tells each lane which op called it. If it has an
// alloca, the second says how much its callers had allocated.
enum { ROW_CALLER = 0, ROW_ALLOCATED = 1 };

// What fills a row of the constant bank at launch.
typedef struct {
    bool is_special, wide;
    Special special;
    uint64_t value; // or the special register's component
    uint16_t row;
} Constant;

// One build of the handlers; see ptx/ops/lanes.h.
typedef Handler *Selector(Op *op, const Opcode *opcode);
typedef struct {
    const char *name;
    Selector *const *selectors;                            // by row of the instruction table
    void (*run_warps)(Warp *const *warps, unsigned count); // up to MAX_GANG, for a turn
    Handler *const *wide_mads; // mad.wide.u32 and mad.wide.s32, which streamlining makes
    void (*list_addresses)(const Op *op, const Warp *warp, DeviceAddress *addresses);
    // The lanes whose next holds so much more.
    LaneMask (*lanes_at_distance)(const Warp *warp, Slot slot, uint32_t distance);
} Simd;

// The widest that the host has, or the one that HEDDLE_SIMD names.
const Simd *simd_choose(Failure *failure);

#define NOT_PLACED UINT32_MAX

// The CUDA APIs have rules for kernels that use these.
typedef enum { USES_PRINTF = 1, USES_DYNAMIC_PARALLELISM = 2 } KernelFeature;

typedef struct {
    Arena arena;
    const Image *image;
    const Function *kernel;
    const Simd *simd;
    Op *ops; // the kernel's come first
    uint32_t op_count;
    LIST(Routine *) routines;
    Routine **routine_of; // by Function.index; NULL for those that the kernel cannot reach
    LIST(Constant) constants;
    uint32_t rows[BANK_COUNT];    // of the banks that warps share
    LIST(Op) hoisted[BANK_COUNT]; // these fill the rest of them
    uint32_t shared_bytes, dynamic_shared_offset;
    uint32_t *shared_offsets; // by Symbol.index; NOT_PLACED for those that it does not use
    uint32_t frame_alignment;
    uint32_t live_words;    // the most 32-bit values that a thread holds at once, in any function
    const Opcode *newest;   // of the tensor-core, asynchronous and cluster instructions; or NULL
    bool starts_with_zeros; // in registers or local memory
    bool knows_its_cluster, uses_reserved_shared;
    unsigned features; // each a KernelFeature
} Program;

typedef struct {
    // Gives a copy of a function, in `arena`, that does the same another way. It may be NULL.
    const Function *(*rewrite)(void *context, Arena *arena, Arena *scratch,
                               const Function *function);
    void *context;
    bool keeps_registers_apart; // so that a debugger can show those that are no longer live
    bool streamlines;
} Decoding;

// A rewrite for launches that nothing observes.
const Function *promote_parameters(void *context, Arena *arena, Arena *scratch,
                                   const Function *original);

// Fails, naming the instruction, if the kernel can reach one that is not built.
Program *program_decode(const Image *image, const Function *kernel, const Simd *simd, Decoding how,
                        Failure *failure);
void program_free(Program *program);

static inline OpClass op_class(const Op *op) {
    return op->flags & OP_IMAGINED ? CLASS_RETURN : op->instruction->opcode->form->op_class;
}

static inline bool operand_is_spread(const Operand *operand) {
    return operand->kind == OPERAND_VECTOR || operand->kind == OPERAND_PAIR ||
           operand->kind == OPERAND_LIST;
}

// The first slot of an operand, for instructions whose slots are too many to count by eye.
static inline const Slot *operand_slots(const Op *op, unsigned operand) {
    const Slot *slots = op->slots;
    for (const Operand *before = op->instruction->operands; operand--; before++)
        slots += operand_is_spread(before) ? before->index : 1;
    return slots;
}
