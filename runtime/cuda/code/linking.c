// The driver's linker. What it makes is not machine code, but its inputs one after another, each
// after its size; they are linked when that is loaded.
#include "runtime/cuda/code/code.h"

#define MAGIC "\177Heddle"

typedef struct {
    char magic[sizeof MAGIC];
    uint64_t bytes;
    heddle_jit_options compilation;
} Header;

typedef struct {
    Object object;
    JitOptions options;
    heddle_jit_options compilation;
    char *output;
    size_t bytes;
} Linker;

size_t linked_bytes(const void *start) {
    Header header = {0};
    if (!strncmp(start, MAGIC, sizeof MAGIC)) memcpy(&header, start, sizeof header);
    return header.bytes;
}

heddle_jit_options linked_options(Image image) {
    Header header = {0};
    if (image.bytes >= sizeof header && linked_bytes(image.start))
        memcpy(&header, image.start, sizeof header);
    return header.compilation;
}

size_t split_linked(Image image, Image *parts) {
    if (parts) *parts = image;
    if (image.bytes < sizeof(Header) || !linked_bytes(image.start)) return 1;
    size_t count = 0;
    for (size_t at = sizeof(Header), bytes; image.bytes - at >= sizeof bytes;
         at += bytes, count++) {
        memcpy(&bytes, image.start + at, sizeof bytes);
        at += sizeof bytes;
        bytes = MIN(bytes, image.bytes - at);
        if (parts) parts[count] = (Image){image.start + at, bytes};
    }
    return count;
}

static CudaError append(Linker *linker, const void *bytes, size_t count) {
    char *longer = realloc(linker->output, linker->bytes + count + 1);
    REQUIRE_MEMORY(longer);
    memcpy((linker->output = longer) + linker->bytes, bytes, count);
    linker->bytes += count;
    return cudaSuccess;
}

static void finish_linker(void *object) { free(((Linker *)object)->output); }

static CudaError create(Context *context, JitOptions options, Linker **linker) {
    REQUIRE(linker);
    REQUIRE_MEMORY(*linker = object_create(sizeof **linker, LINKER, context, finish_linker));
    (*linker)->options = options;
    read_jit_options(options, &(*linker)->compilation);
    return append(*linker, &(Header){MAGIC}, sizeof(Header));
}

static CudaError add(Linker *linker, int type, Image image, const char *name) {
    static const char device_runtime[] = "cuda_device_runtime";
    REQUIRE_HANDLE(exists(linker, LINKER));
    REQUIRE(image.start && image.bytes);
    if (type == CU_JIT_INPUT_LIBRARY &&
        memmem(image.start, image.bytes, device_runtime, sizeof device_runtime - 1) &&
        (!name || strstr(name, "cudadevrt")))
        return cudaSuccess; // Heddle has its own
    if (type >= CU_JIT_INPUT_LIBRARY)
        return NOT_IMPLEMENTED("cuLinkAddData with an archive or with NVVM IR");
    if (image.bytes >= sizeof(Header) && linked_bytes(image.start))
        return append(linker, image.start + sizeof(Header), image.bytes - sizeof(Header));
    return THEN(append(linker, &image.bytes, sizeof image.bytes),
                append(linker, image.start, image.bytes));
}

static CudaError add_file(Linker *linker, int type, const char *path) {
    Image image;
    TRY(read_image(&image, path));
    CudaError error = add(linker, type, image, path);
    return free((char *)image.start), error;
}

// It is loaded once here, so that its errors come from the call that the program expects them from.
static CudaError complete(Linker *linker, void **image, size_t *bytes) {
    Library *library;
    Module *module;
    REQUIRE_HANDLE(exists(linker, LINKER));
    memcpy(linker->output, &(Header){MAGIC, linker->bytes, linker->compilation}, sizeof(Header));
    TRY(library_from_image(&library, "linked PTX", (Image){linker->output, linker->bytes}));
    CudaError error = library_module(&module, library, linker->object.context);
    object_destroy(library);
    write_logs(linker->options, error ? heddle_error() : "");
    if (bytes) *bytes = linker->bytes;
    return THEN(error, GIVE(image, linker->output));
}

// clang-format off
DRIVER(cuLinkCreate_v2, (unsigned count, const int *names, void **values, Linker **linker),
       WITH_CONTEXT(create(context, (JitOptions){count, names, values}, linker)))
// Options for one input follow these parameters.
DRIVER(cuLinkAddData_v2,
       (Linker *linker, int type, const char *start, size_t bytes, const char *name),
       add(linker, type, (Image){start, bytes}, name))
DRIVER(cuLinkAddFile_v2, (Linker *linker, int type, const char *path),
       add_file(linker, type, path))
DRIVER(cuLinkComplete, (Linker *linker, void **image, size_t *bytes),
       complete(linker, image, bytes))
DRIVER(cuLinkDestroy, (Linker *linker), destroy_handle(linker, LINKER))
