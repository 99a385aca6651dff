"""The contour models' speed and memory, beside the last release or fdasrsf in the same run. Needs git and uv.

python benchmarks/contour_speed.py [dense] [thirty] [small] [scale] [cores] [compiling] [huge] [peer] [--quick]
"""

import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
from common import DATA, QUICK, ROOT, least_cpu, parts_asked, print_table, python, released, timed
from simulate import star_modes

import bayes_contour as bc

SMALL = {"closed": "vertebrae_closed", "open": "hands_open"}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
FIT_MANY = """
import sys, time, bayes_contour as bc
from common import peak_gigabytes
from simulate import star_modes
outlines = star_modes(4, seed=0, n=int(sys.argv[1]))
bc.PCM().fit(outlines[:20])
start = time.perf_counter()
bc.PCM(n_jobs=int(sys.argv[2])).fit(outlines)
print(time.perf_counter() - start, peak_gigabytes())
"""
FIT_THIRTY = """
import sys, bayes_contour as bc
from common import least_cpu
for path in sys.argv[1:]:
    outlines = bc.read_outlines(path)
    print(least_cpu(lambda: bc.PCM(n_jobs=1).fit(outlines), 3))
"""
FIRST_DEMO = """
import os, sys, time
os.environ["NUMBA_CACHE_DIR"] = sys.argv[1] + "/caches"
from numba.core import event
from bayes_contour.cli import main
with event.install_timer("numba:compile", lambda seconds: print(seconds)):
    main(["demo", "-o", sys.argv[1] + "/out", "--no-report"])
"""
type Rows = Iterator[tuple[str, ...]]


def fit_many(package: Path, count: int, n_jobs: int) -> np.ndarray:
    """Seconds and gigabytes."""
    return np.array(python(package, "-c", FIT_MANY, count, n_jobs).split(), float)


def dense() -> Rows:
    curves, seconds = star_modes(4, seed=0, n=6 if QUICK else 30, noise=0), []
    for count in 5000, 500:
        at = np.arange(count) * 150 / count
        traced = np.array([[np.interp(at, np.arange(150), values, period=150) for values in xy.T] for xy in curves]).mT
        traced += np.random.default_rng(0).normal(0, 0.002, traced.shape)
        seconds.append(least_cpu(lambda: bc.PCM(n_jobs=1).fit(traced), 1 if QUICK else 3, warm=not QUICK))  # noqa: B023
    yield (
        f"{len(curves)} outlines of 5,000 points",
        f"{seconds[0]:.2f} s CPU",
        f"500 points: {seconds[1]:.2f} s",
        f"{seconds[0] / seconds[1]:.1f}",
    )


def thirty() -> Rows:
    paths = [DATA / "correspondence" / name / "outlines.csv" for name in SMALL.values()]
    with released() as old:
        runs = [[python(package, "-c", FIT_THIRTY, *paths).split() for package in (ROOT, old)] for _ in range(2)]
    for kind, ours, theirs in zip(SMALL, *np.array(runs, float).min(axis=0), strict=True):
        yield f"30 {kind} outlines", f"{ours:.2f} s CPU", f"0.2: {theirs:.2f} s", f"{ours / theirs:.2f}"


def small() -> Rows:
    with released() as old, TemporaryDirectory() as folder:
        path = DATA / "correspondence" / SMALL["closed"] / "outlines.csv"

        def seconds(package: Path) -> float:
            command = "-m", "bayes_contour", "fit", path, "-o", Path(folder, package.name)
            return timed(lambda: python(package, *command))[2]

        ours, theirs = np.min([[seconds(package) for package in (ROOT, old)] for _ in range(4)], axis=0)
    yield (
        "`bayes-contour fit`, 30 outlines, with the report",
        f"{ours:.1f} s",
        f"0.2: {theirs:.1f} s",
        f"{ours / theirs:.2f}",
    )


def scale() -> Rows:
    with released() as old:
        theirs = fit_many(old, 10_000, 1)
    ours = fit_many(ROOT, 10_000, 1)
    yield (
        "10,000 outlines, one core",
        "{:.0f} s, {:.2f} GB".format(*ours),
        "0.2: {:.0f} s, {:.2f} GB".format(*theirs),
        f"{ours[0] / theirs[0]:.2f}",
    )


def cores() -> Rows:
    def seconds(count: int) -> list[float]:
        alone = [fit_many(ROOT, count, n_jobs)[0] for n_jobs in (1, 2)]
        with ThreadPoolExecutor(2) as pool:
            return [*alone, max(own for own, _ in pool.map(fit_many, [ROOT] * 2, [count] * 2, [1] * 2))]

    for count in 2400, 10_000:
        one, both, side_by_side = np.min([seconds(count) for _ in range(3)], axis=0)
        beside = f"one core: {one:.1f} s; two fits at once gain {2 * one / side_by_side:.2f}"
        yield f"{count:,} outlines, two cores", f"{both:.1f} s", beside, f"{one / both:.2f} times as fast"


def compiling() -> Rows:
    def seconds(package: Path) -> float:
        with TemporaryDirectory() as folder:
            return float(python(package, "-c", FIRST_DEMO, folder).split()[-1])

    with released() as old:
        ours, theirs = np.min([[seconds(package) for package in (ROOT, old)] for _ in range(2)], axis=0)
    yield "Compiling, in a first `demo`", f"{ours:.0f} s", f"0.2: {theirs:.0f} s", f"{ours / theirs:.2f}"


def agreement(first: bc.PCM, second: bc.PCM) -> float:
    return abs(np.corrcoef(first.scores_.T, second.scores_.T).diagonal(first.n_components_)).min()


def huge() -> Rows:
    from distributed import Client

    yield "100,000 outlines, two cores", "{:.0f} s, {:.1f} GB".format(*fit_many(ROOT, 100_000, 2)), "", ""
    outlines = star_modes(4, seed=0, n=5000)
    sampled, full = bc.PCM(4).fit(outlines), bc.PCM(4, max_samples=None).fit(outlines)
    yield (
        "5,000 outlines, learnt from 2,000",
        "",
        "learnt from all",
        f"scores correlate at {agreement(sampled, full):.4f}",
    )
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None), joblib.parallel_config(backend="dask"):
        gap = abs(bc.PCM(4).fit(outlines).scores_ - sampled.scores_).max()
    yield "The same on a local Dask cluster", "", "without it", f"scores differ by {gap:.0e}"


def peer() -> Rows:
    for kind, mode, nodes in ("open", "O", 128), ("closed", "C", 81):
        path = DATA / "correspondence" / SMALL[kind] / "outlines.csv"
        outlines = bc.read_outlines(path)
        ours = least_cpu(lambda: bc.PCM(n_jobs=1).fit(outlines), 5)  # noqa: B023
        command = ["uv", "run", "--script", str(ROOT / "benchmarks" / "contour_peer.py"), str(path), mode, str(nodes)]
        theirs = float(subprocess.check_output(command, env=os.environ | ONE_THREAD).split()[-1])
        yield (
            f"30 {kind} outlines",
            f"{ours:.2f} s CPU",
            f"fdasrsf at {nodes} nodes: {theirs:.0f} s",
            f"{theirs / ours:.0f} times as fast",
        )


if __name__ == "__main__":
    parts = parts_asked([dense], [thirty, small, scale, cores, compiling, huge, peer])
    print_table(["Default PCM", "Ours", "Beside", "Ratio"], (row for part in parts for row in part()))
