#!/usr/bin/env python3
"""Print facts about the project, without building it.

``version``            the version, which is stated only in proxfast/__init__.py
``requires GROUP...``  the dependencies, with those of extras or of ``build``
``oldest``             the dependencies, pinned to their floors
``modules``            the compiled modules
``cython``             their source files
``unshipped``          the files of the package that stay out of a wheel
"""

import re
import sys
import tomllib
from pathlib import Path

root = Path(__file__).parents[1]
package = root / "src/proxfast"
settings = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))
dependencies = settings["project"]["dependencies"]
groups = settings["project"]["optional-dependencies"]
groups["build"] = settings["build-system"]["requires"]

match sys.argv[1:]:
    case ["version"]:
        source = (package / "__init__.py").read_text("utf-8")
        lines = re.findall(r'^__version__ = "(.+)"$', source, re.MULTILINE)
    case ["requires", *names] if groups.keys() >= set(names):
        lines = dependencies + [line for name in names for line in groups[name]]
    case ["oldest"]:
        lines = [line.replace(">=", "==") for line in dependencies]
    case ["modules"]:
        sources = sorted(package.rglob("*.pyx"))
        lines = [
            path.relative_to(package).with_suffix("").as_posix() for path in sources
        ]
    case ["cython"]:
        sources = [*package.rglob("*.pyx"), *package.rglob("*.px[di]")]
        lines = [path.relative_to(root).as_posix() for path in sources]
    case ["unshipped"]:
        lines = [
            path.relative_to(package).as_posix()
            for path in package.rglob("*")
            if path.suffix in (".pyx", ".pxd", ".pxi", ".h", ".pyc", ".so", ".pyd")
        ]
    case _:
        sys.exit(__doc__)
print(*lines, sep="\n")
