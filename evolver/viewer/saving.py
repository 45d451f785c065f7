"""Saving a program as a picture or as source code, without harm to other files."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from evolver.core.errors import EvolverError
from evolver.core.files import Location, checked_path, explained, write_atomically
from evolver.languages.controller import Controller, export
from evolver.languages.expressions import c_export, python_export
from evolver.languages.expressions.language import Argmax
from evolver.regression.formula import Formula
from evolver.viewer.drawing import program_png, program_svg

_DRAWINGS: dict[str, Callable[..., str | bytes]] = {".svg": program_svg, ".png": program_png}
PROGRAM_SUFFIXES = (*_DRAWINGS, ".py", ".c")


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


def save_program(
    controller: Controller | Formula, target: Location, overwrite: bool = False
) -> Path:
    """Write a program to a file.

    Args:
        controller: The program, or a regression's formula.
        target: A name that ends in .svg or .png for a drawing, or in .py or .c for source code
            that stands alone. Every name in `NAME.c` starts with NAME, as in `NAME_act`.
        overwrite: Whether to replace a file that exists.

    Returns:
        The file's path.

    Raises:
        EvolverError: The policy is no program, or the file exists or cannot be written.

    Example:
        >>> evolver.save_program(evolver.load("scripted", "SantaFe-v0"), "koza.svg").name
        'koza.svg'
    """
    if not isinstance(controller, Controller | Formula):
        raise EvolverError(
            f"only programs can be saved, such as run.best or a regressor's formula_, "
            f"not {type(controller).__name__}"
        )
    path = checked_target(target, PROGRAM_SUFFIXES, overwrite)
    write_atomically(path, _contents(controller, path.stem, path.suffix.lower()))
    return path


def _contents(saved: Controller | Formula, name: str, suffix: str) -> str | bytes:
    if draw := _DRAWINGS.get(suffix):
        if isinstance(saved, Formula):
            return draw(Argmax((saved.tree,)), None)
        return draw(saved.program, saved.language)
    if isinstance(saved, Controller):
        return export(saved, "c" if suffix == ".c" else "python", name)
    if suffix == ".c":
        return c_export.formula_source(saved.language.inputs, saved.tree, name)
    return python_export.formula_source(saved.language.inputs, saved.tree)
