"""Draw the manual's figures into docs/figures: the README's, and the paper's Figure 4 for the Kimia fish."""

from pathlib import Path

import matplotlib.pyplot as plt
from common import DATA

import bayes_contour as bc

FOLDER = Path(__file__).parents[1] / "docs" / "figures"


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


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    hands()
    fish()
