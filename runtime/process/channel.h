// The ring buffer in shared memory through which a program's processes send records to `heddle
// exec`. Each maps it as it starts, so that a record later needs no descriptor and no disk space.
//
// A record is a header in RECORD_HEADER's format, a payload and a NUL. One that is longer than the
// ring goes through it in parts.
#pragma once
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

// The type, the process, and which of its launches or else a count.
#define RECORD_HEADER "%c%d %llu:"

typedef enum {
    RECORD_CUDA_START = 'c', // The payload is the name of the program.
    RECORD_LAUNCH = 'l',
    RECORD_EVENT = 'e',
    RECORD_NOTE = 'n',
    RECORD_FILE = 'f',    // The payload is the real path of a file that holds kernels.
    RECORD_REFUSAL = 'r', // of so many launches: their kernel, error and reason, each on a line
    RECORD_STOP = 'x',    // `--stop` is ending the process.
    // The sender of the rest waits until they have been read, and gets an answer.
    RECORD_FINDING = 'F',          // The answer is whether it counts, or else is suppressed.
    RECORD_SNAPSHOT_FINDING = 'G', // The same.
    RECORD_SNAPSHOT_PLACE = 'H',
    RECORD_SNAPSHOT = 'S', // A launch so far. The answer is whether to cut it short.
    // The payload is the path of a program that is about to start. The count is 1 where that cannot
    // open the channel.
    RECORD_PROGRAM = 'P',
} RecordType;

static inline bool is_answered(RecordType type) { return type >= 'A' && type <= 'Z'; }

// Both mutexes are robust, so the death of a process that holds one can be seen.
typedef struct {
    pthread_mutex_t sending; // held for a whole record, and until its answer has come
    pthread_mutex_t reading; // held by `heddle exec` for as long as it reads
    sem_t wakes_reader, wakes_sender;
    _Atomic uint64_t sent_bytes, read_bytes;
    atomic_bool answer; // to the last record that was read
    size_t capacity;
    char bytes[];
} Channel;

static inline void channel_wait(sem_t *semaphore) {
    enum { NANOSECONDS = 1000000000, PATIENCE = NANOSECONDS / 5 };
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + PATIENCE) / NANOSECONDS;
    deadline.tv_nsec = (deadline.tv_nsec + PATIENCE) % NANOSECONDS;
    sem_clockwait(semaphore, CLOCK_MONOTONIC, &deadline);
}
