"""Exported C is compiled with every warning as an error, and compared with the controller."""

import ctypes
import random
import shutil
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, OneOf, Tuple

import evolver
from evolver import EvolverError
from evolver.genomes.tree import Tree
from evolver.languages.expressions.functions import ARITIES
from evolver.languages.expressions.language import Formulas
from evolver.languages.expressions.symbols import language_of
from evolver.languages.registry import languages_for, read_controller
from evolver.languages.trees.language import Trees
from evolver.problems.task import Task
from evolver.regression.formula import Formula
from evolver.spaces.interface import Interface
from tests.evolver import samples
from tests.evolver.expressions import test_policies
from tests.evolver.expressions.reference import random_tree
from tests.evolver.genomes import test_export
from tests.evolver.languages import test_derived
from tests.evolver.samples import KINDS, LANGUAGES, controller_of, random_readings, random_text
from tests.evolver.spaces.test_actions import DISCRETE, MIXED, numbers

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

STRICT = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
BAD_OBSERVATION, NOT_FINITE = 1, 2
HOSTILE = [
    *["int", "NAN", "sin", "errno", "math_errhandling", "observation", "a*/b", "/*", "c??/", "d\\"],
    *[
        "é",
        "e",
        "\u202e日本",
        "{0}\x00\ud800",
        "$p",
        "%s",
        "x+y",
        "x=y",
        "7",
        "2x",
        "#if",
        "l" * 99,
    ],
]


def build(folder, sources):
    """Many files as one library, through one run of the compiler."""
    (folder / "all.c").write_text("".join(sources), "ascii")
    command = [*STRICT, "-shared", "-fPIC", "all.c", "-o", "all.so", "-lm"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:3000]
    return ctypes.CDLL(str(folder / "all.so"))


def pointer(array):
    return None if array is None else array.ctypes.data_as(ctypes.c_void_p)


class InC:
    """A compiled controller. Its state starts as rubbish, which `reset` must not rely on."""

    def __init__(self, library, name, controller):
        self._reset, self._act = library[f"{name}_reset"], library[f"{name}_act"]
        interface = controller.language.interface
        self._observations, self._actions = interface.inputs.space, interface.env_actions
        self._state = np.full(1 << 16, 0xAB, np.uint8)

    def reset(self):
        self._reset(pointer(self._state))

    def act(self, observation, mask=None):
        """The action's entries, or the error code."""
        row = np.array(numbers(self._observations, observation), float)
        kind = float if self._actions.has_box else np.long
        action = np.full(self._actions.ranges.shape[1], 77, kind)
        flags = None if mask is None else np.array(mask, np.uint8)
        if error := self._act(*map(pointer, (self._state, row, flags, action))):
            assert (action == 77).all()
            return error
        return numbers(self._actions.space, self._actions.batch(action[None])[0])


def in_c(folder, controllers):
    library = build(folder, [evolver.export(c, "c", f"p{n}") for n, c in enumerate(controllers)])
    return [InC(library, f"p{n}", each) for n, each in enumerate(controllers)]


def assert_act_alike(folder, cases, tolerance=0):
    """`cases` has controllers, each with an episode. It is played in part, whole, and masked."""
    rng = np.random.default_rng(0)
    for twin, (controller, seen) in zip(in_c(folder, [c for c, _ in cases]), cases, strict=True):
        actions = controller.language.interface.env_actions
        for episode, is_masked in ((seen[:7], False), (seen, False), (seen, True)):
            twin.reset()
            controller.reset()
            for observation in episode:
                mask = rng.random(actions.mask_size) < 0.5 if is_masked else None
                try:
                    expected = numbers(actions.space, controller.act(observation, mask))
                except EvolverError as error:
                    assert "the formula of" in str(error)
                    expected = NOT_FINITE
                if tolerance:
                    expected = pytest.approx(expected, rel=tolerance, abs=tolerance)
                assert twin.act(observation, mask) == expected, str(controller)


def sampled(space, steps=20):
    space.seed(0)
    return [space.sample() for _ in range(steps)]


def test_trees_cycles_networks_and_machines(tmp_path):
    rng = random.Random(0)
    cases = [
        (controller_of(random_text(rng, each, kind), each), random_readings(rng, each, 60))
        for each in LANGUAGES.values()
        for kind in KINDS * 6
    ]
    assert_act_alike(tmp_path, cases)


def test_tests_earlier_inputs_and_labelled_arms(tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "random_branch", test_derived.random_branch)
    rng, language = random.Random(0), test_derived.LANGUAGES[1]
    texts = [random_text(rng, language, kind, depth=3) for kind in KINDS * 6]
    assert_act_alike(
        tmp_path, [(test_derived.read(t), test_derived.episode(rng)[0]) for t in texts]
    )


