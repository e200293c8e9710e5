// Calls and returns, and the functions that CUDA provides to kernels.
#pragma once
#include "ptx/memory/access.h"

Handler call_routine, leave_routine;

CallStack call_stack(const Warp *warp, const Op *op, unsigned lane); // of an op in the warp's frame

// False, after stopping the kernel, where a thread would overflow its stack on a GPU with that
// frame of a function, and with so many bytes from alloca.
bool check_stack_limit(Warp *warp, const Op *op, unsigned lane, const Frame *frame,
                       const Function *function, uint64_t allocated_bytes);

enum { MAX_SERVICE_PARAMETERS = 6 };

// One thread's call of a service.
typedef struct {
    Warp *warp;
    const Op *op;
    unsigned lane;
    union {
        uint64_t word;
        Dim3 size;
    } arguments[MAX_SERVICE_PARAMETERS];
} Request;

typedef struct Service {
    const char *name;
    uint32_t parameters;
    uint64_t (*provide)(const Request *request);
    KernelFeature feature; // of a kernel that calls it, or 0
} Service;

// malloc and free, for services.
DeviceAddress heap_take(Warp *warp, uint64_t bytes);
bool heap_return(Warp *warp, DeviceAddress address);

// NULL unless the function is declared as a service, and the module does not define it.
const Service *service_of(const Function *function);

extern const Service device_runtime[]; // ends with one that has no name
