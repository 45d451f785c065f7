"""Going on from a program, with every kind of search."""

import signal

import numpy as np
import pytest

import evolver
from evolver import EvolverError
from evolver.genomes.fixed import Fixed, Template
from tests.evolver.search.stand_ins import Balance, Bet, Imitate, Lock, Recall, limited
from tests.evolver.studies.rigs import Inline

ANT, GARBAGE = "SantaFe-v0", "GarbageCollection-v0"
WEAK_ANT = "(if-food-ahead move (progn4 left left left (progn2 left move)))"
SMALL = {"population": 40, "generations": 6}
NETWORK = "(network (for 5 a) (a (if-food-ahead b c)) (b (move a)) (c (left a)))"
MACHINE = "(state-machine (a (if-food-ahead (move a) (right b))) (b (move a)))"
LARGE_MACHINE = f"(state-machine {' '.join(f'(s{n} (move s{(n + 1) % 49}))' for n in range(49))})"
IMITATE = limited(Imitate, 8)
ROUGH = "(clip (+ (* 20 (- obs0 38)) 21))"
BEST_BET = "(if (< obs0 17) act1 act0)"


def mean(policy, env, seeds=range(500, 700)):
    if isinstance(policy, str):
        policy = evolver.parse(policy, env)
    return evolver.evaluate(policy, env, seeds).mean


def keeps(tree, marked):
    """The obvious reading of the promise: a fixed subtree and the nodes above it are in place."""
    if isinstance(marked, Fixed):
        return tree == marked
    if not any(isinstance(node, Fixed) for node in marked.walk()):
        return True
    return tree.name == marked.name and all(map(keeps, tree.children, marked.children))


@pytest.mark.parametrize("method", [None, "gp", "koza", "gp-cn", "gp-cn-il-cp-e", "values"])
def test_kozas_ant_is_never_lost(method):
    small = {} if method in (None, "values") else {"population": 300}
    run = evolver.evolve(ANT, method, start="scripted", generations=1, **small)
    assert run.score == mean(run.best, ANT, [0]) >= mean(evolver.load("scripted", ANT), ANT, [0])


@pytest.mark.parametrize(
    ("start", "method", "settings"),
    [
        (WEAK_ANT, "gp", SMALL),
        (WEAK_ANT, "frontier", {"generations": 10}),
        (f"(cycle (for 50 {WEAK_ANT}) (for 7 move))", "frontier", {"generations": 10}),
        (f"(cycle (for 50 {WEAK_ANT}) (for 7 move) (for 1 left))", "gp-cn", SMALL),
        (NETWORK, "gnp-cn", {"population": 100, "generations": 20}),
        (MACHINE, "frontier", {"generations": 10}),
    ],
)
def test_a_weak_start_is_improved(start, method, settings):
    run = evolver.evolve(ANT, method, start=start, **settings)
    before = mean(start, ANT, [0])
    assert run.history["best"][0] >= before
    assert mean(run.best, ANT, [0]) == run.score > before and not run.is_start


def test_the_starts_language_picks_the_default_method():
    tree = "(if (< pole-angular-velocity 0) act0 act1)"
    assert evolver.evolve(ANT, start=NETWORK, **SMALL).method == "gnp-cn"
    assert evolver.evolve("CartPole-v1", start=tree, generations=2).method == "frontier"


@pytest.mark.parametrize("method", ["linear", "formulas"])
def test_a_rough_formula_is_tuned(method):
    run = evolver.evolve(IMITATE, method, start=ROUGH, generations=40)
    assert run.history["best"][0] == pytest.approx(10 * mean(ROUGH, IMITATE, range(10)))
    assert mean(ROUGH, IMITATE) < 0 and mean(run.best, IMITATE) > 7


def test_linear_takes_over_the_very_policy():
    text = "(argmax (* 0.5 obs0) (- (/ (* (- prev_obs0 obs0) 40) 2) (+ obs0 0.01)))"
    search = evolver.make_search(env := limited(Balance, 30), "linear", start=text)
    while not search.tell([1.0] * len(search.ask().cases)):
        pass
    own, given = search.policies.program(search.kept_weights, False), evolver.parse(text, env)
    seen = np.random.default_rng(0).uniform(-0.1, 0.1, (200, 1))
    assert [own.act(x) for x in seen] == [given.act(x) for x in seen]


