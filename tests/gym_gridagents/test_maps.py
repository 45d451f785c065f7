"""Trail and layout files, as people save them and as they get them wrong."""

import textwrap
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest

import gym_gridagents  # noqa: F401

TRAIL = ">##..\n..#..\n.....\n..#.#\n.....\n"
LAYOUT = "######\n#v.T.#\n#.D.T#\n######\n"
IDS = {"trail": "SantaFe-v0", "layout": "GarbageCollection-v0"}


def loaded(kind, source):
    env = gym.make(IDS[kind], render_mode="ansi", **{kind: source})
    env.reset()
    return env.render()


HABITS = {
    "as is": lambda text: text,
    "Windows": lambda text: text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "Unicode line ends": lambda text: text.replace("\n", "\u2028") + "\n",
    "byte-order mark": lambda text: "\ufeff" + text,
    "trailing blanks": lambda text: text.replace("\n", " \t  \n"),
    "no last line end": str.rstrip,
    "blank lines around": lambda text: f"\n  \n{text}\n \n",
    "indented": lambda text: textwrap.indent(text, "    "),
    "other case": str.swapcase,
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("trail", TRAIL, TRAIL),
        ("trail", "S##..\n..#. .\n.....\n..#.#\n.....\n", TRAIL),  # DEAP's has a stray space.
        ("trail", "5 5\n ##\n  #\n\n  #.#\n", TRAIL),  # ECJ's.
        ("trail", TRAIL.replace("#", "x"), TRAIL),
        ("trail", "5 5\n **\n  *\n\n  *.*\n", TRAIL),
        ("trail", "01100\n00100\n00000\n00101\n00000\n", TRAIL),
        ("trail", "0,0,1\n0,1,0\n", ">.#\n.#.\n"),
        ("trail", "3 2\n0 0 1\n0 1 0\n", ">.#\n.#.\n"),
        ("trail", "3 2\n\n #v\n", "...\n.#v\n"),
        ("layout", LAYOUT, LAYOUT),
        ("layout", "\n".join(" ".join(row) for row in LAYOUT.split()), LAYOUT),
    ],
)
def test_a_map_loads_however_it_was_saved(kind, text, expected, habit, tmp_path):
    path = tmp_path / "my map.txt"
    path.write_bytes(HABITS[habit](text).encode())
    for source in (HABITS[habit](text), path, str(path)):
        assert loaded(kind, source) == expected


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("trail", "\nS#.\n..\n", "line 3: uneven rows"),
        ("trail", "S#.\n\n...\n", "line 2: uneven rows"),
        ("trail", "S#.\n..<\n", "line 2: a second start; the first is on line 1"),
        ("trail", "##\n..\n", "line 1: food on the start"),
        ("trail", "S.\n..\n", "no food"),
        ("trail", "S#\n.o\n", "line 2: unknown character 'o'"),
        ("trail", "S#\n.X\n", "line 2: 'x' is ambiguous beside '#'"),
        ("trail", "S.1\n.0.\n", "line 2: '0' is ambiguous beside '.'"),
        ("trail", "S#\n.\u017f\n", "line 2: unknown character"),  # Its capital is S.
        ("trail", "S# #\n # #\n", "line 1: spaces but no '.'.*WIDTH HEIGHT"),
        ("trail", "2 2\n #\n  #\n", "line 3: a cell beyond the stated width"),
        ("trail", "2 1\n #\n\n#\n", "line 4: a row beyond the stated height"),
        ("trail", "4 1\n\t#\n", r"line 2: unknown character '\\t'"),
        ("trail", "0 3\n #\n", "line 1: .*from 1 to 1,024"),
        ("trail", "99999999999 2\n #\n", "line 1: .*from 1 to 1,024"),
        ("trail", "S" + "#" * 1024 + "\n", "line 1: more than 1,024 cells"),
        ("trail", "S\n" + "#\n" * 1024, "line 1025: more than 1,024 rows"),
        ("trail", "#\n" * 2**23, "too large"),
        ("trail", " \n", "empty"),
        ("layout", "#####\n#>DT.\n#####\n", "line 2: a gap in the wall"),
        ("layout", "######\n#>DT.#\n#.#..#\n######\n", "line 3: a wall inside"),
        ("layout", "#####\n#>.T#\n#####\n", "no dump"),
        ("layout", "#####\n#.DT#\n#####\n", "no agent"),
        ("layout", "#####\n#>D.#\n#####\n", "no trash"),
        ("layout", "######\n#>DDT#\n######\n", "line 2: a second dump"),
        ("layout", "######\n#>D^T#\n######\n", "line 2: a second agent"),
        ("layout", "#####\n#SDT#\n#####\n", "line 2: unknown character 'S'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_map_names_its_line_and_cause(kind, text, message):
    with pytest.raises(ValueError, match=message):
        loaded(kind, text)


def test_an_unreadable_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing\.trl"):
        loaded("trail", tmp_path / "missing.trl")
    for name in (tmp_path, "S#.." * 300, "~no-such-user/trail", "a\0b", ""):
        with pytest.raises(FileNotFoundError, match="no such file"):
            loaded("trail", name)
    (tmp_path / "picture.trl").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    with pytest.raises(ValueError, match=r"picture\.trl: not text"):
        loaded("trail", tmp_path / "picture.trl")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(("kind", "text"), [("trail", TRAIL), ("layout", LAYOUT)])
def test_a_map_may_be_in_utf_16(kind, text, encoding, tmp_path):
    (tmp_path / "map").write_text(text, encoding)
    assert loaded(kind, tmp_path / "map") == text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 3}, "size must be an integer from 4 to 1,024"),
        ({"size": 1025}, "size must be"),
        ({"size": 7.5}, "size must be"),
        ({"trash": 0}, "trash must be"),
        ({"capacity": 0}, "capacity must be"),
        ({"size": 4, "trash": 3}, "room for 2"),
        ({"layout": LAYOUT, "size": 11}, "give neither"),
        ({"layout": LAYOUT, "trash": 2}, "give neither"),
    ],
)
def test_bad_garbage_settings_are_refused(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gym.make("GarbageCollection-v0", **settings)


@pytest.mark.parametrize(("kind", "text", "most"), [("trail", ">#.#", 2), ("layout", LAYOUT, 2)])
def test_metadata_carries_the_map_without_its_file(kind, text, most, tmp_path):
    (tmp_path / "map").write_text(text)
    metadata = gym.make_vec(IDS[kind], 2, **{kind: tmp_path / "map"}).metadata
    (tmp_path / "map").unlink()
    assert loaded(kind, metadata["portable_kwargs"][kind]).split() == text.split()
    assert (metadata["max_return"], metadata["seed_matters"]) == (most, False)


def test_the_largest_map_costs_no_more_for_each_lane():
    tracemalloc.start()
    try:
        sizes = []
        for lanes in (1, 4097):
            before = tracemalloc.get_traced_memory()[0]
            envs = gym.make_vec("SantaFe-v0", lanes, trail="1024 1024\n" + "\n" * 1023 + "#")
            sizes.append(tracemalloc.get_traced_memory()[0] - before)
            if lanes == 1:
                del envs
    finally:
        tracemalloc.stop()
    assert (sizes[1] - sizes[0]) / 4096 < 200
    envs.reset()
    assert envs.step(np.full(4097, 2))[0].all()  # Facing north, across the edge.
    assert envs.step(np.full(4097, 0))[2].all()


def test_the_largest_field_can_be_full_of_trash():
    env = gym.make("GarbageCollection-v0", size=1024, trash=1022**2 - 2, render_mode="ansi")
    env.reset(seed=0)
    assert "." not in env.render()
