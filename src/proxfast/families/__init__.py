"""The families of losses, which `proxfast.fit` takes as objects or by name."""

from proxfast import _help
from proxfast.families._classes import Logistic, Multinomial
from proxfast.families._counts import NegativeBinomial, Poisson, Tweedie
from proxfast.families._cox import Cox
from proxfast.families._family import Family
from proxfast.families._gamma import Gamma
from proxfast.families._gaussian import Gaussian
from proxfast.families._huber import Huber
from proxfast.families._quantile import Quantile

# Each family by its name.
FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Gaussian,
        Logistic,
        Multinomial,
        Poisson,
        NegativeBinomial,
        Tweedie,
        Gamma,
        Huber,
        Cox,
        Quantile,
    )
}

__all__ = [
    "Cox",
    "Family",
    "Gamma",
    "Gaussian",
    "Huber",
    "Logistic",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Quantile",
    "Tweedie",
]

_help.hide_types(globals()[name] for name in __all__)
