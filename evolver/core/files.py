"""Reading and writing files so that a failure names its cause and loses nothing."""

import gzip
import io
import os
import tomllib
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from evolver.core.arrays import Arrays
from evolver.core.errors import EvolverError

MAX_TEXT_BYTES = 1 << 28
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")

Location = str | os.PathLike[str]


def checked_path(location: Location) -> Path:
    if not isinstance(location, str | os.PathLike) or "\0" in str(location):
        raise EvolverError(f"expected a path, not {location!r:.80}")
    return Path(location)


@contextmanager
def explained(doing: str, path: Path) -> Iterator[None]:
    """Turn a failure of the file system into one line."""
    try:
        yield
    except OSError as error:
        raise EvolverError(f"cannot {doing} {path}: {error.strerror or error}") from error


def read_bytes(path: Path) -> bytes:
    with explained("read", path):
        return path.read_bytes()


def refuse_archive(path: Path) -> None:
    """Say what a .zip is, before its bytes get taken for damaged text."""
    if zipfile.is_zipfile(path):
        raise EvolverError(
            f"{path} is a zip archive, where a text file belongs. A Stable-Baselines3 model is "
            "a POLICY if its name ends in .zip; a workbook is saved as CSV"
        )


def read_text(path: Path) -> str:
    """The text of a file that the evolver wrote."""
    return read_user_text(path, "utf-8-sig")


def read_user_text(path: Path, encoding: str | None = None) -> str:
    """The text of a file as an editor saved it, by default in UTF-8, UTF-16 or Windows-1252."""
    content = _bounded_content(path)
    if encoding is None:
        import chardet

        found = chardet.detect(content, max_bytes=MAX_TEXT_BYTES, include_encodings=_ENCODINGS)
        encoding = found["encoding"] or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeError:
        name = encoding.upper().removesuffix("-SIG")
        raise EvolverError(f"{path} is not {name} text; save it as UTF-8") from None
    except LookupError:
        raise EvolverError(f"--encoding {encoding!r} is no known encoding") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _bounded_content(path: Path) -> bytes:
    """A file's bytes, unpacked if its name ends in .gz."""
    too_large = EvolverError(f"{path} is larger than {MAX_TEXT_BYTES >> 20} MiB")
    with explained("read", path):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise too_large
        if path.is_file():  # a pipe can be read only once
            refuse_archive(path)
        try:
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                content = file.read(MAX_TEXT_BYTES + 1)
        except (EOFError, zlib.error) as error:
            raise EvolverError(f"{path} is damaged: {error}") from None
    if len(content) > MAX_TEXT_BYTES:
        raise too_large
    return content


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_user_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise EvolverError(f"{path} is not valid TOML: {error}") from None


def write_atomically(path: Path, content: bytes | bytearray | str, durable: bool = True) -> None:
    """Replace a file, or on any failure leave it as it was.

    A `durable` write waits for the disk, so that the file also survives a power cut.
    """
    draft = path.with_name(f".{path.name}.draft")
    with explained("write", path):
        try:
            draft.unlink(missing_ok=True)  # left by a kill, or a link that leads elsewhere
            with draft.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def pack_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Named arrays as the content of an .npz file."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(content: bytes, name: object) -> Arrays:
    """The arrays of the .npz file `name`. Nothing is unpickled, and checksums catch damage."""
    try:
        if zipfile.ZipFile(io.BytesIO(content)).testzip():
            raise zipfile.BadZipFile("a checksum fails")
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as arrays:
            return {key: np.asarray(arrays[key]) for key in arrays}
    except Exception as error:  # zipfile and NumPy raise many kinds, depending on the damage
        raise EvolverError(f"{name} is damaged: {error}") from error
