"""The `gridagents` command: list the tasks, or play one by keyboard."""

import re
from typing import Annotated, Any, NoReturn

import gymnasium as gym
import typer
from gymnasium.envs.registration import load_env_creator

from gym_gridagents import TASKS

app = typer.Typer(
    help="Grid tasks for Gymnasium.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.command("list")
def list_tasks() -> None:
    """List the environments."""
    row = f"{{:{max(map(len, TASKS))}}}  {{:>5}}  {{:>4}}  {{}}"
    typer.echo(row.format("id", "steps", "best", "task"))
    for env_id, (game, step_limit, best_return) in TASKS.items():
        summary = (load_env_creator(game).__doc__ or "").partition("\n")[0]
        typer.echo(row.format(env_id, step_limit, best_return or "", summary))


@app.command()
def play(
    env_id: Annotated[str, typer.Argument(metavar="ENV", help="An id from `gridagents list`.")],
    seed: Annotated[int, typer.Option(min=0, help="The first layout's seed.")] = 0,
    env_arg: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A keyword for the task, such as trail=my.trl."),
    ] = None,
) -> None:
    """Play a task by keyboard, in a window.

    Up moves, and left and right turn. Down stays, where the task allows it. In Karel, down puts
    down a marker and space picks one up. R retries, N takes the next seed and Esc quits.
    """
    from gym_gridagents.play import play_by_keyboard
    from gym_gridagents.rendering.window import has_display

    if env_id not in TASKS:
        _fail(f"unknown environment {env_id!r}; choose from {', '.join(TASKS)}")
    keywords: dict[str, Any] = dict(map(_keyword, env_arg or []), render_mode="rgb_array")
    try:
        env = gym.make(env_id, **keywords)
    except (ValueError, TypeError, OSError, AssertionError) as error:
        _fail(str(error.__cause__ or error))
    if not isinstance(env.action_space, gym.spaces.Discrete):
        _fail(f"{env_id} has several agents, and the keyboard steers one")
    if not has_display():
        _fail("no display to open a window on")
    with env:
        play_by_keyboard(env, env_id, seed)


def _keyword(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        _fail(f"--env-arg takes KEY=VALUE, not {text!r}")
    if re.fullmatch(r"[+-]?\d{1,30}", value):
        return key, int(value)
    return key, {"true": True, "false": False}.get(value.lower(), value)


def _fail(message: str) -> NoReturn:
    typer.echo(f"error: {message}", err=True)
    raise typer.Exit(2)


def main() -> None:
    app(prog_name="gridagents")
