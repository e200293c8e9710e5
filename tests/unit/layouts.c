#include "tests/unit/layouts.h"

#include "tests/unit/hardware.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PITCH = 256 }; // of wmma's matrices, in elements

typedef struct {
    uint8_t matrices[4][MATRIX_BYTES];
    uint32_t metadata[128];
} Memory;

typedef struct {
    unsigned row, column;
} Cell;

unsigned bits_in(const char *type) {
    return *type == 'e' ? 8 : (unsigned)strtoul(strpbrk(type, "123468"), NULL, 10);
}

Product product_named(const char *spelling) {
    Product p = {spelling,
                 .is_wmma = !strncmp(spelling, "wmma", 4),
                 .is_wgmma = !strncmp(spelling, "wgmma", 5),
                 .is_sparse = strstr(spelling, ".sp"),
                 .a_by_column = strstr(spelling, ".col.col") || strstr(spelling, ".col.row"),
                 .b_by_column = !strstr(spelling, ".row.row") && !strstr(spelling, ".col.row")};
    char named[4][8] = {"", "", "", ""};
    unsigned count = 0;
    for (char *at = strchr(spelling, '.'); at++; at = strchr(at, '.')) {
        size_t length = strcspn(at, "."), letters = strcspn(at, "123468");
        if (*at == 'm' && letters == 1) {
            p.m = (unsigned)strtoul(at + 1, &at, 10);
            p.n = (unsigned)strtoul(at + 1, &at, 10);
            p.k = (unsigned)strtoul(at + 1, &at, 10);
        } else if (letters < length) {
            memcpy(named[count++], at, length);
        }
    }
    memcpy(p.types[D], named[0], sizeof *named);
    memcpy(p.types[A], count == 2 ? "f16" : named[1], 5 - (count == 2));
    memcpy(p.types[B], count == 2 ? "f16" : named[2], 5 - (count == 2));
    memcpy(p.types[C], named[count == 3 ? 0 : count - 1], sizeof *named);
    return p;
}

static uint64_t float_bits(double value, int exponent_bits, int fraction_bits) {
    int bias = (1 << (exponent_bits - 1)) - 1;
    uint64_t sign = (uint64_t)(signbit(value) != 0) << (exponent_bits + fraction_bits);
    if (isinf(value)) return sign | low_bits((unsigned)exponent_bits) << fraction_bits;
    int exponent = value == 0 ? 1 - bias : MAX(ilogb(value), 1 - bias);
    return sign + ((uint64_t)(exponent + bias - 1) << fraction_bits) +
           (uint64_t)rint(ldexp(fabs(value), fraction_bits - exponent));
}

static uint64_t encode(const char *type, double value) {
    if (!strcmp(type, "f64")) return BIT_CAST(double, uint64_t, value);
    if (strstr(type, "f32")) return BIT_CAST(float, uint32_t, (float)value);
    if (strstr(type, "f16"))
        return *type == 'b' ? float_bits(value, 8, 7) : float_bits(value, 5, 10);
    if (*type == 'e') return float_bits(value, type[1] - '0', type[3] - '0');
    return (uint64_t)(int64_t)value & low_bits(bits_in(type));
}

static double decode(const char *type, uint64_t bits) {
    if (!strcmp(type, "f64")) return BIT_CAST(uint64_t, double, bits);
    if (!strcmp(type, "f32")) return BIT_CAST(uint32_t, float, (uint32_t)bits);
    if (!strcmp(type, "s32")) return (int32_t)bits;
    int field = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    return (bits & 0x8000 ? -1 : 1) * (field == 31 ? (fraction ? NAN : INFINITY)
                                       : field     ? ldexp(1024 + fraction, field - 25)
                                                   : ldexp(fraction, -24));
}

static unsigned threads_of(const Product *p) { return p->is_wgmma ? 128 : 32; }
static bool is_quartered(const Product *p) { return p->k == 4 && bits_in(p->types[A]) == 16; }

