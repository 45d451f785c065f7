"""The user's own names for inputs and actions, and the comments that carry them in a text."""

import re
from collections.abc import Sequence

from evolver.languages.base import Language
from evolver.spaces.interface import UserNames

_COMMENT = re.compile(
    r"(?:^\ufeff?|(?<=[\r\n]))[ \t]*;[ \t]*(sensor_names|action_names):([^\r\n]*)",
    re.IGNORECASE | re.ASCII,
)


def comments(names: UserNames) -> list[str]:
    """The lines that `names_in` reads back."""
    return [f"; {key}: {' '.join(words)}" for key, words in names._asdict().items() if words]


def names_in(text: str) -> UserNames:
    lines = _COMMENT.findall(text)
    return UserNames(**{key.lower(): tuple(words.split()) for key, words in lines})


def renamed(languages: Sequence[Language], names: UserNames) -> list[Language]:
    """Languages with these names over their own. Raises EvolverError if any cannot use them."""
    interface = languages[0].interface
    if (named := interface.renamed(names)) == interface:
        return list(languages)
    return [type(language).of(named) for language in languages]
