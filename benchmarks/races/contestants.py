"""Who races, and in what."""

from collections.abc import Callable
from dataclasses import dataclass

import scipy.sparse

CORES = 2


@dataclass(frozen=True)
class Contestant:
    name: str
    entry: str  # its file in entries/
    decade: int | None = None  # calibration starts at 10**-decade; None: no tolerance
    tight: int | None = None  # the decade of its reference run
    threaded: tuple = ()  # the tasks in which it is raced on one core and on all
    sparse: bool = True
    steps: int = 1  # above 1, it reaches a single fit's alpha along a short path
    models: tuple = ()  # the kinds of problem that it solves besides the lasso
    solver: str = ""  # which of its library's, for everyday problems

    def enters(self, problem):
        return (
            problem.kind in ("lasso", *self.models)
            and (self.sparse or not scipy.sparse.issparse(problem.X))
            and (self.steps == 1 or problem.task == "fit")
        )

    def thread_counts(self, problem):
        return (CORES, 1) if problem.task in self.threaded else (1,)


ALWAYS, MANY_FITS = ("fit", "path", "cv", "batch"), ("cv", "batch")
GLMS, BLOCKS = ("logistic", "poisson", "cox"), ("group", "multitask")
PROXFAST = Contestant("proxfast", "proxfast")
OTHER = Contestant("other proxfast", "proxfast")
PEERS = {
    peer.name: peer
    for peer in [
        Contestant("adelie", "adelie", 9, 12, ALWAYS, models=(*GLMS, *BLOCKS)),
        Contestant("adelie, short path", "adelie", 9, threaded=ALWAYS, steps=10),
        Contestant("SPAMS", "spams", threaded=("batch",), sparse=False),
        Contestant("LARS", "lars", threaded=("batch",), sparse=False),
        Contestant(
            "glmnet",
            "glmnet",
            9,
            12,
            MANY_FITS,
            models=(*GLMS, "multinomial", "multitask"),
        ),
        Contestant("glmnet, short path", "glmnet", 9, steps=10),
        Contestant(
            "scikit-learn",
            "sklearn",
            4,
            11,
            MANY_FITS,
            models=("logistic", "multinomial", "multitask"),
        ),
        Contestant("celer", "celer", 4, 10, models=BLOCKS),
        Contestant("skglm", "skglm", 3, models=(*GLMS, *BLOCKS)),
    ]
}


class Traits:
    """What decides whether a solver takes an everyday problem."""

    def __init__(self, problem):
        options, (self.n, self.p) = problem.options, problem.X.shape
        self.family, self.l1_ratio = options["family"], options["l1_ratio"]
        self.sparse, self.bounds = problem.layout == "CSR", options.get("bounds")
        self.factors = problem.has_factors
        self.sparse |= self.factors
        self.groups = "feature_groups" in options and self.l1_ratio > 0
        self.tasks = bool(options.get("multitask"))
        self.plain = not (self.bounds or self.groups or (self.tasks and self.l1_ratio))
        self.smooth = self.plain and self.l1_ratio == 0
        self.classes = self.family in ("logistic", "multinomial")
        self.glm = self.classes or self.family in ("poisson", "gamma")
        self.width = self.p * (
            problem.y.max() + 1 if self.family == "multinomial" else 1
        )


@dataclass(frozen=True)
class Everyday(Contestant):
    threaded: tuple = ALWAYS
    takes: Callable[[Traits], bool] | None = None

    def enters(self, problem):
        single = problem.task in ("fit", "batch")
        return self.takes(Traits(problem)) and (self.steps == 1 or single)


LARGEST_SQUARE = 6000  # Past this side, a Gram matrix or a Hessian is hopeless.


def is_ridge(t):
    return t.family == "gaussian" and t.smooth


def is_small_ridge(t):
    return is_ridge(t) and min(t.n, t.p) <= LARGEST_SQUARE


def for_descent(t):
    bounds = not t.bounds or tuple(t.bounds) == (0, None)
    least_squares = t.family == "gaussian" and not (t.groups or t.smooth)
    return least_squares and bounds and not (t.tasks and t.sparse)


def for_lbfgs(t):
    return t.glm and t.smooth


def for_newton(t):
    return for_lbfgs(t) and t.width <= LARGEST_SQUARE


def for_newton_cg(t):
    return t.classes and t.smooth


def for_liblinear(t):
    return t.family == "logistic" and t.plain and t.l1_ratio in (0, 1)


def for_dual(t):
    return t.family == "logistic" and t.smooth


def for_saga(t):
    return t.classes and t.plain and not t.smooth


def for_glum(t):
    single = t.family not in ("multinomial", "cox") and not t.tasks
    return single and not t.groups and (t.p <= LARGEST_SQUARE or t.factors)


def for_adelie(t):
    """Its multinomial penalty always groups the classes."""
    return t.family not in ("gamma", "tweedie") and (
        t.family != "multinomial" or t.tasks or t.smooth
    )


def for_short_path(t):
    return for_adelie(t) and t.l1_ratio > 0


def scikit_learn(solver, takes, decade=None, tight=None):
    name = (
        f"LIBLINEAR{solver[9:]}" if "liblinear" in solver else f"scikit-learn {solver}"
    )
    return Everyday(name, "sklearn", decade, tight, solver=solver, takes=takes)


# Likely winners come first. The first with a tight decade is the reference, for which
# the closed form's is a mere mark.
EVERYDAY_PEERS = [
    Everyday("NumPy", "closed_form", tight=16, takes=is_small_ridge),
    scikit_learn("Ridge", is_small_ridge),
    scikit_learn("sparse_cg", lambda t: is_ridge(t) and t.sparse, 3, 10),
    scikit_learn("lbfgs", for_lbfgs, 4, 10),
    scikit_learn("descent", for_descent, 4, 11),
    Everyday("adelie, short path", "adelie", 9, steps=10, takes=for_short_path),
    scikit_learn("newton-cholesky", for_newton, 4, 10),
    scikit_learn("liblinear dual", for_dual, 1),
    Everyday("glum", "glum", 4, 9, takes=for_glum),
    scikit_learn("liblinear", for_liblinear, 3, 8),
    Everyday("adelie", "adelie", 9, 12, takes=for_adelie),
    scikit_learn("newton-cg", for_newton_cg, 4, 10),
    scikit_learn("saga", for_saga, 3, 6),
]


def peers_for(problem):
    """Return the peers that enter, likely winners first, whose times cap the rest."""
    if problem.kind == "everyday":
        peers = [peer for peer in EVERYDAY_PEERS if peer.enters(problem)]
        if problem.task in ("path", "cv"):  # These two solve a whole grid at once.
            peers.sort(key=lambda peer: peer.entry not in ("closed_form", "adelie"))
        return peers
    n, p = problem.X.shape
    if problem.task == "batch" or n < 100:
        first = ["SPAMS"]
    else:
        first = ["scikit-learn"] if n > p and problem.kind == "lasso" else []
    names = dict.fromkeys([*first, *PEERS])
    return [PEERS[name] for name in names if PEERS[name].enters(problem)]
