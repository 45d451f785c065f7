"""Validating with pydantic, and turning its errors into one plain line."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from evolver.core.errors import EvolverError
from evolver.core.files import read_text

Model = TypeVar("Model", bound=BaseModel)


class Stored(BaseModel):
    """The base of what is kept in a JSON file."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Fault(NamedTuple):
    """The first thing that is wrong with some content."""

    place: tuple[int | str, ...]
    kind: str
    """pydantic's name for the type of error."""
    message: str
    value: Any


def validated(model: type[Model], content: Any, describe: Callable[[Fault], str]) -> Model:
    """Make a model of `content`, or raise an EvolverError with the line that `describe` writes."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        causes = error.errors()
    # A wrong value says more than the missing ones that may follow from it.
    cause = next((each for each in causes if each["type"] != "missing"), causes[0])
    message = cause["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    raise EvolverError(describe(Fault(cause["loc"], cause["type"], message, cause["input"])))


def read_stored(model: type[Model], path: Path, newest: int) -> Model:
    """Read a JSON file whose `format` is at most `newest`."""
    text, damaged = read_text(path), f"{path} is damaged"
    try:
        content = json.loads(text)
        is_newer = content["format"] > newest
    except (ValueError, RecursionError) as error:
        raise EvolverError(f"{damaged}: {error}") from None
    except (KeyError, TypeError):
        raise EvolverError(f"{damaged}: it has no format number") from None
    if is_newer:
        raise EvolverError(
            f"{path} has the newer format {content['format']} and this version reads up to "
            f"{newest}; upgrade gym-gridagents"
        )
    return validated(model, content, lambda f: ": ".join(map(str, [damaged, *f.place, f.message])))
