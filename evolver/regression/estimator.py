"""Symbolic regression with scikit-learn's interface. It does not need scikit-learn."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError, unknown
from evolver.regression.examples import Examples
from evolver.regression.front import Formula, preferred, r_squared, rmse
from evolver.regression.settings import LARGEST, RegressionSettings
from evolver.regression.training import RegressionRun, plan_regression
from evolver.runs.loop import train

_DEFAULTS = {name: field.default for name, field in RegressionSettings.model_fields.items()}
_DEFAULTS["random_state"] = _DEFAULTS.pop("seed")


class SymbolicRegressor:
    """Finds a formula for y.

    Args:
        **settings: Those of `RegressionSettings`, such as `functions`, `max_size` and
            `generations`, with `random_state` as the seed.

    Attributes:
        front_: After `fit`, the best formula of each size.
        formula_: The one that `predict` uses. Assign it another to trade size for error.

    Raises:
        EvolverError: A setting is unknown or, in `fit`, out of range; or the data has gaps.

    Example:
        >>> model = evolver.SymbolicRegressor(generations=5).fit([[1], [2], [3], [4]], [3, 5, 7, 9])
        >>> print(model.formula_)
        2*x0 + 1
    """

    front_: list[Formula]
    formula_: Formula

    def __init__(self, **settings: Any) -> None:
        self.set_params(**(_DEFAULTS | settings))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **settings: Any) -> Self:
        for name in settings.keys() - _DEFAULTS.keys():
            hint = "the seed is called random_state" if name == "seed" else ""
            raise EvolverError(hint or unknown("setting", name, _DEFAULTS))
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        changed = (
            f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(_DEFAULTS[k])
        )
        return f"SymbolicRegressor({', '.join(changed)})"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit `X`, of shape (samples, features), to `y`, of shape (samples,). Returns itself.

        A data frame's column names appear in the formulas; otherwise they say x0, x1, ...
        """
        given = self.get_params()
        seed = given.pop("random_state")
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = np.random.default_rng(seed and seed.randint(2**31)).integers(2**63)
        rows, target = _numbers(X, "X", 2), _numbers(y, "y", 1)
        if len(rows) != len(target) or len(rows) < 2:
            raise EvolverError(
                f"X has {len(rows)} sample(s) and y has {len(target)}; "
                "they need the same number, and at least 2"
            )
        names = _column_names(X)
        columns = names or [f"x{index}" for index in range(rows.shape[1])]
        table = np.column_stack([rows, target])
        examples = Examples("", [*columns, "y"], table, table[:0], 0)
        (run,) = train([plan_regression(examples, "regress", given | {"seed": seed})])
        assert isinstance(run, RegressionRun)
        self.front_ = list(run.front)
        self.formula_ = preferred(self.front_, len(target))
        self.n_features_in_, self.n_iter_ = rows.shape[1], run.generations
        vars(self).pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, object)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The formula's value on each row of `X`. A data frame's columns are matched by name."""
        if not hasattr(self, "formula_"):
            raise _not_fitted()
        names, wanted = _column_names(X), list(getattr(self, "feature_names_in_", ()))
        if names and wanted:
            if lacking := set(wanted) - set(names):
                raise EvolverError(f"X lacks the column {min(lacking)[:80]!r}, which `fit` had")
            X = X[wanted]  # type: ignore[index, call-overload]
        rows = _numbers(X, "X", 2)
        if rows.shape[1] != self.n_features_in_:
            raise EvolverError(
                f"X has {rows.shape[1]} features, but SymbolicRegressor is expecting "
                f"{self.n_features_in_} features as input"
            )
        predictions = self.formula_.predict(rows)
        if failures := np.count_nonzero(~np.isfinite(predictions)):
            warnings.warn(f"the formula has no finite value on {failures} row(s)", stacklevel=2)
        return predictions

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """R², the share of y's variance that the formula explains."""
        predictions, target = self.predict(X), _numbers(y, "y", 1)
        if not 0 < len(predictions) == len(target):
            raise EvolverError(f"X has {len(predictions)} sample(s) and y has {len(target)}")
        return r_squared(rmse(predictions, target), target)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())


def _not_fitted() -> Exception:
    message = "this SymbolicRegressor is not fitted yet; call fit first"
    try:
        from sklearn.exceptions import NotFittedError
    except ImportError:
        return EvolverError(message)
    error: Exception = NotFittedError(message)
    return error


def _column_names(table: object) -> list[str]:
    columns = list(getattr(table, "columns", ()))
    return columns if all(isinstance(name, str) for name in columns) else []


def _numbers(values: ArrayLike, name: str, dimensions: int) -> Floats:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise EvolverError(f"{name} must be a dense array of real numbers: {error}") from None
    if dimensions == 1 and array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != dimensions:
        wanted = "(samples, features); reshape your data" if dimensions == 2 else "(samples,)"
        raise EvolverError(f"{name} has the shape {array.shape}, and needs {wanted}")
    if len(bad := np.argwhere(~(np.abs(array) <= LARGEST))):
        raise EvolverError(
            f"{name}{bad[0].tolist()} is {array[tuple(bad[0])]}; NaN, inf and numbers beyond "
            f"{LARGEST:g} cannot be fitted, so drop or fill them first"
        )
    return array
