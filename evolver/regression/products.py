"""Evolve formulas as products of powers, by fitting the logarithm of the target.

There a power of every input and the exponent of each factor come from least squares, so evolution
has only to find the factors that are not plain powers.
"""

from dataclasses import replace

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import integers
from evolver.genomes.tree import Tree
from evolver.languages.expressions.functions import MULTIPLY
from evolver.languages.expressions.interpreter import logarithms
from evolver.problems.fitting import Fit, losses, weighted_terms
from evolver.regression.breeding import Breeding, Scored
from evolver.regression.settings import EXACT
from evolver.regression.terms import ONE, real_power_product
from evolver.search.base import Part

_ROWS, _MOST_INPUTS, _MAX_SIZE = 128, 24, 44
_PATIENCE, _GAIN = 12, 0.5


class Products(Part):
    """A second population. It starts afresh whenever it stops gaining.

    Attributes:
        products: The genomes, best first.
        product_errors: Their mean squared errors in the target's logarithm.
        product_record: The least such error, as it was at its last large fall.
        product_stalls: The generations since that fall.
    """

    GENOMES = ("products",)
    STATE = ("product_errors", "product_record", "product_stalls")

    products: Ints
    product_errors: Floats
    product_record: float
    product_stalls: int

    def __init__(self, sums: Breeding) -> None:
        fit, self._forest = sums.fit, sums.forest
        rows = np.flatnonzero(fit.target[: sums.rows])[:_ROWS]
        inputs, target = fit.inputs[:, rows], logarithms(fit.target[rows])
        self._powered = np.flatnonzero(inputs.all(axis=1))
        count = len(self._powered)
        self.is_usable = count <= min(_MOST_INPUTS, len(rows) // 2 - 2)
        self.is_usable &= MULTIPLY in sums.grammar.functions
        self._largest = sums.grammar.max_size
        self._restart()
        if self.is_usable:
            fit = Fit.of(inputs, target, np.square(fit.scales[rows]))
            self._breeding = replace(
                sums,
                fit=fit.as_product(logarithms(inputs[self._powered])),
                rows=len(rows),
                floor=EXACT * float(target.var()),
                grammar=sums.grammar._replace(max_size=min(sums.grammar.max_size, _MAX_SIZE)),
                style=sums.style._replace(join=MULTIPLY),
            )

    def propose(self, donors: Ints, rng: Ints) -> list[Tree]:
        """Evolve for a generation, and return some new best products as formulas for the target.

        `donors` are genomes from elsewhere, which crossover may take subtrees from.
        """
        breeding = self._breeding
        if self.product_stalls >= _PATIENCE:
            self._restart()
        if is_first := not len(self.products):
            children = breeding.random_children(rng)
            children[0] = self._forest.plant(ONE)  # the power law alone
        else:
            children = breeding.children(self.products, donors, rng)
        children = breeding.novel(self.products, children)
        errors = breeding.tune_some(children, breeding.settings.tuning, rng)
        unknown = np.isnan(errors)
        errors[unknown] = losses(self._forest, breeding.fit, children[unknown], breeding.rows)
        (self.products, self.product_errors), entrants = breeding.select(
            Scored(self.products, self.product_errors),
            Scored(children, np.maximum(errors, breeding.floor)),
        )
        self.product_stalls += 1
        if (least := float(self.product_errors.min())) < _GAIN * self.product_record:
            self.product_record, self.product_stalls = least, 0
        if not (count := len(entrants.errors)):
            return []
        places = [count - 1] if is_first else sorted({0, integers(rng, count, 1)[0]})
        return [tree for at in places for tree in self._formulas(entrants.genomes[at])]

    def check(self) -> None:
        if len(self.products) != len(self.product_errors):
            raise ValueError("its products do not fit their errors")

    def _restart(self) -> None:
        self.products = np.zeros((0, 1, 1), np.int64)
        self.product_errors = np.zeros(0)
        self.product_record, self.product_stalls = np.inf, 0

    def _formulas(self, genome: Ints) -> list[Tree]:
        """With only the exponents that are nearly multiples of a half rounded, and with all."""
        roots, exponents, _ = weighted_terms(self._forest, self._breeding.fit, genome)
        inputs = self._forest.language.inputs
        factors = [Tree(inputs[each]) for each in self._powered] + [*map(self._forest.tree, roots)]
        powers = list(zip(factors, exponents.tolist(), strict=True))
        near, rounded = (real_power_product(powers, each) for each in (False, True))
        return [rounded, near] if near != rounded and near.size <= self._largest else [rounded]
