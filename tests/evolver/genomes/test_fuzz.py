"""Mangled program text is refused in one line, or else it prints back to itself and acts.

For a longer session: `python -m tests.evolver.genomes.test_fuzz SECONDS [SEED]`.
"""

import random
import re
import sys
import time
from collections import Counter

import numpy as np
import pytest
from gymnasium.spaces import Box

import evolver
from evolver import Controller, EvolverError
from evolver.languages.expressions.functions import ARITIES
from evolver.problems.task import Task
from tests.evolver.reference import actions_of
from tests.evolver.samples import KINDS, random_text

ENVS = ("SantaFe-v0", "GarbageCollection-v0", "GridSoccer-v0", "CartPole-v1", "Pendulum-v1")
CHARACTERS = "()();\n\r\t\0\x0c\x1c\x85\xa0\u2028\ufeff\ud800 -_.+eéİ٣²'\"\\#"
NUMBERS = ["0", "-0", "1", "-2.5", ".5", "3.", "+7", "1e308", "1E-320", "007"]
ODD_NUMBERS = ["1e309", "nan", "inf", "1_0", "0x1", "1e", "1000000000", "1000000001", "9" * 5000]
WORDS = [
    "for",
    "cycle",
    "network",
    "state-machine",
    "team",
    "argmax",
    "clip",
    "progn",
    "progn4",
    "n0",
    "node0",
]


def random_formula(rng, inputs, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(rng.choice([inputs, NUMBERS]))
    name = rng.choice(list(ARITIES))
    children = (random_formula(rng, inputs, depth - 1) for _ in range(ARITIES[name]))
    return f"({name} {' '.join(children)})"


def sound_text(rng, language):
    if language.kind == "expressions":
        trees = (random_formula(rng, language.inputs, 3) for _ in language.outputs)
        head = "clip" if isinstance(language.interface.actions, Box) else "argmax"
        return f"({head} {' '.join(trees)})"
    if language.kind == "teams" and rng.random() < 0.6:
        trees = (random_text(rng, language, "tree", 2) for _ in range(language.interface.players))
        return f"(team {' '.join(trees)})"
    return random_text(rng, language, rng.choice(KINDS), 2)


def mangled(rng, text, language):
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        pieces = list(text) if rng.random() < 0.25 else re.findall(r"[()]|[^() ]+ ?| ", text)
        start, how = rng.randrange(len(pieces) + 1), rng.random()
        if how < 0.1:
            pieces[start:] = ["".join(pieces[start:]).upper().replace("-", "_")]
        elif how < 0.11:  # near the limits of depth
            levels, leaf = rng.choice([90, 98, 100, 200, 497, 499, 500, 503]), language.names[0]
            opening = "(abs " if language.kind == "expressions" else f"(progn2 {leaf} "
            pieces[start : start + 1] = [opening * levels, *pieces[start : start + 1], ")" * levels]
        else:
            pool = rng.choice([CHARACTERS, NUMBERS, ODD_NUMBERS, WORDS, language.names, pieces])
            scraps = rng.choices(pool or ["("], k=rng.randint(0, 2))
            gap = rng.choice(["", " ", " "])
            pieces[start : start + rng.randint(0, 2)] = [gap + scrap + gap for scrap in scraps]
        text = "".join(pieces)
    return text


def check(text, task):
    """Returns what became of the text."""
    try:
        controller = evolver.parse(text, task)
    except EvolverError as error:
        assert len(str(error).splitlines()) == 1
        assert len(str(error)) < 1000
        return "refused"
    language, program = controller.language, controller.program
    for printed in (str(controller), controller.text):
        assert str(evolver.parse(printed, task)) == str(controller)
    seen = [task.observation_space.sample() for _ in range(5)]
    try:
        actions = [controller.act(observation) for observation in seen]
    except EvolverError as error:
        assert re.match(r"the formula of \S+ gives (-?inf|nan)", str(error))
        return "overflowed"
    assert all(task.action_space.contains(action) for action in actions)
    simpler = Controller(program.simplified(), language)
    assert np.array_equal([simpler.act(observation) for observation in seen], actions)
    if task.languages[0].kind == "decision trees" and program.size < 300:
        assert actions == actions_of(controller, language, np.reshape(seen, (5, -1)).tolist())
    return "acted"


def fuzz(task, seed, count):
    rng, outcomes = random.Random(seed), Counter()
    task.observation_space.seed(seed)
    for _ in range(count):
        text = mangled(rng, sound_text(rng, task.languages[0]), task.languages[0])
        try:
            outcomes[check(text, task)] += 1
        except Exception as error:
            error.add_note(f"{task.name}, seed {seed}: {text!a:.2000}")
            raise
    return outcomes


@pytest.mark.parametrize("env_id", ENVS)
def test_mangled_text_is_refused_or_prints_back_and_acts(env_id):
    outcomes = fuzz(Task.of(env_id), 0, 600)
    assert outcomes["refused"] > 200
    assert outcomes["acted"] > 40


if __name__ == "__main__":
    seconds, seed = float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1000
    tasks, totals = list(map(Task.of, ENVS)), {env_id: Counter() for env_id in ENVS}
    while time.process_time() < seconds:
        seed += 1
        for task in tasks:
            totals[task.name] += fuzz(task, seed, 200)
    print(*(f"{name}: {dict(counts)}" for name, counts in totals.items()), sep="\n")
