"""The contour models' speed and memory, beside their peers in the same run. Needs `uv` on the path, for fdasrsf.

python benchmarks/contour_speed.py [peer] [paper] [scale] [dense] [start]
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import DATA, apart, least_cpu, peak_gigabytes, print_table, timed
from simulate import star_modes

import bayes_contour as bc
from bayes_contour.contour.curves import along, as_complex, as_xy, even

ROOT = Path(__file__).parents[1]
type Rows = Iterator[tuple[str, ...]]


def peer() -> Rows:
    for name, mode, nodes, target in ("hands_open", "O", 128, 30), ("vertebrae_closed", "C", 81, 200):
        path = DATA / "correspondence" / name / "outlines.csv"
        outlines = bc.read_outlines(path)
        ours = least_cpu(lambda: bc.PCM(n_jobs=1).fit(outlines), 3)  # noqa: B023
        command = ["uv", "run", "--script", str(ROOT / "benchmarks" / "contour_peer.py"), str(path), mode, str(nodes)]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        theirs = float(subprocess.check_output(command, env=one_thread).split()[-1])
        yield (
            f"Default PCM, 30 {name.replace('_', ', ')}",
            f"{ours:.2f} s CPU",
            f"fdasrsf at {nodes} nodes: {theirs:.0f} s",
            f"{theirs / ours:.0f} times less",
            f"{target} times less",
        )


def paper() -> Rows:
    """Ours is the whole fit, search included. The twin is given its start, and runs only the 40 rounds."""
    sys.path.insert(0, str(ROOT))
    from tests.contour import twin

    outlines, theirs = bc.datasets.box_bumps(22, noise=0.1), 0.0
    for kind in bc.PCM, bc.NPCM:  # NPCM starts from PCM, so both sides pay for both
        ours = least_cpu(lambda: kind.paper(n_jobs=1).fit(outlines), 3)  # noqa: B023
        start = kind.paper(max_iter=1).fit(outlines)
        model, bases = start._model, (twin.von_mises(50), twin.von_mises(8))
        gamma = None if kind is bc.PCM else model.latent.grid[:, 1:]
        plain = twin.ECM(start._observed, start._fit, *bases, gamma, model.curve_sd[1])
        theirs += least_cpu(lambda: plain.run(40), 1, warm=False)  # noqa: B023
        yield (
            f"`{kind.__name__}.paper()`, 22 outlines of 128 points",
            f"{ours:.2f} s CPU",
            f"the NumPy twin: {theirs:.0f} s",
            f"{theirs / ours:.0f} times less",
            "10 times less",
        )


def fit_many(count: int, n_jobs: int) -> tuple[float, float]:
    outlines = star_modes(4, seed=0, n=count)
    bc.PCM().fit(outlines[:20])
    model, _, wall = timed(lambda: bc.PCM(n_jobs=n_jobs).fit(outlines))
    assert model.converged_ and model.n_components_ == 4
    return wall, peak_gigabytes()


def scale() -> Rows:
    """The least of three turns, since a shared machine's speed drifts."""
    turns = np.array([[apart(fit_many, *case) for case in ((1000, 2), (10000, 2), (10000, 1))] for _ in range(3)])
    (small, large, alone), memory = turns[..., 0].min(axis=0), turns[:, 1, 1].max()
    yield (
        "Default PCM, 10,000 outlines",
        f"{large:.0f} s, {memory:.2f} GB",
        f"1,000 outlines: {small:.1f} s",
        f"{large / small:.1f} times the time",
        "at most 12 times; under 2 GB",
    )
    yield "The same on two cores", f"{large:.0f} s", f"one: {alone:.0f} s", f"{alone / large:.2f} times faster", "1.6"


def dense() -> Rows:
    curves, seconds = [as_complex(xy) for xy in star_modes(4, seed=0, n=30, noise=0)], []
    for count in 5000, 500:
        traced = np.array([as_xy(along(even(count, True), even(len(z), True), z, True)) for z in curves])
        traced += np.random.default_rng(0).normal(0, 0.002, traced.shape)
        seconds.append(least_cpu(lambda: bc.PCM(n_jobs=1).fit(traced), 3))  # noqa: B023
    yield (
        "Default PCM, 30 outlines of 5,000 points",
        f"{seconds[0]:.2f} s CPU",
        f"500 points: {seconds[1]:.2f} s",
        f"{seconds[0] / seconds[1]:.1f} times the time",
        "at most twice",
    )


def wall_seconds(*arguments: str, **environment: str) -> float:
    command = [sys.executable, *arguments]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True, env=os.environ | environment))[2]


def start() -> Rows:
    ours, theirs = (
        min(wall_seconds(*command) for _ in range(3))
        for command in (("-m", "bayes_contour", "--help"), ("-c", "import pymc"))
    )
    yield "`--help`", f"{ours:.2f} s", f"`import pymc`: {theirs:.2f} s", f"{ours / theirs:.2f} of it", "a third"
    with TemporaryDirectory() as folder:
        command = "-m", "bayes_contour", "demo", "-o", f"{folder}/demo", "--no-report"
        cold, warm = (wall_seconds(*command, NUMBA_CACHE_DIR=folder) for _ in range(2))
    yield "The very first fit, which compiles", f"{cold:.0f} s", f"the second: {warm:.1f} s", "", "under 30 s"


if __name__ == "__main__":
    parts = [part for part in (paper, dense, start, scale, peer) if part.__name__ in sys.argv[1:] or not sys.argv[1:]]
    print_table(["Work", "Ours", "Beside", "Ratio", "Target"], (row for part in parts for row in part()))
