"""The check of one build's kernels against the other's."""

import re
import subprocess
import sys

import numpy as np
import pytest

import proxfast as pf
from proxfast._native import _kernel_check

needs_two_builds = pytest.mark.skipif(
    pf.instruction_set == "portable", reason="this run is portable"
)
# Every vector kernel is replaced by one that drops an entry.
BROKEN = """
from proxfast._native import _kernel_check as check

load, call, broken = check._Table.load, check._call, set()

def load_and_note(table, suffix):
    kernels = load(table, suffix)
    if suffix:
        broken.update(getattr(kernels, name) for name, _ in kernels._fields_)
    return kernels

def call_short(address, result_type, *arguments):
    arguments = list(arguments)
    if address in broken:
        first = next(i for i, a in enumerate(arguments) if isinstance(a, int))
        arguments[first] = max(arguments[first] - 1, 0)
        if result_type is check.c_ssize_t:
            arguments[first] -= arguments[first] % check.PANEL
    return call(address, result_type, *arguments)

check._Table.load, check._call = load_and_note, call_short
check.main()
"""


def run(*arguments):
    """Use another process, so that this one keeps to one build."""
    command = [sys.executable, "-Werror", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def kernels(table):
    return list(table.calls(np.random.default_rng(0), 0, 1))


@needs_two_builds
def test_the_builds_agree():
    done = run("-m", "proxfast._native._kernel_check")
    assert done.returncode == 0, done.stderr
    assert f"Every {pf.instruction_set} kernel agrees" in done.stdout


@needs_two_builds
def test_a_fault_in_any_kernel_is_named():
    done = run("-c", BROKEN)
    assert done.returncode == 1
    for table in _kernel_check.TABLES:
        for name in kernels(table):
            assert f"{table.module}.{name} in {table.dtype.__name__}," in done.stderr


def test_the_calls_follow_the_declarations(pytestconfig):
    (path,) = (pytestconfig.rootpath / "src").rglob("_tables.pxd")
    structs = re.findall(
        r"cdef struct (\w+):\n((?:    .*\n)+)", path.read_text("utf-8")
    )
    declared = {
        struct: re.findall(r"^    \w+ (?:\(\*)?(\w+)", body, re.MULTILINE)
        for struct, body in structs
    }
    assert declared == {
        table.struct: [name for name, _ in table.header] + kernels(table)
        for table in _kernel_check.TABLES
    }


@pytest.mark.parametrize("struct", ["VectorOps", "BlockOps", "ElementaryOps", "NewOps"])
def test_an_entry_that_is_not_covered_fails_it(monkeypatch, struct):
    sizes = _kernel_check.table_sizes
    monkeypatch.setitem(sizes, struct, sizes.get(struct, 0) + 8)
    with pytest.raises(NotImplementedError, match=f"does not cover.*{struct}"):
        _kernel_check.main()


def test_import_leaves_it_out():
    done = run("-c", "import sys, proxfast; print(*sys.modules)")
    assert "proxfast._native._simd" in done.stdout
    assert "_kernel_check" not in done.stdout
