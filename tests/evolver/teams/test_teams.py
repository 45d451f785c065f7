"""Teams: their text, their scorer against plain loops, the two searches and the commands."""

import copy
import itertools
import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import MultiDiscrete
from PIL import Image

import evolver
from evolver import EvolverError, Tree
from evolver.languages.teams.language import Team
from evolver.problems.episodes import Episodes
from evolver.problems.matches import Match
from evolver.problems.task import FIRST_UNSEEN_SEED, Task
from tests.evolver.samples import genome_of, program_of
from tests.evolver.small_runs import read_arrays, result, write_arrays

SOCCER = "GridSoccer-v0"
SHORT = {"max_episode_steps": 40, "pass_weight": 0.25, "possession_weight": 0.01}
SMALL = {"population": 17, "division_size": 8, "cases": 4, "final_cases": 6, "test_cases": 5}
CHASER = "(ball (if-goal-near shoot to-goal) to-ball to-ball to-ball to-ball)"

each_method = pytest.mark.parametrize("method", ["team", "coevolve"])
each_kind = pytest.mark.parametrize("team", ["homogeneous", "heterogeneous"])


class Relay(gym.Env):
    """Each of two runners a side scores by naming the colour that it is shown, plus its number."""

    def __init__(self, both=False):
        runners = 4 if both else 2
        self.metadata = {"players": 2, "sides": 1 + both, "two_sided_kwargs": {"both": True}}
        self.observation_space = MultiDiscrete([3] * runners)
        self.action_space = MultiDiscrete([3] * runners)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(), {}

    def show(self):
        self.colours = self.np_random.integers(3, size=self.action_space.shape)
        return self.colours

    def step(self, actions):
        right = actions == (self.colours + np.arange(len(actions)) % 2) % 3
        return self.show(), float(right[:2].sum() - right[2:].sum()), False, False, {}


def play(env, seed, *teams):
    """A plain episode, in which each player's own controller sees its own sensors."""
    members = [
        member
        for team in teams
        for member in evolver.Controller(team.program, team.language).members
    ]
    (observation, _), total, over = env.reset(seed=seed), 0.0, False
    while not over:
        shares = np.split(observation, len(members))
        actions = [member.act(seen) for member, seen in zip(members, shares, strict=True)]
        observation, reward, terminated, truncated, _ = env.step(actions)
        total, over = total + reward, terminated or truncated
    return total


def scored(search, cache=True):
    scorer = Episodes(search.problem.task, cache)
    return lambda: scorer.score([search.ask()])[0]


@pytest.mark.parametrize(
    "text",
    [
        CHASER,
        f"(team to-own-goal {CHASER} (progn2 to-ball shoot))",
        "(cycle (for 3 to-ball) (for 2 shoot))",
    ],
)
def test_a_team_prints_as_it_was_read_and_acts_as_it_is_scored(text):
    team, env = evolver.parse(text, SOCCER), gym.make(SOCCER, **SHORT)
    assert str(team) == text
    expected = [play(env, seed, team) for seed in range(4)]
    assert evolver.evaluate(team, SOCCER, range(4), SHORT).returns.tolist() == expected
    for seed, wanted in enumerate(expected):
        team.reset()
        observation, total = env.reset(seed=seed)[0], 0.0
        for _ in range(40):
            observation, reward, *_ = env.step(team.act(observation))
            total += reward
        assert total == wanted


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        ("(team shoot pass)", {}, "this team has 2 players, and the environment 3"),
        ("(team)", {"players": 5}, "this team has 0 players, and the environment 5"),
        ("(team shoot pass (team pass pass pass))", {}, "column 19: unknown name 'team'"),
        ("shoot", {"history": 1}, "with a history"),
        ("shoot", {"obs_type": "full"}, "view of the field"),
        ("shoot", {"opponent": None}, "name the one-sided form"),
    ],
)
def test_what_is_no_team_is_refused(text, keywords, message):
    with pytest.raises(EvolverError, match=message):
        evolver.parse(text, SOCCER, keywords)


