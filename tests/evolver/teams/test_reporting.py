"""What commands and reports say of teams, whose scores mean something else than a program's."""

import csv
from pathlib import Path

import pytest

import evolver
from evolver import EvolverError
from tests.evolver.teams.test_teams import SMALL, SOCCER

TINY = [f"--set={key}={value}" for key, value in SMALL.items()]
RUN = ["run", SOCCER, *TINY, "--generations=2", "--env-arg=max_episode_steps=30"]


def test_a_teams_score_is_said_to_be_its_finals(evolver_cli):
    for method, rivals, opponent in [
        ("team", "", ""),
        ("coevolve", " against the run's own teams", " against the environment's opponent"),
    ]:
        out = evolver_cli(*RUN, "--method", method, "--out", method).out
        run = evolver.load_run(method)
        assert (
            f"Mean return {run.score / 4:g} in the final's 6 "
            f"matches{rivals}; {run.unseen:.4g} on 5 unseen seeds{opponent}\n"
        ) in out


def test_runs_of_self_play_are_not_ranked_by_their_scores(evolver_cli):
    assert "The best is seed" in evolver_cli(*RUN, "--runs=2", "--out=all/team").out
    out = evolver_cli(*RUN, "--runs=3", "--method=coevolve", "--out=all/self").out
    assert "none is named the best" in out
    assert "runs average" not in out
    assert "eval all/self/seed-0 --against all/self/seed-2" in out

    def rows(name):
        return list(csv.DictReader(Path(f"all/report/{name}.csv").read_text().splitlines()))

    page = evolver.report("all", animations=False).read_text(encoding="utf-8")
    scored = {row["method"]: (row["training_mean"], row["unseen_mean"]) for row in rows("summary")}
    assert [[bool(each) for each in scored[name]] for name in ("team", "coevolve")] == [
        [True, True],
        [False, True],
    ]
    assert {row["method"] for row in rows("curves")} == {"team"}
    assert [row["measure"] for row in rows("pairwise")] == ["unseen"]
    assert "<strong>coevolve</strong>, seed 0: self-play" in page


def test_a_claim_cannot_rest_on_scores_from_self_play(tmp_path):
    claim = {"environment": SOCCER, "better": "team", "worse": "coevolve"}
    design = {"seeds": 2, "environments": [SOCCER], "methods": ["team", "coevolve"]}
    with pytest.raises(EvolverError, match=r'coevolve are from self-play.*measure = "unseen"'):
        evolver.study(design | {"claims": [claim], "settings": SMALL}, tmp_path, workers=1)


@pytest.mark.parametrize(
    ("argument", "counted"),
    [
        ("players=5", True),
        ("goal_weight=2", True),
        ("goal_weight=-1", False),
        ("possession_weight=0.1", False),
        ("pass_weight=0.1", False),
        ("out_weight=0.1", False),
    ],
)
def test_wins_are_counted_only_where_a_returns_sign_is_the_result(evolver_cli, argument, counted):
    words = ("eval", "scripted", "--env", SOCCER, "--env-arg", argument, "--against", "scripted")
    status, out, _ = evolver_cli(*words, "--episodes=4")
    assert (status, "drawn" in out) == (0, counted)


def test_a_team_of_another_size_is_refused(evolver_cli):
    evolver_cli(*RUN, "--out=three")
    five = ("--env", SOCCER, "--env-arg=players=5")
    for words in (["three"], ["scripted", "--against=three"]):
        (line,) = evolver_cli("eval", *words, *five).errors
        assert line.endswith("this team has 3 players, and the environment 5")


def test_only_settings_that_a_team_can_use_are_offered(evolver_cli):
    (line,) = evolver_cli("run", SOCCER, "--set=hall=5").errors
    assert line.endswith("no setting hall; it is for coevolve")
    useless = {"periods", "diversity", "tables", "replacement", "offspring"}
    listed = {line[:25].strip() for line in evolver_cli("methods", "coevolve").out.splitlines()}
    names = {line.split()[0] for line in listed if line}
    assert {"hall", "tournament"} <= names
    assert not useless & names
    for name in useless:
        (line,) = evolver_cli("run", SOCCER, f"--set={name}x=1").errors
        assert name not in line.partition(";")[2]
    assert " offspring " in evolver_cli("methods", "gp").out
