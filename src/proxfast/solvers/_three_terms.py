"""The methods for a smooth term and two others: Davis–Yin and primal–dual splitting."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast.functions._composition import Precompose
from proxfast.functions._function import Function
from proxfast.functions._matrix_function import checked_matrix
from proxfast.functions._quadratic import Zero
from proxfast.solvers._driver import DEFAULT_MAX_ITER, Callback, Driver, Result
from proxfast.solvers._problem import (
    Problem,
    common_point,
    descend,
    gradient,
    lipschitz_of,
    product,
    prox,
    require_abilities,
)
from proxfast.solvers._scales import Scales, prox_step, secant_step, size_at_origin
from proxfast.solvers._states import PrimalDual

# Lanczos approaches ‖K‖ from below, and the method needs a bound from above.
NORM_MARGIN = 1.001


def davis_yin(
    f: Function,
    g: Function,
    h: Function,
    x0: ArrayLike | None = None,
    *,
    step: float | None = None,
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    history: bool = False,
    callback: Callback | None = None,
    progress: bool | None = None,
    max_time: float | None = None,
) -> Result:
    """Minimise f(x) + g(x) + h(x) by three-operator splitting.

    From z = x0 and x = prox_{step·g}(z), each iteration is (Davis and Yin, 2017)::

        z = z + prox_{step·h}(2x − z − step·∇f(x)) − x
        x = prox_{step·g}(z)

    Parameters
    ----------
    f : Function
        A convex function with a gradient.
    g, h : Function
        Convex functions with a prox.
    x0 : array_like, optional
        As in `ista`.
    step : float, optional
        A fixed step, which must be below 2/L. By default it is chosen and adapted,
        and beyond 1/L the gradient is taken near a running average of x.
    tol, max_iter, history, callback, progress, max_time
        As in `primal_dual`.

    Returns
    -------
    Result
        Its x has the structure that g imposes.

    Examples
    --------
    >>> import proxfast as pf
    >>> f = pf.LeastSquaresLoss([[1, 0], [0, 1]], [3, -2])
    >>> pf.davis_yin(f, pf.NormL1(1.0), pf.IndNonnegative()).x.round(6)
    array([2., 0.])
    """
    require_abilities("davis_yin", f=(f, "gradient"), g=(g, "prox"), h=(h, "prox"))
    x = common_point(x0, "x0", f=f, g=g, h=h)
    problem = Problem(f, g, Precompose(h, 1.0))
    driver = Driver(
        "davis_yin", problem, x, tol, max_iter, history, callback, progress, max_time
    )
    start = partial(_state, step=step, tol=driver.tol)
    return driver.run(start, textbook=step is not None)


def primal_dual(
    f: Function | None,
    g: Function | None,
    h: Function,
    K: object,
    x0: ArrayLike | None = None,
    *,
    norm_K: float | None = None,
    step: float | None = None,
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    history: bool = False,
    callback: Callback | None = None,
    progress: bool | None = None,
    max_time: float | None = None,
) -> Result:
    """Minimise f(x) + g(x) + h(Kx) by primal–dual splitting.

    From z = x0, x = prox_{step·g}(z) and y = 0, each iteration is (Yan, 2018)::

        y = prox_{δ·h*}(y + δ·K(2x − z − step·∇f(x) − step·Kᵀy))
        z = x − step·∇f(x) − step·Kᵀy
        x = prox_{step·g}(z)

    The dual step is δ = 1 / (step·(1.001·‖K‖₂)²). With f = 0 this is the method of
    Chambolle and Pock (2011).

    Parameters
    ----------
    f : Function or None
        A convex function with a gradient. None is `Zero`.
    g : Function or None
        A convex function with a prox. None is `Zero`.
    h : Function
        A convex function with a prox.
    K : array_like, sparse matrix, or SciPy or PyLops operator, shape (m, n)
        It multiplies the first axis of x, or all of x flattened if that has n entries.
    x0 : array_like, optional
        The start, zeros by default.
    norm_K : float, optional
        A known bound on ‖K‖₂, which saves estimating it. By default it is the
        operator's ``norm_bound``, if it has one. A wrong bound is corrected.
    step : float, optional
        A fixed step, which must be below 2/L. By default it is chosen and adapted,
        and beyond 1/L the gradient is taken near a running average of x.
    tol : float, optional
        Stop when Kx is within tol·‖K‖·‖x‖ of the proximal point of h, and the three
        subgradients cancel to `tol` of their size. The default is `ista`'s.
    max_iter, history, callback, progress, max_time
        As in `ista`.

    Returns
    -------
    Result
        Its x has the structure that g imposes.

    Examples
    --------
    >>> import proxfast as pf
    >>> f = pf.LeastSquaresLoss([[1, 0], [0, 1]], [0, 4])
    >>> pf.primal_dual(f, None, pf.NormL1(1.0), [[-1, 1]]).x.round(6)
    array([1., 3.])
    """
    f, g = Zero() if f is None else f, Zero() if g is None else g
    require_abilities("primal_dual", f=(f, "gradient"), g=(g, "prox"), h=(h, "prox"))
    composed = Precompose._named(h, checked_matrix(K, "K"), "K")
    if norm_K is not None:
        norm_K = _scalars.number(norm_K, "norm_K", positive=True)
        composed._squared_bound = norm_K * norm_K
    x = common_point(x0, "x0", f=f, g=g, h=composed)
    problem = Problem(f, g, composed)
    driver = Driver(
        "primal_dual", problem, x, tol, max_iter, history, callback, progress, max_time
    )
    start = partial(_state, step=step, tol=driver.tol)
    return driver.run(start, textbook=step is not None)


def _state(problem: Problem, x: Array, step: float | None, tol: float) -> PrimalDual:
    f, g, h, _ = problem
    assert h is not None
    adapt = step is None
    if step is not None:
        step = _scalars.number(step, "step", positive=True)
    f_kernel = f._kernel(x.shape, x.dtype, repeated=True)
    g_kernel = g._kernel(x.shape, x.dtype)
    h_kernel, K = h._parts(x.shape, x.dtype)
    norm = 1.0 if K is None else NORM_MARGIN * h._squared_norm() ** 0.5 or 1.0

    def descend_h(v: Array, step: float) -> Array:
        """Return the prox of h(Kx), as it would be if K·Kᵀ were norm²·I."""
        if K is None:
            return prox(h_kernel, v, step)
        image = product(K, v, h_kernel)
        move = np.asarray(prox(h_kernel, image, step * norm**2) - image)
        return np.asarray(v + product(K, move, g_kernel, True) / norm**2)

    moves = partial(descend, f_kernel), partial(prox, g_kernel), descend_h
    lipschitz = lipschitz_of(f)
    curved = 1 / lipschitz if lipschitz else None
    if lipschitz is None:
        curved = secant_step(f_kernel, x)
    steps = curved, prox_step(moves[1:] if curved else moves, x)
    natural = min(filter(None, steps), default=0.0)
    step = step or natural or 1.0
    length = max(size_at_origin(partial(move, step=step), x) for move in moves)
    slope = size_at_origin(partial(gradient, f_kernel), x)
    scales = Scales(natural, 0, slope, length == 0)
    smooth = type(f) is not Zero
    return PrimalDual(
        f_kernel,
        g_kernel,
        h_kernel,
        K,
        norm,
        x,
        step,
        lipschitz,
        smooth,
        problem.is_convex,
        scales,
        tol,
        adapt,
    )
