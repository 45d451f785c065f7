"""What distillation finds, where the best program is known."""

import numpy as np
import pytest
from gymnasium import spaces

import evolver
from tests.evolver.distillation.worlds import LENGTH, SORTING, quiz, sorting_rule

UNIT = spaces.Box(-1, 1, (3,))


def test_a_rule_comes_back_as_its_smallest_tree():
    run = evolver.distill(SORTING, sorting_rule)
    assert (run.size, run.unseen, run.teacher_unseen, run.stopped) == (5, LENGTH, LENGTH, "goal")
    for seen in np.ndindex(6, 5, 4):
        assert run.best.act(np.array(seen)) == sorting_rule(seen)
    assert run.front[-1].size == 5


def test_choices_that_do_not_matter_are_not_copied():
    def teacher(seen):
        return 0 if seen[0] < 2 else 1 + int(seen[1] + seen[2]) % 2

    env = quiz(
        SORTING.make().observation_space, spaces.Discrete(3), lambda s, a, _: (a == 0) == (s[0] < 2)
    )
    run = evolver.distill(env, teacher)
    assert (run.size, run.unseen) == (3, LENGTH)


def test_a_program_can_beat_its_teacher():
    run = evolver.distill(SORTING, lambda seen: sorting_rule(seen) % 2, goal=0.95 * LENGTH)
    assert run.teacher_unseen < 0.9 * LENGTH
    assert run.unseen > 0.95 * LENGTH


def test_a_teacher_that_counts_becomes_a_machine():
    class Waltz:
        def reset(self):
            self.beat = -1

        def act(self, _):
            self.beat += 1
            return int(self.beat % 3 == 2)

    def pay(_, action, before):
        return action == (len(before) % 3 == 2)

    run = evolver.distill(quiz(spaces.MultiDiscrete([2]), spaces.Discrete(2), pay), Waltz())
    assert (run.best.program.combine, len(run.best.program.trees)) == ("state-machine", 3)
    assert run.unseen == LENGTH


def test_a_box_action_gets_a_formula_of_only_the_inputs_that_matter():
    def wanted(seen):
        return np.clip([2 * seen[1]], -1, 1)

    env = quiz(UNIT, spaces.Box(-1, 1, (1,)), lambda s, a, _: 1 - abs(a - wanted(s))[0])
    run = evolver.distill(env, wanted, goal=0.97 * LENGTH, generations=10)
    (formula,) = run.best.formulas.values()
    assert ("obs0" in formula, "obs1" in formula, "obs2" in formula) == (False, True, False)
    assert run.unseen > 0.97 * LENGTH


@pytest.mark.parametrize(
    ("actions", "wanted"),
    [
        (spaces.Discrete(2, start=5), lambda s: 5 + int(s[0] > s[2])),
        (spaces.MultiBinary(2), lambda s: np.array([s[0] > 0, s[1] < s[2]], np.int8)),
        (spaces.MultiDiscrete([3, 2]), lambda s: np.array([s.argmax(), s[0] > 0])),
        (
            spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 4, (1,))]),
            lambda s: (int(s[0] > 0), np.float32([2 + s[1]])),
        ),
    ],
)
def test_any_action_space_can_be_fitted(actions, wanted):
    def pay(seen, action, _):
        return np.allclose(*(spaces.flatten(actions, a) for a in (action, wanted(seen))), atol=0.1)

    run = evolver.distill(quiz(UNIT, actions, pay), wanted, generations=10)
    assert run.unseen > 0.9 * LENGTH


def test_a_mask_is_left_to_do_its_own_work():
    """Only the right action is allowed, so a program needs no test."""

    def mask(seen):
        return np.int8(np.arange(3) == sorting_rule(seen))

    one = SORTING.make()
    env = quiz(one.observation_space, one.action_space, lambda s, a, _: a == sorting_rule(s), mask)
    run = evolver.distill(env, sorting_rule, generations=12)
    assert (run.size, run.unseen) == (1, LENGTH)
