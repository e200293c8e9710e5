// One tensor-core instruction as a kernel, whose matrices the host lays out by the ISA's formulas.
// Nothing here comes from Heddle's own code.
#pragma once
#include "tests/unit/harness.h"

enum { MOST_M = 64, MOST_N = 256, MOST_K = 256, MATRIX_BYTES = 1 << 16 };
typedef enum { A, B, C, D } Role;

typedef struct {
    const char *spelling;
    unsigned m, n, k;
    char types[4][8]; // by Role
    bool is_wmma, is_wgmma, is_sparse, a_by_column, b_by_column;
    // The rest is chosen by the test.
    bool c_by_column;             // wmma
    unsigned selector;            // sparse forms
    unsigned quarter;             // mma.m8n8k4 of halves
    bool a_in_shared, transposed; // wgmma
} Product;

// Plain matrices. A sparse A has two neighbours, or one tf32, in each group of `places`.
typedef struct {
    double a[MOST_M][MOST_K], b[MOST_K][MOST_N], c[MOST_M][MOST_N], d[MOST_M][MOST_N];
    uint8_t places[MOST_M][MOST_K / 2]; // the four bits of metadata for each group
} Numbers;

Product product_named(const char *spelling);
unsigned bits_in(const char *type);

// How many elements of a row of A each four bits of metadata are about.
unsigned sparse_group(const Product *product);
bool sparse_keeps(const Product *product, const Numbers *numbers, unsigned row, unsigned k);

// Fills in `d`. An f16 is rounded to nearest; other values must fit their types. Without a bench it
// uses the GPU, and is false where that does not have the instruction.
bool multiply(Bench *bench, const Product *product, Numbers *numbers);
