"""A report is for sharing: it shows only the arguments that tell its rows apart, and no secret."""

import pytest

import evolver
from tests.evolver.contracts.homemade import SMALL_GP, Remote

NAMES = ["token", "HF_TOKEN", "api_key", "apiKey", "APIKey", "key", "password", "db_pass", "pwd"]
NAMES += ["client_secret", "auth", "credentials", "creds", "jwt", "key2"]


def text_of(page):
    """The page, and the tables and vector figures beside it."""
    files = [path for path in page.parent.iterdir() if path.suffix in (".html", ".csv", ".svg")]
    return "\n".join(f"{path.name}\n{path.read_text()}" for path in files)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a report's time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


def report_on(name, folder, *arguments):
    for number, kwargs in enumerate(arguments):
        settings = SMALL_GP | {"generations": 1}
        evolver.evolve(name, env_kwargs=kwargs, out=folder / f"run-{number}", **settings)
    return text_of(evolver.report(folder, animations=False))


def test_only_arguments_that_tell_rows_apart_are_shown(register, tmp_path):
    shared = {"host": "lab-machine", "token": "hunter2"}
    text = report_on(register(Remote), tmp_path, shared | {"level": 1}, shared | {"level": 2})
    assert "level=1" in text
    assert "level=2" in text
    assert "lab-machine" not in text
    assert "hunter" not in text


def test_secrets_are_hidden_even_where_nothing_else_differs(register, tmp_path, no_figures):
    def arguments(secret):
        inside = {"login": {"password": secret}, "url": f"db://me:{secret}@host"}
        return dict.fromkeys(NAMES, secret) | inside | {"headers": [("Authorization", secret)]}

    text = report_on(register(Remote), tmp_path, arguments("hunter2"), arguments("hunter3"))
    assert [name for name in arguments("") if f" {name}=" in text] == []
    assert "hunter" not in text
    assert "Homemade-v0 #2" in text


def test_a_studys_report_shows_no_secret(register, tmp_path, no_figures):
    name = register(Remote)
    methods = [
        {
            "method": "gp",
            "settings": {"generations": 1, "population": 8},
            "args": {"key": "hunter3"},
        },
        "random",
    ]
    environments = [{"id": name, "args": {"token": "hunter2"}}]
    design = {"title": "Remote", "seeds": 1, "environments": environments, "methods": methods}
    assert evolver.study(design, tmp_path / "study", workers=1).finished == 2
    assert "hunter" not in text_of(evolver.report(tmp_path / "study", animations=False))
