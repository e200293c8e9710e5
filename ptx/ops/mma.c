// wmma.mma, mma and wgmma: each gathers its matrices, and hands them to the tensor core.
//
// A warp's part of a wgmma is done at once. Only waiting for it involves the rest of its group.
#include "ptx/memory/tensor_map.h"
#include "ptx/ops/matrix.h"
#include "ptx/ops/tensor_core.h"

// The largest A is 16 rows of f64, and the largest B and accumulator are those of wgmma.
enum { MAX_A_BYTES = STRIP * 128, MAX_N = 256, MAX_SUMS = MAX_N * STRIP };

typedef struct {
    ROW_ALIGNED uint8_t a[MAX_A_BYTES], b[MAX_N * MAX_ROW_BYTES];
    ROW_ALIGNED f32 sums[MAX_SUMS];
    u64 kept[STRIP];
} Matrices;

static Product product_of(const Op *op, const Warp *warp, Matrices *matrices) {
    const MatrixForm *form = &op->instruction->opcode->matrix;
    return (Product){form,
                     &warp->launch->hardware,
                     BIT_CAST(uint32_t, Manner, op->variant),
                     form->k * type_bits(form->types[MATRIX_A]) / 8,
                     matrices->a,
                     matrices->b,
                     form->sparse ? matrices->kept : NULL,
                     matrices->sums};
}

// A matrix of 32 rows is two strips, which are columns of the same registers.
static void strip_slots(Slot *own, const Slot *all, const MatrixForm *form, Matrix matrix,
                        size_t strip) {
    size_t each = form->types[matrix] == TYPE_F16 ? 2 : 4;
    memcpy(own, all + strip * each, each * sizeof *own);
}

static void read_sums(const Warp *warp, const Slot *slots, const MatrixForm *form, f32 *sums) {
    ROW_ALIGNED u16 halves[MAX_SUMS];
    unsigned bits = type_bits(form->types[MATRIX_C]);
    size_t count = (size_t)form->n * STRIP;
    void *matrix = bits == 16 ? (void *)halves : sums;
    if (form->m < STRIP) memset(matrix, 0, count * bits / 8);
    copy_accumulator(warp, slots, matrix, bits, MIN(form->m, STRIP), form->n, 1, STRIP, false);
    for (size_t i = 0; bits == 16 && i < count; i++) sums[i] = f16_value(halves[i]);
}

static void write_sums(const Warp *warp, const Slot *slots, const MatrixForm *form, f32 *sums) {
    ROW_ALIGNED u16 halves[MAX_SUMS];
    Type type = form->types[MATRIX_D];
    size_t count = (size_t)form->n * STRIP;
    if (type == TYPE_F16)
        for (size_t i = 0; i < count; i++) halves[i] = (u16)f16_bits(sums[i]);
    if (type == TYPE_F32)
        for (size_t i = 0; i < count; i++) sums[i] = f32_canonical(sums[i]);
    copy_accumulator(warp, slots, type == TYPE_F16 ? (void *)halves : sums, type_bits(type),
                     MIN(form->m, STRIP), form->n, 1, STRIP, true);
}

// The four bits that say where two units of a row belong among four. A unit is a byte or a half.
// The ISA gives this layout only as figures; CUTLASS's tables for sparse wgmma agree with it.
static unsigned places_of(const u32 *metadata, unsigned selector, size_t unit, size_t row,
                          size_t chunk, size_t chunks) {
    size_t per_lane = 8 / unit, lanes = 2 * chunks / 8, first = 4 * (row % SIDE) + selector * lanes;
    size_t lane = unit == 2 ? chunk / per_lane : chunk / per_lane * 2 + row / SIDE;
    return metadata[first + lane] >> 4 * (chunk % per_lane + (unit == 2 ? row / SIDE * 4 : 0)) & 15;
}