// A sparse A has half of its columns.
static Cell size_of(const Product *p, Role role) {
    return role == A   ? (Cell){p->m, p->k >> p->is_sparse}
           : role == B ? (Cell){p->k, p->n}
                       : (Cell){p->m, p->n};
}

static unsigned elements_of_thread(const Product *p, Role role) {
    Cell size = size_of(p, role);
    return size.row * size.column * (is_quartered(p) ? 4 : 1) / threads_of(p);
}

static unsigned registers_of(const Product *p, Role role) {
    unsigned bits = bits_in(p->types[role]);
    if (p->is_wmma && role <= B && !strcmp(p->types[role], "f16")) return 8;
    return elements_of_thread(p, role) * bits / MAX(bits, 32);
}

static Cell cell_of_quartered(const Product *p, Role role, unsigned lane, unsigned i) {
    unsigned high = lane / 16 * 4;
    if (role == A) return p->a_by_column ? (Cell){i + high, lane % 4} : (Cell){lane % 4 + high, i};
    if (role == B) return p->b_by_column ? (Cell){i, lane % 4 + high} : (Cell){lane % 4, i + high};
    if (bits_in(p->types[role]) == 16) return (Cell){lane % 4 + high, i};
    return (Cell){(lane & 1) + (i & 2) + high, (i & 4) + (lane & 2) + (i & 1)};
}

// Where the ith element of a thread's fragment belongs.
static Cell cell_of_fragment(const Product *p, Role role, unsigned thread, unsigned i) {
    if (is_quartered(p)) return cell_of_quartered(p, role, thread, i);
    unsigned group = thread % 32 / 4, member = thread % 4, top = thread / 32 * 16,
             each = role >= C ? 2 : MAX(32 / bits_in(p->types[role]), 1), piece = i / each,
             along = member * each + i % each;
    if (role == B) return (Cell){along + 4 * each * piece, group};
    if (p->m == 8) return (Cell){group, along + 4 * each * piece};
    return (Cell){top + group + piece % 2 * 8, along + 4 * each * (piece / 2)};
}

static bool is_in_shared(const Product *p, Role role) {
    return p->is_wgmma && (role == B || (role == A && p->a_in_shared));
}

// Core matrices have eight lines of 16 bytes. Here those along k are neighbours.
static size_t index_in_shared(const Product *p, Role role, Cell cell) {
    size_t each = 128 / bits_in(p->types[role]), k = role == A ? cell.column : cell.row,
           other = role == A ? cell.row : cell.column,
           k_count = role == A ? size_of(p, A).column : p->k,
           core = other / 8 * (k_count / each) + k / each;
    return core * 8 * each + (p->transposed ? k % 8 * 8 + other % 8 : other % 8 * each + k % each);
}

static bool is_by_column(const Product *p, Role role) {
    return role == A ? p->a_by_column : role == B ? p->b_by_column : p->c_by_column;
}

unsigned sparse_group(const Product *p) {
    unsigned bits = bits_in(p->types[A]);
    return bits == 32 ? 2 : bits == 4 ? 8 : 4;
}

bool sparse_keeps(const Product *p, const Numbers *numbers, unsigned row, unsigned k) {
    unsigned group = sparse_group(p), places = numbers->places[row][k / group],
             place = k % group * 4 / group;
    return place == places % 4 || place == places / 4;
}

static double *number_at(const Product *p, Numbers *numbers, Role role, Cell cell) {
    unsigned k = cell.column;
    if (role == A && p->is_sparse) {
        unsigned half = sparse_group(p) / 2, passed = cell.column % half;
        for (k = cell.column / half * 2 * half; !sparse_keeps(p, numbers, cell.row, k) || passed--;)
            k++;
    }
    return role == A   ? &numbers->a[cell.row][k]
           : role == B ? &numbers->b[cell.row][k]
           : role == C ? &numbers->c[cell.row][k]
                       : &numbers->d[cell.row][k];
}

