import csv
import json
import shutil
import sys
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import evolver
from evolver.cli import main
from evolver.core import plotting
from evolver.problems.base import FAILED
from evolver.reports import plots
from evolver.reports.comparisons import verdicts
from evolver.reports.curves import as_drawn, charts
from evolver.reports.results import Results
from evolver.reports.tables import summary_row
from evolver.studies.running import StudySchedule
from tests.evolver.runs.stored.regenerate import FOLDER, STORED
from tests.evolver.studies.rigs import SETTINGS, Inline, outcomes, small
from tests.evolver.worlds import Echo

LABELS = ["=1+1", "<b>$x_$</b>", "_../../up"]
STUDY = f"""
title = "</title><b>bold"
seeds = 2
environments = [{{ id = "SantaFe-v0", label = "../ant", args = {{ max_episode_steps = 20 }} }}]
settings = {{ population = 12, generations = 4 }}
claims = [{{ environment = "../ant", better = '{LABELS[0]}', worse = '{LABELS[1]}', text = "@A1" }}]
methods = [
    {{ method = "gp", label = '{LABELS[0]}' }},
    {{ method = "gnp-cn", label = '{LABELS[1]}' }},
    "random",
    "scripted",
    {{ method = "ppo", label = '{LABELS[2]}', seeds = 1, settings = {{ obs_type = "local", \
steps = 192, n_envs = 2, n_steps = 32, batch_size = 64, round_episodes = 1 }} }},
]
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The command as a user types it: real workers, a tiny PPO, and the report."""
    root = tmp_path_factory.mktemp("study")
    (root / "tiny.toml").write_text(STUDY)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match=r"^0$"):
        patch.chdir(root)
        patch.setattr("warnings.showwarning", None)  # `main` sets its own
        patch.setattr(sys, "argv", ["evolver", "study", "tiny.toml", "--workers", "1"])
        main()
    return root / "runs/tiny"


def test_ppo_in_turns_equals_ppo_in_one_go(study, tmp_path, monkeypatch):
    monkeypatch.setattr(StudySchedule, "turn_seconds", 0)
    monkeypatch.setattr("evolver.runs.trainer.PROGRESS_SECONDS", 0)
    executor = Inline()
    evolver.study(study.parents[1] / "tiny.toml", tmp_path, executor=executor)
    assert executor.jobs.count(("ppo", [0])) == 3
    assert outcomes(tmp_path) == outcomes(study)


def test_the_page_stands_alone_with_figures_drawings_and_animations(study):
    page = Page(study / "report/index.html")
    assert all(link.startswith(("data:", "#")) for link in page.links)
    embedded = {b64decode(link.partition(",")[2]) for link in page.links}
    files = {path.name.partition(".")[2]: path for path in (study / "report").iterdir()}
    for name in ("generation", "steps", "seconds", "scores", "solved", "sizes"):
        assert files[f"{name}.svg"].read_bytes() in embedded
        with Image.open(files[f"{name}.png"]) as picture:
            assert np.asarray(picture).std() > 5
    assert files["best.scripted.svg"].read_bytes() in embedded
    animations = list((study / "report").glob("*.gif"))
    assert len(animations) == 3
    assert all(path.read_bytes() in embedded for path in animations)


def test_labels_stay_text_and_stay_in_the_folder(study):
    page = Page(study / "report/index.html")
    assert not page.tags & {"b", "script"}
    assert {*LABELS, "../ant", "</title><b>bold"} <= set(page.texts)
    (figure,) = (study / "report").glob("*.steps.svg")
    words = {text.strip() for text in ElementTree.parse(figure).getroot().itertext()}
    assert {*LABELS[:2], f"{LABELS[2]} (sees more)"} <= words
    cells = {c for path in study.glob("report/*.csv") for row in table(path) for c in row.values()}
    assert {"'=1+1", "'@A1"} <= cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)
    outside = {path for path in study.parents[1].rglob("*") if study not in path.parents}
    assert {path.name for path in outside} == {"tiny.toml", "runs", "tiny"}


def test_the_tables_say_what_evaluating_the_policies_says(study):
    rows = {(row["method"], row["seed"]): row for row in table(study / "report/runs.csv")}
    (environment,) = Results([study]).environments
    for method in environment.methods:
        for run in (result.run for result in method.results):
            row = rows[method.label.replace("=", "'="), str(run.seed)]
            source = "random" if method.label == "random" else run.folder
            policy = evolver.load(source, run.task)
            assert float(row["unseen"]) == pytest.approx(evolver.evaluate(policy, run.task).mean)
            size = policy.program.size if isinstance(policy, evolver.Controller) else ""
            assert row["size"] == str(size)
    assert len(rows) == 7


