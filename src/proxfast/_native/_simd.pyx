"""Choose, at import, among the portable and the vector builds of the leaf kernels."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer

import os
from importlib import import_module

cnp.import_array()

cdef extern from "_native/_platform.h":
    const char* runnable_builds()

# The best first. PROXFAST_SIMD may name a later one to begin at.
instruction_sets = runnable_builds().decode("ascii").split()
if os.environ.get("PROXFAST_SIMD") in instruction_sets:
    del instruction_sets[:instruction_sets.index(os.environ["PROXFAST_SIMD"])]
instruction_set = instruction_sets[0]


cdef void* load_table(str module) except NULL:
    suffix = "" if instruction_set == "portable" else f"_{instruction_set}"
    return PyCapsule_GetPointer(import_module(module + suffix).table, NULL)


by_precision = <VectorOps*>load_table("proxfast._core")
blocks = <BlockOps*>load_table("proxfast._native._blocks")
elementary = <ElementaryOps*>load_table("proxfast._native._elementary")

# In bytes. By these, _kernel_check.py knows that it leaves no kernel out.
table_sizes = {
    "VectorOps": sizeof(VectorOps),
    "BlockOps": sizeof(BlockOps),
    "ElementaryOps": sizeof(ElementaryOps),
}


def euclidean_norm(cnp.ndarray x not None):
    """Return ‖x‖₂ over all entries of a contiguous float or complex array."""
    cdef bint single = cnp.PyArray_TYPE(x) in (cnp.NPY_FLOAT, cnp.NPY_CFLOAT)
    cdef const VectorOps* ops = vector_ops(single)
    cdef Py_ssize_t size = cnp.PyArray_NBYTES(x) // ops.itemsize
    cdef const void* data = cnp.PyArray_DATA(x)
    cdef double norm
    with nogil:
        norm = ops.distance(size, data, NULL)
    return norm
