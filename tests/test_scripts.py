"""Every notebook and benchmark runs, on a small simulated input. They share the test process's compiled models."""

import json
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
BENCHMARKS = [path for path in sorted(ROOT.glob("benchmarks/*.py")) if '"__main__"' in path.read_text("utf-8")]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # tiny studies and short chains warn


@pytest.fixture(autouse=True)
def without_public_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BAYES_CONTOUR_QUICK", "1")
    monkeypatch.setenv("BAYES_CONTOUR_DATA", str(tmp_path / "absent"))
    yield
    plt.close("all")


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path):
    cells = [cell for cell in json.loads(path.read_text("utf-8"))["cells"] if cell["cell_type"] == "code"]
    names = {"display": print}
    for cell in cells:
        exec("".join(cell["source"]), names)
    assert plt.get_fignums()
    assert all(cell["execution_count"] for cell in cells), "it is kept with the outputs of a full run"


@pytest.mark.parametrize("path", BENCHMARKS, ids=lambda path: path.stem)
def test_benchmark(path, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(path), "--quick"])
    monkeypatch.syspath_prepend(path.parent)
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out.count("\n| ") >= 2 or any(tmp_path.glob("*.png"))