def invented(folder, histories, claims=()):
    """A study folder whose runs have the given best scores, at 100 episodes a generation."""
    design = small(
        seeds=1, environments=["SantaFe-v0"], methods=["gp"], settings={"generations": 1}
    )
    evolver.study(design, folder, executor=Inline())
    sample = folder / "SantaFe-v0/gp/seed-0"
    record, listings = json.loads((sample / "run.json").read_text()), []
    for label, runs in histories.items():
        listings += [{"environment": "ant", "method": label, "seeds": list(range(len(runs)))}]
        for seed, bests in enumerate(runs):
            run = shutil.copytree(sample, folder / f"ant/{label}/seed-{seed}")
            solved, spent = bests[-1] == 89, 100 * len(bests)
            record["summary"] |= {"score": bests[-1], "solved": solved, "episodes": spent}
            record["summary"] |= {"stopped": "goal" if solved else "generations"}
            (run / "run.json").write_text(json.dumps(record | {"seed": seed}))
            rows = [f"{g},{best},{100 * g + 100},{g + 1},{g + 1}" for g, best in enumerate(bests)]
            (run / "history.csv").write_text(
                "\n".join(["generation,best,episodes,steps,seconds", *rows])
            )
    manifest = json.loads((folder / "study.json").read_text())
    claims = [{"environment": "ant", "better": b, "worse": w} for b, w in claims]
    (folder / "study.json").write_text(
        json.dumps(manifest | {"listings": listings, "claims": claims})
    )
    return Results([folder]).environments[0]


def test_a_run_that_solved_early_is_carried_forward(tmp_path):
    environment = invented(tmp_path, {"a": [[9, 89], [1, 1, 1, 11]], "b": [[89], [1, 89]]})
    for curve, means in zip(
        charts(environment)[0].curves, ([5, 45, 45, 50], [45, 89, 89, 89]), strict=True
    ):
        assert (list(curve.x), list(curve.y.middle)) == ([0, 1, 2, 3], means)
    row = summary_row(environment.methods[0])
    assert (row["training_mean"], row["solved"], row["effort_episodes"]) == (50, 1, 7 * 200)


@pytest.mark.parametrize("summed", [False, True])
def test_only_a_study_that_asks_sums_and_only_in_one_figure(tmp_path, summed):
    evolver.study(small(methods=["gp"], summed_curves=summed), tmp_path, executor=Inline())
    runs = [evolver.load_run(folder) for folder in tmp_path.glob("garbage/gp/seed-*")]
    total = np.mean([run.score for run in runs])
    (environment,) = Results([tmp_path]).environments
    ends = {c.axis: c.curves[0].y.middle[-1] for c in charts(environment)}
    drawn = {c.axis: as_drawn(c, environment).curves[0].y.middle[-1] for c in charts(environment)}
    assert total > 0
    assert ends == pytest.approx(dict.fromkeys(["generation", "steps", "seconds"], total / 2))
    assert drawn == pytest.approx(ends | {"generation": total if summed else total / 2})


def test_one_round_of_ppo_is_a_curve(tmp_path):
    tiny = {"steps": 256, "n_envs": 2, "n_steps": 64, "batch_size": 64, "n_epochs": 1}
    run = evolver.train_ppo("CartPole-v1", out=tmp_path, validation_cases=2, test_cases=2, **tiny)
    assert run.generations == 1
    for chart in charts(Results([tmp_path]).environments[0]):
        ((_, x, y, lead_in),) = chart.curves
        assert lead_in == len(x) - 1
        assert x[-1] > 2 * x[0]
        assert len(set(y.middle)) > 3
        assert y.middle[-1] == run.score
    assert float(table(tmp_path / "returns.csv")[-1]["mean"]) == run.history["mean"][0]


@pytest.mark.parametrize("low", [0.0013, 1, 9, 31_000, 7.2e8])
@pytest.mark.parametrize("span", [1, 1.05, 3, 8, 40, 900, 1e12])
def test_a_log_axis_has_a_few_round_ticks(low, span):
    axes = Figure().add_subplot()
    axes.plot([low, low * span], [0, 1])
    plots._log_x(axes)
    labels = [label.get_text() for label in axes.get_xticklabels()]
    assert 4 <= len(set(labels)) == len(labels) <= 10
    assert all(len(label.strip("0.kMGTPEZ")) == 1 for label in labels)
    assert axes.get_xlim()[0] <= low <= low * span <= axes.get_xlim()[1]


@pytest.mark.filterwarnings("error")
def test_each_of_many_methods_has_a_panel_on_one_scale(tmp_path):
    environment = invented(tmp_path, {f"m{level}": [[level, 2 * level]] for level in range(1, 15)})
    with plotting.house_style():
        figure = plots.curve_panels(
            environment, charts(environment)[0], plots.looks_for([environment])
        )
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in figure.axes}) == 1
    assert [axes.get_title("left") for axes in figure.axes] == [
        e.label for e in environment.methods
    ]