def test_every_kind_of_discrete_space(tmp_path):
    rng, cases = random.Random(1), []
    for observations, actions in zip(test_export.SPACES, DISCRETE * 2, strict=False):
        language = samples.trees_for(observations, actions, {})
        texts = [random_text(rng, language, kind, depth=3) for kind in KINDS]
        cases += [(controller_of(text, language), sampled(observations)) for text in texts]
    assert_act_alike(tmp_path, cases)


def test_teams(tmp_path):
    rng, task = random.Random(0), Task.of("GridSoccer-v0")
    player = task.languages[0]
    texts = [random_text(rng, player, kind, depth=3) for kind in KINDS * 2]
    texts += [f"(team {' '.join(samples.random_tree(rng, player, d) for d in (2, 0, 3))})"]
    texts += [f"(team {' '.join(player.actions[:3])})", player.actions[1]]
    seen = sampled(task.observation_space, 30)
    assert_act_alike(tmp_path, [(evolver.parse(text, task), seen) for text in texts])


def test_the_deepest_programs(tmp_path):
    rng, language, cases = random.Random(2), LANGUAGES["narrow"], []
    for level in ("(if-obs0 {} act1)", "(progn2 {} act0)", "(obs3 act1 {} act1)"):
        text = "act0"
        for _ in range(500):
            text = level.format(text)
        readings = [[1, 0, 0, 1]] * 3 + random_readings(rng, language, 20)
        cases.append((controller_of(text, language), readings))
    assert_act_alike(tmp_path, cases)


def random_formulas(rng, observations, actions, functions, metadata=None):
    language = Formulas.of(Interface.of(observations, actions, metadata or {}))
    inputs = [*language.inputs, f"prev_{language.inputs[0]}", f"prev3_{language.inputs[-1]}"]
    trees = [random_tree(rng, inputs, 3, functions) for _ in language.outputs]
    text = f"({language.head} {' '.join(map(str, trees))})"
    return read_controller(text, [language]), sampled(observations)


def test_formulas_without_series_are_exact(tmp_path):
    rng, functions = random.Random(0), [*(ARITIES.keys() - {"sin", "cos", "exp", "log"})]
    mixed = Dict(x=Box(-2, 2, (2,)), n=Discrete(3, start=-1))
    pairs = [*test_policies.SPACES, *((mixed, actions) for actions in (*DISCRETE, MIXED))]
    cases = [random_formulas(rng, *pair, sorted(functions)) for pair in pairs * 3]
    assert_act_alike(tmp_path, cases)


def test_formulas_of_every_function_are_close(tmp_path):
    rng, spaces = random.Random(0), (Box(-2, 2, (3,)), Box(-9, 9, (2,), np.float64))
    cases = [random_formulas(rng, *spaces, list(ARITIES)) for _ in range(20)]
    assert_act_alike(tmp_path, cases, tolerance=1e-9)


def test_formulas_work_in_floats_and_hide_no_nan(tmp_path):
    languages = languages_for(Interface.of(Box(0, 1, (1,)), Box(-9, 9, (1,)), {}))
    texts = ["(/ 1 2)", "(min obs0 (/ 1 0))", "(max -7 (/ obs0 -0))", "(- 1 -1)", "5e-324"]
    texts += ["(* 1e-30 (* 1e15 1e15))", "(sqrt -4)", "(abs -0.5)"]
    texts += [f"({f} {pair})" for f in ("min", "max") for pair in ("1 (/ 0 0)", "(/ 0 0) 1")]
    cases = [(read_controller(f"(clip {text})", languages), [[0.5]]) for text in texts]
    assert_act_alike(tmp_path, cases)


def test_hostile_names_stay_text(tmp_path):
    rng, half, cases = random.Random(3), len(HOSTILE) // 2, []
    for sensors, actions in ((HOSTILE[:half], HOSTILE[half:]), (HOSTILE[half:], HOSTILE[:half])):
        names = {"sensor_names": sensors, "action_names": actions}
        language = Trees.of(Interface.of(MultiBinary(half), Discrete(half), names))
        for kind in KINDS:
            controller = controller_of(random_text(rng, language, kind), language)
            cases.append((controller, random_readings(rng, language, 30)))
        for space in (Discrete(half), Box(-1, 1, (half,))):
            cases.append(random_formulas(rng, Box(-1, 1, (half,)), space, ["+", "min"], names))
    assert_act_alike(tmp_path, cases)


