"""Layers of values into validated settings. A group's settings are named `group.setting`."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

import numpy as np
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from evolver.errors import EvolverError, unknown
from evolver.search.settings import Group

Model = TypeVar("Model", bound=Group)


def fields(model: type[Group], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every setting of a model, with those of its groups."""
    for name, field in model.model_fields.items():
        yield prefix + name, field
        for option in get_args(field.annotation):
            if isinstance(option, type) and issubclass(option, Group):
                yield from fields(option, f"{prefix}{name}.")


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """Nested values under dotted names. An empty group stays, to switch its part on."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = str(key).replace("-", "_")
        if isinstance(value, Mapping) and value:
            flat |= {f"{name}.{inner}": item for inner, item in flattened(value).items()}
        else:
            flat[name] = value.item() if isinstance(value, np.generic) else value
    return flat


def resolve(
    model: type[Model],
    defaults: Mapping[str, Any],
    method: Mapping[str, Any],
    given: Mapping[str, Any],
) -> Model:
    """`given` over `method` over `defaults`. Defaults alone switch no part on."""
    known, given = dict(fields(model)), flattened(given)
    for name in given:
        if name not in known:
            raise EvolverError(unknown("setting", name, known))
    values: dict[str, Any] = {}
    for name, value in (*flattened(method).items(), *given.items()):
        group, _, inner = name.partition(".")
        if inner:
            earlier = values.get(group)
            value = {**(earlier if isinstance(earlier, Mapping) else {}), inner: value}
        values[group] = value
    for name in defaults.keys() & known.keys():
        group, _, inner = name.partition(".")
        if not inner:
            values.setdefault(name, defaults[name])
        elif isinstance(values.get(group), Mapping):
            values[group] = {inner: defaults[name], **values[group]}
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise EvolverError(_first_cause(error, known)) from None


def _first_cause(error: ValidationError, known: Mapping[str, FieldInfo]) -> str:
    causes = error.errors()
    cause = next((c for c in causes if c["type"] != "missing"), causes[0])
    message = cause["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    place = [str(part) for part in cause["loc"]]
    name = ".".join(place[:2]) if ".".join(place[:2]) in known else "".join(place[:1])
    if cause["type"] == "value_error":
        return f"the settings{' of ' + name if name else ''} disagree: {message}"
    return f"the setting {name} cannot be {cause['input']!r:.80}: {message}"
