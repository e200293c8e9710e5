// The rule is that of ptxas 13.0, as its output shows it. docs/instructions.md states it in words.
#include "ptx/passes/contract.h"

#include "ptx/passes/values.h"

typedef struct {
    uint32_t position;      // of the mul
    uint32_t reads;         // by any instruction
    uint32_t fusible_reads; // by sums that could take its factors, or have done so
    uint32_t fused_reads;
} FusibleProduct;

// An add or sub, with the product that it could take in the place of each of its two sources.
typedef struct {
    uint32_t position;
    FusibleProduct *products[2];
    FusibleProduct *taken; // one of those, or NULL
} Sum;

typedef struct {
    Arena *arena, *scratch;
    Values values;
    uint32_t *region_of;       // by instruction
    FusibleProduct **products; // by instruction
    LIST(Sum) sums;
    Function *copy; // NULL until something fuses
} Pass;

static const Instruction *instruction_at(const Pass *pass, uint32_t position) {
    return &pass->values.function->instructions.items[position];
}

// Regions: the basic blocks that ptxas has when it fuses

// ptxas has by then put a branch around a guarded instruction that does more than compute, and has
// replaced some instructions by routines with branches of their own.
static bool ends_region(const Instruction *instruction) {
    const Opcode *opcode = instruction->opcode;
    bool is_guarded = instruction->guard != NO_REGISTER;
    switch (opcode->form->op_class) {
    case CLASS_BRANCH: return false; // the control-flow graph decides
    case CLASS_F32_DIVIDE:
    case CLASS_F64_DIVIDE:
    case CLASS_CALL: return true;
    case CLASS_FENCE: return is_guarded || !opcode_has(opcode, "proxy");
    case CLASS_INT_DIVIDE: return opcode->types[0] != TYPE_U32;
    case CLASS_BIT_SCAN: return type_bits(opcode->types[0]) == 64 && opcode_has(opcode, "bfind");
    case CLASS_SPECIAL_FUNCTION: return opcode->types[0] == TYPE_F64 && !opcode_has(opcode, "ftz");
    default:
        return is_guarded && (opcode->form->op_class > CLASS_CONVERT || opcode_has(opcode, "cc"));
    }
}

// The block that always comes just before this one, and is always followed by it; or NO_BLOCK.
static uint32_t merged_with(const Webs *webs, uint32_t block) {
    uint32_t only = NO_BLOCK;
    FOR_EACH (from, webs->flow.blocks.items[block].predecessors) {
        if (!webs->is_reachable[*from]) continue;
        if (only != NO_BLOCK && only != *from) return NO_BLOCK;
        only = *from;
    }
    if (block == 0 || only == NO_BLOCK) return NO_BLOCK;
    FOR_EACH (to, webs->flow.blocks.items[only].successors)
        if (*to != block) return NO_BLOCK;
    return only;
}

static void find_regions(Pass *pass) {
    const Webs *webs = &pass->values.webs;
    uint32_t count = pass->values.function->instructions.count, regions = 0;
    pass->region_of = NEW_ARRAY(pass->scratch, uint32_t, count);
    FOR_EACH (number, webs->order) {
        const BasicBlock *block = &webs->flow.blocks.items[*number];
        uint32_t before = merged_with(webs, *number);
        uint32_t region = before == NO_BLOCK
                              ? ++regions
                              : pass->region_of[webs->flow.blocks.items[before].end - 1];
        for (uint32_t i = block->first; i < MIN(block->end, count); i++) {
            if (ends_region(instruction_at(pass, i))) region = ++regions;
            pass->region_of[i] = region;
        }
    }
}

// Which sums could take which products

static KnownValue source_of(const Pass *pass, uint32_t position, unsigned source) {
    return values_of(&pass->values, position,
                     &instruction_at(pass, position)->operands[1 + source]);
}