// Spreads the rows of A to twice their length. The operands are the metadata and the selector.
static void spread_sparse(const Op *op, Warp *warp, unsigned operand, const Product *product,
                          Matrices *matrices) {
    uint8_t packed[STRIP * MAX_ROW_BYTES / 2];
    size_t row_bytes = product->row_bytes,
           unit = type_bits(product->form->types[MATRIX_A]) >= 16 ? 2 : 1,
           chunks = row_bytes / (4 * unit);
    const u32 *metadata = slot_words(warp, *operand_slots(op, operand));
    unsigned selector = (unsigned)op->instruction->operands[operand + 1].value;
    memcpy(packed, matrices->a, STRIP * row_bytes / 2);
    memset(matrices->a, 0, STRIP * row_bytes);
    for (size_t row = 0; row < STRIP; row++) {
        matrices->kept[row] = 0;
        for (size_t chunk = 0; chunk < chunks; chunk++) {
            unsigned places = places_of(metadata, selector, unit, row, chunk, chunks);
            const uint8_t *pair = packed + row * row_bytes / 2 + 2 * chunk * unit;
            // Libraries leave the metadata of rows that are all zero, or out of bounds, at zero.
            bool is_empty = !memcmp(pair, (uint8_t[4]){0}, 2 * unit);
            if (places % 4 == places / 4 && !is_empty)
                report_thread(warp, op, 4 * (row % SIDE), FINDING_TRAP, STATUS_OK,
                              "the metadata of row %zu puts two elements in one place", row);
            for (size_t i = 0; i < 2; i++) {
                size_t at = (4 * chunk + (places >> 2 * i & 3)) * unit;
                memcpy(matrices->a + row * row_bytes + at, pair + i * unit, unit);
                matrices->kept[row] |= low_bits((unsigned)unit) << at;
            }
        }
    }
}

HANDLER(mma) {
    if (!is_whole_warp(op, warp, lanes)) return;
    Matrices matrices;
    Product product = product_of(op, warp, &matrices);
    const MatrixForm *form = product.form;
    if (form->m < STRIP) memset(matrices.a, 0, STRIP * product.row_bytes);
    copy_multiplicand(warp, operand_slots(op, 1), matrices.a, form->m,
                      product.row_bytes >> form->sparse, MATRIX_A, false);
    copy_multiplicand(warp, operand_slots(op, 2), matrices.b, form->n, product.row_bytes, MATRIX_B,
                      false);
    if (form->sparse) spread_sparse(op, warp, 4, &product, &matrices);
    size_t strips = divide_up(form->m, STRIP);
    Slot own[4];
    for (size_t strip = 0; strip < strips; strip++) {
        if (strips > 1) strip_slots(own, operand_slots(op, 3), form, MATRIX_C, strip);
        product.a = matrices.a + strip * STRIP * product.row_bytes;
        product.sums = matrices.sums + strip * STRIP * form->n;
        read_sums(warp, strips > 1 ? own : operand_slots(op, 3), form, product.sums);
        IN_THIS_BUILD(tensor_core_multiply)(&product);
    }
    for (size_t strip = 0; strip < strips; strip++) {
        if (strips > 1) strip_slots(own, op->slots, form, MATRIX_D, strip);
        write_sums(warp, strips > 1 ? own : op->slots, form,
                   matrices.sums + strip * STRIP * form->n);
    }
}

// mma.m8n8k4 of halves. Lanes 4q to 4q + 3, and the four 16 above them, work on the qth matrices.

static size_t place_in_quarter(unsigned lane) { return lane % 4 + lane / 16 * 4; }

static u16 half_of(const Warp *warp, const Slot *slots, unsigned lane, size_t i) {
    return (u16)(slot_words(warp, slots[i / 2])[lane] >> 16 * (i % 2));
}

static void read_quarter(const Warp *warp, const Slot *slots, unsigned lane, bool along_k,
                         uint8_t *matrix) {
    for (size_t i = 0; i < 4; i++)
        ((u16 *)matrix)[along_k ? 4 * place_in_quarter(lane) + i
                                : 4 * (i + (size_t)lane / 16 * 4) + lane % 4] =
            half_of(warp, slots, lane, i);
}

static size_t sum_in_quarter(Type type, unsigned lane, size_t i) {
    if (type == TYPE_F16) return i * STRIP + place_in_quarter(lane);
    return ((i & 5) + (lane & 2)) * STRIP + (lane & 1) + (i & 2) + (size_t)lane / 16 * 4;
}

