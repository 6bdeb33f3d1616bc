cdef struct Block:
    Block* previous
    Block* next
    void* start
    Py_ssize_t size


cdef class Workspace:
    cdef Block* blocks

    cdef void* grow(self, void* buffer, Py_ssize_t size) except NULL nogil
    cdef void release(self, void* buffer) noexcept nogil

    cdef inline double* doubles(self, double* buffer, Py_ssize_t n) except NULL nogil:
        return <double*>self.grow(buffer, n * sizeof(double))

    cdef inline Py_ssize_t* indices(
        self, Py_ssize_t* buffer, Py_ssize_t n
    ) except NULL nogil:
        return <Py_ssize_t*>self.grow(buffer, n * sizeof(Py_ssize_t))

    cdef inline double** pointers(
        self, double** buffer, Py_ssize_t n
    ) except NULL nogil:
        return <double**>self.grow(buffer, n * sizeof(double*))


cdef void* allocate_scratch(Py_ssize_t size) except NULL nogil
cdef void free_scratch(void* buffer) noexcept nogil
