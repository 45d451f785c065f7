"""Standard symbolic-regression problems, as (training X, training y, held-out X, held-out y)."""

import numpy as np
from numpy import cos, exp, log, sin, sqrt


def _powers(x, highest):
    return sum(x**power for power in range(1, highest + 1))


def _keijzer_4(x):
    return x**3 * exp(-x) * cos(x) * sin(x) * (sin(x) ** 2 * cos(x) - 1)


def _friedman_1(a, b, c, d, e, *_unused):
    return 10 * sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


# The formula, the inputs' range, their number, and the number of training rows.
_SAMPLED = {
    "Koza-1": (lambda x: _powers(x, 4), (-1, 1), 1, 20),
    "Nguyen-1": (lambda x: _powers(x, 3), (-1, 1), 1, 20),
    "Nguyen-2": (lambda x: _powers(x, 4), (-1, 1), 1, 20),
    "Nguyen-3": (lambda x: _powers(x, 5), (-1, 1), 1, 20),
    "Nguyen-4": (lambda x: _powers(x, 6), (-1, 1), 1, 20),
    "Nguyen-5": (lambda x: sin(x**2) * cos(x) - 1, (-1, 1), 1, 20),
    "Nguyen-6": (lambda x: sin(x) + sin(x + x**2), (-1, 1), 1, 20),
    "Nguyen-7": (lambda x: log(x + 1) + log(x**2 + 1), (0, 2), 1, 20),
    "Nguyen-8": (sqrt, (0, 4), 1, 20),
    "Nguyen-9": (lambda x, y: sin(x) + sin(y**2), (-1, 1), 2, 100),
    "Nguyen-10": (lambda x, y: 2 * sin(x) * cos(y), (-1, 1), 2, 100),
}
# No setting of the search was chosen with these in view.
UNTUNED = {
    "Keijzer-4": (_keijzer_4, (0, 10), 1, 100),
    "Keijzer-11": (lambda x, y: x * y + sin((x - 1) * (y - 1)), (-3, 3), 2, 100),
    "Vladislavleva-1": (
        lambda x, y: exp(-((x - 1) ** 2)) / (1.2 + (y - 2.5) ** 2),
        (0.3, 4),
        2,
        100,
    ),
    "Friedman-1": (_friedman_1, (0, 1), 10, 100),
}
TUNED = (*_SAMPLED, "Keijzer-6", "Pagie-1", "diabetes")
NAMES = (*TUNED, *UNTUNED)
_HELD_OUT = 1000


def _pagie(x, y):
    return 1 / (1 + x**-4) + 1 / (1 + y**-4)


def _harmonic(x):
    return np.cumsum(1 / np.arange(1, 121))[x.astype(int) - 1]


def problem(name, seed, rows=None):
    """With `rows`, the training set has that many, drawn at random."""
    rng = np.random.default_rng([seed, NAMES.index(name)])
    if name == "diabetes":
        from sklearn.datasets import load_diabetes

        X, y = load_diabetes(return_X_y=True)
        test, train = np.split(rng.permutation(len(y)), [len(y) // 4])
        train = rng.choice(train, rows, replace=rows > len(train)) if rows else train
        return X[train], y[train], X[test], y[test]
    if name == "Keijzer-6":
        law, test = _harmonic, np.arange(1.0, 121)[:, None]
        train = rng.choice(test[:50], rows) if rows else test[:50]
    elif name == "Pagie-1":
        law, test = _pagie, rng.uniform(-5, 5, (_HELD_OUT, 2))
        grid = np.stack(np.meshgrid(*[np.linspace(-5, 5, 26)] * 2), axis=-1).reshape(-1, 2)
        train = rng.uniform(-5, 5, (rows, 2)) if rows else grid
    else:
        law, span, inputs, usual = (_SAMPLED | UNTUNED)[name]
        train, test = (rng.uniform(*span, (count, inputs)) for count in (rows or usual, _HELD_OUT))
    return train, law(*train.T), test, law(*test.T)
