import re

import pytest

import evolver
from evolver.studies import api
from evolver.studies.design import read_design
from evolver.studies.manifest import file_name
from evolver.studies.plan import plan_cells
from tests.evolver.studies.rigs import small

FILE = """
title = "Layers"
seeds = [4, 7]
settings = { population = 20, generations = 9, tournament = 3, elites = 2 }
environments = [
    "GarbageCollection-v0",
    { id = "SantaFe-v0", label = "ant", args = { stay = true }, settings = { generations = 8 } },
]

[[methods]]
method = "gp-cn-cp"
label = "tables"
settings = { tournament = 4, tables.alpha = 0.1 }
on.ant = { settings = { elites = 3, tables.share = 0.5 }, args = { max-episode-steps = 600 } }
quick = { population = 10 }

[[methods]]
method = "scripted"

[quick]
seeds = 1
settings = { generations = 2, population = 15 }
"""


def planned(tmp_path, content, quick=False):
    (tmp_path / "study.toml").write_bytes(content)
    return plan_cells(read_design(tmp_path / "study.toml"), quick)


def test_the_more_particular_setting_wins(tmp_path):
    garbage, _, ant, scripted = planned(tmp_path, FILE.encode())
    names = ("population", "generations", "tournament", "elites")
    assert [garbage.job.record.settings[name] for name in names] == [20, 9, 4, 2]
    assert [ant.job.record.settings[name] for name in names] == [20, 8, 4, 3]
    assert ant.job.record.settings["tables"] == {
        "alpha": 0.1,
        "share": 0.5,
        "elite": 0.1,
        "threshold": None,
    }
    assert ant.job.record.env_kwargs == {"stay": True, "max_episode_steps": 600}
    assert (garbage.job.task.step_limit, scripted.job.task.step_limit) == (250, 400)
    assert (ant.listing.seeds, scripted.listing.seeds) == ([4, 7], [4])
    quick = planned(tmp_path, FILE.encode(), quick=True)[2]
    assert [quick.job.record.settings[name] for name in names] == [10, 2, 4, 3]
    assert quick.listing.seeds == [0]


def test_a_file_from_windows_reads_the_same(tmp_path):
    clean = planned(tmp_path, FILE.encode())
    for encoding in ("utf-8-sig", "utf-16"):
        saved = planned(tmp_path, FILE.replace("\n", "\r\n").encode(encoding))
        assert [cell.job.record for cell in saved] == [cell.job.record for cell in clean]


def test_keys_and_choices_may_be_in_any_letter_case(tmp_path):
    loud = (
        FILE.replace("gp-cn-cp", "GP-CN-CP").replace("seeds", "Seeds").replace("elites", "ELITES")
    )
    records = [[c.job.record for c in planned(tmp_path, text.encode())] for text in (FILE, loud)]
    assert records[0] == records[1]


def test_a_label_may_be_in_any_script():
    title = "遺伝\N{NO-BREAK SPACE}👩\N{ZERO WIDTH JOINER}🔬 "
    assert read_design(small(title=title)).title == "遺伝 👩\N{ZERO WIDTH JOINER}🔬"


def claim(**changes):
    return {"claims": [{"environment": "garbage", "better": "gp", "worse": "gp-cn"} | changes]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "unknown key 'seed'; did you mean 'seeds'"),
        ({"seeds": 0}, "seeds: give a number of runs"),
        ({"seeds": 10**12}, "seeds: give a number of runs"),
        ({"seeds": True}, "seeds: give a number of runs"),
        ({"seeds": [1, 1]}, "a seed of its own"),
        ({"seeds": [-1]}, "seeds #1"),
        ({"methods": []}, "methods: "),
        ({"methods": {"method": "gp"}}, "[[double brackets]]"),
        ({"methods": ["gp", "ppoo"]}, "did you mean 'ppo'"),
        ({"methods": ["gp", {"method": "koza", "label": "GP"}]}, "two methods are called 'gp'"),
        ({"methods": ["gp", {"label": "x"}]}, "methods #2 method: it is missing"),
        ({"methods": [{"method": "gp", "label": "a\nb"}]}, "one line"),
        ({"methods": [{"method": "gp", "on": {"garbag": {}}}]}, "did you mean 'garbage'"),
        ({"methods": ["gp", {"method": "koza", "settings": {"elite": 1}}]}, "koza on garbage: "),
        ({"methods": ["gp", {"method": "koza", "args": {"trashes": 1}}]}, "trashes"),
        ({"methods": [{"method": "gp", "quick": {"population": -1}}]}, "quick form"),
        ({"methods": [{"method": "random", "settings": {"steps": 1}}]}, "has no settings"),
        ({"environments": ["SantaFe-v0", "SantaFe"]}, "did you mean 'SantaFe-v0'"),
        ({"environments": [3]}, "environments #1: it should be a table"),
        ({"environments": [{"id": 3}]}, "environments #1 id: it should be an environment's id"),
        ({"environments": [{"id": "SantaFe-v0", "label": "a", "args": {"x": 1}}]}, "ment 'a': "),
        (claim(worse="koza"), "unknown method label 'koza'"),
        (claim(worse="gp"), "both better and worse"),
        (claim(environment="ant"), "unknown environment label"),
    ],
)
def test_a_mistake_is_named_before_anything_is_made(tmp_path, changes, message):
    with pytest.raises(evolver.EvolverError, match=re.escape(message)):
        evolver.study(small(**changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("papers", {}, "the built-in studies are gp-vs-ppo, karel, paper"),
        (3, {}, "expected a path"),
        (small(), {"executor": 2}, "executor must be"),
        (small(), {"progress": 2}, "progress must be"),
        (small(), {"quick": True}, "no quick form"),
        (small(), {"workers": 0}, "workers must be"),
        (small(), {"workers": 2, "cluster": "unused"}, "the one or the other"),
    ],
)
def test_bad_requests(tmp_path, source, options, message):
    with pytest.raises(evolver.EvolverError, match=message):
        evolver.study(source, tmp_path / "out", **options)


def test_local_workers_are_as_many_as_memory_allows(monkeypatch):
    cells = plan_cells(read_design(small()), False)
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    assert api._local_workers(cells, None) == 6  # one for each run
    monkeypatch.setattr(api, "machine_bytes", lambda: 700 << 20)
    assert [api._local_workers(cells, wanted) for wanted in (None, 2)] == [3, 2]
    with pytest.raises(evolver.EvolverError, match="memory for 3, not 4"):
        api._local_workers(cells, 4)


def test_labels_become_distinct_plain_file_names():
    labels = ["..", ".", "../..", "/", "a/b", "a\\b", "a b", "a-b", "遺伝", "進化", "report", "-x"]
    names = [file_name(label) for label in [*labels, "x" * 80, "x" * 79]]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"\w[\w-]{0,50}", name, re.ASCII) for name in names)
    assert "report" not in names
    assert file_name("SantaFe-v0") == "SantaFe-v0"
