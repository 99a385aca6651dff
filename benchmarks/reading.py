"""Tracing photographs beside scikit-image's plainest recipe, and one `fit` through a table of growing length.

python benchmarks/reading.py [photographs] [long_tables] [million] [--quick]

`million` runs only when it is named. It needs 16 GB in the temporary folder.
"""

import sys
from contextlib import ExitStack, redirect_stdout, suppress
from hashlib import file_digest
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import NamedTuple
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
import psutil
from common import QUICK, apart, least_cpu, parts_asked, peak_gigabytes, print_table, timed
from PIL import Image
from scipy import ndimage
from skimage import color, filters, measure

import bayes_contour as bc
from bayes_contour.workflows.streaming import MOST_HELD

SCENES = {  # the ground's colour, the object's, its texture, and the depth of its shadow
    "a seed on white, with a shadow": ((228, 226, 220), (140, 90, 50), 0.25, 0.3),
    "an otolith on black": ((14, 14, 18), (200, 195, 180), 0.25, 0),
    "a leaf on a light box": ((245, 245, 245), (40, 90, 35), 0.03, 0),
    "a bone on blue cloth": ((40, 70, 160), (215, 200, 170), 0.12, 0.4),
}


def photograph(path, scene, height, width, seed=0):
    ground, colour, texture, shadow = SCENES[scene]
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[-1 : 1 : height * 1j, -1.25 : 1.25 : width * 1j]
    angle = np.arctan2(y, x) + seed
    inside = np.hypot(x / 1.4, y) < 0.55 + 0.06 * np.cos(3 * angle) + 0.015 * np.sin(17 * angle)
    cover = ndimage.gaussian_filter(inside * 1.0, 1.2)[..., None]
    shade = 1 - shadow * ndimage.gaussian_filter(np.roll(inside * 1.0, height // 40, (0, 1)), height / 80)
    mottle = ndimage.gaussian_filter(rng.normal(size=x.shape), height / 120)
    mottle = 1 + texture * (mottle / mottle.std()).clip(-1.5, 1.5)
    pixels = cover * mottle[..., None] * colour + (1 - cover) * shade[..., None] * ground
    pixels = pixels * (1 - 0.04 * (x**2 + y**2))[..., None] + rng.normal(0, 2.5, pixels.shape)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=90)


def by_otsu(path):
    grey = color.rgb2gray(np.asarray(Image.open(path)))
    return max(measure.find_contours(grey, filters.threshold_otsu(grey)), key=len)


def photographs():
    height, width = (200, 250) if QUICK else (1024, 1280)
    rows = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "a.jpg")
        for scene in SCENES:
            photograph(path, scene, height, width)
            ours, theirs = (
                least_cpu(lambda read=read: read(path), 1 if QUICK else 5) for read in (bc.read_outlines, by_otsu)
            )
            rows.append([scene, f"{ours:.3f}", f"{ours / theirs:.1f}"])
    print_table([f"{width:,} by {height:,}", "CPU s", "Times Otsu's threshold and marching squares"], rows)


def write_leaves(path, count):
    rng = np.random.default_rng(0)
    angle = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    for first in range(0, count, 5000):
        width, taper, bend = rng.normal((0.5, 0.5, 0.2), 0.05, (min(5000, count - first), 3)).T[..., None]
        x = np.cos(angle) + 0 * width
        points = 100 * rng.normal([x, width * np.sin(angle) * (1 - taper * x) + bend * x**2], 0.003).reshape(2, -1)
        names = np.repeat([f"leaf{first + n}" for n in range(len(width))], len(angle))
        table = pd.DataFrame({"specimen": names, "x": points[0].round(2), "y": points[1].round(2)})
        table.to_csv(path, mode="a", header=not first, index=False)


class Measured(NamedTuple):
    cpu: float  # of all the processes
    wall: float
    gigabytes: float  # the peak of all the processes together
    digest: str  # of scores.csv


def fit_table(folder, held, jobs, on_dask=False):
    from distributed import Client

    from bayes_contour.cli import main

    peak = 0
    of_workers = {}
    finished = Event()

    def watch():
        nonlocal peak
        while not finished.wait(0.5):
            with suppress(psutil.NoSuchProcess):
                every = [psutil.Process(), *psutil.Process().children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in every) / 1e9)
                of_workers.update({one.pid: sum(one.cpu_times()[:2]) for one in every[1:]})

    with ExitStack() as stack:
        Thread(target=watch).start()
        stack.callback(finished.set)
        stack.enter_context(patch("bayes_contour.workflows.streaming.MOST_HELD", held))
        stack.enter_context(redirect_stdout(StringIO()))
        out = Path(stack.enter_context(TemporaryDirectory()), "out")
        if on_dask:
            stack.enter_context(Client(n_workers=jobs, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        status, cpu, wall = timed(lambda: main(["fit", f"{folder}/a.csv", "-o", str(out), "--jobs", str(jobs)]))
        assert status == 0
        cpu += sum(of_workers.values())
        with (out / "scores.csv").open("rb") as file:
            return Measured(cpu, wall, max(peak, peak_gigabytes()), file_digest(file, "sha256").hexdigest())


def long_tables():
    """On one core. Batches begin at 4,000 outlines here, and not at 50,000, so that the trend shows in minutes."""

    def rows():
        for n, count in enumerate((30,) if QUICK else (5000, 10_000, 20_000, 40_000)):
            with TemporaryDirectory() as folder:
                write_leaves(Path(folder, "a.csv"), count)
                found = fit_table(folder, 20, 1) if QUICK else apart(fit_table, folder, 4000, 1)
                same = "" if n or QUICK else apart(fit_table, folder, 4000, 2, True).digest == found.digest
            yield f"{count:,}", f"{found.cpu:.0f}", f"{found.gigabytes:.2f}", same

    print_table(["Outlines", "CPU s", "Peak GB", "The same scores.csv on Dask"], rows())


def million():
    def rows():
        with TemporaryDirectory() as folder:
            write_leaves(Path(folder, "a.csv"), 1_000_000)
            for name, on_dask in ("Two cores", False), ("A local Dask cluster of two", True):
                found = apart(fit_table, folder, MOST_HELD, 2, on_dask)
                yield name, f"{found.cpu / 60:.0f}", f"{found.gigabytes:.2f}", found.digest[:12]

    print_table(["A million outlines", "CPU minutes", "Peak GB, all processes", "Digest of scores.csv"], rows())


if __name__ == "__main__":
    for part in [million] if "million" in sys.argv else parts_asked([photographs, long_tables], []):
        part()
