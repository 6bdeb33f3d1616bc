"""Tight runs of the peers, so that the best known objective does not rest on ours."""

import hashlib
from pathlib import Path

import numpy as np

from benchmarks.races.contestants import PEERS, peers_for
from benchmarks.races.judge import OBJECTIVE_LIMIT, Score, duality_gap, score
from benchmarks.races.launch import Failed, NotRun, TooSlow

CACHE = Path(__file__).parent / ".references"
CAP_SECONDS = 120
# Homotopies are exact unless they break, and stopping on a gap is next best.
ORDER = ["SPAMS", "LARS", "celer", "scikit-learn", "adelie", "glmnet"]
# With a thousand active columns, both kinds take minutes. Other models use these too.
DESCENTS = ["glmnet", "adelie", "celer", "scikit-learn"]


def solve(track):
    """Take the first tight descent, or a homotopy that its gap or another confirms."""
    problem, best = track.problem, None
    n, p = problem.X.shape
    small_lasso = problem.kind == "lasso" and min(n, p) <= 1000
    peers = [PEERS[name] for name in (ORDER if small_lasso else DESCENTS)]
    if problem.kind == "everyday":
        peers = [peer for peer in peers_for(problem) if peer.tight]
    for peer in peers:
        # With many rows, scikit-learn's Gram matrix is far ahead of celer.
        if not peer.enters(problem) or (peer.name == "celer" and n > p):
            continue
        try:
            with track.start(peer) as runner:
                _, answer = runner.run(peer.tight, 1, CAP_SECONDS)
        except (NotRun, Failed, TooSlow):
            continue
        new = score(problem, answer)
        if not np.isfinite(new.objectives).all():
            continue
        doubt = 0 if peer.tight else duality_gap(problem, answer, new.objectives)
        if best is not None:
            doubt = min(doubt, np.abs(new.objectives / best.objectives - 1).max())
            least = np.minimum(best.objectives, new.objectives)
            new = min(best, new, key=lambda s: s.objectives.sum())
            new.objectives = least
        best = new
        if doubt <= OBJECTIVE_LIMIT / 20:
            return best
    raise NotRun("no peer gave a trustworthy reference")


def reference(track):
    """Return the reference's `Score`, which is kept on disk for the next race."""
    problem = track.problem
    parts = problem.X.T @ problem.y, problem.alphas, problem.folds
    parts += (problem.options.get("l1_ratio", ()),)
    # Single precision hides the rounding that differs between BLAS builds.
    content = b"".join(np.asarray(part, np.float32).tobytes() for part in parts)
    file = CACHE / f"{hashlib.sha256(content).hexdigest()[:16]}.npz"
    if not file.exists():
        best = solve(track)
        CACHE.mkdir(exist_ok=True)
        np.savez(file, **vars(best))
    with np.load(file) as arrays:
        return Score(arrays["objectives"], arrays["curve"], int(arrays["support"]))