def test_a_team_checks_its_program_and_its_observations():
    team = evolver.parse(CHASER, SOCCER)
    with pytest.raises(EvolverError, match="has 1 player, and the environment 3"):
        evolver.Controller(Team((Tree("pass"),)), Task.of(SOCCER).languages[0])
    with pytest.raises(EvolverError, match="outside"):
        team.act(np.zeros(66, int))
    with pytest.raises(EvolverError, match="outside"):
        team.act(np.full(33, 7))


@pytest.mark.parametrize("players", [1, 2, 3, 5, 11])
def test_the_scripted_team_is_the_environments_competent_one(players):
    task = Task.of(SOCCER, {"players": players})
    chaser, competent = evolver.parse(CHASER, task), evolver.load("scripted", task)
    for name, rival in (("competent", competent), ("chaser", chaser)):
        built_in = evolver.evaluate(competent, task, range(30), {"opponent": name})
        match = evolver.play_matches(competent, rival, task, range(30))
        assert match.returns.tolist() == built_in.returns.tolist()
        assert len(set(match.returns)) > 2


def test_matches_between_kinds_of_team_equal_plain_ones():
    texts = [CHASER, f"(team block {CHASER} to-ball)", "(cycle (for 9 to-ball) (for 2 shoot))"]
    teams = [evolver.parse(text, SOCCER) for text in texts]
    env = gym.make(SOCCER, opponent=None, **SHORT)
    for first, second in itertools.permutations(teams, 2):
        returns = evolver.play_matches(first, second, SOCCER, range(5), SHORT).returns.tolist()
        assert returns == [play(env, seed, first, second) for seed in range(5)]
        stepwise = Match(first, second, Task.of(SOCCER, SHORT))
        assert returns == evolver.evaluate(stepwise, stepwise.task, range(5)).returns.tolist()


@each_method
@each_kind
def test_the_scorer_equals_plain_matches(method, team):
    search = evolver.make_search(SOCCER, method, env_kwargs=SHORT, team=team, progn=True, **SMALL)
    score = scored(search)
    for _ in range(5):
        search.tell(score().returns)
    request, outcome = search.ask(), score()
    env = gym.make(SOCCER, **SHORT, **({"opponent": None} if method == "coevolve" else {}))
    rivals = [[rival] for rival in request.other_sides()] or [[]] * len(request.cases)
    pairs = zip(request.pairs(), rivals, strict=True)
    assert outcome.returns.tolist() == [play(env, s, own, *other) for (own, s), other in pairs]
    assert len(set(outcome.returns)) > 2


@each_method
@each_kind
def test_a_seed_fixes_a_run_however_it_is_played(method, team, tmp_path):
    settings = {"env_kwargs": SHORT, "team": team, "generations": 5, **SMALL}
    whole = evolver.evolve(SOCCER, method, 3, **settings)
    assert whole.best.program.combine == ("team" if team == "heterogeneous" else "tree")
    assert whole.episodes <= 5 * (17 * 4 + 2 * 2 * 6)
    uncached = evolver.evolve(SOCCER, method, 3, cache=False, **settings)
    assert whole.simulated < uncached.simulated == uncached.episodes
    together = evolver.evolve_many(SOCCER, [2, 3], method, **settings)
    evolver.evolve(SOCCER, method, 3, out=tmp_path / "run", **(settings | {"generations": 2}))
    resumed = evolver.resume(tmp_path / "run", generations=5)
    assert result(whole) == result(uncached) == result(together[1]) == result(resumed)
    assert result(whole) != result(together[0])


@each_method
def test_a_search_can_be_stored_in_any_generation(method):
    def new():
        settings = {"team": "heterogeneous", "env_kwargs": SHORT, **SMALL}
        return evolver.make_search(SOCCER, method, **settings)

    steady, stored = new(), new()
    for _ in range(7):
        stored.tell(scored(stored)().returns)  # its league, which is then played again
        state, stored = copy.deepcopy(stored.state()), new()
        stored.restore(state)
        for _ in ("league", "final"):
            assert steady.tell(scored(steady)().returns) == stored.tell(scored(stored)().returns)
    assert str(steady.best) == str(stored.best)


