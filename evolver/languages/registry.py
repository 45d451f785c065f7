"""The list of languages, and finding the one that a text is written in."""

from collections.abc import Sequence

from evolver.core.errors import EvolverError
from evolver.languages.base import Language
from evolver.languages.brackets import Brackets
from evolver.languages.controller import Controller
from evolver.languages.expressions.language import Formulas
from evolver.languages.machines.language import Machines
from evolver.languages.networks.language import Networks
from evolver.languages.teams.language import Teams
from evolver.languages.trees.language import Trees
from evolver.spaces.interface import Interface

# The first language that suits an environment decides its default method.
LANGUAGES: tuple[type[Language], ...] = (
    Teams,
    Trees,
    Networks,
    Machines,
    Formulas,
)


def languages_for(interface: Interface) -> list[Language]:
    """The languages in which programs for an environment can be written."""
    if languages := [kind.of(interface) for kind in LANGUAGES if kind.suits(interface)]:
        return languages
    raise EvolverError(
        f"programs need discrete or Box observations, not {interface.inputs.space!s:.80}; "
        "turn them into those with gymnasium.wrappers.TransformObservation"
    )


def read_controller(text: str, languages: Sequence[Language]) -> Controller:
    """Parse a program in the language that its first word belongs to."""
    brackets = Brackets(text)
    root = brackets.forms()
    named = [language for language in languages if root.word in language.heads]
    language = (named or [each for each in languages if each.reads_the_rest])[0]
    return Controller(language.read(brackets, root), language, trusted=True)
