"""Arithmetic trees: a formula that balances a pole, and one that recovers Kepler's third law."""

import pandas as pd

import evolver

run = evolver.evolve("CartPole-v1", seed=0)
for action, formula in run.best.formulas.items():
    print(f"{action} = {formula}")
print(f"The larger one acts. Mean return on unseen seeds: {run.unseen:g}")

# The planets' distances from the Sun in astronomical units, and their years in Earth's.
planets = pd.DataFrame(
    {
        "distance": [0.387, 0.723, 1.0, 1.524, 5.203, 9.537, 19.19, 30.07],
        "year": [0.241, 0.615, 1.0, 1.881, 11.86, 29.45, 84.02, 164.8],
    }
)
model = evolver.SymbolicRegressor(functions="+ - * / sqrt", max_size=9, generations=10)
model.fit(planets[["distance"]], planets["year"])
print(f"year = {model.formula_}")
(ceres,) = model.predict(pd.DataFrame({"distance": [2.77]}))
print(f"Ceres, at 2.77, takes {ceres:.2f} years")
