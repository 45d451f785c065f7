"""Printing a regression's result."""

from evolver.languages.expressions.formulas import spelled
from evolver.regression import PLOT
from evolver.regression.model import Model
from evolver.regression.training import RegressionRun


def print_regression(run: RegressionRun, as_json: bool) -> None:
    if as_json:
        print(run.model.model_dump_json(indent=2))
        return
    print_front(model := run.model)
    print(f"\n{spelled(model.target)} = {model.entry().formula}\n")
    dropped = f", {model.dropped_rows:,} with gaps left out" if model.dropped_rows else ""
    print(
        f"{model.training_rows:,} training rows, {model.held_out_rows:,} held out{dropped}; "
        f"{model.generations:,} generation(s). The choice (*) used the training rows alone."
    )
    saved = run.folder and f"Saved in {run.folder}, with a plot in {run.folder / PLOT}"
    print(saved or "This result could not be saved.")


def print_front(model: Model) -> None:
    def shown(number: float | None, style: str) -> str:
        missing = "fails" if model.held_out_rows else "-"
        return missing if number is None else format(number, style)

    print("  size  training RMSE  held-out RMSE  held-out R2  formula")
    for entry in model.front:
        print(
            f"{'*' if entry.size == model.chosen else ' '} {entry.size:4}"
            f"{entry.training_rmse:15.4g}{shown(entry.held_out_rmse, '.4g'):>15}"
            f"{shown(entry.held_out_r2, '.4g'):>13}  {entry.formula}"
        )
