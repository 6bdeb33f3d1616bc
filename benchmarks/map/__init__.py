"""Random everyday problems, each against the best everyday tool for it.

Run ``python -m benchmarks.map --help``. To profile one problem::

    from benchmarks.map.draws import draw, our_call

    problem = draw(seed=1, number=17, size=1).problem  # X, y, alphas, options, ...
    call = our_call(problem)  # a functools.partial of fit, fit_path, ...
    call().work
"""
