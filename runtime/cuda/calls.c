// What happens around every call, and the errors that calls return.
#include "runtime/cuda/api.h"

pthread_mutex_t api_lock = PTHREAD_MUTEX_INITIALIZER;
_Thread_local Caller caller;
_Thread_local bool is_in_callback;
static _Thread_local CudaError last_error;

static const struct {
    CudaError error;
    const char *runtime_name, *driver_name, *text;
} errors[] = {
#define ERROR(name, number, driver_name, text) {name, #name, #driver_name, text},
#define RUNTIME_ERROR(name, number, text) {name, #name, NULL, text},
#define DRIVER_ERROR(name, number, text) {name, NULL, #name, text},
#include "runtime/cuda/abi/errors.def"
#include "runtime/cuda/abi/rare_errors.def"
    {-1}};

static const char unrecognized[] = "unrecognized error code";

static size_t row_of(CudaError error) {
    size_t row = 0;
    while (row + 1 < COUNT_OF(errors) && errors[row].error != error) row++;
    return row;
}

CudaError enter(Caller call) {
    pthread_mutex_lock(&api_lock);
    caller = call;
    return is_in_callback ? cudaErrorNotPermitted : initialize(call.is_runtime);
}

CudaError remember(CudaError error) {
    if (error && error != cudaErrorNotReady) last_error = error;
    return error;
}

// The driver has fewer errors than the runtime.
static CudaError for_driver(CudaError error) {
    if (error == cudaErrorInvalidDeviceFunction) return cudaErrorInvalidResourceHandle;
    if (error == cudaErrorInvalidSymbol) return cudaErrorSymbolNotFound;
    return errors[row_of(error)].driver_name ? error : cudaErrorInvalidValue;
}

CudaError leave(CudaError error) {
    pthread_mutex_unlock(&api_lock);
    return caller.is_runtime ? remember(error) : for_driver(error);
}

const char *error_name(CudaError error) {
    const char *name = errors[row_of(error)].runtime_name;
    return caller.is_runtime && name ? name : errors[row_of(for_driver(error))].driver_name;
}

const char *error_text(CudaError error) { return errors[row_of(error)].text ?: unrecognized; }

EXPORTED(CudaError, cudaPeekAtLastError, void) { return last_error; }

// Once a call has met a kernel's fault, that error cannot be cleared.
EXPORTED(CudaError, cudaGetLastError, void) {
    CudaError error = last_error;
    pthread_mutex_lock(&api_lock);
    last_error = known_fault();
    pthread_mutex_unlock(&api_lock);
    return error;
}

EXPORTED(const char *, cudaGetErrorName, CudaError error) {
    return errors[row_of(error)].runtime_name ?: unrecognized;
}

EXPORTED(const char *, cudaGetErrorString, CudaError error) {
    return errors[row_of(error)].runtime_name ? errors[row_of(error)].text : unrecognized;
}

EXPORTED(CudaError, cuGetErrorName, CudaError error, const char **name) {
    return THEN(GIVE(name, errors[row_of(error)].driver_name), IF_VALID(*name, cudaSuccess));
}

EXPORTED(CudaError, cuGetErrorString, CudaError error, const char **text) {
    return THEN(cuGetErrorName(error, text), GIVE(text, errors[row_of(error)].text));
}

void forget_last_error(void) { last_error = cudaSuccess; }
