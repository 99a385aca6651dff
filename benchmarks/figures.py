"""Draw the manual's figures into docs/figures: the README's, the tutorial's, and the paper's Figure 4."""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import pandas as pd
from common import DATA, QUICK, parts_asked

import bayes_contour as bc

DOCS = Path(__file__).resolve().parents[1] / "docs"
FOLDER = Path.cwd() if QUICK else DOCS / "figures"


def hands() -> None:
    model = bc.PCM(3).fit(bc.read_outlines(DATA / "correspondence" / "hands_open" / "outlines.csv"))
    figure, axes = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    bc.plot.modes(model, ax=axes[0])
    bc.plot.scores(model, ax=axes[1])
    figure.savefig(FOLDER / "hands.png", dpi=100)


def fish() -> None:
    outlines = bc.read_outlines(DATA / "outlines" / "kimia_fish" / "outlines.csv")
    figure, axes = plt.subplots(1, 3, figsize=(13, 4.2), layout="constrained")
    models = {
        "(a) PCM without warps": bc.PCM.paper(n_components=2, warp=False),
        "(b) PCM": bc.PCM.paper(n_components=2),
        "(c) NPCM": bc.NPCM.paper(n_components=2),
    }
    for ax, (title, model) in zip(axes, models.items(), strict=True):
        bc.plot.scores(model.fit(outlines), ax=ax).set_title(title)
    figure.savefig(FOLDER / "fish.png", dpi=90)


def tutorial() -> None:
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "tutorials" / "shapes.md").read_text("utf-8"), re.DOTALL)
    plt.close("all")
    with TemporaryDirectory() as folder, chdir(folder):
        exec("\n".join(blocks), {})
    for number, name in zip(plt.get_fignums(), ("times", "modes", "groups"), strict=True):
        plt.figure(number).savefig(FOLDER / f"tutorial_{name}.png", dpi=100)


def teeth() -> None:
    folder = DATA / "outlines" / "broken_teeth"
    outlines = bc.read_outlines(folder / "outlines.csv")
    sheet = pd.read_csv(folder / "labels.csv", index_col="specimen").loc[outlines.names]
    lower, broken = (sheet["tooth"] == "LM3").to_numpy(), (sheet["state"] == "broken").to_numpy()
    model, fragments = bc.PCM().fit(outlines[lower & ~broken]), bc.Outlines(outlines[lower & broken], partial=True)
    bc.plot.restored(model.complete(fragments), fragments).figure.savefig(FOLDER / "teeth.png", dpi=130)


if __name__ == "__main__":
    for part in parts_asked([tutorial], [hands, fish, teeth]):
        part()
