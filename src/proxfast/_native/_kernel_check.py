"""Check every leaf kernel of the vector builds against the portable build.

The certificate rests on these kernels, so it cannot notice one that is miscompiled.
Run ``python -m proxfast._native._kernel_check``; nothing else imports this module.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from ctypes import c_char_p, c_double, c_int, c_ssize_t, c_void_p
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from proxfast._native._simd import instruction_sets, table_sizes

Array: TypeAlias = NDArray[Any]

# Around a register, an unrolled loop, a stretch of rows and a pairwise sum.
LENGTHS = (0, 1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 31, 32, 35, 47, 773, 4099)
# How many vectors a kernel takes at once: every tile, and tiles in succession.
WIDTHS = (1, 2, 3, 4, 5, 6, 7)
# As in _tables.pxd.
PANEL, INTERLEAVE = 16, 8
# In units of eps. The builds sum in different orders, and only one fuses products.
ROUNDING = 1000

# Each kernel's result type and arguments, in the order of its table in _tables.pxd.
# An array is passed as a pointer, a list of arrays as pointers, and None as NULL.
Calls = dict[str, tuple[Any, ...]]


def _vector_calls(dtype: type, rng: np.random.Generator, n: int, m: int) -> Calls:
    def x() -> Array:
        # Unaligned, and too long, so that a step past the end changes the outcome.
        return rng.uniform(-1, 1, n + 9).astype(dtype)[1:]

    def xs() -> list[Array]:
        return [x() for _ in range(m)]

    masks = [(mask > -0.8).astype(np.float32) for mask in xs()]
    weights = abs(x()) if m % 2 else None
    screened = x()
    screened[n // 2] = np.inf if m == 1 else 1
    return {
        "soft_threshold": (c_double, n, x(), 0.3, weights, x()),
        "norm_l1": (c_double, n, x(), weights),
        "distance": (c_double, n, x(), weights),
        "dot": (c_double, n, x(), x()),
        "gradient_step": (None, n, x(), 0.3, x(), x()),
        "momentum": (None, n, x(), 0.3, x(), x()),
        "scale": (None, n, 0.3, x(), x()),
        "scale_and_screen": (c_double, n, 0.3, screened, x()),
        "excess": (c_double, n, x(), 0.3, np.ones(1)),
        "momentum_opposition": (c_double, n, x(), x(), x()),
        "admm_dual_update": (None, n, x(), x(), x()),
        "ascend_flows": (None, n, m, xs(), xs(), masks, 0.3, xs()),
        "follow_flows": (None, n, m, x(), xs(), xs(), 0.3, 0.7, x(), x()),
        "variation": (c_double, n, m, xs(), xs(), masks, xs(), np.ones(1)),
    }


def _block_calls(rng: np.random.Generator, n: int, m: int) -> Calls:
    def x(size: int = n) -> Array:
        return rng.uniform(-1, 1, size + 9)[1:]

    def xs(count: int, size: int = n) -> list[Array]:
        return [x(size) for _ in range(count)]

    def shorts(size: int) -> Array:
        return rng.integers(-500, 500, size + 9, np.int16)[1:]

    def factor() -> list[Array]:
        return list(np.eye(k + 1) + rng.uniform(-1, 1, (k + 1, k + 1)) / (k + 1))

    count, k, pairs, whole = 1 + (n + m) % 9, min(n, 37), (n + 1) // 2, n - n % PANEL
    stride, start, several = count + 1, min(m - 1, k), m + 1
    roots = x() if m % 2 else None
    rows = rng.integers(0, 9, n, np.intc)
    up, down = (np.where(x() > 0.8, np.inf, abs(x())) for _ in range(2))
    # The builds leave different scratch after the list, unless its last j is listed.
    up[whole - 1], listed = -np.inf, np.zeros(whole + 1, np.intp)
    # They also change different entries above a diagonal, unless those are NaN.
    lower = np.where(np.tri(k), 0.5, np.nan)
    return {
        "dot": (c_double, n, x(), x()),
        "add_dots": (None, n, count, xs(count), m, xs(m), x(m * stride), stride),
        "row_dots": (None, n, count, xs(count), x(), x(count), xs(count)),
        "add_rows": (None, n, count, xs(count), x(count), x(), xs(count)),
        "add_combination": (None, n, count, xs(count), x(count).clip(-0.5) + 0.5, x()),
        "add_combinations": (
            *(None, n, count, xs(count)),
            *(several, x(several * stride), stride, xs(several)),
        ),
        "add_outer_products": (None, k, n, x(n * (k + 1)), k + 1, lower),
        "mean_and_square": (c_double, n, x(), x(), x(1)),
        "add_moments": (None, n, count, xs(count), x(count), x(), x(3 * n), 8),
        "widen": (None, n, x().astype(np.float32), 0.3, x(), 16),
        "standardise": (None, n, x(), 0.3, x(), 1.7),
        "standardise_copy": (None, n, x(), 0.2, 0.3, x(), 1.7, x(), x()),
        "scale_columns": (None, n, count, xs(count), x(), x(count * (n + 1)), n + 1),
        "scale_and_shift": (None, n, x(), x(), x()),
        "largest_magnitude": (c_double, n, x()),
        "largest_difference": (c_double, n, x(), x()),
        "largest_ratio": (c_double, n, abs(x()), abs(x())),
        "forward_solve": (None, factor(), x(k), start, k, m, xs(m, k)),
        "backward_solve": (None, factor(), x(k), k, m, xs(m, k)),
        "rotate_pair": (None, n, x(), x(), 0.6, 0.8),
        "retriangulate": (None, factor(), start, k, x(2 * k), x(k)),
        "quantise": (None, n, x(), 0.3, roots, 2e4, shorts(2 * m * pairs), 2 * m),
        "sketch_dots": (
            *(None, pairs, shorts(2 * PANEL * pairs), m, shorts(2 * m * pairs)),
            *(x(m), x(m * (PANEL + 1)), PANEL + 1),
        ),
        "sparse_dots": (None, n, rows, x(), x(9 * INTERLEAVE), x(INTERLEAVE)),
        "sparse_updates": (None, n, rows, x(), x(INTERLEAVE), x(9 * INTERLEAVE)),
        "interleave": (None, n // 3, n, xs(INTERLEAVE), x(), x(INTERLEAVE * n)),
        "scatter_rows": (None, n, rows, x(), x(INTERLEAVE * n), x(9 * INTERLEAVE)),
        "add_centred": (None, n, x(m * n), m, 0.3, x(), x()),
        "exceeding": (c_ssize_t, whole, x(), 0.1, up, down, m / 4, listed),
    }


def _elementary_calls(rng: np.random.Generator, n: int, m: int) -> Calls:
    poisson = np.c_[[9, 5, 0, 0, 0, 0]]  # so that no difference cancels
    return {
        "exp": (None, n, (rng.uniform(-3, 3, n + 9) ** m)[1:]),
        "log1p": (None, n, (rng.uniform(0, 1, n + 9) ** m)[1:]),
        "log": (None, n, (rng.uniform(0, 3, n + 9) ** m)[1:]),
        "logistic": (
            *(None, n, rng.integers(0, 2, n + 9).astype(float)[1:]),
            *((rng.uniform(-2, 2, n + 9) ** m)[1:] for _ in range(4)),
        ),
        "poisson": (None, n, *(rng.uniform(0, 1, (6, n + 9)) + poisson)[:, 1:]),
        "softmax_product": (
            *(None, n, m, n + 1, rng.uniform(0, 0.01, m * (n + 9))),
            *(1.7, rng.uniform(1, 2, m * (n + 9))),
        ),
    }


@dataclass(frozen=True)
class _Table:
    """Where a struct of kernels is, how to call them, and how far builds may differ."""

    struct: str
    module: str
    calls: Callable[[np.random.Generator, int, int], Calls]
    dtype: type = np.float64
    index: int = 0
    header: tuple[Any, ...] = ()
    cancels: bool = True

    def layout(self) -> Any:
        """Return the struct's type, in which kernels are addresses."""
        names = self.calls(np.random.default_rng(0), 0, 1)
        fields = [*self.header, *((name, c_void_p) for name in names)]
        return type(self.struct, (ctypes.Structure,), {"_fields_": fields})

    def load(self, suffix: str) -> Any:
        """Return one build's struct."""
        address = _capsule_pointer(import_module(self.module + suffix).table, None)
        return ctypes.cast(address, ctypes.POINTER(self.layout()))[self.index]

    def outcomes(self, kernels: Any, n: int, m: int) -> dict[str, Array]:
        """Call each kernel on data that depend only on n and m."""
        calls = self.calls(np.random.default_rng([n, m]), n, m)
        return {name: _call(getattr(kernels, name), *calls[name]) for name in calls}


