"""Whether the alignment can be trusted: its confidence, orientation as evidence, sides, and outliers.

python benchmarks/alignment.py [confidence] [studies] [sides] [outliers] [--quick]
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import DATA, QUICK, parts_asked, print_table
from simulate import grains, turned

import bayes_contour as bc

type Rows = Iterator[tuple[str, str]]
STUDIES = "molars", "hearts", "vertebrae", "bottles", "mosquito_wings", "hamadryas_wings", "kimia_fish"
MIXTURES = ("hearts", "vertebrae"), ("mosquito_wings", "bottles"), ("molars", "hearts"), ("hearts", "molars")


def read(name: str) -> bc.Outlines:
    return bc.read_outlines(DATA / "outlines" / name / "outlines.csv")


def confidence() -> Rows:
    """Studies of 30 grains that taper little, matched by shape alone."""
    found = []
    for seed, taper in enumerate(np.linspace(0.02, 0.09, 2 if QUICK else 60)):
        fitted = bc.PCM(1, oriented=False, same_start=False).fit(grains(12 if QUICK else 30, taper, seed))
        found.append(np.column_stack([fitted.alignment_.confidence, ~turned(fitted.times_)]))
    table = pd.DataFrame(np.vstack(found), columns=["stated", "right"])
    for interval, rows in table.groupby(pd.cut(table["stated"], [0, 0.7, 0.9, 0.99, 1.001]), observed=True):
        label = f"Grains of confidence over {interval.left:g}, {rows['stated'].mean():.2f} on average"
        yield label, f"{rows['right'].mean():.0%} of {len(rows)} right"


def studies() -> Rows:
    """Each of these was traced from one feature, so a first point far from the others' is a wrong match."""
    for name in STUDIES:
        found = bc.PCM().fit(read(name)).alignment_
        wrong = turned(found.times)
        flags = f"{found.ambiguous[wrong].sum()} of those flagged, and {found.ambiguous[~wrong].sum()} others"
        yield (
            f"{name}, {len(wrong)} outlines",
            f"{wrong.sum()} matched wrongly; {flags}; {found.outlier.sum()} outliers",
        )


def sides() -> Rows:
    outlines, labels = read("cannabis_sides"), pd.read_csv(DATA / "outlines" / "cannabis_sides" / "labels.csv")
    left = labels.set_index("specimen")["side"][outlines.names].to_numpy() == "left"
    backwards = bc.PCM().fit(bc.Outlines(outlines, reflect=left)).alignment_.reversed != left
    yield "cannabis_sides, the left ones reflected", f"{min(backwards.sum(), (~backwards).sum())} of {len(left)} turned"


def outliers() -> Rows:
    rng = np.random.default_rng(0)
    for name, other in MIXTURES:
        own, strangers = (
            [every[n] for n in rng.permutation(len(every))[:count]]
            for every, count in ((read(name), 100), (read(other), 10))
        )
        clean, mixed = bc.PCM(5).fit(own), bc.PCM(5).fit(own + strangers)
        flagged = mixed.alignment_.outlier
        agreement = abs(np.corrcoef(clean.scores_[:, :3].T, mixed.scores_[:100, :3].T)[:3, 3:].diagonal()).min()
        yield (
            f"10 {other} among 100 {name}",
            f"{flagged[100:].sum()} flagged, and {flagged[:100].sum()} others; the first three modes' scores "
            f"correlate with the clean fit's at {agreement:.3f} or more",
        )


if __name__ == "__main__":
    parts = parts_asked([confidence], [studies, sides, outliers])
    print_table(["Case", "Result"], (row for part in parts for row in part()))
