from collections.abc import Callable
from typing import TypeAlias

from numpy.typing import ArrayLike

from proxfast._inputs._arrays import Array, DType, Shape
from proxfast.functions._function import Function
from proxfast.functions._kernels._kernel import Kernel

_Maker: TypeAlias = Callable[[Shape, DType], Kernel]

def value(function: Function, make_kernel: _Maker, x: ArrayLike) -> float: ...
def gradient(
    function: Function,
    make_kernel: _Maker,
    x: ArrayLike,
    out: Array | None,
    with_value: bool,
) -> tuple[float, Array]: ...
def prox(
    function: Function,
    make_kernel: _Maker,
    v: ArrayLike,
    step: float,
    out: Array | None,
    with_value: bool,
) -> tuple[float, Array]: ...
