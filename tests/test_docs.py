"""The docs' snippets run against the built wheel, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def snippets(page):
    """Blocks that set up a virtual environment are `.ci/run`'s and `test_examples`' to try."""
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [
        (kind, code) for kind, code in blocks if kind in ("python", "sh") and "venv" not in code
    ]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The environment variables of a user who has installed the wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    build = ["build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run([sys.executable, "-m", *build], check=True, capture_output=True)
    site, (wheel,) = folder / "site", folder.glob("*.whl")
    install = ["pip", "install", "--no-deps", "--no-index", "--target", site, wheel]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    # Lend it the checkout's machine code, which numba takes if a source's time stamp matches.
    for package in ("evolver", "gym_gridagents"):
        for source in (site / package).rglob("*.py"):
            shutil.copystat(ROOT / source.relative_to(site), source)
        for compiled in (ROOT / package).rglob("*.nb[ic]"):
            shutil.copy(compiled, site / compiled.relative_to(ROOT))
    path = os.pathsep.join(
        [str(site / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    return os.environ | {"PYTHONPATH": str(site), "PATH": path, "SDL_VIDEODRIVER": "dummy"}


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=name)
def test_a_pages_snippets_run_in_order(page, installed, tmp_path):
    for number, (kind, code) in enumerate(snippets(page)):
        script = tmp_path / f"snippet_{number}.{'py' if kind == 'python' else 'sh'}"
        script.write_text(code, "utf-8")
        command = [sys.executable, script] if kind == "python" else ["sh", "-e", script]
        done = subprocess.run(command, cwd=tmp_path, env=installed, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stderr}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text("utf-8"))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
