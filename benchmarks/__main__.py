"""`python -m benchmarks [NAME...]` runs the named benchmarks, or by default the two of speed."""

import argparse
from importlib import import_module

SPEED = ["environments", "evolution"]
names = [
    *SPEED,
    "memory",
    "search",
    "karel",
    "control",
    "outside",
    "regression",
    "regression_noise",
    "soccer",
]
names += ["distill"]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
chosen = parser.parse_args().names or SPEED
if unknown := set(chosen) - set(names):
    parser.error(f"unknown benchmark {unknown.pop()!r}; choose from {', '.join(names)}")
for name in chosen:
    import_module(f"benchmarks.{name}").main()
