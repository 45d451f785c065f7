"""Regression on small noisy tables and wide linear ones: `python -m benchmarks regression_noise`.

The measure is the root mean squared error on fresh noisy rows, over that of the true form when its
numbers are fitted to the same training rows.
"""

import time

import numpy as np
from numpy import cos, exp, log, sin, sqrt
from scipy.optimize import curve_fit
from sklearn.linear_model import LinearRegression

from benchmarks.environments import print_table
from evolver import SymbolicRegressor

# The form, its true numbers, the inputs' range and number, and the noise's standard deviation.
LAWS = {
    "3x + 2": (lambda x, a, b: a * x[0] + b, (3, 2), (-3, 3), 1, 1),
    "3x + 2, with 3 idle columns": (lambda x, a, b: a * x[0] + b, (3, 2), (0, 5), 4, 1),
    "2x − y + 1": (lambda x, a, b, c: a * x[0] + b * x[1] + c, (2, -1, 1), (-3, 3), 2, 0.5),
    "x² + 1": (lambda x, a, b: a * x[0] ** 2 + b, (1, 1), (-3, 3), 1, 0.5),
    "x² − 2x + 1": (lambda x, a, b, c: a * x[0] ** 2 + b * x[0] + c, (1, -2, 1), (-3, 3), 1, 0.5),
    "2xy + 1": (lambda x, a, b: a * x[0] * x[1] + b, (2, 1), (1, 4), 2, 1),
    "2 sin x + 1": (lambda x, a, b: a * sin(x[0]) + b, (2, 1), (-3, 3), 1, 0.3),
    "5/x + 1": (lambda x, a, b: a / x[0] + b, (5, 1), (0.5, 5), 1, 0.3),
    "4 exp(−0.7x)": (lambda x, a, b: a * exp(b * x[0]), (4, -0.7), (0, 4), 1, 0.15),
    "noise alone": (lambda x, a: a + 0 * x[0], (5,), (0, 1), 2, 1),
}
# The costs in the choice were not fitted to these.
UNTUNED = {
    "3 log x + 1": (lambda x, a, b: a * log(x[0]) + b, (3, 1), (0.5, 8), 1, 0.4),
    "2√x + y": (lambda x, a, b, c: a * sqrt(x[0]) + b * x[1] + c, (2, 1, 0), (0, 5), 2, 0.2),
    "x cos y": (lambda x, a, b: a * x[0] * cos(x[1]) + b, (1, 0), (-3, 3), 2, 0.3),
    "4x/y": (lambda x, a, b: a * x[0] / x[1] + b, (4, 0), (1, 5), 3, 0.5),
}
ROWS, SEEDS, FRESH = (12, 30, 100), range(20, 23), 5000
# Columns that matter, idle columns, rows, and the noise's share of the target's variance.
WIDE = [(40, 0, 150, 0.02), (40, 0, 1000, 0.02), (40, 0, 1000, 0.3), (30, 170, 1000, 0.02)]
WIDE += [(300, 0, 3000, 0.02)]


def noisy(name, rows, seed):
    """(training X, training y, fresh X, fresh y, the fitted true form's error on the fresh rows)"""
    law, numbers, span, inputs, noise = (LAWS | UNTUNED)[name]
    rng = np.random.default_rng([seed, rows, [*LAWS, *UNTUNED].index(name)])
    X = rng.uniform(*span, (rows + FRESH, inputs))
    y = law(X.T, *numbers) + noise * rng.normal(size=len(X))
    fitted, _ = curve_fit(law, X[:rows].T, y[:rows], numbers)
    return X[:rows], y[:rows], X[rows:], y[rows:], rmse(law(X[rows:].T, *fitted), y[rows:])


def rmse(predictions, target):
    return np.nan_to_num(np.sqrt(np.mean((predictions - target) ** 2)), nan=np.inf)


def small_rows():
    for rows in ROWS:
        for label, laws in ("the 10", LAWS), ("the other 4", UNTUNED):
            ratios, sizes = [], []
            for name, seed in ((name, seed) for name in laws for seed in SEEDS):
                X, y, fresh_X, fresh_y, least = noisy(name, rows, seed)
                model = SymbolicRegressor(random_state=seed).fit(X, y)
                ratios.append(rmse(model.predict(fresh_X), fresh_y) / least)
                sizes.append(model.formula_.size)
                if ratios[-1] > 1.5:
                    print(f"{name}, {rows} rows, seed {seed}: {ratios[-1]:.2f}, {model.formula_}")
            over = f"{sum(ratio > 1.5 for ratio in ratios)} of {len(ratios)}"
            cells = f"{np.median(ratios):.3f}", f"{max(ratios):.2f}", over, f"{np.median(sizes):g}"
            yield [str(rows), label, *cells]


def wide(used, idle, rows, noise, seed):
    rng = np.random.default_rng([seed, used, rows])
    X = rng.normal(size=(rows + FRESH, used + idle))
    y = X[:, :used] @ rng.normal(size=used)
    y += y.std() * sqrt(noise / (1 - noise)) * rng.normal(size=len(y))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def wide_rows():
    for used, idle, rows, noise in WIDE:
        scores, start = [], time.process_time()
        for seed in range(2):
            X, y, *fresh = wide(used, idle, rows, noise, seed)
            models = SymbolicRegressor(random_state=seed), LinearRegression()
            scores.append([model.fit(X, y).score(*fresh) for model in models])
        ours, theirs = np.transpose(scores)
        cells = f"{ours.mean():.3f}", f"{theirs.mean():.3f}", f"{(theirs - ours).max():.3f}"
        seconds = f"{(time.process_time() - start) / len(scores):.1f}"
        yield [f"{used} of {used + idle}", f"{rows:,}", *cells, seconds]


def main():
    header = ["rows", "formulas", "median", "worst", "over 1.5", "median size"]
    print_table("Error over the true form's", header, small_rows())
    header = ["columns that matter", "rows", "our R²", "least squares", "largest gap", "seconds"]
    print_table("Wide linear tables", header, wide_rows())
