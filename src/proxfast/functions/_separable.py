"""Rules that sum functions of disjoint parts of x."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import DType, Shape
from proxfast.functions._compiled import (
    Rule,
    kernel_of,
)
from proxfast.functions._function import Function
from proxfast.functions._kernels._kernel import Kernel
from proxfast.functions._kernels._rules import BlocksKernel, SlicesKernel


class SeparableSum(Rule):
    """A function for each block, f₁(x₁) + f₂(x₂) + ….

    Its prox and gradient work block by block.

    Parameters
    ----------
    functions : sequence of Function
        The abilities that all have are kept.
    sizes : sequence of int, optional
        The lengths of the blocks along the first axis of x. By default x is a stack,
        and the i-th function takes ``x[i]``.

    Notes
    -----
    Cost: that of the functions.

    Examples
    --------
    >>> import proxfast as pf
    >>> SeparableSum([pf.Zero(), pf.NormL1()], sizes=[1, 2]).prox([3.0, 3.0, 0.5])
    array([3., 2., 0.])
    """

    def __init__(
        self, functions: Sequence[Function], sizes: Sequence[int] | None = None
    ) -> None:
        if not np.iterable(functions) or not (functions := tuple(functions)):
            raise TypeError(f"functions must be a list of them, not {functions!r}")
        self._build_on(*functions, same_x=False)
        self.functions = functions
        shapes = [shape for f in functions if (shape := f._fixed_shape()) is not None]
        if sizes is not None:
            if np.shape(sizes) != (len(functions),):
                raise ValueError(
                    f"sizes must have an entry for each of {len(functions)} functions"
                )
            sizes = tuple(_scalars.count(size, "each size") for size in sizes)
            self.shape = (sum(sizes), *shapes[0][1:]) if shapes else None
        elif len(set(shapes)) > 1:
            raise ValueError(
                f"functions of shapes {shapes} cannot be stacked; give their sizes"
            )
        elif shapes:
            self.shape = (len(functions), *shapes[0])
        self.sizes = sizes

    def lipschitz(self) -> float | None:
        """Return the largest of the functions' constants, if all have one."""
        constants = [function.lipschitz() for function in self.functions]
        known = [constant for constant in constants if constant is not None]
        return max(known) if len(known) == len(constants) else None

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        length = len(self.functions) if self.sizes is None else sum(self.sizes)
        if shape[:1] != (length,):
            hint = ", one for each function, unless sizes are given" * (not self.sizes)
            raise ValueError(
                f"the first axis of x must have {length} entries{hint}, "
                f"but x has shape {shape}"
            )
        blocks = [shape[1:]] * len(self.functions)
        if self.sizes is not None:
            blocks = [(size, *shape[1:]) for size in self.sizes]
        kernels = [
            kernel_of(function, block, dtype, repeated)
            for function, block in zip(self.functions, blocks, strict=True)
        ]
        return BlocksKernel(shape, dtype, kernels)


class AlongAxis(Rule):
    """One function of every row or column, Σ f(each vector along an axis).

    All the vectors go through one compiled call.

    Parameters
    ----------
    function : Function
        An f of a vector, whose abilities are kept.
    axis : int, default -1
        The axis that the vectors run along: of a matrix, 0 takes columns and 1 rows.

    Notes
    -----
    Cost: that of f, for each vector.

    Examples
    --------
    >>> import proxfast as pf
    >>> AlongAxis(pf.IndSimplex(), axis=1).prox([[1.0, 0.5], [0.0, 3.0]])
    array([[0.75, 0.25],
           [0.  , 1.  ]])
    """

    def __init__(self, function: Function, axis: int = -1) -> None:
        self._build_on(function, same_x=False)
        self.function, self.axis = function, _scalars.count(axis, "axis", -64)

    def lipschitz(self) -> float | None:
        """Return the function's own constant."""
        return self.function.lipschitz()

    def _compiled(self, shape: Shape, dtype: DType, repeated: bool = False) -> Kernel:
        axis = normalize_axis_index(self.axis, len(shape))
        kernel = kernel_of(self.function, (shape[axis],), dtype, repeated)
        return SlicesKernel(shape, dtype, kernel, axis)
