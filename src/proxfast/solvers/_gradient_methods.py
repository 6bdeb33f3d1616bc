"""ISTA and FISTA: each picks its step and scale, and hands over to the driver."""

from functools import partial

from numpy.typing import ArrayLike

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast.functions._function import Function
from proxfast.solvers._driver import DEFAULT_MAX_ITER, Callback, Driver, Result
from proxfast.solvers._problem import (
    Problem,
    common_point,
    descend,
    gradient,
    lipschitz_of,
    prox,
    require_abilities,
)
from proxfast.solvers._scales import prox_step, secant_step, size_at_origin
from proxfast.solvers._states import ForwardBackward, StepRule


def ista(
    f: Function,
    g: Function,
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
    """Minimise f(x) + g(x) by proximal gradient descent.

    Each iteration is x ← prox_{step·g}(x − step·∇f(x)).

    Parameters
    ----------
    f : Function
        A convex function with a gradient.
    g : Function
        A convex function with a prox.
    x0 : array_like, optional
        The start, zeros by default. It is needed if neither function has a shape.
    step : float, optional
        By default 1/L, or found by backtracking if ``f.lipschitz()`` is None.
    tol : float, optional
        Stop when the gradient mapping is at most tol·‖∇f(0)‖, and a test of each entry
        against its own curvature confirms it. The default is 1e-10, or 1e-6 in
        float32. For an image of 4,096 entries or more, under total variation or a K,
        it is 1e-5, and the objective must have settled too. Zero runs exactly
        `max_iter` iterations.
    max_iter : int, default 500000
        Reaching it short of `tol` gives a `ConvergenceWarning`.
    history : bool, default False
        Whether to record the objective after each iteration.
    callback : callable, optional
        Called with a copy of x after each iteration. Returning True stops the solve.
    progress : bool, optional
        Whether to show a bar with the residual. By default it appears after two
        seconds, in a terminal or a notebook.
    max_time : float, optional
        The seconds after which to stop, with a `ConvergenceWarning`.

    Returns
    -------
    Result

    Raises
    ------
    DivergenceError
        If the iterates blow up, as they do when `step` is too long.
    """
    require_abilities("ista", f=(f, "gradient"), g=(g, "prox"))
    x = common_point(x0, "x0", f=f, g=g)
    problem = Problem(f, g)
    driver = Driver(
        "ista", problem, x, tol, max_iter, history, callback, progress, max_time
    )
    start = partial(_state, step=step, accelerate=False, restart=False)
    return driver.run(start, textbook=step is not None)


def fista(
    f: Function,
    g: Function,
    x0: ArrayLike | None = None,
    *,
    restart: bool = True,
    step: float | None = None,
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    history: bool = False,
    callback: Callback | None = None,
    progress: bool | None = None,
    max_time: float | None = None,
) -> Result:
    """Minimise f(x) + g(x) by accelerated proximal gradient descent.

    From z = x0 and t = 1, each iteration is (Beck and Teboulle, 2009)::

        x⁺ = prox_{step·g}(z − step·∇f(z))
        t⁺ = (1 + √(1 + 4t²)) / 2
        z  = x⁺ + (t − 1)/t⁺ · (x⁺ − x)

    Parameters
    ----------
    f, g, x0
        As in `ista`.
    restart : bool, default True
        Drop the momentum whenever ⟨z − x⁺, x⁺ − x⟩ > 0 (O'Donoghue and Candès, 2015).
    step, tol, max_iter, history, callback, progress, max_time
        As in `ista`.

    Returns
    -------
    Result

    Examples
    --------
    >>> import proxfast as pf
    >>> f = pf.LeastSquaresLoss([[1, 0], [0, 1]], [3, -1])
    >>> pf.fista(f, pf.NormL1(1.0)).x.round(6)
    array([2., 0.])
    """
    require_abilities("fista", f=(f, "gradient"), g=(g, "prox"))
    x = common_point(x0, "x0", f=f, g=g)
    problem = Problem(f, g)
    driver = Driver(
        "fista", problem, x, tol, max_iter, history, callback, progress, max_time
    )
    start = partial(_state, step=step, accelerate=True, restart=restart)
    return driver.run(start, textbook=step is not None or not restart)


def _state(
    problem: Problem,
    x: Array,
    step: float | None,
    accelerate: bool,
    restart: bool,
) -> ForwardBackward:
    f, g = problem.f, problem.g
    if step is not None:
        step = _scalars.number(step, "step", positive=True)
    f_kernel = f._kernel(x.shape, x.dtype, repeated=True)
    g_kernel = g._kernel(x.shape, x.dtype)
    if step is not None:
        rule = StepRule.FIXED
    elif lipschitz := lipschitz_of(f):
        step, rule = 1 / lipschitz, StepRule.GUARDED
    else:
        moves = partial(descend, f_kernel), partial(prox, g_kernel)
        step = secant_step(f_kernel, x) or prox_step(moves, x) or 1.0
        rule = StepRule.BACKTRACKING
    # Where f is flat at the origin, the scale is how hard g pulls away from it.
    scale = size_at_origin(partial(gradient, f_kernel), x) or (
        size_at_origin(partial(prox, g_kernel, step=step), x) / step
    )
    return ForwardBackward(
        f_kernel, g_kernel, x, step, rule, scale, accelerate, restart, f.has_value
    )
