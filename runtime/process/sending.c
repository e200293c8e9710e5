// The sender's end of the channel.
#include "runtime/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static Channel *channel;

static void map_channel(void) {
    const char *path = heddle_process_setting(RECORDS_VARIABLE);
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0) return;
    struct stat facts;
    void *mapped =
        !fstat(file, &facts) && (size_t)facts.st_size > sizeof(Channel)
            ? mmap(NULL, (size_t)facts.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
            : MAP_FAILED;
    if (mapped != MAP_FAILED) channel = mapped;
    close(file);
}

__attribute__((constructor)) static void open_channel(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_channel);
}

static bool has_reader(void) {
    int error = pthread_mutex_trylock(&channel->reading);
    if (error == EOWNERDEAD) pthread_mutex_consistent(&channel->reading);
    if (!error || error == EOWNERDEAD) pthread_mutex_unlock(&channel->reading);
    return error == EBUSY;
}

// False where the reader has ended.
static bool wait_until_read(void) {
    sem_post(&channel->wakes_reader);
    while (channel->read_bytes != channel->sent_bytes) {
        if (!has_reader()) return false;
        channel_wait(&channel->wakes_sender);
    }
    return true;
}

static bool send_bytes(const char *bytes, size_t count) {
    while (count) {
        uint64_t sent = channel->sent_bytes;
        size_t at = sent % channel->capacity, unread = sent - channel->read_bytes,
               room = channel->capacity - (unread > at ? unread : at),
               part = count < room ? count : room;
        if (!room && !wait_until_read()) return false;
        memcpy(channel->bytes + at, bytes, part);
        channel->sent_bytes = sent + part;
        // The reader starts while there is still room, so that the sender need not wait for it.
        if (unread < channel->capacity / 4 && unread + part >= channel->capacity / 4)
            sem_post(&channel->wakes_reader);
        bytes += part;
        count -= part;
    }
    return true;
}

// A sender that was killed may have left a part of a record. The reader reports that as lost.
static bool lock_channel(void) {
    int error = pthread_mutex_lock(&channel->sending);
    if (error != EOWNERDEAD) return !error;
    pthread_mutex_consistent(&channel->sending);
    send_bytes("", 1);
    return true;
}

Delivery heddle_process_send(RecordType type, uint64_t launch, const char *payload) {
    open_channel();
    if (!channel || !lock_channel()) return NOT_SENT;
    int callers_errno = errno;
    char header[64];
    int length = snprintf(header, sizeof header, RECORD_HEADER, (char)type, getpid(),
                          (unsigned long long)launch);
    bool is_sent = send_bytes(header, (size_t)length) && send_bytes(payload, strlen(payload) + 1) &&
                   (is_answered(type) ? wait_until_read() : has_reader());
    bool answer = is_answered(type) && channel->answer;
    pthread_mutex_unlock(&channel->sending);
    errno = callers_errno;
    if (!is_sent) return NOT_SENT;
    return answer ? ANSWERED_YES : ANSWERED_NO;
}
