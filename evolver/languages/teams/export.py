"""A team as a Python module that needs nothing but the standard library."""

from evolver.languages.decisions.export import FOREVER, HEAD, PLAYING, TAIL, Writer
from evolver.languages.teams.language import TEAM
from evolver.teams.controller import Team

_PLAYER = "class Player:\n    def __init__(self, program):\n" + PLAYING

_CONTROLLER = '''\
class Controller:
    def __init__(self):
        self.players = [Player(program) for program in PROGRAMS]

    def reset(self):
        """Start an episode."""
        for player in self.players:
            player.reset()

    def act(self, observation):
        """Each player's action, given one player's readings after another's."""
        size = len(SENSORS)
        if len(observation) != size * len(self.players):
            raise ValueError(f"each of {len(self.players)} players needs {size} readings")
        return [
            player.act(observation[number * size : (number + 1) * size])
            for number, player in enumerate(self.players)
        ]
'''


def export_team(team: Team) -> str:
    writer = Writer(team.language.player)
    if team.program.combine == TEAM:
        trees = {f"player_{number}": tree for number, tree in enumerate(team.program.trees)}
        programs = "".join(f"    lambda sensors: forever({name}, sensors),\n" for name in trees)
        body = [*writer.definitions(trees), FOREVER, f"PROGRAMS = [\n{programs}]\n"]
    else:
        body = [*writer.program(team.program), f"PROGRAMS = [program] * {len(team.members)}\n"]
    head = f"{HEAD}\n{writer.tables()}"
    return "\n\n".join([head, *body, writer.reader(), _PLAYER, _CONTROLLER, TAIL])
