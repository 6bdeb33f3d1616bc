"""Python threads that compiled code can hand tasks to without taking the GIL.

OpenMP would hang in a forked child, and an executor costs more per task than many of
these tasks take. A team serves one call of the public API, and is then closed.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from cpython.time cimport monotonic

from proxfast._runtime._interrupt cimport is_due

import os
import threading
from contextlib import nullcontext, suppress

cdef extern from "pythread.h" nogil:
    long PyThread_get_thread_ident()
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int)

cdef extern from "_native/_platform.h" nogil:
    int current_cpu()
    void spin_briefly()
    int64_t shared_read(int64_t* value)
    void shared_add(int64_t* value, int64_t amount)
    bint shared_swap(int64_t* value, int64_t expected, int64_t desired)

ctypedef int (*UncheckedTask)(void*, Py_ssize_t, int) noexcept nogil

# Waking a sleeping thread takes about a tenth of this.
cdef double SPIN_SECONDS = 3e-4


class Cancelled(Exception):
    """Unwinds a task after another has failed. It never reaches the caller."""


cdef int call_python(void* context, Py_ssize_t index, int worker) except -1 nogil:
    with gil:
        function, results = <tuple>context
        results[index] = function(index, worker)
    return 0


cdef int poll_and_run(void* team, Py_ssize_t index, int worker) except -1 nogil:
    (<Team>team).poll()
    return 0 if index < 0 else (<Team>team).task((<Team>team).context, index, worker)


cdef int raise_pending() except -1:
    return -1


cdef class Team:
    """The calling thread, as worker 0, and `size − 1` others, started when needed.

    Each of the others spends its life inside `worker_context()`.
    `report`, if set, is called in the calling thread with the units of progress made.
    """

    def __cinit__(self, int size, worker_context=nullcontext):
        self.size, self.worker_context = size, worker_context
        self.owner = PyThread_get_thread_ident()

    def __dealloc__(self):
        if self.seats != NULL:
            for worker in range(self.size):
                PyThread_free_lock(self.seats[worker].alarm)
            PyMem_Free(self.seats)

    def map(self, function, Py_ssize_t count):
        """Return [function(index, worker) for index in range(count)], in parallel."""
        cdef tuple context = (function, [None] * count)
        with nogil:
            self.run(call_python, <void*>context, count)
        return context[1]

    def check(self):
        """Raise if the work should stop. Long Python tasks call this often."""
        self.poll()

    def add_progress(self, Py_ssize_t units):
        """Add to the progress."""
        self.advance(units)

    def cancel(self):
        """Make every later poll raise, in whichever thread."""
        shared_add(&self.cancelled, 1)

    def close(self):
        """End the other threads."""
        if self.threads:
            shared_add(&self.closed, 1)
            self.wake()
            for thread in self.threads:
                thread.join()
            self.threads = None

    cdef int width(self) noexcept nogil:
        """Return how many workers `run` would use: within a task, only the one."""
        return 1 if self.busy else self.size

    cdef int run(self, Task task, void* context, Py_ssize_t count) except -1 nogil:
        """Call the task for each index below `count`, and raise the first error."""
        cdef Py_ssize_t index
        cdef int worker
        cdef double spin_until
        if count < 2 or self.width() == 1:
            for index in range(count):
                self.poll()
                task(context, index, 0)
            return 0
        if self.seats == NULL:
            with gil:
                self.start()
        self.busy = True
        self.task, self.context, self.count = task, context, count
        shared_add(&self.unfinished, count)
        for worker in range(self.size):
            shared_add(
                &self.seats[worker].unclaimed,
                self.first_of(worker + 1) - self.first_of(worker),
            )
        self.wake()
        self.work(0)
        spin_until = monotonic() + SPIN_SECONDS
        while shared_read(&self.unfinished):
            spin_briefly()
            if monotonic() > spin_until:
                self.attempt(-1, 0)
                # No one releases this lock, so this is a short sleep.
                PyThread_acquire_lock_timed(self.seats[0].alarm, 50, False)
        self.busy = False
        if self.cancelled:
            with gil:
                error, self.error = self.error, None
                raise error
        return 0

    cdef int poll(self) except -1 nogil:
        """Raise if the work should stop. Long tasks call this often."""
        if shared_read(&self.cancelled):
            with gil:
                raise Cancelled
        if PyThread_get_thread_ident() == self.owner and is_due(&self.next_poll):
            with gil:
                PyErr_CheckSignals()
                if self.report is not None:
                    self.report(shared_read(&self.progress))
        return 0

    cdef void advance(self, Py_ssize_t units) noexcept nogil:
        shared_add(&self.progress, units)

    cdef Py_ssize_t first_of(self, int worker) noexcept nogil:
        """Return where a worker's share of the tasks begins."""
        return (self.count * worker + self.size - 1) // self.size

    cdef void work(self, int worker) noexcept nogil:
        """Do this worker's own share, and then help with the others'.

        So a part of X goes to the same core each time, and may still be in its cache.
        """
        cdef int turn, owner
        cdef int64_t left
        cdef int64_t* unclaimed
        for turn in range(self.size):
            owner = (worker + turn) % self.size
            unclaimed = &self.seats[owner].unclaimed
            left = shared_read(unclaimed)
            while left:
                if shared_swap(unclaimed, left, left - 1):
                    self.attempt(self.first_of(owner + 1) - left, worker)
                    shared_add(&self.unfinished, -1)
                left = shared_read(unclaimed)

    cdef void attempt(self, Py_ssize_t index, int worker) noexcept nogil:
        """Poll, and run a task unless the index is −1. An error cancels the rest."""
        if shared_read(&self.cancelled):
            return
        # A try block needs the GIL, so the status is read by hand.
        if (<UncheckedTask>poll_and_run)(<void*>self, index, worker) < 0:
            with gil:
                try:
                    raise_pending()
                except BaseException as error:
                    if shared_swap(&self.cancelled, False, True):
                        self.error = error

    cdef void wake(self) noexcept nogil:
        cdef int worker
        for worker in range(1, self.size):
            if shared_swap(&self.seats[worker].asleep, True, False):
                PyThread_release_lock(self.seats[worker].alarm)

    def start(self):
        self.seats = <Seat*>PyMem_Calloc(self.size, sizeof(Seat))
        if self.seats == NULL:
            raise MemoryError
        for worker in range(self.size):
            self.seats[worker].alarm = PyThread_allocate_lock()
            PyThread_acquire_lock(self.seats[worker].alarm, WAIT_LOCK)
        self.threads = []
        cdef int cpu = current_cpu()
        for worker in range(1, self.size):
            thread = threading.Thread(target=self.serve, args=(worker,), daemon=True)
            thread.start()
            self.threads.append(thread)
            if cpu >= 0 and thread.native_id != threading.get_native_id():
                # OpenBLAS's idle threads spin for 0.1 s. Linux then sees no free core
                # and leaves a new thread on its parent's, which halves the speed.
                with suppress(OSError):
                    os.sched_setaffinity(
                        thread.native_id, os.sched_getaffinity(0) - {cpu}
                    )

    def serve(self, int worker):
        # Under gevent a "thread" is a greenlet in the owner's thread, which it would
        # block for ever. It leaves, and the owner claims every task.
        if PyThread_get_thread_ident() != self.owner:
            with self.worker_context():
                self.work_until_closed(worker)

    def work_until_closed(self, int worker):
        cdef Seat* seat = self.seats + worker
        cdef double spin_until
        with nogil:
            spin_until = monotonic() + SPIN_SECONDS
            while not shared_read(&self.closed):
                if shared_read(&seat.unclaimed):
                    self.work(worker)
                    spin_until = monotonic() + SPIN_SECONDS
                elif monotonic() < spin_until:
                    spin_briefly()
                else:
                    shared_add(&seat.asleep, True)
                    # Work may have come just before the flag went up. If the owner
                    # has lowered the flag, it also rings, and that must be answered.
                    if not (
                        (shared_read(&seat.unclaimed) or shared_read(&self.closed))
                        and shared_swap(&seat.asleep, True, False)
                    ):
                        PyThread_acquire_lock(seat.alarm, WAIT_LOCK)
                    spin_until = monotonic() + SPIN_SECONDS