def test_a_start_may_have_tests_and_earlier_inputs_that_no_search_makes():
    env, start = limited(Recall, 12, delay=3), "(prev3-obs0 act0 act1 act2 act2)"
    run = evolver.evolve(env, "gp", start=start, **SMALL)
    assert mean(run.best, env) == 9
    env, start = limited(Balance, 60), "(argmax 0 (min 9 (- (* 9 prev_obs0) (* 10 obs0))))"
    assert mean(evolver.evolve(env, start=start, generations=3).best, env) == 60


def test_a_champion_that_only_fits_its_own_seeds_gives_way_to_the_start():
    env, start = limited(Bet, 1), "(if (< obs0 16) act1 act0)"
    for seed in range(3):
        run = evolver.evolve(env, "gp", seed, start=start, cases=20, parsimony=0.5, **SMALL)
        assert mean(run.best, env) >= mean(start, env)
        assert run.score == pytest.approx(20 * mean(run.best, env, range(20)))


def test_ctrl_c_does_not_leave_a_champion_that_only_fits_its_own_seed(tmp_path):
    """On its one training seed, a single action does as well as the start, and is smaller."""

    def interrupt(news):
        if news.generation:
            signal.raise_signal(signal.SIGINT)

    env, settings = limited(Bet, 1), {"start": BEST_BET, "cases": 1, "population": 40}
    with pytest.raises(KeyboardInterrupt) as caught:
        evolver.evolve(env, "gp", out=tmp_path, progress=interrupt, **settings)
    for run in caught.value.runs[0], evolver.load_run(tmp_path, env):
        assert run.generations and run.is_start and not run.stopped
        assert (str(run.best), run.score) == (BEST_BET, mean(BEST_BET, env, [0]))


@pytest.mark.parametrize("method", ["gp", "gp-cn", "values"])
def test_the_result_of_an_unfinished_first_generation_is_the_start(method):
    env, budget = limited(Bet, 1), 7 if method == "values" else 204
    run = evolver.evolve(env, method, start=BEST_BET, max_episodes=budget)
    assert (run.generations, str(run.best.simplified())) == (0, BEST_BET)
    if method != "values":
        assert run.score_episodes == 10
        assert run.mean == pytest.approx(mean(BEST_BET, env, range(10)))


@pytest.mark.parametrize(
    ("env", "start", "method", "settings"),
    [
        (ANT, "(if-food-ahead (fixed (progn2 move move)) left)", None, {"generations": 30}),
        (
            ANT,
            "(progn2 (fixed (progn2 left right)) left)",
            "gp-cn-cp",
            {"population": 200, "generations": 8},
        ),
        (IMITATE, "(clip (+ (fixed (* 29.98765 (- obs0 38))) 20))", None, {"generations": 25}),
        (limited(Lock, 12), f"(obs0 act2 (fixed act0) {'act0 ' * 11})", None, {"generations": 60}),
    ],
)
def test_fixed_parts_stay_while_the_rest_improves(env, start, method, settings):
    run, (marked,) = (
        evolver.evolve(env, method, start=start, **settings),
        (evolver.parse(start, env).program.trees),
    )
    assert all(keeps(tree, marked) for tree in run.best.program.trees)
    assert mean(run.best, env) >= mean(start, env) + 0.5 * (env in (ANT, IMITATE))


def test_a_template_matches_as_the_obvious_rule_does():
    start = evolver.parse("(if-food-ahead (progn2 (fixed move) left) left)", ANT)
    search = evolver.make_search(ANT, "gp", population=3000, max_first_depth=2)
    fits = Template(search.language, start.program.trees).fits(search.forest, search.unscored)
    trees = (search.forest.tree(root) for root in search.unscored[:, 0, 0])
    assert fits.tolist() == [keeps(tree, start.program.trees[0]) for tree in trees]
    assert 0 < fits.sum() < 3000


def test_a_team_keeps_a_fixed_player():
    env = "GridSoccer-v0"
    scripted = evolver.load("scripted", env)
    keeper, *others = scripted.program.trees
    start = f"(team (fixed {keeper}) {' '.join(map(str, others))})"
    run = evolver.evolve(env, start=start, population=60, generations=3, test_cases=10)
    assert run.best.program.trees[0] == keeper


def test_a_team_that_self_play_does_not_beat_is_reported_as_the_start(evolver_cli):
    env, small = "GridSoccer-v0", ("--generations", 1, "--set", "population=32", "--out", "run")
    out = evolver_cli("run", env, "--method", "coevolve", "--start", "scripted", *small).out
    assert (
        evolver.load_run("run").best.program == evolver.load("scripted", env).simplified().program
    )
    assert "Nothing has beaten the start" in out and "own teams" not in out


