"""How often intervals cover, tests reject and stability selects, where truth is known.

Run it as ``python -m benchmarks.inference``. docs/inference.md has its figures.
"""

import argparse

import numpy as np
from scipy.special import expit

import proxfast as pf

P = 150
# The rows, and the typical size of a coefficient.
FAMILIES = {"gaussian": (100, 0.7), "logistic": (250, 0.9)}
LAGS = np.abs(np.subtract.outer(np.arange(P), np.arange(P)))
DESIGNS = {
    "independent": np.eye(P),
    "neighbours 0.8": 0.8**LAGS,
    "all pairs 0.5": np.where(LAGS, 0.5, 1),
}


def draw(rng, family, design, size):
    """Return X, y and coefficients, of which `size` are not zero."""
    n, typical = FAMILIES[family]
    X = rng.standard_normal((n, P)) @ np.linalg.cholesky(DESIGNS[design]).T
    coef = np.zeros(P)
    values = typical * rng.uniform(0.5, 1.5, size) * rng.choice([-1, 1], size)
    coef[rng.choice(P, size, replace=False)] = values
    if family == "logistic":
        return X, rng.random(n) < expit(X @ coef), coef
    return X, X @ coef + rng.standard_normal(n), coef


def debiased(X, y, coef, family):
    result = pf.fit_debiased(X, y, family=family, n_threads=1)
    (lower, upper), real = result.interval.T, coef != 0
    covers, found = (lower <= coef) & (coef <= upper), result.adjusted_p_value() <= 0.05
    return {
        "covers, non-zero": covers[real].mean(),
        "covers, zero": covers[~real].mean(),
        "size at 0.01": np.mean(result.p_value[~real] <= 0.01),
        "Holm: any false": found[~real].any(),
        "Holm: found": found[real].mean(),
    }


def stability(X, y, coef, family):
    result = pf.fit_stability(X, y, family=family, n_threads=1)
    true = np.count_nonzero(coef[result.selected])
    return {
        "bound": result.expected_false,
        "false selections": len(result.selected) - true,
        "found": true / np.count_nonzero(coef),
    }


def report(measure, cases, draws):
    """Print a Markdown table of each measure's mean over the draws."""
    for index, (family, design, size) in enumerate(cases):
        rng = np.random.default_rng(index)
        rows = [measure(*draw(rng, family, design, size), family) for _ in range(draws)]
        if index == 0:
            print("| family | correlation | non-zeros |", " | ".join(rows[0]), "|")
            print("|---" * (3 + len(rows[0])) + "|")
        means = (f"{np.mean([row[name] for row in rows]):.3f}" for name in rows[0])
        print(f"| {family} | {design} | {size} |", " | ".join(means), "|", flush=True)
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100, help="data sets for each row")
    draws = parser.parse_args().draws
    sparse = [(family, design, 5) for family in FAMILIES for design in DESIGNS]
    dense = [("gaussian", design, 20) for design in ("independent", "all pairs 0.5")]
    report(debiased, sparse + dense, draws)
    report(stability, sparse, max(draws // 5, 1))


if __name__ == "__main__":
    main()
