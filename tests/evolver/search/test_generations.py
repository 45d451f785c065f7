"""What one generation makes of the last, seen through ask and tell."""

from collections import Counter

import numpy as np
import pytest

import evolver
from evolver import EvolverError, Tree
from evolver.genomes.simplify import simplify
from evolver.problems.episodes import Episodes
from tests.evolver.samples import program_of
from tests.evolver.small_runs import SEARCHES, small_search

GARBAGE = "GarbageCollection-v0"
OPERATORS = ("crossover", "node_mutation", "subtree_mutation", "inversion")
COPYING = dict.fromkeys(OPERATORS, 0.0)


def asked(search):
    request = search.ask()
    return [program_of(request.forest, genome) for genome in request.genomes]


def two_generations(method, population=200, **settings):
    """The first and the second, where the later a program is listed the better it scores."""
    search = evolver.make_search(GARBAGE, method, population=population, cases=1, **settings)
    first = asked(search)
    search.tell(np.arange(population) - population)
    return first, asked(search)


def test_elites_pass_on_unchanged_and_their_p_is_left_alone():
    first, second = two_generations("gp-cn-e", elites=3, periods={"mutation": 1.0})
    assert {program.periods for program in first} == {(125, 125)}
    assert second[:3] == first[:-4:-1]
    moves = {period - 125 for program in second[3:] for period in program.periods}
    assert moves == set(range(-12, 13))


@pytest.mark.parametrize(
    ("method", "settings", "new"), [("gp-cn-cp", {}, 50), ("gp-cn", {"newcomers": 0.1}, 20)]
)
def test_a_share_is_made_from_nothing_and_inherits_its_p(method, settings, new):
    first, second = two_generations(method, **COPYING, **settings)
    assert len(second) == 200
    assert sum(program not in first for program in second) == new
    assert {program.periods for program in second} == {(125, 125)}


def test_uniform_growth_draws_from_five_sensors_and_four_actions_alike():
    search = evolver.make_search(GARBAGE, "gp", branching="uniform", max_first_depth=2)
    below_root = [child for program in asked(search) for child in program.trees[0].children]
    assert np.mean([bool(child.children) for child in below_root]) == pytest.approx(5 / 9, abs=0.03)


@pytest.mark.parametrize("only_the_best", [{"elite": 0.005}, {"threshold": -1}])
def test_tables_count_only_the_elite(only_the_best):
    first, second = two_generations("gp-cn-cp", tables={"share": 0.9, **only_the_best}, **COPYING)
    roots = [[tree.name for tree in program.trees] for program in (first[-1], *second)]
    assert 180 < roots[1:].count(roots[0]) < 190


@pytest.mark.parametrize(("method", "new"), [("gp-cn-il", 10), ("gp-cn-il-cp", 35)])
def test_islands_breed_apart_after_migrating(method, new):
    diversity = {**COPYING, "migration": 20}
    first, second = two_generations(method, **COPYING, tournament=1, diversity=diversity)
    performance = [first.index(program) for program in second[:100]]
    diverse = [first.index(program) for program in second[100:] if program in first]
    assert performance[0] == 199  # the elite, which has just migrated
    assert set(performance) <= {*range(20, 100), *range(180, 200)}
    assert set(diverse) <= {*range(120, 200), *range(80, 100)}
    assert min(diverse) < 100 < max(performance[1:])
    assert len(diverse) == 100 - new


def test_steady_state_replaces_the_worst_a_few_at_a_time():
    search = evolver.make_search(
        GARBAGE, "gp", population=10, cases=1, replacement="steady-state", offspring=5
    )
    assert search.tell([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])[:2] == (9, 4.5)
    assert search.tell([7, 7, 7, 7, 7]) is None
    assert search.tell([0, 0, 0, 0, 0])[:2] == (9, (9 + 8 + 7 + 7 + 7) / 10)


