"""The list of languages, and finding the one that a text is written in."""

from collections.abc import Sequence
from contextlib import suppress

from evolver.core.errors import EvolverError
from evolver.languages.base import Language
from evolver.languages.brackets import Brackets, without_comments
from evolver.languages.controller import Controller
from evolver.languages.expressions.language import Formulas
from evolver.languages.machines.language import Machines
from evolver.languages.naming import comments, names_in, renamed
from evolver.languages.networks.language import Networks
from evolver.languages.teams.language import Teams
from evolver.languages.trees.language import Trees
from evolver.spaces.interface import Interface

# The first that suits an environment, and is preferred there, decides its default method.
LANGUAGES: tuple[type[Language], ...] = (
    Teams,
    Trees,
    Networks,
    Machines,
    Formulas,
)


def languages_for(interface: Interface) -> list[Language]:
    """The languages in which programs for an environment can be written."""
    kinds = [kind for kind in LANGUAGES if kind.suits(interface)]
    if not kinds:
        raise EvolverError(
            f"programs need discrete or Box observations, not {interface.inputs.space!s:.80}; "
            "turn them into those with gymnasium.wrappers.TransformObservation"
        )
    first, *others = sorted(kinds, key=lambda kind: not kind.is_preferred(interface))
    languages = [first.of(interface)]
    for kind in others:
        with suppress(EvolverError):  # past one of its own limits, which the first has not
            languages.append(kind.of(interface))
    return languages


def read_controller(text: str, languages: Sequence[Language]) -> Controller:
    """Parse a program in the language that its first word belongs to, and in its own names."""
    brackets = Brackets(text)
    controller = _read(brackets, renamed(languages, names_in(text)))
    names = comments(controller.language.interface.user_names)
    turns = [f"; turns: {brackets.turns}"] * bool(brackets.turns)
    controller.source = "\n".join([*names, *turns, without_comments(text).strip()])
    return controller


def _read(brackets: Brackets, languages: Sequence[Language]) -> Controller:
    root = brackets.forms()
    named = [language for language in languages if root.word in language.heads]
    others = [each for each in languages if each.reads_the_rest] + [languages[0]]
    # A bare function, such as `(+ a b)`, is best explained by the language that has it.
    knowing = [each for each in others if _is_function(each, root.word)] if root.items else []
    language = (named or knowing or others)[0]
    try:
        return Controller(language.read(brackets, root), language, trusted=True)
    except EvolverError:
        with suppress(EvolverError):
            if isinstance(language, Formulas) and (wider := language.with_text()) is not language:
                return Controller(wider.read(brackets, root), wider, trusted=True)
        raise


def _is_function(language: Language, word: str) -> bool:
    return word in language.symbols and bool(language.arities[language.symbols[word]])