def test_any_files_name_serves_as_a_prefix(tmp_path):
    pole = evolver.parse("(argmax 0 (min pole_angle 1))", "CartPole-v1")
    prefixes = {"My Pole-v1": "my_pole_v1", "2d": "policy_2d", "日本": "policy", "in": "policy_in"}
    files = [evolver.save_program(pole, tmp_path / f"{name}.c") for name in prefixes]
    library = build(tmp_path, [file.read_text() for file in files])
    for prefix in prefixes.values():
        assert InC(library, prefix, pole).act([0, 0, 0.1, 0]) == [1]


def test_a_bad_observation_is_refused_and_changes_nothing(tmp_path):
    tree = test_derived.read("(progn2 (if-ace hit stick) (if (< prev-x 0) wait hit))")
    formulas = test_derived.read("(argmax sum_is_0 (if_less x 0 0 0) 0.5)")
    for twin, actions in zip(in_c(tmp_path, [tree, formulas]), ([1, 2], [2, 2]), strict=True):
        twin.reset()
        for action in actions:
            for bad in [(0, 4, [np.nan, 0]), *((v, v, [1, 0]) for v in (-3, 3.5, 1e30, np.nan))]:
                assert twin.act(bad) == BAD_OBSERVATION
            assert twin.act((1, 4, [-1, 0])) == [action]


def test_a_regressions_formula(tmp_path):
    rng, language = random.Random(0), language_of([*HOSTILE, "two\nlines"])
    rows = np.random.default_rng(0).normal(size=(10, len(language.inputs)))
    trees = [random_tree(rng, language.inputs, 3, list(ARITIES)) for _ in range(20)]
    gap = Tree("if_less", (Tree("int"), Tree("0"), Tree("1"), Tree("2")))
    formulas = [Formula(tree, language, 0) for tree in (*trees, Tree("3"), gap)]
    files = [evolver.save_program(f, tmp_path / f"f{n}.c") for n, f in enumerate(formulas)]
    library = build(tmp_path, [file.read_text() for file in files])
    for number, formula in enumerate(formulas):
        function, module = library[f"f{number}_predict"], {}
        function.restype = ctypes.c_double
        exec(evolver.save_program(formula, tmp_path / f"f{number}.py").read_text(), module)
        assert module["INPUTS"] == [*HOSTILE, "two\nlines"]
        for predict in (lambda row, f=function: f(pointer(row)), module["predict"]):
            np.testing.assert_allclose(list(map(predict, rows)), formula.predict(rows), rtol=1e-9)
    assert np.isnan(
        [function(pointer(rows[0] * np.nan)), module["predict"](rows[0] * np.nan)]
    ).all()


def test_show_prints_and_exports_a_regressions_folder(evolver_cli):
    Path("line.csv").write_text("x,y\n" + "".join(f"{x},{2 * x + 1}\n" for x in range(9)))
    evolver_cli("regress", "line.csv", "--target", "y", "--out", "fit")
    assert evolver_cli("show", "fit").out == "2*x + 1\n"
    evolver_cli("show", "fit", "--save", "line.c")
    predict = build(Path.cwd(), [Path("line.c").read_text()]).line_predict
    predict.restype = ctypes.c_double
    assert predict(pointer(np.array([20.0]))) == 41


def test_the_docs_firmware_links_against_a_file_compiled_by_itself(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "exporting.md").read_text("utf-8")
    main = page.split("```c\n")[1].split("```")[0]
    (tmp_path / "main.c").write_text(f"#define ANT_HEADER_ONLY\n{main}")
    ant = evolver.load("scripted", "SantaFe-v0")
    evolver.save_program(ant, tmp_path / "ant.c")
    subprocess.run([*STRICT, "-O2", "main.c", "ant.c", "-lm"], cwd=tmp_path, check=True)
    env, readings, actions = gym.make("SantaFe-v0"), [], []
    seen, done = env.reset()[0], False
    while not done:
        readings.append(np.ravel(seen)[0])
        actions.append(ant.act(seen))
        seen, _, *ends, _ = env.step(actions[-1])
        done = any(ends)
    given = " ".join(map(str, readings))
    printed = subprocess.check_output([tmp_path / "a.out"], input=given, text=True)
    assert list(map(int, printed.split())) == actions


def test_what_cannot_be_exported_is_refused():
    with pytest.raises(EvolverError, match="unknown language 'rust'"):
        evolver.export(evolver.parse("left", "SantaFe-v0"), "rust")
    space = Tuple([Box(0, 1), OneOf([Box(0, 1), Box(0, 2)])])
    languages = languages_for(Interface.of(space, Discrete(2), {}))
    with pytest.raises(EvolverError, match="observes OneOf"):
        evolver.export(read_controller("(argmax 0 1)", languages), "c")
