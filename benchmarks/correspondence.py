"""Landmark error of the learnt correspondences, in % of the error of matching by arc length.

python benchmarks/correspondence.py [bumps] [sets] [placed] [--quick]
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import DATA, QUICK, parts_asked, print_table, timed, tool
from sklearn.base import clone

import bayes_contour as bc

MODELS = {
    "`PCM()`": bc.PCM(),
    "`NPCM()`": bc.NPCM(),
    "`PCM.paper()`": bc.PCM.paper(),
    "`NPCM.paper()`": bc.NPCM.paper(),
}
MARKED = 5


def folders() -> list[Path]:
    return sorted(folder for folder in (DATA / "correspondence").iterdir() if folder.is_dir())


def with_landmarks(folder: Path) -> tuple[bc.Outlines, np.ndarray, np.ndarray]:
    """The outlines, their landmarks as points, and the same as fractional rows."""
    outlines, rows = bc.read_outlines(folder / "outlines.csv"), tool("score_correspondence").load(folder)[1]
    rows = np.array([rows[name] for name in outlines.names])
    return outlines, np.array([at_rows(xy, own) for xy, own in zip(outlines, rows, strict=True)]), rows


def at_rows(xy: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(rows, np.arange(len(xy)), values, period=len(xy)) for values in xy.T], axis=-1)


def bumps() -> None:
    """Simulated boxes, each with a bump somewhere along its top: the spread of the times of the bumps' tops."""
    outlines = bc.datasets.box_bumps(5 if QUICK else 10, n_points=400)

    def spread(times: list[np.ndarray]) -> float:
        return np.unwrap([own[xy[:, 1].argmax()] for own, xy in zip(times, outlines, strict=True)], period=1).std()

    fitted = bc.PCM(1).fit(outlines)
    print_table(
        ["Box-bumps", "Error"], [["`PCM(1)`", f"{100 * spread(fitted.times_) / spread(fitted.alignment_.arc):.1f}"]]
    )


def sets() -> None:
    def rows() -> Iterator[list[str]]:
        score = tool("score_correspondence").score
        for label, model, given in [
            *((*pair, 0) for pair in MODELS.items()),
            ("`PCM()`, first landmark given", bc.PCM(), 1),
        ]:
            results = []
            for folder in folders():
                outlines, landmarks, _ = with_landmarks(folder)
                outlines = bc.Outlines(outlines, landmarks=landmarks[:, :given]) if given else outlines
                fitted, cpu, _ = timed(lambda: clone(model).set_params(n_jobs=1).fit(outlines))  # noqa: B023
                found = score(folder, dict(zip(outlines.names, fitted.times_, strict=True)))
                results.append([*found, fitted.alignment_.ambiguous.sum(), cpu])
            errors, turned, flagged, seconds = np.transpose(results)
            figures = (f"{e:.1f}" for e in [*errors, np.exp(np.log(errors).mean())])
            yield [label, *figures, f"{turned.sum():.0f}", f"{flagged.sum():.0f}", f"{np.median(seconds):.1f}"]

    names = [folder.name.split("_")[0] for folder in folders()]
    print_table(["Model", *names, "Geometric mean", "Turned, of 270", "Flagged", "CPU s a set"], rows())


def placed() -> None:
    """All the landmarks are given on five outlines. Arc length is measured from each outline's true first landmark."""
    results = []
    for folder in folders():
        outlines, truth, rows = with_landmarks(folder)
        given = np.where(np.arange(len(truth))[:, None, None] < MARKED, truth, np.nan)
        found, closed = bc.PCM().fit(bc.Outlines(outlines, landmarks=given)).alignment_, folder.name.endswith("_closed")
        shares = rows / (len(outlines[0]) - (not closed))  # the points are evenly spaced
        usual = ((shares - closed * shares[:, :1])[:MARKED] % (1 if closed else 2)).mean(axis=0)
        guessed = (usual + closed * shares[:, :1]) * (len(outlines[0]) - (not closed))
        by_arc = np.array([at_rows(xy, own) for xy, own in zip(outlines, guessed, strict=True)])
        ours, plain = (
            np.median((np.linalg.norm(points - truth, axis=-1).mean(axis=1) / found.centroid_size)[MARKED:])
            for points in (found.landmarks, by_arc)
        )
        inside = []
        for xy, ends, own in list(zip(outlines, found.landmark_intervals, rows, strict=True))[MARKED:]:
            dense = np.arange(0, len(xy) - (not closed), 0.02)
            at = dense[np.linalg.norm(at_rows(xy, dense) - ends[:, :, None], axis=-1).argmin(axis=-1)]
            offsets = at - own[:, None]
            offsets = (offsets + len(xy) / 2) % len(xy) - len(xy) / 2 if closed else offsets
            inside.append((offsets.prod(axis=1) <= 0) & (np.ptp(offsets, axis=1) < len(xy) / 2))
        results.append([100 * ours / plain, 100 * np.mean(inside)])
    errors, covered = np.transpose(results)
    print_table(
        ["Landmarks placed on 25 outlines", *(folder.name.split("_")[0] for folder in folders()), "Mean"],
        [
            [
                "Error, % of arc length's (geometric mean)",
                *(f"{e:.0f}" for e in [*errors, np.exp(np.log(errors).mean())]),
            ],
            ["Within the 90% interval, %", *(f"{share:.0f}" for share in [*covered, covered.mean()])],
        ],
    )


if __name__ == "__main__":
    for part in parts_asked([bumps], [sets, placed]):
        part()
