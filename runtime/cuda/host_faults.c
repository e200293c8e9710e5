// With a GPU, the host faults when it dereferences a pointer to device memory. It does here too,
// and a handler for SIGSEGV says why before the signal goes on to where the program had wanted it.
#include "runtime/cuda/memory/memory.h"

#include <signal.h>

static struct sigaction programs_action;

static void report_access(const void *address) {
    char place[320], message[512];
    heddle_describe_address(devices->engine, address, place, sizeof place);
    bool is_freed = strstr(place, "the freed allocation");
    snprintf(message, sizeof message, "the host dereferences %p, %s%s", address, place,
             is_freed ? ""
                      : ". That is device memory; copy it with cudaMemcpy, or allocate it with "
                        "cudaMallocManaged");
    // The first frame is the return from this signal. The second is the faulting instruction
    // itself, and not the one after a call.
    HostCalls calls = host_calls();
    if (calls.count) memmove(calls.returns, calls.returns + 1, --calls.count * sizeof(void *));
    if (calls.count) calls.returns[0] = (char *)calls.returns[0] + 1;
    report_host_finding(&calls, is_freed ? "use-after-free" : "host-access", NULL, message);
}

// No allocation is so large, so the answer tells only where the address is. Registered memory is
// the host's.
static bool is_device_address(const void *address) {
    return heddle_locate(devices->engine, address, PTRDIFF_MAX) == HEDDLE_DANGLING;
}

static void take_fault(int number, siginfo_t *fault, void *context) {
    bool is_sent = fault->si_code <= 0; // by a process, so that it has no address
    if (!is_sent && is_device_address(fault->si_addr)) report_access(fault->si_addr);
    if (programs_action.sa_handler == SIG_IGN && is_sent) return;
    if (programs_action.sa_handler == SIG_DFL || programs_action.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        if (is_sent) raise(number); // Otherwise the instruction faults again.
    } else if (programs_action.sa_flags & SA_SIGINFO) {
        programs_action.sa_sigaction(number, fault, context);
    } else {
        programs_action.sa_handler(number);
    }
}

void watch_host_accesses(void) {
    if (heddle_hide_memory(devices->engine))
        return report_note(
            "This host has too few addresses to hide device memory, so a pointer to it "
            "that the host dereferences is not found.");
    sigaction(SIGSEGV, NULL, &programs_action);
    struct sigaction ours = programs_action;
    ours.sa_sigaction = take_fault;
    ours.sa_flags |= SA_SIGINFO;
    sigaction(SIGSEGV, &ours, NULL);
}
