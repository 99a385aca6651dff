"""The copula's speed and memory, beside its peers in the same run. Needs `uv` on the path, for copulae.

python benchmarks/copula_speed.py
"""

import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import apart, least_cpu, peak_gigabytes, print_table, timed
from copula_tables import FOLDER, gaussian_peaks, labelled_tables, skewed_truth
from PIL import Image
from scipy.stats import rankdata
from sklearn.mixture import GaussianMixture

import bayes_contour as bc
from bayes_contour.copula.density import Points, value_and_gradient
from bayes_contour.copula.mixture import Mixture


def gradient():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(4, 3, 3))
    mixture = Mixture(
        np.array([0.4, 0.3, 0.2, 0.1]), 2 * rng.normal(size=(4, 3)), factors @ factors.mT / 3 + np.eye(3) / 2
    )
    rows, _ = gaussian_peaks(100_000, *mixture, rng)
    points = Points.of(rankdata(rows, axis=0) / (len(rows) + 1))
    peer = GaussianMixture(4, random_state=0).fit(rows)
    ours = least_cpu(lambda: value_and_gradient(points, mixture), 30)
    theirs = least_cpu(lambda: peer.score_samples(rows), 30)
    return (
        "Value and gradient, 100,000 rows, 3 columns, 4 components",
        f"{1000 * ours:.1f} ms CPU",
        f"`GaussianMixture.score_samples`: {1000 * theirs:.1f} ms",
        f"{theirs / ours:.1f} times faster",
        "no slower",
    )


def one_start():
    rows = labelled_tables()["skewed"][0]
    model = bc.GMCM(3, n_init=1)
    ours = least_cpu(lambda: model.fit(rows), 5)
    command = [
        "uv",
        "run",
        "--script",
        Path(__file__).with_name("copula_peer.py"),
        FOLDER / "skewed/data.csv",
        "3",
    ]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env=one_thread).stdout
    peer = json.loads(output.splitlines()[-1])
    reached = bc.gmc_logpdf(rankdata(rows, axis=0) / (len(rows) + 1), *peer["mixture"]).sum()
    return (
        "Skewed from one start",
        f"{ours:.3f} s CPU, to {model.copula_log_likelihood_:.1f}",
        f"copulae's pseudo-EM: {peer['seconds']:.1f} s, to {reached:.1f}",
        f"{peer['seconds'] / ours:.0f} times less",
        "30 times less, to 2986",
    )


def fit_rows(n):
    rows = np.exp(gaussian_peaks(n, *skewed_truth(), np.random.default_rng(0))[0])
    bc.GMCM(3, n_init=1).fit(rows[:500])
    model, cpu, wall = timed(lambda: bc.GMCM(3).fit(rows))
    assert model.converged_
    return cpu, wall, peak_gigabytes()


def scale():
    (cpu, wall, memory), (small_cpu, small_wall, _) = apart(fit_rows, 1_000_000), apart(fit_rows, 100_000)
    return (
        "1,000,000 rows like skewed",
        f"{wall:.1f} s ({cpu:.1f} s CPU), {memory:.2f} GB",
        f"100,000 rows: {small_wall:.1f} s ({small_cpu:.1f} s CPU)",
        f"{wall / small_wall:.1f} times the time ({cpu / small_cpu:.1f} in CPU)",
        "at most 12 times; under 1 GB",
    )


def segment_shuttle(with_copula):
    image = np.asarray(Image.open(FOLDER / "shuttle.jpg"))
    if with_copula:
        with warnings.catch_warnings(action="ignore"):
            bc.segment(image[::80, ::80], 2, n_init=1)
        _, cpu, wall = timed(lambda: bc.segment(image, 10))
    else:
        _, cpu, wall = timed(lambda: GaussianMixture(10, random_state=0).fit_predict(image.reshape(-1, 3) * 1.0))
    return cpu, wall, peak_gigabytes()


def segmentation():
    (cpu, wall, memory), (peer_cpu, peer_wall, peer_memory) = (apart(segment_shuttle, x) for x in (True, False))
    return (
        "`segment`, 5.8 megapixels, 10 segments, 20 restarts",
        f"{wall:.0f} s ({cpu:.0f} s CPU), {memory:.2f} GB",
        f"one start of `GaussianMixture`: {peer_wall:.0f} s ({peer_cpu:.0f} s CPU), {peer_memory:.1f} GB",
        f"{peer_wall / wall:.1f} times faster ({peer_cpu / cpu:.1f} in CPU)",
        "faster; under 2 GB",
    )


def first_fit():
    script = (
        "import time, numpy as np, bayes_contour as bc; model = bc.GMCM(2, n_init=2);"
        "rows = np.random.default_rng(0).normal(size=(200, 2)); start = time.process_time();"
        "model.fit(rows).predict(rows); print(time.process_time() - start)"
    )
    with TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        cold, warm = (float(subprocess.check_output([sys.executable, "-c", script], env=environment)) for _ in "12")
    return (
        "The very first fit, which compiles",
        f"{cold:.1f} s CPU",
        f"from the disk cache: {warm:.1f} s",
        "",
        "under 30 s",
    )


if __name__ == "__main__":
    works = (gradient, one_start, scale, segmentation, first_fit)
    print_table(["Work", "Ours", "Beside", "Ratio", "Target"], (work() for work in works))
