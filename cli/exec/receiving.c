// The reader's end of the channel.
#include "cli/exec/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void init_shared_mutex(pthread_mutex_t *mutex) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    // A signal handler that interrupts a sender then gets an error, and does not hang.
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

// A smaller file is only slower.
static size_t file_bytes(void) {
    enum { LEAST_BYTES = 4 << 10, MOST_BYTES = 1 << 20 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur >= MOST_BYTES) return MOST_BYTES;
    return limit.rlim_cur > LEAST_BYTES ? limit.rlim_cur : LEAST_BYTES;
}

// The file gets all its blocks now, so a disk that fills up later loses nothing.
Receiver receiver_open(void) {
    char *path = scratch_file("records");
    size_t bytes = file_bytes();
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int error = file < 0 ? errno : posix_fallocate(file, 0, (off_t)bytes);
    if (error) refuse(path, "cannot write: %s", strerror(error));
    Channel *channel = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (channel == MAP_FAILED) refuse(path, "%s", strerror(errno));
    close(file);
    channel->capacity = bytes - sizeof *channel;
    init_shared_mutex(&channel->sending);
    init_shared_mutex(&channel->reading);
    sem_init(&channel->wakes_reader, true, 0);
    sem_init(&channel->wakes_sender, true, 0);
    pthread_mutex_lock(&channel->reading);
    return (Receiver){path, channel};
}

static void take_bytes(Receiver *receiver, Records *records, const char *bytes, size_t count) {
    for (size_t part; count; bytes += part, count -= part) {
        const char *end = memchr(bytes, '\0', count);
        part = end ? (size_t)(end + 1 - bytes) : count;
        receiver->pending = checked(realloc(receiver->pending, receiver->pending_bytes + part));
        memcpy(receiver->pending + receiver->pending_bytes, bytes, part);
        receiver->pending_bytes = end ? 0 : receiver->pending_bytes + part;
        if (end && *receiver->pending)
            receiver->channel->answer = records_take(records, receiver->pending);
    }
}

void receiver_read(Receiver *receiver, Records *records) {
    Channel *channel = receiver->channel;
    for (uint64_t sent = channel->sent_bytes; channel->read_bytes < sent;) {
        size_t at = channel->read_bytes % channel->capacity, count = sent - channel->read_bytes;
        if (count > channel->capacity - at) count = channel->capacity - at;
        take_bytes(receiver, records, channel->bytes + at, count);
        channel->read_bytes += count;
    }
    int posts;
    if (!sem_getvalue(&channel->wakes_sender, &posts) && !posts) sem_post(&channel->wakes_sender);
}

void receiver_close(Receiver *receiver, Records *records) {
    pthread_mutex_unlock(&receiver->channel->reading);
    receiver_read(receiver, records);
    take_bytes(receiver, records, "", 1); // It ends a record whose sender was killed.
    munmap(receiver->channel, sizeof(Channel) + receiver->channel->capacity);
    free(receiver->pending);
    free(receiver->path);
}
