// A program that ignores the error of a launch goes on as if its kernel had run. So every launch
// that the API refuses is named in the summary, and is a finding with any check.
#include "runtime/cuda/code/code.h"

#include <stdarg.h>

static _Thread_local char reason[256];
static _Thread_local CudaError earlier_fault;

void begin_launch_checks(void) {
    *reason = '\0';
    earlier_fault = known_fault();
}

void set_refusal_reason(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
}

// The engine's message starts with the file and the kernel, each followed by a colon.
void take_refusal_reason_from_engine(void) {
    const char *last = heddle_error();
    for (const char *at = last; (at = strstr(at, ": ")); at++) last = at + strlen(": ");
    set_refusal_reason("%s", last);
}

CudaError report_refusal_of(const char *what, CudaError error) {
    // With CUDA_LAUNCH_BLOCKING, a launch that was accepted returns its kernel's fault.
    if (!error || (error == known_fault() && !earlier_fault)) return error;
    const char *why = *reason ? reason : error_text(error);
    record_refusal(what, error_name(error), why, 1);
    // The fault that has ended a context is a finding already.
    if (wanted_checks && error != earlier_fault) {
        char message[sizeof reason + 96];
        snprintf(message, sizeof message, "a launch was refused with %s: %s", error_name(error),
                 why);
        HostCalls calls = host_calls();
        report_host_finding(&calls, "refused-launch", what, message);
    }
    return error;
}

CudaError report_refusal(const void *handle, CudaError error) {
    if (!error) return error;
    const Kernel *kernel = exists(handle, KERNEL) ? handle : registered_kernel(handle);
    char *name = NULL;
    if (kernel) name = heddle_demangle(kernel->name);
    if (exists(handle, FUNCTION))
        name = heddle_demangle(heddle_kernel_symbol(((const Function *)handle)->engine));
    report_refusal_of(name ? name : "an unknown kernel", error);
    free(name);
    return error;
}