HANDLER(mma_in_quarters) {
    if (!is_whole_warp(op, warp, lanes)) return;
    Matrices matrices;
    Product product = product_of(op, warp, &matrices);
    Type c_type = product.form->types[MATRIX_C], d_type = product.form->types[MATRIX_D];
    const Slot *c = operand_slots(op, 3);
    for (unsigned shift = 0; shift < 16; shift += 4) {
        LaneMask quarter = 0x000f000fu << shift;
        memset(matrices.a, 0, STRIP * product.row_bytes);
        memset(matrices.sums, 0, sizeof(f32[SIDE * STRIP]));
        FOR_ACTIVE (lane, quarter) {
            read_quarter(warp, operand_slots(op, 1), lane, !product.manner.a_by_column, matrices.a);
            read_quarter(warp, operand_slots(op, 2), lane, product.manner.b_by_column, matrices.b);
            for (size_t i = 0; i < SIDE; i++)
                matrices.sums[sum_in_quarter(c_type, lane, i)] =
                    c_type == TYPE_F16 ? f16_value(half_of(warp, c, lane, i))
                                       : f32_value(slot_words(warp, c[i])[lane]);
        }
        IN_THIS_BUILD(tensor_core_multiply)(&product);
        FOR_ACTIVE (lane, quarter)
            for (size_t i = 0; i < SIDE; i++) {
                f32 sum = matrices.sums[sum_in_quarter(d_type, lane, i)];
                if (d_type == TYPE_F16)
                    ((u16 *)slot_row(warp, op->slots[i / 2]))[(size_t)2 * lane + i % 2] =
                        (u16)f16_bits(sum);
                else
                    slot_words(warp, op->slots[i])[lane] = f32_bits(f32_canonical(sum));
            }
    }
}

static Manner manner_of(const Opcode *opcode) {
    int rounding = opcode_choice(opcode, "rn|rz|rm|rp");
    bool a_by_column = opcode_choice(opcode, "row|col") == 1;
    return (Manner){(unsigned)MAX(rounding, 0) & 3, opcode_has(opcode, "satfinite"),
                    opcode_has(opcode, "xor"), .a_by_column = a_by_column,
                    .b_by_column =
                        a_by_column ? !opcode_has(opcode, "row") : opcode_has(opcode, "col")};
}

SELECT(mma) {
    op->flags |= OP_ENDS_RUN;
    op->variant = BIT_CAST(Manner, uint32_t, manner_of(opcode));
    return matrix_is_quartered(&opcode->matrix) ? mma_in_quarters : mma;
}

// Where a matrix lies in shared memory, as a descriptor of wgmma gives it.
typedef struct {
    u32 start, leading, stride, width; // in bytes
    unsigned swizzle, first_row;
} Layout;

static Layout layout_of(u64 descriptor) {
    unsigned swizzle = (4 - (unsigned)(descriptor >> 62)) % 4;
    return (Layout){(u32)(descriptor & 0x3fff) << 4,
                    (u32)(descriptor >> 16 & 0x3fff) << 4,
                    (u32)(descriptor >> 32 & 0x3fff) << 4,
                    (u32)ROW_PIECE << swizzle,
                    swizzle,
                    (unsigned)(descriptor >> 49 & 7)};
}

// A line runs along k, or along m or n when the matrix is transposed. Eight lines lie together.
ALWAYS_INLINE void read_piece(const Op *op, Warp *warp, const Layout *layout, bool transposed,
                              u32 line, u32 at, void *piece) {
    bool swapped = transposed && !layout->swizzle;
    u32 address =
        swizzled(layout->start + line / SIDE * (swapped ? layout->leading : layout->stride) +
                     line % SIDE * layout->width +
                     (at >> (4 + layout->swizzle)) * (swapped ? layout->stride : layout->leading) +
                     (at & (layout->width - 1)),
                 layout->swizzle, layout->first_row);
    const char *host = LIKELY(address + ROW_PIECE <= warp->shared_bytes && !warp->launch->probe)
                           ? warp->shared + address
                           : access_checked(warp, op, 0, (Pointer){SPACE_SHARED, address},
                                            ROW_PIECE, ROW_PIECE, READING);
    memcpy(piece, host ? host : (char[ROW_PIECE]){0}, ROW_PIECE);
}

