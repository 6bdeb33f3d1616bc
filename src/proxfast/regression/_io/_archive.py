"""The container: a versioned .npz of plain arrays and one JSON header."""

import io
import json
import math
import os
import secrets
import stat
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, Any, TypeAlias, TypeVar

import numpy as np
from numpy.lib import format as npy

from proxfast._errors import listed
from proxfast._inputs._arrays import Array, Shape

File: TypeAlias = str | os.PathLike[str] | IO[bytes]
T = TypeVar("T")

FORMAT_VERSION = 2
# Deflate cannot pack more bytes than this into one.
MAX_RATIO = 1032
# Text has no length to check beforehand. Long text that packs this well is padding.
LONG_TEXT, MAX_TEXT_RATIO = 1 << 22, 500
# What reading a damaged archive can raise, in zipfile, NumPy or our own checks.
DAMAGE = (
    ArithmeticError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


class NewerFile(Exception):
    """The file is sound, but holds what this version does not know."""


def write(file: File, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Write an archive. A regular file is replaced whole, or not at all."""
    # The directory of a zip file has no checksum, so the header lists the arrays too.
    text = json.dumps(header | {"arrays": list(arrays)})
    content = io.BytesIO()
    np.savez_compressed(content, format_version=FORMAT_VERSION, header=text, **arrays)
    if not isinstance(file, str | os.PathLike):
        file.write(content.getvalue())
        return
    mode = None
    # Opening it for writing is refused where replacing it would go unchecked.
    with suppress(FileNotFoundError), open(os.open(file, _WRITE), "wb") as existing:
        mode = os.fstat(existing.fileno()).st_mode
        if not stat.S_ISREG(mode):
            existing.write(content.getbuffer())
            return
    _replace(os.path.realpath(file), content.getbuffer(), mode)


_WRITE = os.O_WRONLY | getattr(os, "O_BINARY", 0)


def _replace(path: str, content: memoryview, mode: int | None) -> None:
    os.stat(os.path.dirname(path))  # so that a missing folder is reported by its name
    temporary = os.path.join(os.path.dirname(path), f".{secrets.token_hex(8)}.partial")
    try:
        with open(temporary, "xb") as stream:
            if mode is not None:
                os.chmod(temporary, mode)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)


def read(file: File, build: Callable[["Archive"], T]) -> T:
    """Return what `build` makes of the archive. If it fails, blame the file."""
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as stream:
            return read(stream, build)
    name = getattr(file, "name", "the stream")
    file = file if file.seekable() else io.BytesIO(file.read())
    try:
        position, length = file.tell(), file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(file) as members:
            archive = Archive(members, position, length)
            result = build(archive)
            archive.require_all_taken()
            return result
    except NewerFile as error:
        raise ValueError(f"{name} has {error}, and needs a newer proxfast") from None
    except DAMAGE as error:
        raise ValueError(
            f"{name} is damaged, or is not a saved proxfast result: {error}"
        ) from error


class Archive:
    """An open file. No array is inflated until its declared form has been checked."""

    def __init__(self, members: zipfile.ZipFile, position: int, length: int) -> None:
        self.members = members
        for member in members.infolist():
            _check_member(member, length)
        if min(member.header_offset for member in members.infolist()) > position:
            raise ValueError("other data, or an earlier result, comes before it")
        self.untaken = {name.removesuffix(".npy") for name in members.namelist()}
        self.version = int(self.array("format_version", "iu", ()))
        if self.version > FORMAT_VERSION:
            raise NewerFile(f"format version {self.version}")
        self.header = json.loads(str(self.array("header", "U", ())))
        if self.version < 1 or not isinstance(self.header, dict):
            raise ValueError("it has no valid header")
        if self.version > 1 and set(self.field("arrays", list)) != self.untaken:
            raise ValueError("its arrays are not those that its header lists")

    def __contains__(self, name: str) -> bool:
        return name in self.untaken

    def field(self, name: str, *kinds: type | None) -> Any:
        """Take an entry of the header. If None is among its types, it may be absent."""
        value = self.header.pop(name, None)
        if (None if value is None else type(value)) not in kinds:
            raise ValueError(f"its {name} is {value!r:.40}")
        return value

    def declared(self, name: str) -> tuple[Shape, np.dtype[Any]]:
        """Return an array's shape and dtype, from its first bytes."""
        if name not in self:
            raise ValueError(f"it lacks {name}")
        member = self.members.getinfo(name + ".npy")
        with self.members.open(member) as stream:
            if npy.read_magic(stream) != (1, 0):
                raise ValueError(f"{name} has an unknown layout")
            shape, _, dtype = npy.read_array_header_1_0(stream)
            if stream.tell() + math.prod(shape) * dtype.itemsize != member.file_size:
                raise ValueError(f"{name} is not of the size that it declares")
        if dtype.kind in "SU" and member.file_size > max(
            LONG_TEXT, MAX_TEXT_RATIO * member.compress_size
        ):
            raise ValueError(f"{name} is padded")
        return shape, dtype

    def arrays(self, forms: Mapping[str, tuple[str, Shape]]) -> dict[str, Array]:
        """Take arrays, which must each have one of some kinds of dtype, and a shape."""
        for name, (kinds, wanted) in forms.items():
            shape, dtype = self.declared(name)
            if shape != wanted or dtype.kind not in kinds:
                raise ValueError(f"{name} is {dtype} of shape {shape}, not {wanted}")
        self.untaken -= forms.keys()
        return {name: self._inflate(name) for name in forms}

    def array(self, name: str, kinds: str, shape: Shape) -> Array:
        """Take one array, as `arrays` does."""
        return self.arrays({name: (kinds, shape)})[name]

    def _inflate(self, name: str) -> Array:
        with self.members.open(name + ".npy") as stream:
            array: Array = npy.read_array(stream, allow_pickle=False)
            stream.read()  # The checksum is tested at the end.
        return array

    def require_all_taken(self) -> None:
        """Refuse to drop any part of a result, since it might change predictions."""
        if unknown := listed(sorted([*self.header, *self.untaken])):
            fault = ValueError if self.version == 1 else NewerFile
            raise fault(f"unknown parts, {unknown}")


def _check_member(member: zipfile.ZipInfo, length: int) -> None:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("unknown compression")
    # A damaged length makes a comment of the entries that follow.
    if member.comment:
        raise ValueError("its directory hides entries")
    if member.file_size > MAX_RATIO * min(member.compress_size, length):
        raise ValueError(f"{member.filename} declares more than the file can hold")


def require(holds: Any, fault: str) -> None:
    """Refuse a file of which something does not hold throughout."""
    if not np.all(holds):
        raise ValueError(fault)
