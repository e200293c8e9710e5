// What `heddle exec` preloads into every process of a program. It sends the process's records,
// keeps its children under Heddle, and makes its exit status tell of its findings.
#pragma once
#include "runtime/loader/environment.h"
#include "runtime/process/channel.h"

#pragma GCC visibility push(default)

// settings.c. As getenv for a variable of Heddle's, but as it was when the process started.
const char *heddle_process_setting(const char *variable);

// sending.c. A signal handler or a child of vfork may call these.

typedef enum { ANSWERED_NO, ANSWERED_YES, NOT_SENT } Delivery;

Delivery heddle_process_send(RecordType type, uint64_t launch, const char *payload);

// exits.c

void heddle_process_fail(void); // From now on, an exit status of 0 becomes 1.
// `finish`, unless it is NULL, runs when the process calls exec, or ends with success in a way that
// skips the handlers of atexit.
void heddle_process_at_abrupt_exit(void (*finish)(void));

#pragma GCC visibility pop

void finish_pending_work(void);      // by the function of heddle_process_at_abrupt_exit
char *const *startup_settings(void); // each as NAME=VALUE; the list ends in NULL

static inline bool is_under_exec(void) { return heddle_process_setting(RECORDS_VARIABLE); }

// The C library's function that one of ours takes the place of.
#define ORIGINAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define INTERPOSED __attribute__((visibility("default")))
