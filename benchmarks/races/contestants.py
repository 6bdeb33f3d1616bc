"""Who races, and in what."""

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


def peers_for(problem):
    """Return the peers that enter, likely winners first, whose times cap the rest."""
    n, p = problem.X.shape
    if problem.task == "batch" or n < 100:
        first = ["SPAMS"]
    else:
        first = ["scikit-learn"] if n > p and problem.kind == "lasso" else []
    names = dict.fromkeys([*first, *PEERS])
    return [PEERS[name] for name in names if PEERS[name].enters(problem)]
