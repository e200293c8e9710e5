// Each reference starts as a set of its own, and union-find joins the sets into webs.
#include "ptx/passes/webs.h"

enum { USUAL_REFERENCES = 3 }; // of an instruction

// What joining keeps for each reference.
typedef struct {
    uint32_t parent;
    uint32_t previous; // the reference to the same register before it in its block, or NO_POSITION
    bool is_needed;    // a read may see the value that the register has here
    bool reaches_entry;
} Node;

// A reference in the web that a register belongs to at the end of a block.
typedef struct {
    uint32_t stamp; // 1 + the register that this is about, so that the array needs no clearing
    uint32_t reference;
} BlockEnd;

// The start of a block, and a reference that needs the value which the register has there.
typedef struct {
    uint32_t block, reference;
} BlockBoundary;

typedef struct {
    Arena *arena;
    const Function *function;
    Webs *webs;
    Node *nodes;
    BlockEnd *ends;
    LIST(BlockBoundary) pending;
} Joining;

static void order_blocks(Arena *arena, Webs *webs) {
    uint32_t count = webs->flow.blocks.count, *next_edge = NEW_ARRAY(arena, uint32_t, count);
    Indices stack = {0}, post_order = {0};
    webs->is_reachable = NEW_ARRAY(arena, bool, count);
    webs->is_reachable[0] = true;
    LIST_ADD(arena, stack, 0);
    while (stack.count) {
        uint32_t block = stack.items[stack.count - 1];
        const Indices *successors = &webs->flow.blocks.items[block].successors;
        if (next_edge[block] == successors->count) {
            stack.count--;
            LIST_ADD(arena, post_order, block);
            continue;
        }
        uint32_t successor = successors->items[next_edge[block]++];
        if (!webs->is_reachable[successor]) LIST_ADD(arena, stack, successor);
        webs->is_reachable[successor] = true;
    }
    while (post_order.count) LIST_ADD(arena, webs->order, post_order.items[--post_order.count]);
}

static void list_operands(Arena *arena, Webs *webs, uint32_t position, const Operand *operands,
                          uint32_t count, bool writes) {
    for (const Operand *operand = operands; operand < operands + count; operand++) {
        if (operand->kind >= OPERAND_ADDRESS)
            list_operands(arena, webs, position, operand->items, operand->index, writes);
        else if (operand->kind == OPERAND_REGISTER && operand->is_written == writes)
            LIST_ADD(arena, webs->references,
                     (RegisterReference){operand, operand->index, position, .is_write = writes});
    }
}

static void list_references(Arena *arena, Webs *webs, const Function *function) {
    uint32_t count = function->instructions.count;
    webs->first_reference = NEW_ARRAY(arena, uint32_t, count + 2);
    webs->references.capacity = USUAL_REFERENCES * (count + 1);
    webs->references.items = NEW_ARRAY(arena, RegisterReference, webs->references.capacity);
    for (uint32_t i = 0; i < count; i++) {
        const Instruction *each = &function->instructions.items[i];
        webs->first_reference[i] = webs->references.count;
        if (!webs->is_reachable[webs->flow.block_of[i]]) continue;
        if (each->guard != NO_REGISTER)
            LIST_ADD(arena, webs->references,
                     (RegisterReference){.number = each->guard, .position = i});
        list_operands(arena, webs, i, each->operands, each->operand_count, false);
        list_operands(arena, webs, i, each->operands, each->operand_count, true);
    }
    webs->first_reference[count] = webs->references.count;
    FOR_EACH (result, function->results)
        if ((*result)->kind == SYMBOL_REGISTER)
            LIST_ADD(arena, webs->references,
                     (RegisterReference){.number = (*result)->index, .position = count});
    webs->first_reference[count + 1] = webs->references.count;
}

static uint32_t root_of(const Joining *joining, uint32_t reference) {
    Node *nodes = joining->nodes;
    while (nodes[reference].parent != reference) {
        nodes[reference].parent = nodes[nodes[reference].parent].parent;
        reference = nodes[reference].parent;
    }
    return reference;
}

static void join(const Joining *joining, uint32_t a, uint32_t b) {
    a = root_of(joining, a);
    b = root_of(joining, b);
    joining->nodes[MAX(a, b)].parent = MIN(a, b);
}

static uint32_t block_of(const Joining *joining, uint32_t reference) {
    return joining->webs->flow.block_of[joining->webs->references.items[reference].position];
}

