"""Shah and Samworth's (2013) bounds on the false selections of complementary pairs."""

import math
from bisect import bisect_right

ASSUMPTIONS = ("unimodal", "none")


def false_selections(
    q: int, p: int, threshold: float, pairs: int, assumption: str
) -> float:
    """Return the bound on their mean, if each half chooses q of p, with q ≤ p/2."""
    # Frequencies are multiples of this, so the threshold acts as the next one up.
    step = 1 / (2 * pairs)
    count = max(math.ceil(threshold / step - 1e-9), pairs + 1)
    tau, theta = count * step, q / p
    constant = 1 / (2 * tau - 1)
    if assumption == "unimodal" and count >= pairs + 2:
        if 2 * count > 3 * pairs:
            constant = 4 * (1 - tau + step) / (1 + 2 * step)
        elif tau > 0.5 + min(theta**2, step + 0.75 * theta**2):
            constant = 1 / (2 * (2 * tau - 1 - step))
    return constant * q * theta


def most_features(
    expected_false: float, p: int, threshold: float, pairs: int, assumption: str
) -> int:
    """Return the largest q, up to p/2, whose bound is within `expected_false`."""
    if p < 2:
        raise ValueError(
            f"fit_stability needs at least 2 penalised features that vary, not {p}"
        )

    def bound(q: int) -> float:
        return false_selections(q, p, threshold, pairs, assumption)

    if bound(1) > expected_false:
        raise ValueError(
            f"expected_false={expected_false:g} is out of reach with {p} features: "
            f"choosing just one in each half allows {bound(1):.3g}. Raise "
            "expected_false or threshold"
        )
    return bisect_right(range(1, p // 2 + 1), expected_false, key=bound)
