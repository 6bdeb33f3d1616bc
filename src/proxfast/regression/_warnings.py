"""The warnings of the fitting functions."""

import numpy as np

from proxfast._errors import ConvergenceWarning, GridEdgeWarning, warn
from proxfast._inputs._arrays import Array
from proxfast._options._options import Options
from proxfast.regression._results import CrossValidation, Path


def warn_unconverged(gaps: Array, options: Options, what: str) -> None:
    """Warn if any gap is above the tolerance."""
    missed = np.count_nonzero(~(gaps <= options.tol))
    free = "unpenalised features"
    if options.concave_penalty:
        free = f"features that {options.concave_penalty} does not hold back"
    if missed:
        warn(
            f"{missed} of {gaps.size} {what} stopped with a duality gap of up to "
            f"{gaps.max():.2g}, above tol={options.tol:g}. Either max_iter="
            f"{options.max_iter} is too small, or the columns are too nearly dependent "
            "for float64 at this alpha and tol"
            + (f", or {free} separate y" if gaps.max() == np.inf else ""),
            ConvergenceWarning,
        )


def warn_separated(path: Path, asked: int) -> None:
    """Warn if separation left out some of the alphas that were asked for."""
    if path.separated:
        warn(
            f"the path ends after {len(path)} of {asked} alphas, as features that "
            f"{path.concave_penalty} does not hold back then separate y. To go "
            "further, take a larger gamma, or add a ridge with l1_ratio below 1"
        )


def warn_at_edge(result: CrossValidation) -> None:
    """Warn if the least error is at an end of the grid, but not at `max_features`."""
    alphas = result.path.alphas
    scored = alphas[np.isfinite(result.mean_error)]
    is_cut = result.path.separated or len(scored) < len(alphas)
    if result.path.concave_penalty and is_cut and not (scored < result.alpha_min).any():
        advice = "last alpha before y is separated; add a ridge with l1_ratio below 1"
    elif alphas[0] == alphas[-1]:
        advice = "only alpha of the grid, so nothing was chosen; give more alphas"
    elif result.alpha_min == alphas[-1] > 0 and result.path.max_features is None:
        advice = "smallest alpha of the grid; extend it with alpha_min_ratio or alphas"
    elif result.alpha_min == alphas[0]:
        advice = (
            "largest alpha of the grid; if you gave the alphas, add larger ones, "
            "and otherwise no penalised feature was found to help. Without "
            "standardize=True, a column in large units can keep all others out"
        )
    else:
        return
    warn(
        f"the least cross-validated error is at the edge, the {advice}",
        GridEdgeWarning,
    )