static FusibleProduct *product_read_by(Pass *pass, uint32_t sum, unsigned source) {
    uint32_t web = source_of(pass, sum, source).source;
    uint32_t position = values_product(&pass->values, web);
    if (position == NO_POSITION) return NULL;
    if (!pass->products[position]) {
        pass->products[position] = NEW(pass->scratch, FusibleProduct);
        *pass->products[position] =
            (FusibleProduct){.position = position, .reads = pass->values.by_web[web].reads};
    }
    return pass->products[position];
}

// A product with a constant factor keeps no more registers live when it moves to another region.
static bool can_fuse(const Pass *pass, const FusibleProduct *product, uint32_t sum) {
    uint32_t mul = product->position;
    return have_same_format(instruction_at(pass, mul), instruction_at(pass, sum)) &&
           (pass->region_of[mul] == pass->region_of[sum] || source_of(pass, mul, 0).constancy ||
            source_of(pass, mul, 1).constancy);
}

static void find_sums(Pass *pass) {
    uint32_t count = pass->values.function->instructions.count;
    pass->products = NEW_ARRAY(pass->scratch, FusibleProduct *, count);
    for (uint32_t i = 0; i < count; i++) {
        if (!pass->values.is_live[i] || !is_unrounded(instruction_at(pass, i), "add|sub")) continue;
        Sum sum = {.position = i,
                   .products = {product_read_by(pass, i, 0), product_read_by(pass, i, 1)}};
        if (sum.products[0] == sum.products[1]) continue;
        for (unsigned source = 0; source < 2; source++) {
            if (sum.products[source] && can_fuse(pass, sum.products[source], i))
                sum.products[source]->fusible_reads++;
            else
                sum.products[source] = NULL;
        }
        LIST_ADD(pass->scratch, pass->sums, sum);
    }
}

// Which sums take which products

// A sum takes a product only if all its readers could, so that the mul may go. Of two such products
// it takes the one with fewer readers, and then the first.
static void choose_product(Sum *sum, uint32_t most_reads) {
    for (unsigned source = 0; source < 2; source++) {
        FusibleProduct *product = sum->products[source];
        if (product && product->fusible_reads == product->reads && product->reads <= most_reads &&
            (!sum->taken || product->reads < sum->taken->reads))
            sum->taken = product;
    }
    if (!sum->taken) return;
    sum->taken->fused_reads++;
    FusibleProduct *addend = sum->products[sum->taken == sum->products[0]];
    if (addend) addend->fusible_reads--;
}

// In scalar types, products with one reader go first. That may give another product a reader that
// is no longer a sum.
static void choose_products(const Pass *pass) {
    FOR_EACH (sum, pass->sums)
        if (type_info[instruction_at(pass, sum->position)->opcode->types[0]].elements == 1)
            choose_product(sum, 1);
    FOR_EACH (sum, pass->sums)
        if (!sum->taken) choose_product(sum, UINT32_MAX);
}

// Rewriting

static Instruction *editable(Pass *pass, uint32_t position) {
    if (!pass->copy) {
        Function *copy = arena_copy(pass->arena, pass->values.function, sizeof *copy);
        LIST_UNSHARE(pass->arena, copy->instructions);
        LIST_UNSHARE(pass->arena, copy->registers);
        pass->copy = copy;
    }
    return &pass->copy->instructions.items[position];
}

static bool is_absorbed(const FusibleProduct *product) {
    return product->fused_reads == product->reads;
}

// An absorbed product that would overwrite one of its own factors goes to a sink instead.
static bool discards_result(const Pass *pass, const FusibleProduct *product) {
    const Operand *operands = instruction_at(pass, product->position)->operands;
    for (unsigned i = 1; is_absorbed(product) && i <= 2; i++)
        if (operands[i].kind == OPERAND_REGISTER && operands[i].index == operands->index)
            return true;
    return false;
}

// Whether the register of a factor is sure to hold the same value at the sum.
static bool lasts_until(const Pass *pass, const FusibleProduct *product,
                        const RegisterReference *factor, uint32_t sum) {
    const Webs *webs = &pass->values.webs;
    const Web *web = &webs->all[factor->web];
    uint32_t mul = product->position;
    if (webs->flow.block_of[sum] != webs->flow.block_of[mul])
        return web->is_only_web && (!web->writes || web_definition(webs, factor->web));
    if (factor->overwritten_at == mul && discards_result(pass, product))
        return webs_find(webs, mul, instruction_at(pass, mul)->operands)->overwritten_at >= sum;
    return factor->overwritten_at >= sum;
}