def test_a_formula_that_overflowed_is_named_and_off_the_scale(tmp_path):
    invented(tmp_path, {"a": [[FAILED], [3]], "b": [[FAILED, 5], [4, 6]]})
    page = evolver.report(tmp_path, animations=False)
    assert "overflow" in Page(page).texts
    assert "1e29" not in (tmp_path / "report/ant.scores.svg").read_text()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("run.json", '"cases": 1', '"cases": 0'),
        ("run.json", '"goal": 89.0', '"goal": "all"'),
        ("run.json", '"score": 7', '"score": NaN'),
        ("history.csv", "0,7,", "0,inf,"),
        ("history.csv", "best", "top"),
    ],
)
def test_a_damaged_run_is_named(tmp_path, file, old, new):
    invented(tmp_path, {"a": [[7]]})
    path = tmp_path / "ant/a/seed-0" / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(evolver.EvolverError, match=f"{file} is damaged"):
        Results([tmp_path])


@pytest.mark.parametrize("name", STORED)
def test_nodes_are_counted_in_every_language(name):
    ((result,),) = (method.results for method in Results([FOLDER / name]).environments[0].methods)
    assert result.size == result.run.best.size


def test_claims_hold_fail_or_stay_undecided(tmp_path):
    levels = {"high": 60, "also": 59, "low": 20}
    histories = {label: [[level + k] for k in range(8)] for label, level in levels.items()}
    expected = [
        ("high", "low", "holds"),
        ("low", "high", "fails"),
        ("high", "also", "undecided"),
        (["high", "also"], "low", "holds"),
        ("high", ["also", "low"], "undecided"),
        (["also", "low"], "high", "fails"),
        ("high", ["low", "once"], "undecided"),
    ]
    found = verdicts(invented(tmp_path, histories | {"once": [[1]]}, [e[:2] for e in expected]))
    assert [verdict.word for verdict in found] == [word for *_, word in expected]
    (evidence,) = found[0].evidence
    assert evidence.adjusted == pytest.approx(3 * 2 / 12_870)  # 3 pairs; 16 choose 8


def test_plain_runs_are_grouped_by_what_differs(tmp_path):
    def evolve(name, seeds, **changes):
        evolver.evolve_many("SantaFe-v0", seeds, "gp", out=tmp_path / name, **SETTINGS | changes)

    evolve("a", [0, 1])
    evolve("b", [1, 2])
    evolve("c", [0], tournament=5)
    evolve("d", [0], env_kwargs={"max_episode_steps": 9})
    results = Results([tmp_path, tmp_path / "a"])
    found = {c.label: {e.label: len(e.results) for e in c.methods} for c in results.environments}
    assert found == {
        "SantaFe-v0": {"gp tournament=2": 3, "gp tournament=5": 1},
        "SantaFe-v0 max_episode_steps=9": {"gp": 1},
    }
    assert results.notes == ["gp on SantaFe-v0 has seed 1 twice; it counts once."]


def test_an_unfinished_run_is_left_out_and_said_to_be(tmp_path):
    evolver.study(small(), tmp_path, executor=Inline())
    path = tmp_path / "garbage/gp/seed-1/run.json"
    record = json.loads(path.read_text())
    record["summary"] |= {"stopped": None, "unseen": None}
    path.write_text(json.dumps(record))
    results = Results([tmp_path])
    assert [result.run.seed for result in results.environments[0].methods[0].results] == [0, 2]
    assert results.notes == ["gp on garbage: 2 of 3 runs have finished."]


def test_one_run_of_an_unregistered_environment_over_an_earlier_report(study, tmp_path):
    options = {"env_kwargs": {"max_episode_steps": 5}, "out": tmp_path / "run", **SETTINGS}
    run = evolver.evolve(lambda: Echo(wage=-0.5), "gp", **options)
    out = shutil.copytree(study / "report", tmp_path / "out")
    (out / "mine.png").write_text("mine")
    page = Page(evolver.report(tmp_path / "run", out=out))
    assert run.text.strip() in page.texts
    assert any("cannot be made here" in text for text in page.texts)
    (row,) = table(out / "summary.csv")
    assert float(row["unseen_mean"]) == pytest.approx(run.unseen, rel=1e-5)
    assert run.unseen < 0
    assert (row["unseen_low"], row["solved"]) == ("", "")
    assert not [*out.glob("ant*"), *out.glob("claims.csv")]
    assert (out / "mine.png").read_text() == "mine"


def test_folders_that_cannot_be_reported_on_or_written_to(study, tmp_path):
    with pytest.raises(evolver.EvolverError, match="holds no run"):
        evolver.report(tmp_path)
    with pytest.raises(evolver.EvolverError, match="cannot read"):
        evolver.report(tmp_path / "absent")
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(evolver.EvolverError, match="holds no report"):
        evolver.report(study, out=tmp_path)
