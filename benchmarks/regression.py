"""Symbolic regression beside gplearn and PyOperon: `python -m benchmarks regression`.

All get the same functions and one thread, and all times are processor time. PyOperon is left out
if it is not installed. gplearn fits no weights, so tables of many columns are standardised for it.
"""

import time
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
from gplearn.functions import make_function
from gplearn.genetic import SymbolicRegressor as Gplearn
from sklearn.linear_model import LinearRegression

from benchmarks.environments import print_table
from benchmarks.regression_problems import NAMES, TUNED, UNTUNED, problem
from evolver import SymbolicRegressor
from evolver.regression.settings import RegressionSettings

FUNCTIONS = ("add", "sub", "mul", "div", "sqrt", "sin", "cos", "exp", "log")
HAS_OPERON = find_spec("pyoperon") is not None
# The problems in words and by name, the rows, the population and the generations.
RACES = [
    ("the 14", TUNED, 100, 500, 10),
    ("the other 4", UNTUNED, 100, 500, 10),
    ("every third", NAMES[::3], 100_000, 100, 5),
]
SECONDS, SEEDS, EXACT = 2, range(3), 1e-25


def ours(population, generations, seed, **more):
    return SymbolicRegressor(
        population=population,
        generations=generations,
        random_state=seed,
        stop_when_exact=False,
        **more,
    )


def gplearn(population, generations, seed, **more):
    exp = make_function(
        function=lambda x: np.exp(np.minimum(x, 100)), name="exp", arity=1, wrap=False
    )
    return Gplearn(
        population_size=population,
        generations=generations,
        function_set=[exp if name == "exp" else name for name in FUNCTIONS],
        metric="rmse",
        random_state=seed,
        **{"stopping_criteria": -1.0} | more,
    )


def operon(population, generations, seed, **more):
    from pyoperon.sklearn import SymbolicRegressor as Operon

    return Operon(
        allowed_symbols="add,sub,mul,div,sqrtabs,sin,cos,exp,logabs,constant,variable",
        population_size=population,
        pool_size=population,
        generations=generations,
        max_evaluations=10**9,
        objectives=["r2", "length"],
        optimizer_iterations=3,
        local_search_probability=0.2,
        n_threads=1,
        random_state=seed,
        **more,
    )


def timed(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def steadily_timed(model, X, y):
    """A short fit is timed five times, for the median."""
    first = timed(model, X, y)
    return first if first > 0.2 else np.median([first, *(timed(model, X, y) for _ in range(4))])


PEERS = {"gplearn": gplearn} | ({"PyOperon": operon} if HAS_OPERON else {})


def speed_rows():
    for label, names, rows, population, generations in RACES:
        contenders = {f"{rows:,}": ours}
        if rows > RegressionSettings().sample:
            contenders[f"{rows:,}, `sample=none`"] = partial(ours, sample=None)
        problems = [problem(name, 0, rows)[:2] for name in names]
        makers = contenders | PEERS
        times = [
            [steadily_timed(make(population, generations, 0), *p) for make in makers.values()]
            for p in problems
        ]
        seconds = dict(zip(makers, np.transpose(times), strict=True))
        for name in contenders:
            ratios = [seconds[peer] / seconds[name] for peer in PEERS]
            cells = [f"{np.median(each):.1f}× ({each.min():.1f}×)" for each in ratios]
            ours_ms = f"{np.median(seconds[name]) * 1e3:.0f}"
            yield [label, name, f"{population} × {generations}", ours_ms, *cells]


# Each of these fits for about SECONDS, and returns its `predict` and the time that it took.


def ours_within(X, y, seed, noisy):
    """The default settings, with a tenth of the time left for finishing the formulas."""
    start = time.process_time()
    model = SymbolicRegressor(random_state=seed, max_seconds=0.9 * SECONDS).fit(X, y)
    return model.predict, time.process_time() - start


def gplearn_within(X, y, seed, noisy):
    """Half its default population, to get more generations in. It finishes the one that is late."""
    raw = X.shape[1] <= 2
    x_mean, x_sd, y_mean, y_sd = (0, 1, 0, 1) if raw else (X.mean(0), X.std(0), y.mean(), y.std())
    model, seconds = gplearn(500, 0, seed, warm_start=True), 0
    while seconds < SECONDS:
        model.set_params(generations=model.generations + 1)
        seconds += timed(model, (X - x_mean) / x_sd, (y - y_mean) / y_sd)
    return lambda rows: model.predict((rows - x_mean) / x_sd) * y_sd + y_mean, seconds


def operon_within(X, y, seed, noisy):
    """A short trial, which is not counted, tells how many generations fit in the time."""
    generations = max(1, round(3 * SECONDS / timed(operon(1000, 3, seed), X, y)))
    # Its default choice from the front assumes noise of 1, so it is told what the noise is.
    choice = {"model_selection_criterion": "mean_squared_error"}
    if noisy:
        choice = {"uncertainty": [float(np.std(y - LinearRegression().fit(X, y).predict(X)))]}
    model = operon(1000, generations, seed, epsilon=1e-12, **choice)
    return model.predict, timed(model, X, y)


def error_cell(fit, name):
    errors, times = [], []
    for seed in SEEDS:
        X, y, held_out_X, held_out_y = problem(name, seed)
        predict, seconds = fit(X, y, seed, noisy=name == "diabetes")
        misses = np.ravel(predict(held_out_X)) - held_out_y
        errors.append(np.nan_to_num(np.mean(misses**2) / held_out_y.var(), nan=np.inf))
        times.append(seconds)
    error = np.median(errors)
    return f"{'exact' if error < EXACT else format(error, '.2g')} ({np.mean(times):.1f} s)"


def main():
    warnings.simplefilter("ignore")
    for make in (ours, *PEERS.values()):  # imports and compiling are not timed
        make(50, 2, 1000).fit(*problem("Nguyen-10", 1000)[:2])
    header = ["problems", "rows", "population × generations", "our ms a fit"]
    header += [f"our speed over {peer}'s" for peer in PEERS]
    print_table("Speed at equal population and generations", header, speed_rows())
    fitters = [ours_within, gplearn_within, *[operon_within] * HAS_OPERON]
    rows = ([name, *(error_cell(fit, name) for fit in fitters)] for name in NAMES)
    print_table("Held-out error in equal time", ["problem", "ours", *PEERS], rows)
