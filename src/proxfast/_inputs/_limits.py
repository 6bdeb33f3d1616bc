"""Refusals of what is too large for the machine, or for 32-bit BLAS and LAPACK."""

import math
import os
import sys
from contextlib import suppress

BLAS_LIMIT = 2**31 - 1
# Bytes that any machine has, so that small requests need not ask the system.
SURELY_THERE = 1 << 28


def memory_limit() -> int:
    """Return the bytes of the machine, or this process's limit if that is less."""
    if sys.platform == "win32":  # It does not overcommit, so allocations fail cleanly.
        return sys.maxsize
    import resource

    limits = [
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        resource.getrlimit(resource.RLIMIT_AS)[0],
    ]
    with suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as container:
        limits.append(int(container.read()))
    return min((limit for limit in limits if limit > 0), default=sys.maxsize)


def require_memory(size: int, what: str, *details: object) -> None:
    """Refuse `what.format(*details)`, which takes at least `size` bytes, if it must.

    A system that overcommits grants such a request array by array, and then kills the
    process that fills them.
    """
    if size > SURELY_THERE and size > (limit := memory_limit()):
        raise MemoryError(
            f"{what.format(*details)} would take at least {size // 10**6:,} MB of "
            f"memory, but there are only {limit // 10**6:,} MB"
        )


def require_blas(length: int, name: str, shape: tuple[int, ...]) -> None:
    """Refuse an array that has a side of this length, if BLAS cannot index it."""
    if length > BLAS_LIMIT:
        raise ValueError(f"{name} has shape {shape}, past BLAS's limit of {BLAS_LIMIT}")


def require_lapack(shape: tuple[int, ...], squares: int = 4) -> None:
    """Refuse a matrix to factor in a workspace of this many squares of its rank."""
    rank = min(shape)
    if max(math.prod(shape), squares * rank**2 + 7 * rank) > BLAS_LIMIT:
        raise ValueError(f"shape {shape} is past LAPACK's 32-bit limits")
