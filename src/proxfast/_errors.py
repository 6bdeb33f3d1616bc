"""The package's own warning and error."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before it met its tolerance."""


class DivergenceError(ArithmeticError, ValueError):
    """A solver's iterates grew without bound, or stopped being finite."""
