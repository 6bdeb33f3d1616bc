"""The file format: a versioned .npz of plain arrays and one JSON header."""

import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeAlias, TypeVar

import numpy as np

from proxfast._input import Array

File: TypeAlias = str | os.PathLike[str] | IO[bytes]
T = TypeVar("T")

FORMAT_VERSION = 1
# What reading a damaged archive can raise, in zipfile, NumPy or our own checks.
DAMAGE = (
    EOFError,
    LookupError,
    NotImplementedError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def write(file: File, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Write an archive. A file given by its path is replaced whole, or not at all."""
    if not isinstance(file, str | os.PathLike):
        np.savez_compressed(
            file, format_version=FORMAT_VERSION, header=json.dumps(header), **arrays
        )
        return
    path = os.path.realpath(file)
    os.stat(os.path.dirname(path))  # so that a missing folder is reported by its name
    temporary = os.path.join(os.path.dirname(path), f".{secrets.token_hex(8)}.partial")
    try:
        with open(temporary, "xb") as stream:
            with suppress(FileNotFoundError):
                os.chmod(temporary, os.stat(path).st_mode)
            write(stream, header, arrays)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)


def read(file: File, build: Callable[[dict[str, Any], dict[str, Array]], T]) -> T:
    """Return build(header, arrays), and blame the file if anything is amiss."""
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as stream:
            return read(stream, build)
    name = getattr(file, "name", "the stream")
    try:
        with zipfile.ZipFile(file) as archive:
            methods = {member.compress_type for member in archive.infolist()}
            if not methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise ValueError("unknown compression")
            # NumPy stops at the end of an array, short of where the checksum is tested.
            if archive.testzip() is not None:
                raise ValueError("a checksum does not match")
        file.seek(0)
        with np.load(file, allow_pickle=False) as archive:
            version = int(archive["format_version"])
            if version == FORMAT_VERSION:
                arrays = dict(archive)
                return build(json.loads(str(arrays["header"])), arrays)
    except DAMAGE as error:
        raise ValueError(
            f"{name} is damaged, or is not a saved proxfast result: {error}"
        ) from error
    raise ValueError(
        f"{name} has format version {version}, and this proxfast reads version "
        f"{FORMAT_VERSION}; a newer file needs a newer proxfast"
    )