static void transfer(const Product *p, Role role, Memory *memory, size_t index, double *number) {
    size_t bits = bits_in(p->types[role]);
    uint8_t *at = memory->matrices[role] + index * bits / 8;
    uint64_t word = role == D ? 0 : encode(p->types[role], *number);
    if (role == D)
        *number = decode(p->types[D], (memcpy(&word, at, bits / 8), word));
    else if (bits < 8)
        *at |= (uint8_t)(word << index * bits % 8);
    else
        memcpy(at, &word, bits / 8);
}

static size_t pitch_of(const Product *p, Role role) {
    return bits_in(p->types[role]) > 32 ? PITCH / 2 : PITCH;
}

// Writes A, B or C to memory, or reads D.
static void transfer_matrix(const Product *p, Role role, Memory *memory, Numbers *numbers) {
    Cell size = size_of(p, role);
    unsigned each = elements_of_thread(p, role);
    if (p->is_wmma || is_in_shared(p, role))
        for (Cell at = {0}; at.row < size.row; at.row++)
            for (at.column = 0; at.column < size.column; at.column++)
                transfer(p, role, memory,
                         !p->is_wmma             ? index_in_shared(p, role, at)
                         : is_by_column(p, role) ? at.column * pitch_of(p, role) + at.row
                                                 : at.row * pitch_of(p, role) + at.column,
                         number_at(p, numbers, role, at));
    else
        for (unsigned i = 0; i < threads_of(p) * each; i++)
            if (!is_quartered(p) || i / each % 16 / 4 == p->quarter)
                transfer(
                    p, role, memory, i,
                    number_at(p, numbers, role, cell_of_fragment(p, role, i / each, i % each)));
}

// One, two or all four threads of each group of four hold the metadata of its two rows. With 16 and
// 32 bits a word has half of each row's; with fewer, it has eight groups of one row.
static void write_metadata(const Product *p, Memory *memory, const Numbers *numbers) {
    unsigned groups = p->k / sparse_group(p), threads = groups / 4;
    for (unsigned row = 0; row < p->m; row++)
        for (unsigned g = 0; g < groups; g++) {
            bool wide = bits_in(p->types[A]) >= 16;
            unsigned lower = row / 8 % 2, member = wide ? g / 4 : g / 8 * 2 + lower,
                     nibble = wide ? g % 4 + 4 * lower : g % 8;
            memory->metadata[row / 16 * 32 + row % 8 * 4 + p->selector * threads + member] |=
                (uint32_t)numbers->places[row][g] << 4 * nibble;
        }
}

static void write_registers(FILE *out, const Product *p, Role role) {
    for (unsigned i = 0; i < registers_of(p, role); i++)
        fprintf(out, "%s%c%u", i ? "," : " {", "abcd"[role], i);
    fputc('}', out);
}

static void write_wmma_move(FILE *out, const Product *p, Role role) {
    fprintf(out, "wmma.%s.%c.sync.aligned.%s.m%un%uk%u.%s", role == D ? "store" : "load",
            "abcd"[role], is_by_column(p, role) ? "col" : "row", p->m, p->n, p->k, p->types[role]);
    if (role != D) write_registers(out, p, role), fputc(',', out);
    fprintf(out, " [all+%u],", role * MATRIX_BYTES);
    if (role == D) write_registers(out, p, role), fputc(',', out);
    fprintf(out, " %zu;\n", pitch_of(p, role));
}

static void write_shared_move(FILE *out, const Product *p, Role role) {
    unsigned row_bytes = (role == A ? size_of(p, A).column : p->k) * bits_in(p->types[role]) / 8,
             bytes = (role == A ? p->m : p->n) * row_bytes;
    uint64_t leading = 128, stride = 8 * (uint64_t)row_bytes;
    char name = "ab"[role];
    fprintf(out, ".shared .align 128 .b8 %c_tile[%u]; .reg .b64 %c; mov.u64 %c, %c_tile;\n", name,
            (unsigned)round_up(bytes, 512), name, name, name);
    fprintf(out, "mad.wide.u32 at, tid, 4, all; mad.wide.u32 to, tid, 4, %c;\n", name);
    for (unsigned at = 0; at < bytes; at += 512)
        fprintf(out, "ld.global.b32 t, [at+%u]; st.shared.b32 [to+%u], t;\n",
                role * MATRIX_BYTES + at, at);
    fprintf(out, "shr.u64 %c, %c, 4; or.b64 %c, %c, %ju; fence.proxy.async; bar.sync 0;\n", name,
            name, name, name, (uintmax_t)(leading >> 4 << 16 | stride >> 4 << 32));
}

