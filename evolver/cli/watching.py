"""`evolver show` and `evolver watch`."""

from evolver.cli.options import EnvArgs, OtherEnv, Policy, importable, key_values


def show(policy: Policy, env: OtherEnv = None, env_args: EnvArgs = None) -> None:
    """Print a program."""
    from evolver.policies import open_program

    importable(env)
    controller, _ = open_program(policy, env, key_values(env_args))
    print(controller.program.pretty())
