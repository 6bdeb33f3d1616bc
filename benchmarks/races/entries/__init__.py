"""How each library is called, a file each, imported only in its own process.

A peer defines ``path(X, y, alphas, tol, threads)``, and `cv` and `batch` if it has
better than a loop. `tol=None` asks for the library's own tolerance and limits. Each
returns a function that gives the `Answer`, so that converting results is not timed.
For the models other than the lasso, it defines ``model_path(problem, tol, threads)``.

For everyday problems it defines ``everyday(problem, solver, tol, threads)``, which
returns the `Answer` of a fit or a path, and of the (task, solver) pairs in `BUILT_IN`.
"""
