"""The point fits' accuracy: the paper's box-bumps, invariance, the number of modes, and the swinging limb."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import DATA, QUICK, parts_asked, print_table
from scipy.spatial.distance import pdist
from simulate import distance_to_curve, limb_length, scrambled, star_modes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import bayes_contour as bc

type Rows = Iterator[tuple[str, str]]


def box_bumps() -> Rows:
    def evenness(model: bc.PCM) -> float:
        return abs(np.corrcoef(model.scores_[:, 0], np.arange(10))[0, 1])

    clean = bc.datasets.box_bumps()
    for label, model in {
        "`PCM.paper(warp=False)`": bc.PCM.paper(warp=False),
        "`PCM.paper()`": bc.PCM.paper(),
        "`PCM()`": bc.PCM(),
    }.items():
        height = np.ptp(model.fit(clean).mean_outline_[:, 1]) * model.alignment_.centroid_size.mean() - 10
        yield f"Box-bumps, {label}: correlation of score with position", f"{evenness(model):.5f}"
        yield f"Box-bumps, {label}: height of the mean bump, truly 3", f"{height:.2f}"
    for label, model in {"`PCM.paper()`": bc.PCM.paper(), "`PCM()`": bc.PCM()}.items():
        found = []
        for seed in range(1 if QUICK else 20):
            model.fit(bc.datasets.box_bumps(noise=0.3, random_state=seed))
            found.append([evenness(model), model.noise_sd_ * model.alignment_.centroid_size.mean()])
        low, high = np.min(found, axis=0), np.max(found, axis=0)
        yield f"Noise 0.3, 20 seeds, {label}: least correlation", f"{low[0]:.4f}"
        yield f"Noise 0.3, 20 seeds, {label}: estimated noise", f"{low[1]:.3f} to {high[1]:.3f}"


def mode_count() -> Rows:
    for count in 1, 2, 4:
        found = [bc.PCM().fit(star_modes(count, seed)).n_components_ for seed in range(1 if QUICK else 10)]
        yield f"Simulated sets with {count} modes: found exactly", f"{found.count(count)} of {len(found)}"


def swinging_limb() -> Rows:
    train, held_out = bc.datasets.swinging_limb(), bc.datasets.swinging_limb(15, random_state=1)
    truth = bc.datasets.swinging_limb(15, noise=0, n_points=4000)
    for model in bc.PCM(1), bc.NPCM(1):
        name, fitted = type(model).__name__, model.fit(train).align(held_out).fitted
        errors = np.concatenate([distance_to_curve(*pair) for pair in zip(fitted, truth, strict=True)])
        scores = np.linspace(model.scores_.min(), model.scores_.max(), 21)[:, None]
        lengths = np.array([limb_length(outline) for outline in model.inverse_transform(scores)]) / 0.5
        yield f"Swinging limb, {name}: RMS error on held-out outlines", f"{np.sqrt(np.mean(errors**2)):.3f}"
        yield (
            f"Swinging limb, {name}: limb length over the true",
            f"{lengths.min():.2f} to {lengths.max():.2f}",
        )


def real_data() -> Rows:
    vertebrae = bc.read_outlines(DATA / "outlines" / "vertebrae" / "outlines.csv")
    moved, order = scrambled(vertebrae, seed=0)
    distances = pdist(bc.PCM().fit(vertebrae).scores_[order]), pdist(bc.PCM().fit(moved).scores_)
    yield "Vertebrae shuffled and moved: correlation of distances", f"{np.corrcoef(distances)[0, 1]:.5f}"
    hearts = bc.read_outlines(DATA / "outlines" / "hearts" / "outlines.csv")
    labels = pd.read_csv(DATA / "outlines" / "hearts" / "labels.csv", dtype=str, index_col="specimen")
    pipeline = make_pipeline(bc.PCM(n_components=12), LinearDiscriminantAnalysis())
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    accuracy = cross_val_score(pipeline, list(hearts), labels["aut"][hearts.names], cv=folds).mean()
    yield "Hearts: author named in five-fold cross-validation", f"{accuracy:.1%}"


if __name__ == "__main__":
    parts = parts_asked([box_bumps, mode_count, swinging_limb], [real_data])
    print_table(["Measure", "Result"], (row for part in parts for row in part()))