@pytest.mark.parametrize("name", ["scores", "hall", "unscored"])
def test_a_damaged_checkpoint_is_refused(name, tmp_path):
    evolver.evolve(SOCCER, "coevolve", env_kwargs=SHORT, generations=2, out=tmp_path, **SMALL)
    state = dict(read_arrays(tmp_path / "checkpoint.npz"))
    damage = {"hall": state["hall"] + 10**6}
    write_arrays(tmp_path / "checkpoint.npz", state | {name: damage.get(name, state[name][1:])})
    with pytest.raises(EvolverError, match="damaged"):
        evolver.resume(tmp_path, generations=3)


def test_a_league_is_within_a_division_a_final_is_open_and_no_rival_is_scripted(monkeypatch):
    made, make_native = [], Task.make_native
    monkeypatch.setattr(
        Task, "make_native", lambda t, n: made.append(t.kwargs) or make_native(t, n)
    )
    search = evolver.make_search(
        SOCCER, "coevolve", env_kwargs=SHORT, hall=3, hall_share=0.5, **SMALL
    )
    score, seeds, holders, strangers = scored(search), [], [[], []], 0
    divisions = [range(9), range(9, 17)]

    def texts(genomes):
        return [str(program_of(search.forest, genome)) for genome in genomes]

    for _ in range(6):
        league = search.ask()
        teams, rivals = texts(league.genomes), np.array(texts(league.rivals.genomes))
        for rows, past in zip(divisions, holders, strict=True):
            for row in rows:
                met, famous = rivals[league.rivals.rows[league.rows == row]], 2 if past else 0
                assert len(met) == 4
                assert set(met[:famous]) <= set(past[-3:])
                assert set(met[famous:]) <= {teams[mate] for mate in rows}
        search.tell(score().returns)

        final, returns = search.ask(), score().returns
        assert set(texts(final.rivals.genomes)) <= set(teams)
        strangers += all(
            set(texts(final.rivals.genomes)) - {teams[row] for row in rows} for rows in divisions
        )
        played = {row: sorted(returns[final.rows == row]) for row in final.rows.tolist()}
        means = {row: np.mean(six[:2]) for row, six in played.items()}  # of the worst third
        for rows, past in zip(divisions, holders, strict=True):
            assert not past or (teams[rows[0]] == past[-1] and rows[0] in means)
            past.append(teams[max((row for row in rows if row in means), key=means.get)])
        search.tell(returns)
        winner = max(means, key=means.get)
        assert str(search.best) == teams[winner]
        assert search.score == pytest.approx(4 * np.mean(played[winner]))
        seeds += [*league.cases[:4], *final.cases[:6]]
    assert strangers > 3
    assert len(set(seeds)) == len(seeds)
    assert max(seeds) < FIRST_UNSEEN_SEED
    assert {keywords["opponent"] for keywords in made} == {None}


@pytest.mark.parametrize("operator", ["crossover", "player_swap"])
def test_players_mate_only_with_players_of_their_number(operator):
    rates = dict.fromkeys(["crossover", "player_swap", "node_mutation", "subtree_mutation"], 0.0)
    settings = SMALL | rates | {operator: 1.0, "inversion": 0.0, "tournament": 1, "elites": 0}
    search = evolver.make_search(SOCCER, "team", team="heterogeneous", **settings)
    leaves = [("to-ball", "to-home"), ("to-goal", "block"), ("pass", "shoot")]
    for row in range(17):
        trees = tuple(Tree("if-coin", (Tree(pair[row % 2]),) * 2) for pair in leaves)
        search.unscored[row] = genome_of(search.forest, Team(trees))
    for _ in range(8):
        search.tell(np.zeros(len(search.ask().cases)))
    teams = [program_of(search.forest, genome) for genome in search.unscored]
    assert len(set(teams)) > 2
    for team in teams:
        for tree, pair in zip(team.trees, leaves, strict=True):
            assert {node.name for node in tree.walk()} <= {"if-coin", *pair}


