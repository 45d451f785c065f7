"""Which node of a program takes the next action."""

from typing import Any

from evolver.drivers import Policy
from evolver.genomes.tree import Program, Tree, link_name, link_target
from evolver.languages.controller import BaseController
from evolver.languages.decisions.policy import Controller
from evolver.teams.controller import Team


class Tracer:
    """Follows one player's program, by running its labelled form beside it."""

    def __init__(self, controller: BaseController) -> None:
        self.program, self.language = controller.program, controller.language
        self.node: int | None = None
        """The acting node's number. None in a formula, or if a network's walk finds no action."""
        self._labelled, self._spare = None, 0
        if isinstance(controller, Controller):
            program = self.program
            if program.combine == "network":
                # A loop of branch nodes reports node 0, so that goes to a node that never runs.
                spare = Tree(controller.language.actions[0], (Tree(link_name(0)),))
                trees, self._spare = (spare, *map(_relinked, program.trees)), spare.size
                program = Program("network", trees, (0, *program.periods))
            self._labelled = Controller(program, controller.language, label_leaves=True)

    @property
    def is_looping(self) -> bool:
        return self.program.combine == "network" and self.node is None

    def reset(self) -> None:
        self.node = None
        if self._labelled:
            self._labelled.reset()

    def follow(self, observation: Any) -> int | None:
        if self._labelled:
            node = self._labelled.act(observation) - self._spare
            self.node = node if node >= 0 else None
        return self.node


def tracers(policy: Policy) -> list[Tracer]:
    """One for a program, one for each player of a team, and none for any other policy."""
    members = policy.members if isinstance(policy, Team) else [policy]
    return [Tracer(member) for member in members if isinstance(member, BaseController)]


def _relinked(tree: Tree) -> Tree:
    if tree.children:
        return Tree(tree.name, tuple(map(_relinked, tree.children)))
    return Tree(link_name(link_target(tree) + 1))