_VECTOR_HEADER = ("single", c_int), ("itemsize", c_ssize_t), ("eps", c_double)
TABLES = [
    *(
        _Table(
            "VectorOps",
            "proxfast._core",
            partial(_vector_calls, dtype),
            dtype=dtype,
            index=index,
            header=_VECTOR_HEADER,
        )
        for index, dtype in enumerate([np.float64, np.float32])
    ),
    _Table("BlockOps", "proxfast._native._blocks", _block_calls),
    _Table(
        "ElementaryOps",
        "proxfast._native._elementary",
        _elementary_calls,
        cancels=False,
    ),
]

_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _call(address: int, result_type: Any, *arguments: Any) -> Array:
    """Return a kernel's result, followed by all that it could have written."""
    values = [_as_c(argument) for argument in arguments]
    result = ctypes.CFUNCTYPE(result_type, *map(type, values))(address)(*values)
    arrays = [a for a in arguments if isinstance(a, np.ndarray | list)]
    return np.concatenate([[result or 0.0], *map(np.ravel, arrays)], dtype=float)


def _as_c(argument: Any) -> Any:
    match argument:
        case int():
            return c_ssize_t(argument)
        case float():
            return c_double(argument)
        case list():
            return (c_void_p * len(argument))(*(row.ctypes.data for row in argument))
    return c_void_p(None if argument is None else argument.ctypes.data)


