"""Landmark error of the learnt correspondences, in % of the error of matching by arc length."""

import runpy
from collections.abc import Iterator

import numpy as np
from common import DATA, print_table, timed
from sklearn.base import clone

import bayes_contour as bc

MODELS = {
    "`PCM()`": bc.PCM(),
    "`NPCM()`": bc.NPCM(),
    "`PCM.paper()`": bc.PCM.paper(),
    "`NPCM.paper()`": bc.NPCM.paper(),
}
SETS = sorted(folder for folder in (DATA / "correspondence").iterdir() if folder.is_dir())


def rows() -> Iterator[list[str]]:
    score = runpy.run_path(str(DATA.parent / "tools" / "score_correspondence.py"))["score"]
    for label, model in MODELS.items():
        clone(model).set_params(n_components=1).fit(bc.datasets.box_bumps(noise=0.1))  # compile
        results = []
        for folder in SETS:
            outlines = bc.read_outlines(folder / "outlines.csv")
            fitted, cpu, _ = timed(lambda: clone(model).fit(outlines))  # noqa: B023
            results.append([*score(folder, dict(zip(outlines.names, fitted.times_, strict=True))), cpu])
        errors, turned, seconds = np.transpose(results)
        mean = np.exp(np.log(errors).mean())
        yield [label, *(f"{e:.1f}" for e in [*errors, mean]), f"{turned.sum():.0f}", f"{seconds.mean():.1f}"]


if __name__ == "__main__":
    names = [folder.name.split("_")[0] for folder in SETS]
    print_table(["Model", *names, "Geometric mean", "Turned, of 180", "CPU s a set"], rows())
