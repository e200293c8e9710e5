"""Lets Ctrl-C reach a call into the library.

Python runs signal handlers only in its main thread, and only between two of its own instructions.
So that thread waits while another makes the call. A handler could otherwise raise inside a
callback, where ctypes would drop both the exception and the record that the callback was given.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from queue import SimpleQueue

# A signal that another thread receives does not end a wait, so none is long.
POLL_SECONDS = 0.1


class _Call:
    def __init__(self, work: Callable[[], None]) -> None:
        self.work: Callable[[], None] | None = work
        self.error: BaseException | None = None
        self.has_started = self.has_ended = self.is_cancelled = False
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def run(self) -> None:
        self.has_started = True
        try:
            if self.work and not self.is_cancelled:
                self.work()
        except BaseException as error:
            self.error = error
        self.work = None  # so that the worker keeps no device alive
        self.has_ended = True
        self._unfinished.release()

    def wait(self) -> None:
        while not self.has_ended:
            self._unfinished.acquire(timeout=POLL_SECONDS)


def _serve(calls: SimpleQueue[_Call]) -> None:
    while True:
        calls.get().run()


@cache
def _worker_of(_process: int) -> SimpleQueue[_Call]:
    """Starting a thread would cost more than a small launch. A forked process needs its own."""
    calls: SimpleQueue[_Call] = SimpleQueue()
    threading.Thread(target=_serve, args=(calls,), name="heddle", daemon=True).start()
    return calls


def call_interruptibly(work: Callable[[], None], interrupt: Callable[[], None]) -> None:
    """What a signal handler raises meanwhile calls `interrupt`, and is raised once `work` ends."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    call = _Call(work)
    try:
        _worker_of(os.getpid()).put(call)
        call.wait()
    except BaseException:
        call.is_cancelled = True
        # The work uses memory that the caller frees, so further signals must not end this wait.
        while call.has_started and not call.has_ended:
            with suppress(BaseException):
                interrupt()
                call.wait()
        raise
    if call.error:
        raise call.error
