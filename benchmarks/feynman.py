"""The Feynman problems, beside PyOperon: `python -m benchmarks.feynman PMLB_CHECKOUT`.

Each has 1,000 training rows without noise, and 1,000 fresh ones. A problem is solved if the
squared error on the fresh rows is within 10⁻¹² of the variance. It is recovered if sympy finds
that the formula differs from the law by a constant term or factor, which is SRBench's test.
"""

import argparse
import signal
import time
import warnings

import numpy as np
import sympy

from benchmarks.environments import print_table
from benchmarks.feynman_problems import expression, problems
from benchmarks.regression import operon
from evolver import SymbolicRegressor

SECONDS, SOLVED, CLOSE = 10, 1e-12, 1e-3
_DIGITS, _SYMPY_SECONDS = 4, 2


def ours(X, y, seed):
    """The default settings. Returns the model, and what gives its formula for some symbols."""
    model = SymbolicRegressor(random_state=seed, max_seconds=0.95 * SECONDS).fit(X, y)

    def formula(symbols):
        return model.formula_.sympy().subs({sympy.Symbol(s.name, real=True): s for s in symbols})

    return model, formula


def pyoperon(X, y, seed):
    """It never stops by itself, so it gets the whole time unless one second is enough."""
    for seconds in (1, SECONDS):
        choice = {"model_selection_criterion": "mean_squared_error", "epsilon": 1e-14}
        model = operon(1000, 10**6, seed, max_time=seconds, **choice).fit(X, y)
        if _error(model, X, y) < SOLVED / 2:
            break

    def formula(symbols):
        text = model.get_model_string(model.model_, 10, [symbol.name for symbol in symbols])
        return expression(text.replace("^", "**"), {symbol.name: symbol for symbol in symbols})

    return model, formula


def _error(model, X, y):
    return np.nan_to_num(np.mean((np.ravel(model.predict(X)) - y) ** 2) / y.var(), nan=np.inf)


def _rounded(formula):
    """Numbers as fractions of a few digits. A tiny one is 0."""
    numbers = formula.atoms(sympy.Float)
    return formula.xreplace(
        {
            n: sympy.Rational(f"{float(n):.{_DIGITS}g}") if abs(n) > 1e-4 else sympy.S.Zero
            for n in numbers
        }
    )


def is_recovered(formula, law):
    """Magnitudes are taken for their arguments, so `sqrt(abs(x))` is `sqrt(x)`."""

    def give_up(*_):
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _SYMPY_SECONDS)
    try:
        found, law = _rounded(formula.replace(sympy.Abs, lambda x: x)), _rounded(law)
        # Squares are compared too, as sympy leaves sqrt(a)/sqrt(-a) alone.
        tests = found / law, found - law, found**2 / law**2
        return bool(found.free_symbols) and any(sympy.simplify(t).is_number for t in tests)
    except TimeoutError:
        return False
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def summary(fit, chosen, seed):
    results = []
    for problem in chosen:
        X, y, fresh_X, fresh_y = problem.rows(seed)
        start = time.process_time()
        model, formula = fit(X, y, seed)
        seconds, error = time.process_time() - start, _error(model, fresh_X, fresh_y)
        recovered = bool(error < 1e-8) and is_recovered(formula(problem.symbols), problem.law)
        results.append((error < SOLVED, recovered, error < CLOSE, seconds))
        print(
            f"{fit.__name__} {problem.name}: {error:.0e}, {seconds:.1f} s, {recovered=}", flush=True
        )
    *counts, seconds = np.transpose(results)
    return [
        *(f"{each.sum():.0f}" for each in counts),
        f"{np.median(seconds):.1f} ({seconds.max():.1f})",
    ]


def main():
    fitters = {"ours": ours, "pyoperon": pyoperon}
    parser = argparse.ArgumentParser("python -m benchmarks.feynman", description=__doc__)
    parser.add_argument("checkout", help="a clone of https://github.com/EpistasisLab/pmlb")
    parser.add_argument("--method", choices=fitters, default="ours")
    parser.add_argument("--volume-1", action="store_true", help="the problems used for tuning")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chosen = problems(options.checkout)[0 if options.volume_1 else 1]
    if not chosen:
        parser.error(f"{options.checkout} has no datasets/feynman_*/metadata.yaml")
    warnings.simplefilter("ignore")
    SymbolicRegressor(generations=12, stop_when_exact=False).fit(
        *chosen[0].rows(1000)[:2]
    )  # compiles
    header = ["method", "solved", "recovered", "R² over 0.999", "median seconds (most)"]
    row = [options.method, *summary(fitters[options.method], chosen, options.seed)]
    print_table(f"{len(chosen)} Feynman problems", header, [row])


if __name__ == "__main__":
    main()
