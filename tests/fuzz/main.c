#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FuzzTarget *chosen_target(void) {
    static const struct {
        const char *name;
        FuzzTarget *target;
    } all[] = {{"ptx", fuzz_ptx},       {"fatbin", fuzz_fatbin},
               {"cubin", fuzz_cubin},   {"description", fuzz_description},
               {"kernel", fuzz_kernel}, {"npy", fuzz_npy},
               {"export", fuzz_export}, {"result", fuzz_result}};
    const char *name = getenv("HEDDLE_FUZZ");
    for (size_t i = 0; name && i < sizeof all / sizeof *all; i++)
        if (!strcmp(name, all[i].name)) return all[i].target;
    fputs("HEDDLE_FUZZ must name a target\n", stderr);
    exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    chosen_target()((const char *)data, bytes);
    return 0;
}

#ifdef WITH_LIBFUZZER

size_t LLVMFuzzerMutate(uint8_t *data, size_t bytes, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t room, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t room, unsigned seed) {
    unsigned keeps_form = chosen_target() == fuzz_kernel ? 7 : chosen_target() == fuzz_ptx ? 2 : 0;
    return bytes && seed % 8 < keeps_form ? mutate_ptx((char *)data, bytes, room, seed)
                                          : LLVMFuzzerMutate(data, bytes, room);
}

#else

// Without libFuzzer, it runs the files that it is given.
int main(int count, char **paths) {
    static uint8_t data[1 << 20];
    for (int i = 1; i < count; i++) {
        FILE *file = fopen(paths[i], "rbe");
        if (!file) return perror(paths[i]), 2;
        size_t bytes = fread(data, 1, sizeof data, file);
        fclose(file);
        LLVMFuzzerTestOneInput(data, bytes);
    }
    return 0;
}

#endif
