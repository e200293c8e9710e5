// Earlier revisions of the driver's calls, in terms of the later ones. Programs that look calls up
// with dlsym or cuGetProcAddress still reach these.
#include "runtime/cuda/api.h"

#define SAME_AS(name, later, parameters, ...) \
    CudaError later parameters;               \
    EXPORTED(CudaError, name, UNWRAPPED parameters) { return later(__VA_ARGS__); }
#define UNCHANGED(name, ...) SAME_AS(name, name##_v2, __VA_ARGS__)
#define UNCHANGED_PTSZ(name, ...) \
    UNCHANGED(name, __VA_ARGS__) SAME_AS(name##_ptsz, name##_v2_ptsz, __VA_ARGS__)
#define VALUE_CALL(name, Word)                                                                 \
    UNCHANGED_PTSZ(name, (Stream * stream, void *address, Word value, unsigned flags), stream, \
                   address, value, flags)

// clang-format off
UNCHANGED(cuEventDestroy, (Event *event), event)
UNCHANGED(cuStreamDestroy, (Stream *stream), stream)
UNCHANGED(cuMemHostRegister, (void *pointer, size_t bytes, unsigned flags), pointer, bytes, flags)
UNCHANGED(cuIpcOpenMemHandle, (void **pointer, CudaIpcHandle handle, unsigned flags),
          pointer, handle, flags)
UNCHANGED(cuLinkCreate, (unsigned count, const int *names, void **values, void *linker),
          count, names, values, linker)
UNCHANGED(cuLinkAddData,
          (void *linker, int type, const char *start, size_t bytes, const char *name,
           unsigned count, const int *names, void **values),
          linker, type, start, bytes, name, count, names, values)
UNCHANGED(cuLinkAddFile,
          (void *linker, int type, const char *path, unsigned count, const int *names,
           void **values),
          linker, type, path, count, names, values)
VALUE_CALL(cuStreamWaitValue32, uint32_t)
VALUE_CALL(cuStreamWaitValue64, uint64_t)
VALUE_CALL(cuStreamWriteValue32, uint32_t)
VALUE_CALL(cuStreamWriteValue64, uint64_t)
