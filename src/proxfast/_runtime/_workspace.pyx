"""Buffers that grow without the GIL, and are freed with their owner."""

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.string cimport memcpy

cdef extern from "_native/_platform.h" nogil:
    void prefer_huge_pages(void* start, size_t size)
    void forbid_access(void* start, size_t size)
    void expect_large_blocks()
    void grow_heap()
    bint ends_heap(void* address)
    const bint SANITIZED

cdef enum:
    CACHE_LINE = 64


def recycle_large_blocks():
    """Have the allocator reuse the memory of one fit's vectors for the next's."""
    expect_large_blocks()


cdef inline Py_ssize_t guard_size() noexcept nogil:
    """Return the gap after a header, in which the sanitizer catches an underrun."""
    return CACHE_LINE if SANITIZED else 0


cdef inline Block* header(void* buffer) noexcept nogil:
    return <Block*>(<char*>buffer - guard_size()) - 1


cdef void* allocate_scratch(Py_ssize_t size) except NULL nogil:
    """Return memory aligned to a cache line, which the caller must `free_scratch`."""
    cdef size_t total = size + sizeof(Block) + guard_size() + CACHE_LINE
    cdef char* start = <char*>PyMem_RawMalloc(total)
    if start == NULL:
        with gil:
            raise MemoryError(f"could not allocate {size / 1e6:.0f} MB of workspace")
    cdef char* buffer = start + sizeof(Block) + guard_size()
    buffer += -<size_t>buffer % CACHE_LINE
    header(buffer)[0] = Block(NULL, NULL, start, size)
    forbid_access(buffer - guard_size(), guard_size())
    forbid_access(buffer + size, start + total - (buffer + size))
    if size >= 4 << 20:
        prefer_huge_pages(buffer, size)
    # A long vector has used up the room that was grown in advance, and more may follow.
    if size >= 1 << 17 and ends_heap(start + total):
        grow_heap()
    return buffer


cdef void free_scratch(void* buffer) noexcept nogil:
    if buffer != NULL:
        PyMem_RawFree(header(buffer).start)


cdef class Workspace:
    """The base of every object that owns such buffers. One thread grows them."""

    def __dealloc__(self):
        while self.blocks != NULL:
            self.release(<char*>(self.blocks + 1) + guard_size())

    cdef void* grow(self, void* buffer, Py_ssize_t size) except NULL nogil:
        """Return room for `size` bytes that begins with the buffer's, if any."""
        cdef Py_ssize_t old_size = 0 if buffer == NULL else header(buffer).size
        if buffer != NULL and size <= old_size:
            return buffer
        if not SANITIZED:  # Spare room would hide an overrun.
            size = max(size, old_size + old_size // 2)
        cdef void* grown = allocate_scratch(size)
        header(grown).next = self.blocks
        if self.blocks != NULL:
            self.blocks.previous = header(grown)
        self.blocks = header(grown)
        if buffer != NULL:
            memcpy(grown, buffer, old_size)
            self.release(buffer)
        return grown

    cdef void release(self, void* buffer) noexcept nogil:
        if buffer == NULL:
            return
        cdef Block* block = header(buffer)
        if block.previous != NULL:
            block.previous.next = block.next
        else:
            self.blocks = block.next
        if block.next != NULL:
            block.next.previous = block.previous
        free_scratch(buffer)
