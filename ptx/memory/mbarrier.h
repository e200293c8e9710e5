// The eight bytes of an mbarrier. The state that an arrival returns is a copy from before it.
#pragma once
#include <stdint.h>

enum { MBARRIER_COUNT_BITS = 20, MBARRIER_INITIALISED = 2, MBARRIER_INVALIDATED = 3 };

typedef struct {
    uint64_t expected : MBARRIER_COUNT_BITS, pending : MBARRIER_COUNT_BITS;
    int64_t bytes : MBARRIER_COUNT_BITS + 1;
    uint64_t phase : 1, mark : 2;
} Mbarrier;
