"""The two proxes in rational arithmetic."""

import numbers
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import TypeAlias

Rational: TypeAlias = Fraction | Decimal | float | str
Vector: TypeAlias = Iterable[Rational]

PENALTIES = ("l1", "l2")
# Fraction would spend minutes multiplying out 1e999999999.
HUGE_EXPONENT = re.compile(r"[\d.]e[-+]?[0_]*[1-9](_?\d){3,}$", re.IGNORECASE)


@dataclass(frozen=True)
class Solution:
    """An exact minimiser. Printing it gives fractions, with six decimals beside them.

    Attributes
    ----------
    x : tuple of Fraction
    objective : Fraction
    nonzeros : int
    """

    x: tuple[Fraction, ...]
    objective: Fraction
    nonzeros: int

    def __str__(self) -> str:
        rows = {f"x{i}": value for i, value in enumerate(self.x, 1)}
        rows["objective"] = self.objective
        width = max(len(str(value)) for value in rows.values())
        lines = [
            f"{name:<9}  {value!s:>{width}}  ({_six_decimals(value)})"
            for name, value in rows.items()
        ]
        return "\n".join([*lines, f"non-zeros  {self.nonzeros:>{width}}"])


def solve_exact(v: Vector, lam: Rational, penalty: str = "l1") -> Solution:
    """Minimise ½‖x − v‖² + penalty, with no rounding.

    For "l1" the penalty is lam·‖x‖₁, and xᵢ = sign(vᵢ)·max(|vᵢ| − lam, 0).
    For "l2" it is (lam/2)·‖x‖², and x = v / (1 + lam).

    Parameters
    ----------
    v : iterable of numbers or str
        Text such as "0.1" or "1/3" is exact. A float stands for the decimal that it
        prints as, so 0.1 is 1/10.
    lam : number or str
        Not negative.
    penalty : {"l1", "l2"}, default "l1"

    Returns
    -------
    Solution
    """
    point, weight = check_problem(v, lam, penalty)
    if penalty == "l1":
        x = tuple(value - max(-weight, min(value, weight)) for value in point)
        cost = weight * sum(map(abs, x))
    else:
        x = tuple(value / (1 + weight) for value in point)
        cost = weight / 2 * sum(value**2 for value in x)
    distance = sum((a - b) ** 2 for a, b in zip(x, point, strict=True))
    return Solution(x, Fraction(distance, 2) + cost, sum(value != 0 for value in x))


def check_problem(
    v: Vector, lam: Rational, penalty: str
) -> tuple[tuple[Fraction, ...], Fraction]:
    """Return v and lam as fractions, or say what is wrong with the problem."""
    if not isinstance(penalty, str) or penalty not in PENALTIES:
        raise ValueError(f'penalty must be "l1" or "l2", not {penalty!r}')
    if isinstance(v, str | bytes) or not isinstance(v, Iterable):
        raise TypeError(f"v must be a sequence of numbers, not {v!r}")
    point = tuple(_rational(value, f"v{i}") for i, value in enumerate(v, 1))
    weight = _rational(lam, "lambda")
    if weight < 0:
        raise ValueError(f"lambda must not be negative, but is {weight}")
    return point, weight


def _rational(value: object, name: str) -> Fraction:
    if isinstance(value, numbers.Rational):
        # As Python's integers, since NumPy's overflow.
        return Fraction(int(value.numerator), int(value.denominator))
    if not isinstance(value, str | numbers.Real | Decimal):
        raise TypeError(f"{name} must be a real number or text, not {value!r}")
    text = str(value).strip().replace("−", "-")
    if HUGE_EXPONENT.search(text):
        raise ValueError(f"{name} must have an exponent below 1000, not {text!r}")
    try:
        return Fraction(text)
    except (ValueError, ZeroDivisionError):
        raise ValueError(
            f"{name} must be a number such as 2, 0.1 or 1/3, not {text!r}"
        ) from None


def _six_decimals(value: Fraction) -> str:
    whole, millionths = divmod(round(abs(value) * 10**6), 10**6)
    return f"{'-' if value < 0 else ''}{whole}.{millionths:06}"
