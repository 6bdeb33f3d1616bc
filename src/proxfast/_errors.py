"""The package's own warnings and error."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before it met its tolerance."""


class GridEdgeWarning(UserWarning):
    """Cross-validation found its least error at an end of the grid of alphas."""


class DivergenceError(ArithmeticError, ValueError):
    """A solver's iterates grew without bound, or stopped being finite."""