static void write_move(FILE *out, const Product *p, Role role) {
    unsigned bits = MAX(bits_in(p->types[role]), 32), count = registers_of(p, role);
    char name = "abcd"[role == C && p->is_wgmma ? D : role];
    if (p->is_wmma) return write_wmma_move(out, p, role);
    if (is_in_shared(p, role)) return write_shared_move(out, p, role);
    fprintf(out, "mad.wide.u32 at, tid, %u, all;\n", count * bits / 8);
    for (unsigned i = 0, at = role * MATRIX_BYTES; i < count; i++, at += bits / 8)
        if (role == D)
            fprintf(out, "st.global.b%u [at+%u], %c%u;\n", bits, at, name, i);
        else
            fprintf(out, "ld.global.b%u %c%u, [at+%u];\n", bits, name, i, at);
}

static void write_product(FILE *out, const Product *p) {
    fprintf(out, "%s%s", p->is_wgmma ? "wgmma.fence.sync.aligned; " : "", p->spelling);
    write_registers(out, p, D);
    for (Role role = A; role <= (p->is_wgmma ? B : C); role++) {
        fputc(',', out);
        is_in_shared(p, role) ? (void)fprintf(out, " %c", "ab"[role])
                              : write_registers(out, p, role);
    }
    if (p->is_sparse) fprintf(out, ", metadata, %u", p->selector);
    if (p->is_wgmma) fputs(*p->types[D] == 'f' ? ", 1, 1, 1" : ", 1", out);
    for (int i = 0; p->is_wgmma && bits_in(p->types[A]) == 16 && i <= p->a_in_shared; i++)
        fprintf(out, ", %d", p->transposed);
    fputs(p->is_wgmma ? "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n"
                      : ";\n",
          out);
}

static char *kernel_for(const Product *p, const char *head) {
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    fprintf(
        out,
        "%s.entry k(.param .u64 memory) {\n"
        ".reg .b32 tid, t, metadata; .reg .b64 all, at, to; ld.param.u64 all, [memory];\n"
        "mov.u32 tid, %%tid.x; mad.wide.u32 at, tid, 4, all; ld.global.b32 metadata, [at+%zu];\n",
        head, offsetof(Memory, metadata));
    for (Role role = A; role <= D; role++)
        fprintf(out, ".reg .b%u %c<%u>;\n", MAX(bits_in(p->types[role]), 32), "abcd"[role],
                MAX(registers_of(p, role), 1));
    for (Role role = A; role <= C; role++) write_move(out, p, role);
    write_product(out, p);
    write_move(out, p, D);
    fputs("}\n", out);
    fclose(out);
    return text;
}

bool multiply(Bench *bench, const Product *p, Numbers *numbers) {
    Memory *memory = bench ? bench_memory(bench, sizeof *memory) : calloc(1, sizeof *memory);
    for (Role role = A; role <= C; role++) transfer_matrix(p, role, memory, numbers);
    if (p->is_sparse) write_metadata(p, memory, numbers);
    char *ptx = kernel_for(p, bench ? PTX_HEAD_FOR("sm_90a") : hardware_head());
    heddle_shape shape = line_of(1, threads_of(p));
    bool ran = bench || hardware_run(ptx, "k", shape, memory, sizeof *memory);
    if (bench) {
        REQUIRE_OK(heddle_launch(bench_kernel(bench, ptx), &shape, (void *[]){&memory}));
        EXPECT(!*bench->findings, "%s: %s", p->spelling, bench->findings);
    }
    transfer_matrix(p, D, memory, numbers);
    bench ? REQUIRE_OK(heddle_free(bench->device, memory)) : free(memory);
    free(ptx);
    return ran;
}
