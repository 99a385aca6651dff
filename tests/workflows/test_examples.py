"""The manual's examples of the command, run as written."""

import re
from pathlib import Path

import pandas as pd
from sklearn.metrics import adjusted_rand_score
from typer.main import get_command

from bayes_contour.cli.app import app

DOCS = Path(__file__).parents[2] / "docs"


def run_example(page, title, command):
    section = (DOCS / page).read_text(encoding="utf-8").split(f"## {title}\n")[1].split("\n## ")[0]
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", section, re.DOTALL):
        if language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                command(line.removeprefix("bayes-contour "))


def test_from_a_photograph_to_outlines(command):
    run_example("how-to/outlines-from-pictures.md", "The background is not plain", command)
    radii = pd.read_csv("coin_shapes/scores.csv").centroid_size
    assert len(radii) == 12 and radii.between(16, 34).all()


def test_from_outlines_to_clusters(command):
    run_example("reference/commands.md", "Example: from outlines to clusters", command)
    clusters = pd.read_csv("leaf_clusters/clusters.csv")
    assert clusters.cluster.nunique() == 3
    assert adjusted_rand_score(clusters.specimen.str.split("_").str[0], clusters.cluster) > 0.9


def test_the_reference_has_every_command_and_flag():
    page = (DOCS / "reference/commands.md").read_text(encoding="utf-8")
    for name, command in get_command(app).commands.items():
        assert f"bayes-contour {name} " in page
        flags = [flag for one in command.params for flag in (*one.opts, *one.secondary_opts) if flag[0] == "-"]
        assert not [flag for flag in flags if not re.search(rf"[` ]{flag}[` ]", page)]