static Operand sink_of(Type type) {
    return (Operand){.kind = OPERAND_SINK, .type = type, .is_written = true};
}

static void absorb(Pass *pass, const FusibleProduct *product) {
    Instruction *mul = editable(pass, product->position);
    if (mul->contraction == CONTRACTED_PRODUCT) return;
    mul->contraction = CONTRACTED_PRODUCT;
    if (!discards_result(pass, product)) return;
    mul->operands = arena_copy(pass->arena, mul->operands, mul->operand_count * sizeof(Operand));
    mul->operands[0] = sink_of(mul->operands->type);
}

// The results of the mul become a vector: the product, then a copy of each factor or a sink.
static Operand *widen_results(Pass *pass, uint32_t position) {
    Instruction *mul = editable(pass, position);
    if (mul->operands->kind == OPERAND_VECTOR) return mul->operands->items;
    Operand *results = NEW_ARRAY(pass->arena, Operand, 3);
    results[0] = mul->operands[0];
    results[1] = results[2] = sink_of(results->type);
    mul->operands = arena_copy(pass->arena, mul->operands, mul->operand_count * sizeof(Operand));
    mul->operands->kind = OPERAND_VECTOR;
    mul->operands->items = results;
    mul->operands->index = 3;
    return results;
}

static Operand factor_for(Pass *pass, const FusibleProduct *product, unsigned factor,
                          uint32_t sum) {
    const Instruction *mul = instruction_at(pass, product->position);
    const Operand *operand = &mul->operands[1 + factor];
    const RegisterReference *read = webs_find(&pass->values.webs, product->position, operand);
    if (!read || lasts_until(pass, product, read, sum)) return *operand;

    Operand *saved = &widen_results(pass, product->position)[1 + factor];
    if (saved->kind == OPERAND_SINK) {
        saved->kind = OPERAND_REGISTER;
        saved->index = pass->copy->registers.count;
        saved->place = mul->place;
        saved->is_synthetic = true;
        LIST_ADD(pass->arena, pass->copy->registers, operand->type);
    }
    Operand copy = *saved;
    copy.is_written = false;
    return copy;
}

static void fuse(Pass *pass, const Sum *sum) {
    const FusibleProduct *product = sum->taken;
    unsigned source = product == sum->products[1];
    if (is_absorbed(product)) absorb(pass, product);
    Instruction *fused = editable(pass, sum->position);
    bool subtracts = opcode_has(fused->opcode, "sub");
    Operand *operands = NEW_ARRAY(pass->arena, Operand, 4);
    operands[0] = fused->operands[0];
    operands[1] = factor_for(pass, product, 0, sum->position);
    operands[2] = factor_for(pass, product, 1, sum->position);
    operands[3] = fused->operands[2 - source];
    operands[1].negated =
        source_of(pass, sum->position, source).is_negated != (subtracts && source == 1);
    operands[3].negated = subtracts && source == 0;
    fused->operands = operands;
    fused->operand_count = 4;
    fused->contraction = CONTRACTED_SUM;
}

static bool has_unrounded(const Function *function, const char *names) {
    FOR_EACH (instruction, function->instructions)
        if (is_unrounded(instruction, names)) return true;
    return false;
}

const Function *contract(Arena *arena, Arena *scratch, const Function *function) {
    if (function->is_for_debugging || !has_unrounded(function, "mul") ||
        !has_unrounded(function, "add|sub"))
        return function;
    Pass pass = {.arena = arena, .scratch = scratch, .values = values_find(scratch, function)};
    find_regions(&pass);
    find_sums(&pass);
    choose_products(&pass);
    FOR_EACH (sum, pass.sums)
        if (sum->taken) fuse(&pass, sum);
    return pass.copy ? pass.copy : function;
}
