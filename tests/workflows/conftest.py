import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bayes_contour.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        words = shlex.split(line)
        returned = main(words)
        printed = capsys.readouterr()
        assert returned == status, printed.err
        if status:
            return printed.err
        summary = json.loads(Path(words[words.index("-o") + 1], "summary.json").read_text(encoding="utf-8"))
        return SimpleNamespace(out=printed.out, summary=summary)

    return run


@pytest.fixture(scope="session")
def leaves():
    """Twelve lopsided leaves of unrelated sizes, from narrow to broad, by name."""
    rng = np.random.default_rng(0)
    angle = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    outlines = {}
    for n, width in enumerate(np.r_[np.linspace(0.3, 0.36, 6), np.linspace(0.5, 0.56, 6)]):
        x = np.cos(angle)
        y = width * np.sin(angle) * (1 - 0.6 * x) + 0.15 * x**3 + 0.2 * x**2
        outlines[f"leaf{n}"] = rng.uniform(30, 60) * (np.column_stack([x, y]) + rng.normal(2, 0.003, (40, 2)))
    return outlines


@pytest.fixture(scope="session")
def write_outlines():
    def write(path, outlines):
        tables = [pd.DataFrame({"specimen": name, "x": p[:, 0], "y": p[:, 1]}) for name, p in outlines.items()]
        pd.concat(tables).to_csv(path, index=False)

    return write


@pytest.fixture(scope="session")
def study(tmp_path_factory, leaves, write_outlines):
    """A folder with leaves.csv, and its fit in out/."""
    folder = tmp_path_factory.mktemp("study")
    write_outlines(folder / "leaves.csv", leaves)
    assert main(["fit", str(folder / "leaves.csv"), "-o", str(folder / "out"), "--no-report"]) == 0
    return folder


@pytest.fixture(scope="session")
def measurements():
    """Two skewed clusters of 60 rows, one long where the other is wide."""
    rng = np.random.default_rng(0)
    kind = np.repeat([0, 1], 60)
    latent = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 120) + np.outer(kind, [5, -5])
    ids = [f"{n:03d}" for n in range(120)]
    return pd.DataFrame({"ID": ids, "length": np.exp(latent[:, 0]), "width": latent[:, 1], "class": kind})
