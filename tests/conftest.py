import signal
import sys
import warnings

import pytest

from tests.evolver.commands import Finished

# A shell starts background jobs with Ctrl-C ignored, and the tests of stopping send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def evolver_cli(tmp_path, monkeypatch, capsys):
    """Run an `evolver` command in this process, in an empty folder."""
    from evolver.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["evolver", *map(str, words)])
        capsys.readouterr()
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ended:
            warnings.simplefilter("default", UserWarning)
            main()
        out, err = capsys.readouterr()
        lines = [line for line in err.splitlines() if not line.startswith("Compiling")]
        return Finished(ended.value.code, out, lines)

    return run
