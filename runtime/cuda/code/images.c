// Where an image ends, and the options and logs of loading one.
#include "runtime/cuda/code/code.h"

#include <elf.h>
#include <sys/stat.h>

#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define WRAPPER_MAGIC "\xb1\x43\x62\x46"

// A fatbin's header gives its own size, then that of its entries. The tables of an ELF file are
// the last thing in it.
Image image_at(const void *start) {
    if (!strncmp(start, WRAPPER_MAGIC, 4)) return image_at(((const FatbinWrapper *)start)->data);
    if (!strncmp(start, FATBIN_MAGIC, 4)) {
        struct {
            uint32_t magic;
            uint16_t version, own_bytes;
            uint64_t entry_bytes;
        } header;
        memcpy(&header, start, sizeof header);
        return (Image){start, header.own_bytes + header.entry_bytes};
    }
    if (!strncmp(start, ELFMAG, SELFMAG)) {
        Elf64_Ehdr header;
        memcpy(&header, start, sizeof header);
        Elf64_Shdr first = {0}; // has the count of sections where there are very many
        if (!header.e_shnum && header.e_shoff)
            memcpy(&first, (const char *)start + header.e_shoff, sizeof first);
        return (Image){start,
                       MAX(header.e_shoff + (header.e_shnum + first.sh_size) * header.e_shentsize,
                           header.e_phoff + (size_t)header.e_phnum * header.e_phentsize)};
    }
    return (Image){start, linked_bytes(start) ? linked_bytes(start) : strlen(start)};
}

CudaError read_image(Image *image, const char *path) {
    struct stat facts;
    REQUIRE(path);
    FILE *file = fopen(path, "re");
    REQUIRE_OR(cudaErrorFileNotFound, file);
    record_code_file(path);
    char *bytes = fstat(fileno(file), &facts) ? NULL : calloc((size_t)facts.st_size + 1, 1);
    *image = (Image){bytes, bytes ? fread(bytes, 1, (size_t)facts.st_size, file) : 0};
    fclose(file);
    return bytes ? cudaSuccess : cudaErrorMemoryAllocation;
}

static void write_log(JitOptions options, int buffer_name, int size_name, const char *text) {
    void **buffer = NULL, **size = NULL;
    for (unsigned i = 0; i < options.count; i++) {
        if (options.names[i] == buffer_name) buffer = &options.values[i];
        if (options.names[i] == size_name) size = &options.values[i];
    }
    if (!buffer || !*buffer || !size || !(unsigned)(uintptr_t)*size) return;
    snprintf(*buffer, (unsigned)(uintptr_t)*size, "%s", text);
    uintptr_t filled = strlen(*buffer);
    memcpy(size, &filled, sizeof filled);
}

// The other options that steer NVIDIA's compiler change no result.
void read_jit_options(JitOptions options, heddle_jit_options *compilation) {
    enum { THREAD_UNIT = 128, REGISTER_UNIT = 8 };
    for (unsigned i = 0; options.names && options.values && i < options.count; i++) {
        unsigned value = (unsigned)(uintptr_t)options.values[i];
        if (options.names[i] == (value ? CU_JIT_GENERATE_DEBUG_INFO : CU_JIT_OPTIMIZATION_LEVEL))
            compilation->is_unoptimized = true;
        if (options.names[i] == CU_JIT_MAX_REGISTERS) compilation->max_registers = value;
        if (options.names[i] == CU_JIT_THREADS_PER_BLOCK && value && !compilation->max_registers)
            compilation->max_registers =
                (unsigned)(device_attribute(DEVICE_MAX_REGISTERS_PER_BLOCK) /
                           round_up(value, THREAD_UNIT)) /
                REGISTER_UNIT * REGISTER_UNIT;
    }
}

void write_logs(JitOptions options, const char *error) {
    if (!options.names || !options.values) return;
    write_log(options, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
    write_log(options, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, error);
}
