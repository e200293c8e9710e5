// A gate holds up a stream until the host opens it, so no test depends on how fast anything is.
#pragma once
#include "check.h"

#include <atomic>
#include <unistd.h>

struct Gate {
    std::atomic<bool> is_open{false};
    explicit Gate(cudaStream_t stream) {
        OK(cudaLaunchHostFunc(
            stream,
            [](void *own) {
                while (!((Gate *)own)->is_open) usleep(100);
            },
            this));
    }
};
