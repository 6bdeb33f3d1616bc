"""ADMM and Douglas–Rachford splitting, which are one iteration from two starts."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast._native._simd import euclidean_norm
from proxfast.functions._function import Function
from proxfast.solvers._driver import DEFAULT_MAX_ITER, Callback, Driver, Result
from proxfast.solvers._problem import (
    Problem,
    common_point,
    gradient,
    prox,
    require_abilities,
)
from proxfast.solvers._scales import Scales, prox_step, secant_step, size_at_origin
from proxfast.solvers._states import Admm


def admm(
    f: Function,
    g: Function,
    x0: ArrayLike | None = None,
    *,
    rho: float | None = None,
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    history: bool = False,
    callback: Callback | None = None,
    progress: bool | None = None,
    max_time: float | None = None,
) -> Result:
    """Minimise f(x) + g(x) by the alternating direction method of multipliers.

    From z = x0, each iteration is::

        x = prox_{f/rho}(z − u)
        z = prox_{g/rho}(x + u)
        u = u + x − z

    Parameters
    ----------
    f, g : Function
        Convex functions with a prox.
    x0 : array_like, optional
        As in `ista`.
    rho : float, optional
        A fixed penalty, with u starting at zero. By default rho is chosen, and
        adapted so that the two residuals fall together.
    tol : float, optional
        Stop when the primal residual ‖x − z‖ and the dual residual rho·‖Δz‖, each
        relative to the problem's scale, are at most `tol`. The default is `ista`'s.
    max_iter, history, callback, progress, max_time
        As in `ista`.

    Returns
    -------
    Result
        Its x is the iterate z, which has the structure that g imposes.
    """
    require_abilities("admm", f=(f, "prox"), g=(g, "prox"))
    z = common_point(x0, "x0", f=f, g=g)
    problem = Problem(f, g, uses_prox_of_f=True)
    driver = Driver(
        "admm", problem, z, tol, max_iter, history, callback, progress, max_time
    )
    step = None if rho is None else 1 / _scalars.number(rho, "rho", positive=True)
    start = partial(_state, given_step=step, tol=driver.tol, starts_with_g=False)
    return driver.run(start, textbook=step is not None)


def douglas_rachford(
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
    """Minimise f(x) + g(x) by Douglas–Rachford splitting.

    From z = x0 and x = prox_{step·g}(z), each iteration is (Lions and Mercier, 1979)::

        z = z + prox_{step·f}(2x − z) − x
        x = prox_{step·g}(z)

    This is `admm` with step = 1/rho and z = x + u. Given no step, the two are the same.

    Parameters
    ----------
    f, g : Function
        Convex functions with a prox.
    x0 : array_like, optional
        As in `ista`.
    step : float, optional
        A fixed step. By default it is chosen, and adapted.
    tol, max_iter, history, callback, progress, max_time
        As in `admm`.

    Returns
    -------
    Result
        Its x has the structure that g imposes.

    Examples
    --------
    >>> import proxfast as pf
    >>> pf.douglas_rachford(pf.IndAffine([[1, 2]], [4]), pf.NormL1()).x.round(6)
    array([0., 2.])
    """
    require_abilities("douglas_rachford", f=(f, "prox"), g=(g, "prox"))
    z = common_point(x0, "x0", f=f, g=g)
    problem = Problem(f, g, uses_prox_of_f=True)
    driver = Driver(
        "douglas_rachford",
        problem,
        z,
        tol,
        max_iter,
        history,
        callback,
        progress,
        max_time,
    )
    if step is not None:
        step = _scalars.number(step, "step", positive=True)
    given = step is not None
    start = partial(_state, given_step=step, tol=driver.tol, starts_with_g=given)
    return driver.run(start, textbook=given)


def _state(
    problem: Problem,
    z: Array,
    given_step: float | None,
    tol: float,
    starts_with_g: bool,
) -> Admm:
    f, g = problem.f, problem.g
    f_kernel, g_kernel = f._kernel(z.shape, z.dtype), g._kernel(z.shape, z.dtype)
    proxes = partial(prox, f_kernel), partial(prox, g_kernel)
    smooth = f_kernel if f.has_gradient else g_kernel if g.has_gradient else None
    curved = None if smooth is None else secant_step(smooth, z)
    only_sets = f.is_indicator and g.is_indicator
    natural = curved or (None if only_sets else prox_step(proxes, z))
    step = given_step or natural or 1.0
    length = max(size_at_origin(partial(move, step=step), z) for move in proxes)
    scales = Scales(step if only_sets else natural or 0, 0, 0, length == 0)
    u = np.zeros_like(z)
    if smooth is not None and curved:
        slope = size_at_origin(partial(gradient, smooth), z)
        if slope or length == 0:
            scales = scales._replace(length=length, slope=max(slope, length / step))
    if smooth is not None and (given_step is None or tol > 0):
        # The multiplier that an optimal z would have, so that such a start stops at
        # once. Under a given step, any other start keeps the textbook's.
        move = np.asarray(-step * gradient(smooth, z))
        other = g_kernel if smooth is f_kernel else f_kernel
        if math.isfinite(euclidean_norm(move)):
            slip = np.asarray(prox(other, np.asarray(z + move), step) - z)
            if given_step is None or euclidean_norm(slip) <= 100 * tol * length:
                u = move if smooth is f_kernel else np.asarray(-move)
                starts_with_g = False
    x = prox(g_kernel, z, step) if starts_with_g else z
    u = np.asarray(z - x) if starts_with_g else u
    adapt = given_step is None and not only_sets
    return Admm(f_kernel, g_kernel, x, u, step, scales, tol, adapt)
