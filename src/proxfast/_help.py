"""What `help` shows: signatures without types, and forwarded options by name.

Type checkers read the source, and `__annotations__` stays as it is.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, Signature
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# The body of a numpydoc section, and one entry of it with the names that it covers.
PARAMETERS = re.compile(r"(?<=Parameters\n-{10}\n)(?:.+\n?)+")
ENTRY = re.compile(r"^(\w[\w, ]*\w|\w).*(?:\n +.+)*", re.MULTILINE)


def hide_types(public: Iterable[Any]) -> None:
    """Leave the types of functions and of classes' methods to their docstrings.

    `help` would spell out every alias, and `ArrayLike` alone takes several lines.
    """
    functions = set()
    for thing in public:
        for owner in getattr(thing, "__mro__", ()):
            members = vars(owner).items()
            functions |= {f for name, f in members if _is_shown(name, f)}
        if inspect.isfunction(thing):
            functions.add(thing)
    for function in functions:
        parameters = inspect.signature(function).parameters.values()
        plain = [each.replace(annotation=Parameter.empty) for each in parameters]
        vars(function)["__signature__"] = Signature(plain)


def _is_shown(name: str, member: Any) -> bool:
    is_public = not name.startswith("_") or name.endswith("__")
    is_ours = inspect.isfunction(member) and member.__module__.startswith("proxfast.")
    return is_public and is_ours


def keywords(function: Callable[..., Any]) -> dict[str, Any]:
    """Return a function's keyword-only parameters, with their defaults."""
    return dict(function.__kwdefaults__ or {})


def forwards(options: Mapping[str, Any], *sources: Any) -> Callable[[F], F]:
    """Show a function's `**options` as these keywords, with these defaults.

    A parameter that its docstring leaves out gets the entry of the first of the
    `sources` that has one, so each is written once.
    """

    def decorate(function: F) -> F:
        *named, _ = inspect.signature(function).parameters.values()
        parameters = {each.name: each for each in named}
        for name, default in options.items():
            keyword = Parameter(name, Parameter.KEYWORD_ONLY, default=default)
            parameters.setdefault(name, keyword)
        vars(function)["__signature__"] = Signature(list(parameters.values()))
        if sources and function.__doc__:  # `python -OO` drops docstrings.
            function.__doc__ = _completed(function, parameters, sources)
        return function

    return decorate


def _completed(function: Any, names: Iterable[str], sources: Iterable[Any]) -> str:
    """Return the docstring with an entry for each name, in their order."""
    entries: dict[str, str] = {}
    for each in function, *sources:
        (section,) = PARAMETERS.findall(inspect.cleandoc(each.__doc__))
        for entry in ENTRY.finditer(section):
            entries = dict.fromkeys(entry[1].split(", "), entry[0]) | entries
    body = "\n".join(dict.fromkeys(entries[name] for name in names))
    return PARAMETERS.sub(lambda _: body + "\n", inspect.cleandoc(function.__doc__))
