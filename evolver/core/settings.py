"""Turning layers of values into validated settings. A nested one is named `group.setting`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo

from evolver.core.errors import EvolverError, unknown
from evolver.core.validation import Fault, validated

Chance = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Values = Mapping[str, Any]


class Group(BaseModel):
    """The base of all settings. The docstring under a field describes it to users."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )


Model = TypeVar("Model", bound=Group)
Given = TypeVar("Given")

# Names that are often taken for settings.
_ELSEWHERE = {
    "env": "the environment is the first argument",
    "max_episode_steps": "give it with --env-arg, or env_kwargs= in Python",
    "method": "give it with --method",
    "out": "give it with --out",
    "runs": "give it with --runs, or call evolve_many in Python",
    "seed": "give it with --seed",
    "seeds": "give --runs, or call evolve_many in Python",
    "workers": "give it with --workers, or as workers= in Python",
}


def fields(model: type[Group], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every setting of a model, with those of its groups."""
    for name, field in model.model_fields.items():
        yield prefix + name, field
        if group := _group_of(field):
            yield from fields(group, f"{prefix}{name}.")


def choosable(model: type[Group]) -> dict[str, FieldInfo]:
    """The settings that are worth showing: those that have a choice of values and an effect."""
    found = {name: field for name, field in fields(model) if not _is_fixed(field.annotation)}
    if "replacement" not in found:
        found.pop("offspring", None)
    return found


def _is_fixed(kind: Any) -> bool:
    return kind is type(None) or (get_origin(kind) is Literal and len(get_args(kind)) == 1)


def _group_of(field: FieldInfo) -> type[Group] | None:
    options = get_args(field.annotation)
    return next((o for o in options if isinstance(o, type) and issubclass(o, Group)), None)


def flattened(values: Values) -> dict[str, Any]:
    """Nested values under dotted, lower-case names. An empty group stays, to switch it on."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = str(key).lower().replace("-", "_")
        if isinstance(value, Mapping) and value:
            flat |= {f"{name}.{inner}": item for inner, item in flattened(value).items()}
        else:
            flat[name] = _plain(value)
    return flat


def _plain(value: Any) -> Any:
    """1e6 is a fair way to write a count, and TOML has no None."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return None if isinstance(value, str) and value.lower() == "none" else value


def as_spelt_in(choices: Iterable[str], given: Given) -> Given | str:
    """The choice that a text is in another letter case, or with `_` for `-`; or else `given`."""
    if not isinstance(given, str) or given in (choices := list(choices)):
        return given
    return next((each for each in choices if _folded(each) == _folded(given)), given)


def _folded(choice: str) -> str:
    return choice.strip().casefold().replace("_", "-")


def _choices(kind: Any) -> list[str]:
    """The words that a type allows, also as part of a union."""
    if get_origin(kind) is Literal:
        return [each for each in get_args(kind) if isinstance(each, str)]
    return [word for part in get_args(kind) for word in _choices(part)]


def resolve(
    model: type[Model],
    defaults: Values,
    method: Values,
    given: Values,
) -> Model:
    """`given` over `method` over `defaults`. Defaults alone switch no part on."""
    known = dict(fields(model))
    method, given = (
        {as_spelt_in(known, name): value for name, value in flattened(layer).items()}
        for layer in (method, given)
    )
    for name in given:
        if name not in known:
            if name in _ELSEWHERE:
                raise EvolverError(f"{name} is not a setting: {_ELSEWHERE[name]}")
            raise EvolverError(unknown("setting", name, choosable(model)))
    values: dict[str, Any] = {}
    for name, value in (*method.items(), *given.items()):
        group, _, inner = name.partition(".")
        value = as_spelt_in(_choices(known[name].annotation), value)
        earlier = values[group] if isinstance(values.get(group), Mapping) else {}
        if inner:
            value = {**earlier, inner: value}
        elif _group_of(known[name]) and isinstance(value, bool):
            value = earlier if value else None
        values[group] = value
    for name in defaults.keys() & known.keys():
        group, _, inner = name.partition(".")
        if not inner:
            values.setdefault(name, defaults[name])
        elif isinstance(values.get(group), Mapping):
            values[group] = {inner: defaults[name], **values[group]}
    return validated(model, values, lambda fault: _describe(fault, known))


def _describe(fault: Fault, known: Mapping[str, FieldInfo]) -> str:
    place, message = [str(part) for part in fault.place], fault.message
    name = ".".join(place[:2]) if ".".join(place[:2]) in known else "".join(place[:1])
    if fault.kind == "value_error" and (not name or _group_of(known[name])):
        return f"the settings{' of ' + name if name else ''} disagree: {message}"
    if fault.kind == "model_type":
        message = f"it should be true or false, or set one of its parts as {name}.NAME"
    return f"the setting {name} cannot be {fault.value!r:.80}: {message}"