def test_parsimony_favours_small_programs_and_leaves_scores_alone():
    search = evolver.make_search(GARBAGE, "gp", cases=1, parsimony=0.01, **COPYING)
    before = [program.size for program in asked(search)]
    assert search.tell(np.ones(300)).best == search.score == 1
    assert asked(search)[0].size == min(before) == search.best.size
    assert np.mean([program.size for program in asked(search)]) < 0.6 * np.mean(before)


@pytest.mark.parametrize(
    ("env_id", "kinds", "period"),
    [(GARBAGE, [2] * 9, 25), ("SantaFe-v0", [5, 5, 4, 4], 40)],
)
def test_a_network_has_the_papers_nodes(env_id, kinds, period):
    network = asked(evolver.make_search(env_id, "gnp-cn"))[0]
    assert network.periods == (0,) * 18 + (period,) * 10
    assert list(Counter(node.name for node in network.trees[:18]).values()) == kinds


def test_network_mutation_rewires_edges_but_no_kind_or_control_node():
    first, second = two_generations("gnp-cn", crossover=0.0, mutation=0.2, elites=0)
    parents = {program.trees[18:]: program for program in first}
    rewired = []
    for child in second:
        for old, new in zip(parents[child.trees[18:]].trees[:18], child.trees, strict=False):
            assert old.name == new.name
            rewired += [a != b for a, b in zip(old.children, new.children, strict=True)]
    assert np.mean(rewired) == pytest.approx(0.2 * 17 / 18, abs=0.012)


def test_network_crossover_swaps_same_numbered_nodes_but_no_control_node():
    first, second = two_generations("gnp-cn", mutation=0.0, elites=0)
    parents = {program.trees[18:]: program for program in first}
    swapped = []
    for pair in zip(second[::2], second[1::2], strict=True):
        mother, father = (parents[child.trees[18:]].trees for child in pair)
        for node in range(18):
            old, new = (mother[node], father[node]), tuple(child.trees[node] for child in pair)
            assert new in (old, old[::-1])
            swapped += [new != old] * (old[0] != old[1])
    assert np.mean(swapped) == pytest.approx(0.1, abs=0.025)


def test_a_users_selection_picks_the_parents():
    def worst(fitness, count, rng):
        return [fitness.argmin()] * count

    first, second = two_generations("gp", selection=worst, **COPYING)
    assert second == [first[-1]] + [first[0]] * 199


@pytest.mark.parametrize(("max_depth", "applied"), [(2, True), (1, False)])
def test_a_users_variation_makes_the_children_within_the_caps(max_depth, applied):
    made = Tree("progn2", (Tree("move"), Tree("progn2", (Tree("left"), Tree("stay")))))
    _, second = two_generations("gp", variation=lambda *_: made, max_depth=max_depth)
    assert {program.trees[0] == made for program in second[1:]} == {applied}


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        ({"selection": lambda fitness, count, rng: [len(fitness)] * count}, "indices below 200"),
        ({"selection": lambda fitness, count, rng: [0]}, "must return 200 indices"),
        ({"variation": lambda *_: "move"}, "must return a Tree"),
        ({"variation": lambda *_: Tree("jump")}, "unknown name 'jump'"),
        ({"variation": lambda *_: Tree("carrying")}, "takes 3 children"),
    ],
)
def test_a_faulty_operator_is_named(operator, message):
    with pytest.raises(EvolverError, match=message):
        two_generations("gp", **operator)


@pytest.mark.parametrize("name", sorted(SEARCHES.keys() - {"values"}))  # which learns from steps
def test_ask_and_tell_equal_evolve(name):
    settings = small_search(name, generations=3)
    run, search = evolver.evolve(GARBAGE, **settings), evolver.make_search(GARBAGE, **settings)
    scorer = Episodes(run.task, cache=False)
    with pytest.raises(EvolverError, match="finite numbers"):
        search.tell(np.full(len(search.ask().cases), np.nan))
    while search.generation < 3:
        search.tell(scorer.score([search.ask()])[0].returns)
    assert (search.score, search.candidates) == (run.score, run.candidates)
    assert simplify(search.best.program) == run.best.program
