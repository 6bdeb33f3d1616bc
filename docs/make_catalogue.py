"""Write catalogue.md from the code: ``python docs/make_catalogue.py``."""

import inspect
import re
from pathlib import Path

import numpy as np

import proxfast as pf

PAGE = Path(__file__).with_name("catalogue.md")

INTRODUCTION = """\
# Catalogue

Every built-in function, by kind. [Functions](functions.md) says how to call and combine
them, and `help(pf.NormL1)` describes one's parameters. In a cost, n is the number of
entries of x, unless the function holds a matrix: X is n × p, A is m × n and Q is n × n.
Those costs are for dense matrices.

`python docs/make_catalogue.py` writes this page from the docstrings.
"""

RULES = "Calculus rules"
RULES_NOTE = """\
A rule's abilities depend on its argument. The table shows the most that each offers,
and [Functions](functions.md#calculus-rules) says when it does.
"""

# The sections in order, each with the modules whose functions it lists.
KINDS = {
    "Norms and penalties": ("_norms", "_structured", "_variation"),
    "Non-convex penalties": ("_nonconvex",),
    "Entrywise functions": ("_entrywise",),
    "Losses and quadratics": ("_least_squares", "_smooth_losses", "_quadratic"),
    "Sets": ("_sets", "_balls", "_affine_sets"),
    "Functions of a spectrum": ("_spectral",),
    RULES: ("_calculus", "_composition", "_duality", "_separable"),
}

# A value for each required parameter. Zero has every ability, so a rule that is given
# it offers all that it can.
ARGUMENTS = {
    **dict.fromkeys(["function", "first", "second"], pf.Zero()),
    **dict.fromkeys(["A", "Q", "X"], np.eye(2)),
    **dict.fromkeys(["a", "b", "c", "weights", "y"], np.ones(2)),
    "factor": 2.0,
    "functions": [pf.Zero(), pf.Zero()],
    "groups": [0, 1],
    "k": 1,
}

COLUMNS = {
    "value": "has_value",
    "gradient": "has_gradient",
    "prox": "has_prox",
    "convex": "is_convex",
    "complex": "_takes_complex",
}


def operators():
    """Return the exported subclasses of Function, in alphabetical order."""
    exported = (getattr(pf, name) for name in sorted(pf.__all__, key=str.lower))
    return [
        cls
        for cls in exported
        if inspect.isclass(cls) and pf.Function in cls.__mro__[1:]
    ]


def sample(cls):
    """Return an instance, with the defaults of its optional parameters."""
    parameters = inspect.signature(cls).parameters.values()
    return cls(*(ARGUMENTS[p.name] for p in parameters if p.default is p.empty))


def kind(cls):
    """Return the title of the section that lists the class."""
    if "function" in inspect.signature(cls).parameters:
        return RULES
    module = cls.__module__.rpartition(".")[2]
    for title, modules in KINDS.items():
        if module in modules:
            return title
    raise ValueError(f"add {module}, the module of {cls.__name__}, to KINDS")


def signature(cls):
    """Return the constructor's call, without annotations."""
    parameters = inspect.signature(cls).parameters.values()
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return f"`{cls.__name__}{bare}`"


def prose(text):
    """Return a paragraph of a docstring as one line of Markdown."""
    return " ".join(text.split()).replace("``", "`").removesuffix(".")


def row(cells):
    """Return a line of a table."""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def entry(cls):
    """Return the line that describes the class."""
    docstring, function = inspect.cleandoc(cls.__doc__ or ""), sample(cls)
    cost = re.search(r"^Cost: (.+?)(\n\n|\Z)", docstring, re.MULTILINE | re.DOTALL)
    if cost is None:
        raise ValueError(f'the docstring of {cls.__name__} has no "Cost:" paragraph')
    summary = docstring.partition("\n\n")[0]
    marks = ["✓" if getattr(function, name) else "" for name in COLUMNS.values()]
    return row([signature(cls), prose(summary), *marks, prose(cost[1])])


def render():
    """Return the text of the page."""
    lines = [INTRODUCTION]
    for title in KINDS:
        lines.append(f"## {title}\n")
        if title == RULES:
            lines.append(RULES_NOTE)
        lines.append(row(["function", "formula", *COLUMNS, "cost"]))
        lines.append("|---|---|" + ":-:|" * len(COLUMNS) + "---|")
        lines.extend(entry(cls) for cls in operators() if kind(cls) == title)
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8", newline="\n")