// Joins a reference whose value is needed with the one before it. A guarded write may leave the old
// value, so it passes the need on, as a read does.
static void join_backwards(Joining *joining, uint32_t index) {
    while (!joining->nodes[index].is_needed) {
        const RegisterReference *reference = &joining->webs->references.items[index];
        Node *node = &joining->nodes[index];
        node->is_needed = true;
        if (reference->is_write &&
            joining->function->instructions.items[reference->position].guard == NO_REGISTER)
            return;
        if (node->previous == NO_POSITION) {
            LIST_ADD(joining->arena, joining->pending,
                     (BlockBoundary){block_of(joining, index), index});
            return;
        }
        join(joining, index, node->previous);
        index = node->previous;
    }
}

static void join_within_blocks(Joining *joining, Indices references, uint32_t stamp) {
    FOR_EACH (index, references) {
        BlockEnd *end = &joining->ends[block_of(joining, *index)];
        joining->nodes[*index].previous = end->stamp == stamp ? end->reference : NO_POSITION;
        *end = (BlockEnd){stamp, *index};
        if (!joining->webs->references.items[*index].is_write) join_backwards(joining, *index);
    }
}

static void join_across_blocks(Joining *joining, uint32_t stamp) {
    while (joining->pending.count) {
        BlockBoundary start = joining->pending.items[--joining->pending.count];
        joining->nodes[start.reference].reaches_entry |= start.block == 0;
        FOR_EACH (from, joining->webs->flow.blocks.items[start.block].predecessors) {
            BlockEnd *end = &joining->ends[*from];
            if (!joining->webs->is_reachable[*from]) continue;
            if (end->stamp == stamp) {
                join(joining, start.reference, end->reference);
                join_backwards(joining, end->reference);
            } else {
                *end = (BlockEnd){stamp, start.reference};
                LIST_ADD(joining->arena, joining->pending, (BlockBoundary){*from, start.reference});
            }
        }
    }
}

// A set's root is its first reference, so it has its web before the others ask for it.
static void make_webs(const Joining *joining, Indices references) {
    Webs *webs = joining->webs;
    uint32_t first_web = webs->count;
    FOR_EACH (index, references) {
        RegisterReference *reference = &webs->references.items[*index];
        uint32_t root = root_of(joining, *index);
        reference->web = root == *index ? webs->count++ : webs->references.items[root].web;
        Web *web = &webs->all[reference->web];
        web->is_live_at_entry |= joining->nodes[*index].reaches_entry;
        if (!reference->is_write) continue;
        reference->next_write = web->writes;
        web->writes = reference;
    }
    if (webs->count == first_web + 1) webs->all[first_web].is_only_web = true;
}

static void find_overwrites(const Webs *webs, Indices references) {
    const uint32_t *block_of = webs->flow.block_of;
    uint32_t next = NO_POSITION;
    for (uint32_t i = references.count; i-- > 0;) {
        RegisterReference *reference = &webs->references.items[references.items[i]];
        bool is_in_block = next != NO_POSITION && block_of[next] == block_of[reference->position];
        reference->overwritten_at = is_in_block ? next : NO_POSITION;
        if (reference->is_write) next = reference->position;
    }
}

Webs webs_build(Arena *arena, const Function *function) {
    Webs webs = {.flow = flow_build(arena, function)};
    order_blocks(arena, &webs);
    list_references(arena, &webs, function);
    webs.all = NEW_ARRAY(arena, Web, webs.references.count);

    Joining joining = {.arena = arena,
                       .function = function,
                       .webs = &webs,
                       .nodes = NEW_ARRAY(arena, Node, webs.references.count),
                       .ends = NEW_ARRAY(arena, BlockEnd, webs.flow.blocks.count)};
    Indices *by_register = NEW_ARRAY(arena, Indices, function->registers.count);
    for (uint32_t i = 0; i < webs.references.count; i++) {
        joining.nodes[i].parent = i;
        LIST_ADD(arena, by_register[webs.references.items[i].number], i);
    }
    for (uint32_t number = 0; number < function->registers.count; number++) {
        join_within_blocks(&joining, by_register[number], number + 1);
        join_across_blocks(&joining, number + 1);
        make_webs(&joining, by_register[number]);
        find_overwrites(&webs, by_register[number]);
    }
    return webs;
}

const RegisterReference *webs_find(const Webs *webs, uint32_t position, const Operand *operand) {
    FOR_REFERENCES (reference, webs, position)
        if (reference->operand == operand) return reference;
    return NULL;
}
