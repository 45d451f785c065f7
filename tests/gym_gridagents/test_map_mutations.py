"""Real maps, damaged at random: each is refused, or read and played as its page says."""

import random
from collections import Counter
from pathlib import Path

import gymnasium as gym
import pytest

import gym_gridagents
from tests.gym_gridagents.common import MODES
from tests.gym_gridagents.test_maps import IDS, LAYOUT, TRAIL, loaded
from tests.gym_gridagents.test_rules import compare_with_reference

SPELLINGS = {"trail": "#.S>v<^", "layout": "#.TD>v<^"}
SCRAPS = [*"##..  \n\n\t\rSsTtDdvV<>^019-x\0\x0c\x1a\xa0\u2028\ufeff\u017f\u0663", "\r\n", "7 5\n"]


def real_maps(kind):
    if kind == "layout":
        envs = [gym.make(IDS[kind], render_mode="ansi", size=n, trash=n - 2) for n in (4, 6, 11)]
        return [LAYOUT, *(env.reset(seed=0) and env.render() for env in envs)]
    santa_fe = (Path(gym_gridagents.__file__).parent / "ant/trails/santa_fe.txt").read_text()
    ecj = "32 32\n" + "".join(row.replace(".", " ").rstrip() + "\n" for row in santa_fe.split())
    return [santa_fe, ecj, TRAIL, "5 5\n ##\n  #\n\n  #.#\n", "3 2\n\n #v\n", ".\n#\n"]


def mutated(text, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
        at, scrap, lines = rng.randint(0, len(text)), rng.choice(SCRAPS), text.split("\n")
        line, column = rng.randrange(len(lines)), rng.randint(0, 12)
        text = rng.choice(
            [
                text[:at] + scrap + text[at:],
                text[:at] + scrap + text[at + 1 :],
                text[:at] + text[at + 1 :],
                text[:at],
                text[at:],
                text.replace(rng.choice(SCRAPS), scrap),
                text.swapcase(),
                "\n".join(lines[:line] + lines[line + 1 :]),
                "\n".join(lines[: line + 1] + lines[line:]),
                "\n".join(scrap + row for row in lines),
                "\n".join(row[:column] + row[column + 1 :] for row in lines),
                "\n".join(row[: column + 1] + row[column:] for row in lines),
            ]
        )
    return text + "\n"


def obvious_rows(text, kind):
    """The rows of a map in either form, or None."""
    lines = [line.rstrip() for line in text.removeprefix("\ufeff").splitlines()]
    while lines and not lines[0]:
        del lines[0]
    while lines and not lines[-1]:
        del lines[-1]
    while {line[0] for line in lines if line} in ({" "}, {"\t"}):
        lines = [line[1:] for line in lines]
    size = lines[0].split() if lines else []
    has_size = kind == "trail" and len(size) == 2 and all(word.isdecimal() for word in size)
    if kind == "trail":
        drawn = set("".join(lines[has_size:]).lower())
        if len(drawn & set("#1x*")) > 1 or drawn >= set(".0"):
            return None
        usual = str.maketrans("1xX*0", "####.", " \t," if "0" in drawn else "")
        lines[has_size:] = [line.translate(usual) for line in lines[has_size:]]
    if has_size:
        width, height = map(int, size)
        rows = lines[1:]
        if max(width, height) > 1024 or len(rows) > height or any(len(r) > width for r in rows):
            return None
        return [
            row.replace(" ", ".").ljust(width, ".") for row in rows + [""] * (height - len(rows))
        ]
    rows = ["".join(c for c in line if not c.isspace()) for line in lines]
    if len({len(row) for row in rows}) != 1 or ("." not in "".join(rows) and rows != lines):
        return None
    return rows


def obvious_reading(text, kind):
    """The first frame of a map, or None if it must be refused."""
    rows = obvious_rows(text, kind)
    spelling = {c: symbol for symbol in SPELLINGS[kind] for c in (symbol.lower(), symbol.upper())}
    if not rows or not set("".join(rows)) <= spelling.keys():
        return None
    rows = ["".join(spelling[c] for c in row).replace("S", ">") for row in rows]
    count = Counter("".join(rows))
    agents = sum(count[arrow] for arrow in ">v<^")
    if kind == "trail":
        if not agents and rows[0].startswith("."):
            rows[0], agents = ">" + rows[0][1:], 1
        valid = agents == 1 and count["#"]
    else:
        border = rows[0] + rows[-1] + "".join(row[0] + row[-1] for row in rows)
        walled = set(border) == {"#"} and not any("#" in row[1:-1] for row in rows[1:-1])
        valid = walled and agents == 1 and count["D"] == 1 and count["T"]
    return "".join(row + "\n" for row in rows) if valid else None


def fuzz(kind, seeds):
    """Check a mutation for each seed, and return how many were accepted."""
    originals, accepted = real_maps(kind), 0
    for seed in seeds:
        rng = random.Random(seed)
        text = mutated(rng.choice(originals), rng)
        expected = obvious_reading(text, kind)
        if expected is None:
            with pytest.raises(ValueError, match=rf"^{kind}(, line \d+)?: .+\Z"):
                loaded(kind, text)
            continue
        assert loaded(kind, text) == expected, repr(text)
        if len(expected) < 5000:
            compare_with_reference(IDS[kind], {kind: text}, rng.choice(MODES), seed, 2, steps=8)
        accepted += 1
    return accepted


@pytest.mark.parametrize("kind", IDS)
def test_a_damaged_map_is_read_obviously_or_refused(kind):
    assert 40 < fuzz(kind, range(400)) < 360
