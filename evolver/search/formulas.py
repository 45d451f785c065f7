"""The method `formulas`: evolve expression policies on as few episodes as possible.

A generation edits many children, drops those that act like a program already tried, and races
the rest on more and more of the training seeds. The parents are the best programs for their size.
Now and then the leader plays the validation seeds, which decide the champion and the goal.
"""

from collections.abc import Mapping

import numpy as np

from evolver.core import rng as chance
from evolver.core.arrays import Floats, Ints
from evolver.expressions.settings import FormulaSettings
from evolver.genomes.nodes import ROOT
from evolver.genomes.tree import Program, number_leaf
from evolver.languages.expressions import edits
from evolver.languages.expressions.functions import function_symbols
from evolver.languages.expressions.interpreter import genome_keys
from evolver.languages.expressions.policy_language import PolicyLanguage
from evolver.languages.expressions.simplify import simplified
from evolver.problems.base import FAILED, has_failed
from evolver.problems.task import Task
from evolver.search.base import Generation
from evolver.search.fingerprints import Probes
from evolver.search.pareto import front_numbers
from evolver.search.racing import RETRAIN, RacingSearch
from evolver.search.selection import tournament

_EDITS = edits.kinds_of(
    {
        edits.NUDGE: 6,
        edits.ADD_TERM: 3,
        edits.BUILD_ON_TERM: 1,
        edits.WRAP: 4,
        edits.CROSS: 2,
        edits.RELABEL: 2,
        edits.REGROW: 2,
        edits.HOIST: 2,
        edits.BORROW_TERM: 1,
    }
)
_FIRST_EDITS = edits.kinds_of({edits.ADD_TERM: 3, edits.WRAP: 1})
_ANOTHER_EDIT, _ANOTHER_FIRST_EDIT, _WEIGHTED, _DIGITS = 0.35, 0.6, 0.6, 3
_SCREENED, _FIRST_BROODS = 4, 6
_ENTRANTS = 3
_REMEMBERED = 1 << 15
_MOST_TRAINING = 64
# Validation takes at most one episode in so many: with no goal in sight, and with one.
_VALIDATE_EVERY, _VALIDATE_NEAR_GOAL = 12, 2
_PROGRESS, _PATIENCE_GROWTH = 0.1, 1.15


