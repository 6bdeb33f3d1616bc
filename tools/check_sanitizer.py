"""Check that the address sanitizer forbids the bytes on both sides of a buffer."""

import ctypes
import sys
from ctypes import c_bool, c_char_p, c_ssize_t, c_void_p, py_object

from proxfast._runtime import _workspace


def bind(name, result, *arguments):
    """Return a C function of this process."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


capsule = _workspace.__pyx_capi__["allocate_scratch"]
signature = bind("PyCapsule_GetName", c_char_p, py_object)(capsule)
address = bind("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)(
    capsule, signature
)
allocate = ctypes.CFUNCTYPE(c_void_p, c_ssize_t)(address)
is_forbidden = bind("__asan_address_is_poisoned", c_bool, c_void_p)

for size in [*range(1, 130), 5 << 20]:
    buffer = allocate(size)
    found = [is_forbidden(buffer + offset) for offset in (-1, 0, size - 1, size)]
    if found != [True, False, False, True]:
        sys.exit(f"the sanitizer does not guard a buffer of {size} bytes")
