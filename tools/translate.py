"""Translate the Cython modules to C.

``translate.py FOLDER BOUNDSCHECK VERSIONS NAME=MODULE…``

One process serves them all, since starting Cython takes five times as long as a typical
module. A C file that is newer than its sources is left alone.
"""

import gc
import sys
from pathlib import Path

from Cython.Build.Dependencies import create_dependency_tree
from Cython.Compiler.Main import Context, compile_single
from Cython.Compiler.Options import CompilationOptions, default_options

source = Path(__file__).parents[1] / "src"
folder, boundscheck, versions, *pairs = sys.argv[1:]
directives = {
    "language_level": 3,
    "cdivision": True,
    "boundscheck": boundscheck == "true",
    "wraparound": False,
    "auto_pickle": False,
    "binding": False,
    "embedsignature": True,
    "freethreading_compatible": True,
}
options = CompilationOptions(
    default_options, include_path=[str(source)], compiler_directives=directives
)
dependencies = create_dependency_tree(Context.from_options(options))
# The collector would spend half the time walking syntax trees that are still in use.
gc.disable()
# Meson runs this again for a new option or version, which no source's age would show.
stamp, settings = Path(folder, "settings.txt"), repr([directives, versions])
if not stamp.exists() or stamp.read_text() != settings:
    stamp.write_text(settings)

for name, module in (pair.split("=") for pair in pairs):
    pyx, c = str(source / "proxfast" / f"{module}.pyx"), Path(folder, f"{name}.c")
    newest = max(dependencies.newest_dependency(pyx)[0], stamp.stat().st_mtime)
    if c.exists() and c.stat().st_mtime > newest:
        continue
    options.output_file = str(c)
    if compile_single(pyx, options, name).num_errors:
        c.unlink(missing_ok=True)
        sys.exit(1)
    gc.collect(0)
