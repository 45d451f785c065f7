"""The method `formulas`: evolve expression policies on as few episodes as possible.

A generation edits many children, drops those that act like a program already tried, and races
the rest on more and more of the training seeds. The parents are the best programs for their size.
Each new leader meets the champion on a few validation seeds, and now and then on all of them.
"""

from collections.abc import Callable

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import integers
from evolver.genomes.nodes import ROOT
from evolver.genomes.tree import Tree
from evolver.languages.controller import Controller
from evolver.languages.expressions import edits
from evolver.languages.expressions.formulas import number_leaf
from evolver.languages.expressions.functions import MAX_LEVELS, function_symbols
from evolver.languages.expressions.interpreter import genome_keys
from evolver.languages.expressions.language import Formulas
from evolver.languages.expressions.simplify import simplified
from evolver.problems.base import FAILED, Problem, has_failed
from evolver.search.archives import Archive, ParetoArchive
from evolver.search.base import Asking, Generation, Search, cannot_start
from evolver.search.fingerprints import Fingerprints
from evolver.search.formula_settings import FormulaSettings
from evolver.search.racing import (
    fresh_seeds,
    holds_goal,
    race,
    score_of_one_episode,
    standard_error,
)
from evolver.search.scales import Centring, Scales, observed_scales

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
_SCREENED, _FIRST_CHILDREN = 4, 6
_REMEMBERED = 1 << 15
_MOST_TRAINING = 64
_QUICK_SEEDS, _SPARE_LEVELS = 8, 5
# Full validation takes at most one episode in so many: with no goal in sight, and with one.
_VALIDATE_EVERY, _VALIDATE_NEAR_GOAL = 12, 2
_PROGRESS, _PATIENCE_GROWTH = 0.1, 1.15