class FormulaSearch(RacingSearch):
    GENOMES = (*RacingSearch.GENOMES, "parents")
    STATE = (
        *RacingSearch.STATE,
        *("validation", "champion_returns", "validated", "credit"),
        *("tried", "lead", "stalled", "patience"),
    )
    SEEDS = ("training", "validation")
    SEED_STRIDE = 1

    lead: float
    """The leader's mean return when it last made real progress."""
    stalled: int

    def __init__(self, task: Task, settings: FormulaSettings, seed: int) -> None:
        language = task.language
        assert isinstance(language, PolicyLanguage)
        super().__init__(task, settings, seed, language.combine)
        self.settings = settings
        functions = function_symbols(settings.functions)
        self._grammar = edits.expression_grammar(self.forest, functions, settings.max_size)
        self._probes = Probes(language, self.rng)
        self._style = edits.Style(_EDITS, _ANOTHER_EDIT, _WEIGHTED, self._probes.factors)
        trees = len(language.outputs)
        self._blank = Program(language.combine, (number_leaf(0),) * trees, (0,) * trees)
        self.validation = self._fresh_seeds(settings.validation * task.seed_matters)
        self.champion_returns = np.zeros(len(self.validation))
        """On the validation seeds. NaN where the seed joined after the champion had played."""
        self.validated = self.credit = 0
        """The key of the last leader that was validated, and the episodes raced since."""
        self.patience = float(settings.patience)
        self._start_attempt()
        self.champion = self.brood[:1].copy()

    @property
    def max_tree_size(self) -> int:
        return self.settings.max_size

    def _summary(self) -> Generation:
        means = self._table().mean(axis=1)
        mean = FAILED if has_failed(means[0]) else means[~has_failed(means)].mean()
        sizes = self.forest.sizes(self.parents)
        return Generation(self.score, mean * len(self.cases), sizes.mean())

    def _move_on(self) -> None:
        leading = float(self._table().mean(axis=1)[0])
        self.stalled += 1
        if leading - self.lead > _PROGRESS * abs(leading):
            self.lead, self.stalled = leading, 0
        if self.stalled >= self.patience:
            self.patience *= _PATIENCE_GROWTH
            self._start_attempt()
        else:
            self._propose()

    def _start_attempt(self) -> None:
        count = self.settings.brood * _FIRST_BROODS
        blanks = self.forest.plant(self._blank)[None].repeat(count * _SCREENED, axis=0)
        self.training = self._fresh_seeds(self.settings.training if len(self.validation) else 1)
        self.parents, self.returns = blanks[:0].copy(), np.zeros(0)
        self.tried = np.zeros(0, np.int64)
        self.lead, self.stalled = 2 * FAILED, 0
        style = self._style._replace(kinds=_FIRST_EDITS, another=_ANOTHER_FIRST_EDIT)
        children = edits.edited(self.forest, self._grammar, style, self.rng, blanks, blanks)
        self._enter(children, np.zeros(len(children), np.int64), count)

    def _propose(self) -> None:
        count = self.settings.brood * _SCREENED
        picks = tournament(self._table().mean(axis=1), count, _ENTRANTS, self.rng)
        parents = self.parents[picks]
        mates = self.parents[chance.integers(self.rng, len(self.parents), count)]
        children = edits.edited(self.forest, self._grammar, self._style, self.rng, parents, mates)
        self._enter(children, self.forest.sizes(parents), self.settings.brood)

    def _enter(self, children: Ints, parents_sizes: Ints, wanted: int) -> None:
        """Race children that act in a new way, or in a known way with fewer nodes."""
        behaviours, sizes = (
            self._probes.behaviours(self.forest, children),
            self.forest.sizes(children),
        )
        keys = behaviours + 2 * sizes * (sizes < parents_sizes)
        firsts = np.sort(np.unique(keys, return_index=True)[1])
        new = firsts[(behaviours[firsts] != 0) & ~np.isin(keys[firsts], self.tried)]
        chosen = new[:wanted] if len(new) else firsts[:1]
        self.tried = np.concatenate([self.tried, keys[chosen], behaviours[chosen]])[-_REMEMBERED:]
        self.candidates += len(children)
        self._start_race(children[chosen])
        for genome in self.brood:
            genome[:, ROOT] = [self._tidied(root) for root in genome[:, ROOT]]

    def _tidied(self, root: int) -> int:
        """What is raced is what will be printed."""
        tree = simplified(self.forest.tree(root), _DIGITS)
        fits = tree.size <= self._grammar.max_size and tree.depth <= self._grammar.max_depth
        return self.forest.plant_tree(tree) if fits else root

    def _race(self, heat: Floats) -> bool:
        self.credit += heat.size
        return super()._race(heat)

    def _heat_end(self, played: int) -> int:
        return max(1, 2 * played)

    def _qualify(self, totals: Floats, places: Ints) -> Ints:
        """The better half goes on, but none that is behind the median parent."""
        going = np.lexsort((self.forest.sizes(self.brood), -totals))[: -(-len(totals) // 2)]
        if len(self.parents):
            going = going[totals[going] >= np.median(self._table()[:, places].sum(axis=1))]
        return going

    def _admit(self, returns: Floats) -> None:
        table = np.vstack([self._table(), returns])
        self._keep_best(np.concatenate([self.parents, self.brood]), table)

    def _keep_best(self, genomes: Ints, table: Floats) -> None:
        """Keep the best fronts of return against size, with the leader first."""
        losses, sizes = -table.mean(axis=1), self.forest.sizes(genomes)
        kept = np.lexsort((losses, front_numbers(losses, sizes)))[: self.settings.population]
        self.parents, self.returns = genomes[kept], table[kept].ravel()

    def _challenge(self) -> bool:
        """Whether the leader is new, and its validation is worth the episodes."""
        key = int(genome_keys(self.forest, self.parents[:1])[0])
        near_goal = self.reaches_goal(self._table()[0].mean())
        price = len(self.validation) * (_VALIDATE_NEAR_GOAL if near_goal else _VALIDATE_EVERY)
        last = self.stalled + 1 >= self.patience
        if key == self.validated or (self.generation and self.credit < price and not last):
            return False
        self.validated, self.credit = key, 0
        return True

    def _to_validate(self) -> tuple[Ints, Ints]:
        return self.parents[:1], np.concatenate([self.cases, self.validation])

    def _validate(self, returns: Floats) -> bool:
        """Take the leader's returns. Returns whether the training seeds misled, and must grow."""
        on_cases, returns = np.split(returns, [len(self.cases)])
        leader = self.parents[:1]
        if len(returns):
            gain = np.nanmean(returns - self.champion_returns)
            error = returns.std(ddof=1) / np.sqrt(len(returns))
            # The margin makes it likely that other seeds will pass the goal too.
            solves = self.reaches_goal(returns.mean() - 2 * error)
        else:
            gain, solves = on_cases.sum() - self.score, self.reaches_goal(on_cases.mean())
        saving = self.forest.sizes(self.champion)[0] - self.forest.sizes(leader)[0]
        if not self.generation or (solves, gain, saving) > (self.solved, 0, 0):
            self.champion, self.champion_returns = leader.copy(), returns.copy()
            self.score, self.solved = float(on_cases.sum()), bool(solves)
        trained = self._table()[0].mean()
        if solves or not len(returns) or len(self.training) >= _MOST_TRAINING:
            return False
        if trained <= returns.mean() + 2 * error and not self.reaches_goal(trained):
            return False
        worst = returns.argmin()
        more = self._fresh_seeds(1 + len(self.training) // 4)
        if np.isnan(self.champion_returns).mean() < 0.25:  # most must stay, to compare rivals on
            more[0], self.validation[worst] = self.validation[worst], more[0]
            self.champion_returns[worst] = np.nan
        self.phase, self.training = RETRAIN, np.concatenate([self.training, more])
        return True

    def _to_retrain(self) -> tuple[Ints, Ints]:
        return self.parents, self.training[self._table().shape[1] :]

    def _retrain(self, returns: Floats) -> None:
        table = np.hstack([self._table(), returns.reshape(len(self.parents), -1)])
        self.lead += table[0].mean() - self._table()[0].mean()
        self._keep_best(self.parents, table)

    def _table(self) -> Floats:
        """The parents' returns, with a column for each training seed that they have played."""
        columns = (
            len(self.returns) // len(self.parents) if len(self.parents) else len(self.training)
        )
        return self.returns.reshape(len(self.parents), columns)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        played = self._table().shape[1]
        if len(self.champion_returns) != len(self.validation) or (
            played != len(self.training) and self.phase != RETRAIN
        ):
            raise ValueError("its returns do not fit its seeds")
