"""Simplifying a program of any language."""

from typing import Protocol, Self, TypeVar


class Simplifiable(Protocol):
    def simplified(self) -> Self: ...


AnyProgram = TypeVar("AnyProgram", bound=Simplifiable)


def simplify(program: AnyProgram) -> AnyProgram:
    """Apply the identities of a program's language.

    Args:
        program: A controller's `program`.

    Returns:
        A program that is no larger, and acts the same on every sequence of observations.

    Example:
        >>> ant = evolver.parse("(if-food-ahead move move)", "SantaFe-v0")
        >>> str(simplify(ant.program))
        'move'
    """
    return program.simplified()
