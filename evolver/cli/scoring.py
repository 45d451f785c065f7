"""`evolver eval`."""

import json
from typing import Annotated

import typer

from evolver.cli.options import AsJson, EnvArgs, OtherEnv, Policy, Size, importable, key_values
from evolver.core.errors import EvolverError


def evaluate(
    policy: Policy,
    env: OtherEnv = None,
    env_args: EnvArgs = None,
    episodes: Annotated[
        int | None, typer.Option(help="How many; by default 100, or 1 if all would be the same.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="The first seed; by default one that no search trains on.")
    ] = None,
    greedy: Annotated[
        bool | None,
        typer.Option(
            "--greedy/--sampled",
            help="How a network picks actions; by default as its run chose, or greedily.",
            show_default=False,
        ),
    ] = None,
    final: Annotated[
        bool, typer.Option("--final", help="A PPO run's last policy, in place of its best.")
    ] = False,
    size: Size = None,
    against: Annotated[
        str | None, typer.Option(metavar="POLICY", help="For a team, another team to play.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a policy."""
    from evolver.api.opening import open_policy
    from evolver.cli.progress import announce_compiling
    from evolver.languages.controller import Controller
    from evolver.problems import evaluation
    from evolver.problems.matches import play_matches
    from evolver.problems.own_policies import ModelPolicy
    from evolver.problems.task import FIRST_UNSEEN_SEED

    importable(env)
    announce_compiling()
    player, task = open_policy(policy, env, key_values(env_args), final=final, size=size)
    rivals = [] if against is None else [open_policy(against, task)[0]]
    if rivals and greedy is not None:
        raise EvolverError("in a match each team plays its own way; drop --greedy or --sampled")
    greedy = all(evaluation.is_greedy(side, greedy) for side in (player, *rivals))
    first, seeds = FIRST_UNSEEN_SEED if seed is None else seed, None
    if episodes is not None or seed is not None:
        one_will_do = greedy and task.has_native_lanes and not task.seed_matters
        count = 1 if one_will_do else evaluation.TEST_EPISODES
        seeds = range(first, first + (count if episodes is None else episodes))
    title = task.title
    if rivals:
        result = play_matches(player, rivals[0], task, seeds)
        title += f", against {against}"
    else:
        result = evaluation.evaluate(player, task, seeds, deterministic=greedy)
        if not isinstance(player, Controller):
            title += ", greedy" if greedy else ", sampled"
        if isinstance(player, ModelPolicy) and player.statistics_file:
            title += f", with the statistics in {player.statistics_file}"
    if as_json:
        columns = {name: column.tolist() for name, column in vars(result).items()}
        print(json.dumps({"env": task.name, "greedy": greedy, "mean": result.mean, **columns}))
    else:
        print(f"{title}: {result}")
        if task.metadata.get("sign_is_result") and len(returns := result.returns) > 1:
            counts = (returns > 0).sum(), (returns == 0).sum(), (returns < 0).sum()
            print("{:,} won, {:,} drawn, {:,} lost".format(*counts))
