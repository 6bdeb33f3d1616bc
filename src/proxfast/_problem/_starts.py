from proxfast._problem._source import Solver


def solver_with_starts(start, design, problem, team, n_alphas):
    return Solver(start, design, problem.options, problem)
