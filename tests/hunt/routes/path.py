"""A single fit, and a path that ends at its alpha."""

import proxfast as pf
from hunt.judge import certify, require_convergence
from hunt.predictions import check_predictions
from hunt.routes.route import Route


class Path(Route):
    warm_share = 0.35

    def outcomes(self):
        dice, problem, form = self.dice, self.problem, self.form
        alphas = self.alphas(16)
        start = self.warm(alphas[-1])
        path = form.call(pf.fit_path, problem, alphas, start=dice.pick(None, start))
        model = form.call(pf.fit, problem, alphas[-1], start=start)
        yield from certify(problem, {"fit": model, "path[-1]": path[-1]})
        # Judging costs more than fitting, so the other alphas take turns.
        i = dice.integers(len(path) - 1)
        yield from certify(problem, {f"path[{i}]": path[i]}, use_clarabel=False)
        yield from require_convergence(problem, "fit", [model])
        yield from require_convergence(problem, "path", path)
        yield from check_predictions(problem, form, *dice.pick([model], [path, i]))
