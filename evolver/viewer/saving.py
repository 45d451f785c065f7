"""Saving a program as a picture or as Python, without harm to other files."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from evolver.core.errors import EvolverError
from evolver.core.files import Location, checked_path, explained, write_atomically
from evolver.languages.controller import Controller, export
from evolver.viewer.drawing import program_png, program_svg

PROGRAM_SUFFIXES = (".svg", ".png", ".py")


def checked_target(target: Location, suffixes: Sequence[str], overwrite: bool) -> Path:
    """A path that can be written, has one of `suffixes`, and is free unless `overwrite`."""
    path = Path(os.path.expanduser(checked_path(target)))  # noqa: PTH111  (Path's own raises on "~name.gif")
    if path.suffix.lower() not in suffixes:
        raise EvolverError(f"cannot save {path}: the name must end in {' or '.join(suffixes)}")
    with explained("write", path):
        if path.is_dir():
            raise EvolverError(f"cannot write {path}: it is a folder")
        if (path.exists() or path.is_symlink()) and not overwrite:
            raise EvolverError(
                f"{path} exists; choose another name, or replace it with --force "
                "(overwrite=True in Python)"
            )
        tempfile.TemporaryFile(dir=path.parent).close()
    return path


def save_program(controller: Controller, target: Location, overwrite: bool = False) -> Path:
    """Write a program to a file.

    Args:
        controller: The program.
        target: A name that ends in .svg or .png for a drawing, or in .py for a standalone module.
        overwrite: Whether to replace a file that exists.

    Returns:
        The file's path.

    Raises:
        EvolverError: The policy is no program, or the file exists or cannot be written.

    Example:
        >>> evolver.save_program(evolver.load("scripted", "SantaFe-v0"), "koza.svg").name
        'koza.svg'
    """
    if not isinstance(controller, Controller):
        raise EvolverError(f"only programs can be saved, not {type(controller).__name__}")
    path = checked_target(target, PROGRAM_SUFFIXES, overwrite)
    if path.suffix.lower() == ".py":
        write_atomically(path, export(controller))
    else:
        draw = program_svg if path.suffix.lower() == ".svg" else program_png
        write_atomically(path, draw(controller.program, controller.language))
    return path
