"""Symbolic regression beside gplearn and, if it is installed, PyOperon. All times are CPU time.

    python benchmarks/regression.py speed --rows 100 --population 500 --generations 10
    python benchmarks/regression.py error --seconds 2 --seeds 0 1 2

All get the same functions and one thread. gplearn fits no weights, so it is given the diabetes
table standardised.
"""

import argparse
import time
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
from gplearn.genetic import SymbolicRegressor as Gplearn
from regression_problems import NAMES, problem
from sklearn.linear_model import LinearRegression

from evolver import SymbolicRegressor
from evolver.regression.estimator import language_of
from evolver.regression.front import finished_front, preferred
from evolver.regression.search import RegressionSearch
from evolver.regression.settings import RegressionSettings

FUNCTIONS = ("add", "sub", "mul", "div", "sqrt", "sin", "cos", "exp", "log")
HAS_OPERON = find_spec("pyoperon") is not None


def ours(population, generations, seed, **more):
    return SymbolicRegressor(
        population=population,
        generations=generations,
        random_state=seed,
        stop_when_exact=False,
        **more,
    )


def gplearn(population, generations, seed, **more):
    from gplearn.functions import make_function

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


def speed(options):
    makers = {"ours": ours, "gplearn": gplearn} | ({"PyOperon": operon} if HAS_OPERON else {})
    if options.rows > RegressionSettings().sample:
        makers["ours, sample=None"] = partial(ours, sample=None)
    print("problem", *makers, sep=" | ")
    table = []
    for name in options.problems:
        X, y, *_ = problem(name, options.seeds[0], options.rows)
        size = options.population, options.generations, options.seeds[0]
        table.append([timed(make(*size), X, y) for make in makers.values()])
        print(name, *(f"{seconds:.3f}" for seconds in table[-1]), sep=" | ", flush=True)
    ratios = np.array(table)[:, [1]] / table
    print("total", *(f"{seconds:.2f}" for seconds in np.sum(table, axis=0)), sep=" | ")
    for label, values in ("median", np.median(ratios, axis=0)), ("least", ratios.min(axis=0)):
        print(f"{label} speed over gplearn's", *(f"{value:.1f}" for value in values), sep=" | ")


def ours_within(seconds, X, y, seed):
    """The default settings. `max_seconds` is by the wall clock, so this steps the search itself."""
    end = time.process_time() + 0.9 * seconds  # the rest is for finishing the formulas
    language = language_of([f"x{index}" for index in range(X.shape[1])])
    search = RegressionSearch(language, X.T, y, RegressionSettings(seed=seed))
    while search.step() < 1 and time.process_time() < end:
        pass
    return preferred(finished_front(search, language), len(y)).predict


def gplearn_within(seconds, X, y, seed):
    """Half its default population, to get more generations in. It finishes the one that is late."""
    end = time.process_time() + seconds
    raw = X.shape[1] <= 2
    x_mean, x_sd, y_mean, y_sd = (0, 1, 0, 1) if raw else (X.mean(0), X.std(0), y.mean(), y.std())
    model = gplearn(500, 0, seed, warm_start=True)
    while time.process_time() < end:
        model.set_params(generations=model.generations + 1)
        model.fit((X - x_mean) / x_sd, (y - y_mean) / y_sd)
    return lambda rows: model.predict((rows - x_mean) / x_sd) * y_sd + y_mean


def operon_within(seconds, X, y, seed):
    """A short trial, which is not counted, tells how many generations fit in the time."""
    generations = max(1, round(3 * seconds / timed(operon(1000, 3, seed), X, y)))
    # Its default choice from the front assumes noise of 1, so it is told what the noise is.
    choice = {"model_selection_criterion": "mean_squared_error"}
    if X.shape[1] > 2:
        choice = {"uncertainty": [float(np.std(y - LinearRegression().fit(X, y).predict(X)))]}
    model = operon(1000, generations, seed, epsilon=1e-12, **choice)
    start = time.process_time()
    model.fit(X, y)
    model.seconds = time.process_time() - start
    return model.predict


def error(options):
    fitters = {"ours": ours_within, "gplearn": gplearn_within}
    fitters |= {"PyOperon": operon_within} if HAS_OPERON else {}
    fitters = {name: fit for name, fit in fitters.items() if options.only in (None, name)}
    print("Median held-out mean squared error over the variance, and mean CPU seconds")
    print("problem", *fitters, sep=" | ")
    for name in options.problems:
        cells = []
        for fit in fitters.values():
            errors, times = [], []
            for seed in options.seeds:
                X, y, held_out_X, held_out_y = problem(name, seed)
                start = time.process_time()
                predict = fit(options.seconds, X, y, seed)
                whole = time.process_time() - start
                times.append(getattr(getattr(predict, "__self__", None), "seconds", whole))
                misses = np.ravel(predict(held_out_X)) - held_out_y
                errors.append(np.nan_to_num(np.mean(misses**2) / held_out_y.var(), nan=np.inf))
            cells.append(f"{np.median(errors):.3g} ({np.mean(times):.1f} s)")
        print(name, *cells, sep=" | ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["speed", "error"])
    parser.add_argument("--problems", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--population", type=int, default=500)
    parser.add_argument("--generations", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=2.0)
    parser.add_argument("--only", choices=["ours", "gplearn", "PyOperon"], help="for error")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    X, y, *_ = problem("Nguyen-10", 1000)
    for make in (ours, gplearn, *[operon] * HAS_OPERON):  # imports and compiling are not timed
        make(50, 2, 1000).fit(X, y)
    {"speed": speed, "error": error}[options.what](options)


if __name__ == "__main__":
    main()
