"""`evolver methods`."""

from typing import Annotated

import typer

from evolver.cli.options import importable

# For each kind of language, the task whose defaults are shown unless another is named.
_EXAMPLES = {"decision trees": "SantaFe-v0", "expressions": "CartPole-v1", "teams": "GridSoccer-v0"}


def methods(
    method: Annotated[str | None, typer.Argument(help="List every setting of this one.")] = None,
    env: Annotated[str | None, typer.Option(metavar="ENV", help="Whose defaults to show.")] = None,
) -> None:
    """List the methods and their settings."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from evolver.baselines.ppo import recipes
    from evolver.core.settings import choosable, flattened
    from evolver.distillation import planning
    from evolver.distillation.settings import METHOD as DISTILL
    from evolver.methods.catalogue import DEFAULT, METHODS, default_method, find_method, method_name
    from evolver.problems.task import Task
    from evolver.search.settings import Settings

    importable(env)
    is_ppo = method in recipes.METHODS
    example = method if method and method not in (DEFAULT, DISTILL) and not is_ppo else "gp"
    task = Task.of(env or _EXAMPLES[find_method(example).kind])
    if method is None:
        table = Table("method", "what it is, and its own settings", box=None)
        table.add_row(
            DEFAULT, f"the one that suits the task: {default_method(task)} on {task.name}"
        )
        for name, each in METHODS.items():
            own = " ".join(
                key if value == {} else f"{key}={str(value).lower()}"
                for key, value in each.values.items()
            )
            table.add_row(name, Text.assemble(each.summary, (own and f"\n{own}", "dim")))
        table.caption = (
            "`evolver methods NAME --env ID` lists every setting and its default, "
            "also for distill and the baselines ppo and recurrent-ppo."
        )
    else:
        name = method_name(task, method)
        settings = (
            recipes.settings_for(task, method, {})
            if is_ppo
            else planning.settings_for(task, {})
            if method == DISTILL
            else find_method(name).settings_for(task, {})
        )
        values = flattened(settings.model_dump())
        table = Table("setting", f"on {task.name}", "meaning", box=None)
        table.title = f"The default method on {task.name} is {name}." if name != method else None
        first = set() if is_ppo else {*Settings.model_fields, "population"}
        listed = choosable(type(settings)).items()
        for name, field in sorted(listed, key=lambda each: each[0] not in first):
            value = "on" if any(key.startswith(f"{name}.") for key in values) else values.get(name)
            shown = str(value).lower() if name in values or value else ""
            table.add_row(name, Text(shown), Text(field.description or ""))
    Console().print(table)
