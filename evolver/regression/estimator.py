"""Symbolic regression as a scikit-learn estimator."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.regression.examples import Examples
from evolver.regression.formula import Formula, column_names, numbered_columns
from evolver.regression.settings import LARGEST, RegressionSettings
from evolver.regression.starting import start_text
from evolver.regression.training import RegressionRun, plan_regression
from evolver.runs.loop import train

_DEFAULTS = RegressionSettings.model_construct()


class SymbolicRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Finds a formula for y.

    The arguments are those of `RegressionSettings`, with `random_state` as the seed. `start`
    also takes a member of an earlier `front_`, or a regression's folder.

    Attributes:
        front_: After `fit`, the best formula of each size.
        formula_: The one that `predict` uses. Assign it another to trade size for error.
        n_iter_: The generations that the search took.

    Raises:
        EvolverError: In `fit`, a setting is out of range or the data has gaps.

    Example:
        >>> model = evolver.SymbolicRegressor(generations=5).fit([[1], [2], [3], [4]], [3, 5, 7, 9])
        >>> print(model.formula_)
        2*x0 + 1
    """

    front_: list[Formula]
    formula_: Formula

    def __init__(
        self,
        *,
        functions: str | Sequence[str] = _DEFAULTS.functions,
        population: int = _DEFAULTS.population,
        generations: int = _DEFAULTS.generations,
        max_seconds: float | None = _DEFAULTS.max_seconds,
        stop_when_exact: bool = _DEFAULTS.stop_when_exact,
        max_size: int | None = _DEFAULTS.max_size,
        tuning: float = _DEFAULTS.tuning,
        sample: int | None = _DEFAULTS.sample,
        start: str | os.PathLike[str] | Formula | None = None,
        random_state: int | np.random.RandomState | None = _DEFAULTS.seed,
    ) -> None:
        self.functions, self.population, self.generations = functions, population, generations
        self.max_seconds, self.stop_when_exact = max_seconds, stop_when_exact
        self.max_size, self.tuning, self.sample = max_size, tuning, sample
        self.start, self.random_state = start, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for formulas, and choose one. Returns itself.

        Args:
            X: Shape (samples, features). A data frame's column names appear in the formulas;
                otherwise they say x0, x1, ...
            y: Shape (samples,).
            sample_weight: What each sample's squared error is multiplied by.
        """
        given = self.get_params() | {"start": start_text(self.start)}
        seed = given.pop("random_state")
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = np.random.default_rng(seed and seed.randint(2**31)).integers(2**63)
        with _as_our_error():
            rows, target = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
            table = np.column_stack([rows, target]).astype(np.float64, copy=False)
            weights = None if sample_weight is None else _weights(sample_weight, len(table))
        if np.abs(table).max() > LARGEST:
            raise EvolverError(f"numbers beyond {LARGEST:g} cannot be fitted; scale them down")
        columns = list(getattr(self, "feature_names_in_", numbered_columns(rows.shape[1])))
        examples = Examples("", [*columns, "y"], table, table[:0], 0)
        (run,) = train([plan_regression(examples, "regress", given | {"seed": seed}, weights)])
        assert isinstance(run, RegressionRun)
        self.front_, self.n_iter_ = list(run.formulas), run.generations
        self.formula_ = next(each for each in run.formulas if each.size == run.summary.size)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The formula's value on each row of `X`. A data frame's columns are matched by name."""
        check_is_fitted(self, "formula_")
        wanted = list(getattr(self, "feature_names_in_", ()))
        with _as_our_error():
            if wanted and set(wanted) <= set(column_names(X)):
                X = X[wanted]  # type: ignore[index, call-overload]
            rows = validate_data(self, X, reset=False)
        predictions = self.formula_.predict(rows)
        if failures := np.count_nonzero(~np.isfinite(predictions)):
            warnings.warn(f"the formula has no finite value on {failures} row(s)", stacklevel=2)
        return predictions


@contextmanager
def _as_our_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise EvolverError(str(error)) from None


def _weights(given: Any, samples: int) -> Floats:
    given = np.full(samples, given) if np.isscalar(given) else given
    weights: Floats = check_array(
        given,
        ensure_2d=False,
        dtype=np.float64,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (samples,):
        raise EvolverError(f"sample_weight has the shape {weights.shape}, and needs ({samples},)")
    if not 0 < weights.max() <= LARGEST:
        raise EvolverError(f"the sample weights are all zero, or one is beyond {LARGEST:g}")
    return weights