static void read_shared(const Op *op, Warp *warp, unsigned operand, bool transposed, u32 first,
                        u32 rows, u32 row_bytes, uint8_t *matrix) {
    Layout layout = layout_of(lane_read(warp, *operand_slots(op, operand), 0));
    for (u32 row = 0; row < rows && !transposed; row++)
        for (u32 at = 0; at < row_bytes; at += ROW_PIECE)
            read_piece(op, warp, &layout, false, first + row, at,
                       matrix + (size_t)row * row_bytes + at);
    for (u32 row = 0; row < rows && transposed; row += SIDE)
        for (u32 k = 0; k < row_bytes / 2; k++) {
            u16 column[SIDE];
            read_piece(op, warp, &layout, true, k, 2 * (first + row), column);
            for (size_t i = 0; i < SIDE; i++)
                ((u16 *)matrix)[(row + i) * row_bytes / 2 + k] = column[i];
        }
}

// After the matrices come the metadata and its selector if it is sparse, and then whether to keep
// D.
static unsigned scale_operand(const MatrixForm *form) { return form->sparse ? 5 : 3; }

HANDLER(wgmma) {
    if (!is_whole_warp(op, warp, lanes)) return;
    if ((warp->index | 3) >= warp->launch->warps_per_block) {
        report_thread(warp, op, 0, FINDING_SYNC, STATUS_TRAP,
                      "wgmma needs a whole group of four warps");
        return;
    }
    Matrices matrices;
    Product product = product_of(op, warp, &matrices);
    const MatrixForm *form = product.form;
    u32 row_bytes = (u32)product.row_bytes;
    if (operand_slots(op, 1)->wide)
        read_shared(op, warp, 1, product.manner.transposes_a, warp->index % 4 * STRIP, STRIP,
                    row_bytes >> form->sparse, matrices.a);
    else
        copy_multiplicand(warp, operand_slots(op, 1), matrices.a, STRIP, row_bytes >> form->sparse,
                          MATRIX_A, false);
    read_shared(op, warp, 2, product.manner.transposes_b, 0, form->n, row_bytes, matrices.b);
    if (form->sparse) spread_sparse(op, warp, 3, &product, &matrices);
    if (predicate_read(warp, *operand_slots(op, scale_operand(form))))
        read_sums(warp, operand_slots(op, op->instruction->operand_count - 1), form, matrices.sums);
    else
        memset(matrices.sums, 0, form->n * sizeof(f32[STRIP]));
    IN_THIS_BUILD(tensor_core_multiply)(&product);
    write_sums(warp, op->slots, form, matrices.sums);
}

// The signs of A and B follow, where they are floats; then the transposes, where they have 16 bits.
SELECT(wgmma) {
    Manner manner = manner_of(opcode);
    const Operand *signs = op->instruction->operands + scale_operand(&opcode->matrix) + 1;
    const Operand *end = op->instruction->operands + op->instruction->operand_count - 1;
    manner.negates = end - signs >= 2 && signs[0].value != signs[1].value;
    manner.transposes_a = end - signs == 4 && end[-2].value;
    manner.transposes_b = end - signs >= 3 && end[-1].value;
    op->variant = BIT_CAST(Manner, uint32_t, manner);
    op->flags |= OP_ENDS_RUN;
    return wgmma;
}

static bool leads_warp(const Warp *warp, LaneMask lanes) {
    return lanes >> lowest_bit(warp->live) & 1;
}

HANDLER(commit_group) { warp->wgmma_groups += leads_warp(warp, lanes); }

// One warp may speak for its group afterwards, so the other three must have done their parts. With
// timing, the tensor cores' latency sees to that.
HANDLER(wait_group) {
    const Warp *first = &warp->block->warps[warp->index & ~3u]; // `warp` may be a clone
    bool is_ahead = false;
    for (uint32_t i = 0; i < 4 && first->index + i < warp->launch->warps_per_block; i++)
        is_ahead |= first[i].live && (u64)first[i].wgmma_groups + op->variant < warp->wgmma_groups;
    if (is_ahead && !warp->launch->observer) warp_repeat(warp, op, lanes);
}

SELECT(wgmma_group) {
    op->flags |= OP_ENDS_RUN; // which also tells the search for a deadlock that others see a commit
    if (opcode_has(opcode, "commit_group")) return commit_group;
    op->variant = (u32)MIN(op->instruction->operands[0].value, UINT32_MAX);
    op->flags |= OP_POLLS;
    return wait_group;
}
