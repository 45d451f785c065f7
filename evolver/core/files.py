"""Reading and writing files so that a failure names its cause and loses nothing."""

import io
import os
import tomllib
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from evolver.core.errors import EvolverError

MAX_TEXT_BYTES = 1 << 28
_durable = ContextVar("durable", default=True)


@contextmanager
def explained(doing: str, path: Path) -> Iterator[None]:
    """Turn a failure of the file system into one line."""
    try:
        yield
    except OSError as error:
        raise EvolverError(f"cannot {doing} {path}: {error.strerror or error}") from error


def read_text(path: Path) -> str:
    with explained("read", path):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise EvolverError(f"{path} is larger than {MAX_TEXT_BYTES >> 20} MiB")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeError:
            raise EvolverError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise EvolverError(f"{path} is not valid TOML: {error}") from None


@contextmanager
def scratch() -> Iterator[None]:
    """The files written in this block need not outlast a power cut, so nothing waits for a disk."""
    token = _durable.set(False)
    try:
        yield
    finally:
        _durable.reset(token)


def write_atomically(path: Path, content: bytes | bytearray | str) -> None:
    """Replace a file, or on any failure leave it as it was."""
    draft = path.with_name(f".{path.name}.draft")
    with explained("write", path):
        try:
            draft.unlink(missing_ok=True)  # left by a kill, or a link that leads elsewhere
            with draft.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                if _durable.get():
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    write_atomically(path, buffer.getvalue())


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """An .npz file's arrays. Nothing is unpickled, and checksums catch damage."""
    with explained("read", path):
        content = path.read_bytes()
    try:
        if zipfile.ZipFile(io.BytesIO(content)).testzip():
            raise zipfile.BadZipFile("a checksum fails")
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as arrays:
            return {name: np.asarray(arrays[name]) for name in arrays}
    except Exception as error:  # zipfile and NumPy raise many kinds, depending on the damage
        raise EvolverError(f"{path} is damaged: {error}") from error
