"""The manual's examples of the command, run as written."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from typer.main import get_command

from bayes_contour.cli import main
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


@pytest.mark.filterwarnings("ignore::UserWarning")  # short chains warn
def test_the_commands_of_the_README_and_the_tutorial(command):
    tutorial = (DOCS / "tutorials/shapes.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", tutorial, re.DOTALL)[0], {})
    assert (
        command(re.findall(r"^bayes-contour (.*)", tutorial, re.MULTILINE)[0]).summary["group_test"]["p_value"] < 0.01
    )
    Path("leaves").rename("masks")
    pd.read_csv("specimens.csv").rename(columns={"site": "species"}).to_csv("specimens.csv", index=False)
    for line in re.findall(
        r"(?:^|run )bayes-contour (.*)", (DOCS.parent / "README.md").read_text("utf-8"), re.MULTILINE
    ):
        assert main(shlex.split(line) + ["--draws", "50", "--chains", "2"] * ("--sample" in line)) == 0
    assert all(
        map(Path.exists, map(Path, ["bayes-contour-demo/report.html", "study/posterior.nc", "clusters/clusters.csv"]))
    )