class FormulaSearch(Search):
    STATE = (
        *Search.STATE,
        *("validation", "champion_returns", "compared", "validated", "credit"),
        *("tried", "lead", "stalled", "patience"),
    )

    lead: float
    """The leader's mean return when it last made real progress."""
    stalled: int

    def __init__(
        self,
        problem: Problem,
        settings: FormulaSettings,
        seed: int,
        archive: Callable[[Search, Ints, int], Archive] = ParetoArchive,
    ) -> None:
        language = problem.search_language(Formulas)
        super().__init__(problem, language, seed, settings.goal)
        self.settings, self.max_size = settings, settings.max_size
        functions = function_symbols(settings.functions)
        self._grammar = edits.expression_grammar(self.forest, functions, settings.max_size)
        numeric, inputs = problem.language(Formulas).interface.inputs, language.interface.inputs
        scales = observed_scales(inputs.space, problem.typical_inputs())
        if inputs != numeric:
            scales = scales.widened(numeric.column_numbers, inputs.width)
        columns = [*range(inputs.width), *(each.entry for each in language.earlier)]
        scales = Scales(scales.middle[columns], scales.reach[columns])
        self._centring = Centring(language.inputs, scales)
        self._fingerprints = Fingerprints(language, scales, self.rng)
        self._style = edits.Style(_EDITS, _ANOTHER_EDIT, _WEIGHTED, self._fingerprints.factors)
        self.champion = self._blanks(1)
        self.validation = fresh_seeds(self, settings.validation)
        self.champion_returns = np.full(settings.validation, np.nan)
        """On the validation seeds. NaN for those that the champion has not played."""
        self.compared = self.validated = 0
        """The keys of the last leaders that played a few validation seeds, and all of them."""
        self.credit = 0
        """The episodes raced since the last full validation."""
        self.patience = float(settings.patience)
        self.archive = archive(self, self.validation, settings.population)
        self.parts.append(self.archive)
        self._restart()

    def run_generation(self) -> Asking[Generation]:
        archive, children = self.archive, self._propose()

        def better_half(rows: Ints, totals: Floats, places: Ints) -> Ints:
            """None goes on that is behind the median parent."""
            self.credit += len(rows) * (len(places) - len(places) // 2)
            going = np.lexsort((self.sizes(children[rows]), -totals))[: -(-len(rows) // 2)]
            parents = archive.table[:, places].sum(axis=1)
            return going[totals[going] >= np.median(parents)] if len(parents) else going

        order = np.roll(np.arange(len(archive.training)), -self.generation)
        rows, returns, _ = yield from race(
            self, children, archive.training, order, lambda played: max(1, 2 * played), better_half
        )
        self.credit += returns.size // 2
        archive.add(children[rows], returns)
        yield from self._challenge(archive.archive[[archive.leader]])

        means, leading = archive.means, float(archive.means.max())
        mean = FAILED if has_failed(leading) else means[~has_failed(means)].mean()
        summary = Generation(self.score, mean * self.settings.cases, archive.sizes.mean())
        self.stalled += 1
        if leading - self.lead > _PROGRESS * abs(leading):
            self.lead, self.stalled = leading, 0
        if self.stalled >= self.patience:
            self.patience *= _PATIENCE_GROWTH
            self.offered += self.contenders()
            self._restart()
        return summary

    def go_on_from(self, start: Controller) -> None:
        super().go_on_from(start)
        needed = min(MAX_LEVELS, _SPARE_LEVELS + max(tree.depth for tree in start.program.trees))
        self._grammar = self._grammar._replace(max_depth=max(self._grammar.max_depth, needed))
        self._centring = Centring((), Scales(*np.zeros((2, 0))))  # which would rewrite the start

    def genome_of(self, program: Controller) -> Ints:
        if not isinstance(program.language, Formulas):
            raise cannot_start(program, "it takes formulas")
        return np.asarray(self.forest.language.genome(self.forest, program.program)[None])

    def contenders(self) -> list[Controller]:
        return self.best_for_their_size(self.archive.archive, self.archive.means)

    def check(self) -> None:
        if len(self.champion_returns) != len(self.validation) or (self.validation < 0).any():
            raise ValueError("its returns do not fit its seeds")

    def _restart(self) -> None:
        self.archive.training = fresh_seeds(
            self, self.settings.training if self.seed_matters else 1
        )
        self.archive.clear()
        self.tried, self.stalled = np.zeros(0, np.int64), 0
        self.lead = 2 * FAILED

    def _blanks(self, count: int) -> Ints:
        return np.full(
            (count, len(self.forest.language.outputs), 1), self.forest.plant(number_leaf(0))
        )

    def _rewritten(self, genomes: Ints, rewrite: Callable[[Tree], Tree]) -> Ints:
        """Genomes with each tree rewritten. One that then passes a cap becomes 0."""
        roots, places = np.unique(genomes[..., ROOT], return_inverse=True)
        trees = (rewrite(self.forest.tree(root)) for root in roots)
        fit = (t if t.size <= self.max_size else number_leaf(0) for t in trees)
        return np.array([self.forest.plant(tree) for tree in fit])[places].reshape(genomes.shape)

    def _propose(self) -> Ints:
        """Children that act in a new way, or in a known way with fewer nodes."""
        archive, centring, wanted, style = (
            self.archive,
            self._centring,
            self.settings.brood,
            self._style,
        )
        if len(archive.archive):
            picks = archive.select(wanted * _SCREENED)
            pool = (
                self._rewritten(archive.archive, centring.centred) if centring else archive.archive
            )
            parents, mates = pool[picks], pool[integers(self.rng, len(pool), len(picks))]
            parents_sizes = archive.sizes[picks]
        elif self.start:
            self.candidates += 1
            return self.genome_of(self.start)
        else:
            wanted *= _FIRST_CHILDREN
            parents = mates = self._blanks(wanted * _SCREENED)
            style = style._replace(kinds=_FIRST_EDITS, another=_ANOTHER_FIRST_EDIT)
            parents_sizes = np.zeros(len(parents), np.int64)
        children = edits.edited(self.forest, self._grammar, style, self.rng, parents, mates)
        children = self.fixed.enforced(self.forest, children, parents)
        plain = self._rewritten(children, centring.plain) if centring else children
        behaviours, sizes = self._fingerprints.of(self.forest, plain), self.sizes(plain)
        keys = behaviours + 2 * sizes * (sizes < parents_sizes)
        firsts = np.sort(np.unique(keys, return_index=True)[1])
        new = firsts[(behaviours[firsts] != 0) & ~np.isin(keys[firsts], self.tried)]
        chosen = new[:wanted] if len(new) else firsts[:1]
        self.tried = np.concatenate([self.tried, keys[chosen], behaviours[chosen]])[-_REMEMBERED:]
        self.candidates += len(children)
        tidy = self._rewritten(children[chosen], self._tidied)
        return self.fixed.enforced(self.forest, tidy, children[chosen])

    def _tidied(self, tree: Tree) -> Tree:
        """The tree as it will be printed, so that the program that races is the one reported."""
        tidy = self._centring.plain(simplified(tree, _DIGITS))
        fits = tidy.size <= self.max_size and tidy.depth <= self._grammar.max_depth
        return tidy if fits else self._centring.plain(tree)

    def _challenge(self, leader: Ints) -> Asking[None]:
        """Keep the champion up to date with the leader, at the least cost in episodes."""
        key, trained = int(genome_keys(self.forest, leader)[0]), float(self.archive.means.max())
        cases, saving = self.settings.cases, (self.sizes(self.champion) - self.sizes(leader))[0]
        if not self.seed_matters and (trained * cases, saving) > (self.score, 0):
            self.score = yield from score_of_one_episode(self, leader, trained, cases)
            self.champion, self.solved = leader.copy(), self.reaches_goal(trained)
        if not self.seed_matters or key == self.validated:
            return
        rate = _VALIDATE_NEAR_GOAL if self.reaches_goal(trained) else _VALIDATE_EVERY
        is_last = self.stalled + 1 >= self.patience
        if self.credit >= rate * len(self.validation) or is_last or not self.generation:
            self.validated, self.compared, self.credit = key, key, 0
            yield from self._validate(leader, trained)
        elif key != self.compared:
            self.compared = key
            returns, gains = yield from self._compare(leader, _QUICK_SEEDS)
            if gains.mean() > standard_error(gains) and not self.solved:
                yield from self._crown(leader, returns, solves=False)

    def _compare(self, leader: Ints, count: int) -> Asking[tuple[Floats, Floats]]:
        """The leader's returns on the first validation seeds, and its gains over the champion's."""
        seeds, known = self.validation[:count], self.champion_returns[:count]
        (returns,) = yield from self.returns(leader, seeds)
        if self.score == -np.inf:
            return returns, np.full(len(seeds), np.inf)
        if (unplayed := np.isnan(known)).any():
            (known[unplayed],) = yield from self.returns(self.champion, seeds[unplayed])
        return returns, returns - known

    def _crown(self, leader: Ints, returns: Floats, solves: bool) -> Asking[None]:
        on_cases = yield from self.returns(leader, np.arange(self.settings.cases))
        self.champion, self.score, self.solved = leader.copy(), float(on_cases.sum()), solves
        self.champion_returns[:], self.champion_returns[: len(returns)] = np.nan, returns

    def _validate(self, leader: Ints, trained: float) -> Asking[None]:
        """Compare on all the validation seeds, and grow the training set if it has misled."""
        archive = self.archive
        returns, gains = yield from self._compare(leader, len(self.validation))
        margin = 2 * standard_error(returns)  # so that other seeds are likely to pass the goal too
        solves = self.reaches_goal(returns.mean() - margin) and (
            yield from holds_goal(self, leader)
        )
        saving = (self.sizes(self.champion) - self.sizes(leader))[0]
        if (solves, gains.mean(), saving) > (self.solved, 0, 0):
            yield from self._crown(leader, returns, solves)
        misled = trained > returns.mean() + margin or self.reaches_goal(trained)
        if misled and not solves and len(archive.training) < _MOST_TRAINING:
            worst, more = returns.argmin(), fresh_seeds(self, 1 + len(archive.training) // 4)
            more[0], self.validation[worst] = self.validation[worst], more[0]
            self.champion_returns[worst], row = np.nan, archive.leader
            yield from archive.add_seeds(more)
            self.lead += archive.means[row] - trained