def _disagreements(table: _Table, suffix: str) -> Iterator[str]:
    """Yield a line for each kernel that differs from the portable build's."""
    portable, other = table.load(""), table.load(suffix)
    rtol = ROUNDING * float(np.finfo(table.dtype).eps)
    atol = rtol if table.cancels else 0
    reported: set[str] = set()
    for n, m in product(LENGTHS, WIDTHS):
        expected, found = table.outcomes(portable, n, m), table.outcomes(other, n, m)
        for name in expected.keys() - reported:
            if not np.allclose(found[name], expected[name], rtol, atol, equal_nan=True):
                reported.add(name)
                yield (
                    f"{table.module}.{name} in {table.dtype.__name__}, "
                    f"at length {n} and width {m}"
                )


def main() -> None:
    """Exit with a list of the kernels that the builds disagree on, if there are any."""
    if unchecked := table_sizes.keys() - {table.struct for table in TABLES}:
        raise NotImplementedError(f"the check does not cover {sorted(unchecked)}")
    for table in TABLES:
        if ctypes.sizeof(table.layout()) != table_sizes[table.struct]:
            raise NotImplementedError(f"the check does not cover all of {table.struct}")
    *builds, _ = instruction_sets
    if not builds:
        print("Only the portable kernels are in use, so there is nothing to compare.")
    for build in builds:
        if faults := [line for t in TABLES for line in _disagreements(t, f"_{build}")]:
            sys.exit(
                "This build of proxfast is miscompiled; build it with another "
                f"compiler. Its {build} and portable kernels differ in:\n"
                + "\n".join(faults)
            )
        print(f"Every {build} kernel agrees with the portable one.")


if __name__ == "__main__":
    main()