@each_method
def test_divisions_never_mate(method):
    rates = {"node_mutation": 0.0, "subtree_mutation": 0.0, "crossover": 1.0, "player_swap": 1.0}
    search = evolver.make_search(SOCCER, method, **SMALL, **rates)
    for row in range(17):
        tree = Tree("if-coin", (Tree("pass" if row < 9 else "shoot"),) * 2)
        search.unscored[row] = genome_of(search.forest, Team((tree,) * 3))
    for _ in range(8):
        search.tell(-search.ask().rows.astype(float))  # the first division is always better
    passes = ["pass" in str(program_of(search.forest, genome)) for genome in search.unscored]
    shoots = ["shoot" in str(program_of(search.forest, genome)) for genome in search.unscored]
    assert passes == [True] * 9 + [False] * 8 == [not each for each in shoots]


@each_method
def test_a_team_evolves_for_anyones_game(method):
    """Runners cannot see their numbers, so only a program for each can be always right."""
    spec = gym.envs.registration.EnvSpec("Relay-v0", Relay, max_episode_steps=4)
    settings = SMALL | {
        "population": 80,
        "division_size": 40,
        "generations": 20,
        "cases": 3,
        "test_cases": 20,
    }
    assert evolver.evolve(spec, method, team="heterogeneous", **settings).unseen == 8
    assert (
        evolver.evolve(spec, method, team="homogeneous", **settings | {"generations": 3}).unseen < 6
    )


def test_self_play_learns_to_beat_the_ball_chasers():
    run = evolver.evolve(SOCCER, "coevolve", population=200, generations=15, test_cases=1)
    assert evolver.evaluate(run.best, SOCCER, range(200), {"opponent": "chaser"}).mean > 1


def test_a_method_that_cannot_apply_says_so():
    with pytest.raises(EvolverError, match="methods for those are: team, coevolve"):
        evolver.evolve(SOCCER, "gp")
    with pytest.raises(EvolverError, match="evolves teams"):
        evolver.evolve("SantaFe-v0", "coevolve")
    with pytest.raises(EvolverError, match="follows from team"):
        evolver.evolve(SOCCER, trees=2)
    with pytest.raises(EvolverError, match="fewer than division_size"):
        evolver.evolve(SOCCER, elites=300)
    with pytest.raises(EvolverError, match="GiB of memory"):
        evolver.make_search(SOCCER, population=200_000, finalists=300, final_cases=100_000)

    def relay(**metadata):
        def make(**keywords):
            env = gym.wrappers.TimeLimit(Relay(), 4)
            env.metadata = {"players": 2, **metadata}
            return env

        return make

    limit = {"env_kwargs": {"max_episode_steps": 4}}
    with pytest.raises(EvolverError, match="no two_sided_kwargs"):
        evolver.evolve(relay(), "coevolve", **limit)
    with pytest.raises(EvolverError, match="twice over"):
        evolver.evolve(relay(two_sided_kwargs={"both": True}), "coevolve", **limit)


def test_the_commands_run_score_show_and_watch_teams(evolver_cli, tmp_path):
    small = [word for pair in SMALL.items() for word in ("--set", "{}={}".format(*pair))]
    small += ["--generations", 2, "--env-arg", "max_episode_steps=12", "--json"]
    first = evolver_cli("run", SOCCER, "--out", "a", "--set", "team=heterogeneous", *small)
    assert "hall_share" in evolver_cli("methods", "coevolve", "--env", SOCCER).out
    assert json.loads(first.out)["method"] == "team"
    assert evolver_cli("run", SOCCER, "--out", "b", "--method", "coevolve", *small).status == 0

    assert evolver_cli("show", "a").out.startswith("(team")
    assert evolver_cli("show", "a", "--save", "a.svg").status == 0
    scores = json.loads(evolver_cli("eval", "a", "--against", "b", "--json").out)
    teams = evolver.load("a"), evolver.load("b")
    env = gym.make(SOCCER, opponent=None, max_episode_steps=12)
    assert scores["returns"] == [play(env, seed, *teams) for seed in scores["seeds"]]
    line = evolver_cli("eval", "scripted", "--env", SOCCER, "--against", "random").out
    assert "100 won, 0 drawn, 0 lost" in line

    for name, policies in {"one": ["a"], "match": ["a", "b"]}.items():
        assert evolver_cli("watch", *policies, "--save", f"{name}.gif").status == 0
    with Image.open(tmp_path / "match.gif") as gif:
        assert gif.n_frames == 13