def test_every_way_to_name_a_start_gives_the_same_run(tmp_path):
    first = evolver.evolve(ANT, "gp", out=tmp_path / "first", action_names="go,r,l", **SMALL)
    (tmp_path / "a (copy).lisp").write_text(first.text)
    starts = first, first.best, first.text, first.folder, str(tmp_path / "a (copy).lisp")
    runs = [evolver.evolve(ANT, "gp", 1, start=start, **SMALL) for start in starts]
    assert len({run.text for run in runs}) == 1 and runs[0].score >= first.score
    assert "action_names: go r l" in runs[0].text
    small = evolver.evolve(ANT, "gp", start=first.front[0], **SMALL)
    assert small.settings["start"] == first.front[0].policy.text


def test_a_study_and_a_resumed_run_take_a_start_in_the_same_ways(tmp_path):
    (file := tmp_path / "ant.lisp").write_text(WEAK_ANT)
    alone = evolver.evolve(ANT, "gp", start=file, out=tmp_path / "alone", **SMALL)
    assert evolver.resume(alone.folder, start=str(file)).text == alone.text
    with pytest.raises(EvolverError, match="cannot change start"):
        evolver.resume(alone.folder, start="scripted")
    starts = {"file": str(file), "scripted": "scripted", "run": alone}
    methods = [{"label": k, "method": "gp", "settings": {"start": v}} for k, v in starts.items()]
    design = {"environments": [{"id": ANT}], "methods": methods, "seeds": 1, "settings": SMALL}
    for _ in range(2):  # the second time it finds its runs made
        assert not evolver.study(design, tmp_path / "study", executor=Inline()).failures
    made = {k: evolver.load_run(*tmp_path.glob(f"study/*/{k}/seed-0")) for k in starts}
    assert made["file"].text == alone.text
    assert made["run"].settings["start"] == alone.text.strip()
    assert made["scripted"].mean >= mean(evolver.load("scripted", ANT), ANT, [0])


@pytest.mark.parametrize(
    ("env", "start"), [(ANT, "(if-food-ahead (fixed move) left)"), (ANT, MACHINE), (IMITATE, ROUGH)]
)
def test_a_run_from_a_start_resumes_as_if_it_had_not_stopped(env, start, tmp_path):
    settings = {"start": start, "stop_at_goal": False}
    evolver.evolve(env, out=tmp_path, generations=3, **settings)
    resumed, whole = (
        evolver.resume(tmp_path, env, generations=8),
        evolver.evolve(env, generations=8, **settings),
    )
    assert (resumed.text, resumed.episodes) == (whole.text, whole.episodes)
    assert resumed.files["contenders.json"] == (tmp_path / "contenders.json").read_bytes()


@pytest.mark.parametrize(
    ("env", "method", "settings", "cause"),
    [
        (ANT, None, {"start": "(if-food-ahead move lft)"}, "start: line 1, column 21.*left"),
        (ANT, None, {"start": "runs/none.lisp"}, "none.lisp"),
        (ANT, None, {"start": "random"}, "distill"),
        (ANT, None, {"start": "model.zip+none"}, "distill"),
        (ANT, None, {"start": 3}, "takes a program"),
        (ANT, "gp", {"start": NETWORK}, "cannot go on from .* network"),
        (ANT, "gnp-cn", {"start": "move"}, "it evolves networks"),
        (ANT, None, {"start": "(cycle (for 1 move) (for 1 left) (for 1 move))"}, "gp-cn takes"),
        (ANT, "gp", {"start": WEAK_ANT, "max_depth": 2}, "needs a max_depth of 3"),
        (ANT, "values", {"start": "(progn2 (fixed move) left)"}, "keeps no part fixed"),
        (ANT, None, {"start": "(state-machine (a (fixed (move a))))"}, "inside a tree"),
        (ANT, None, {"start": LARGE_MACHINE}, "it takes 48 states"),
        (ANT, None, {"start": "; action_names: a b c\na", "action_names": "c,b,a"}, "its own act"),
        (IMITATE, "linear", {"start": "(clip (* obs0 obs1))"}, "weighted sums"),
    ],
)
def test_a_start_that_cannot_be_used_is_refused(env, method, settings, cause, tmp_path):
    with pytest.raises(EvolverError, match=cause):
        evolver.evolve(env, method, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
