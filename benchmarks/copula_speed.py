"""The copula's speed and memory, beside its peers in the same run. Needs `uv` on the path, for copulae.

python benchmarks/copula_speed.py [density] [gaps] [ties] [release] [one_start] [scale] [segmentation] [first_fit]
    [--quick]
"""

import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import QUICK, ROOT, apart, least_cpu, parts_asked, peak_gigabytes, print_table, python, released, timed
from copula_tables import FOLDER, gaussian_peaks, labelled_tables, skewed_truth, tied_tables
from PIL import Image
from scipy.stats import rankdata
from sklearn.mixture import GaussianMixture

import bayes_contour as bc

REPEATS = 1 if QUICK else 2


def peaks(n, d, k):
    rng = np.random.default_rng(0)
    factors, weights = rng.normal(size=(k, d, d)), np.arange(k + 1, 1, -1)
    mixture = weights / weights.sum(), 1.5 * rng.normal(size=(k, d)), factors @ factors.mT / d + np.eye(d) / 2
    return gaussian_peaks(n, *mixture, rng)[0], mixture


def density():
    rows, mixture = peaks(1000 if QUICK else 100_000, 3, 4)
    u, peer = rankdata(rows, axis=0) / (len(rows) + 1), GaussianMixture(4, random_state=0).fit(rows)
    ours, theirs = least_cpu(lambda: bc.gmc_logpdf(u, *mixture), 20), least_cpu(lambda: peer.score_samples(rows), 20)
    yield (
        "`gmc_logpdf`, 100,000 rows, 3 columns, 4 components",
        f"{1000 * ours:.1f} ms",
        f"`GaussianMixture.score_samples`: {1000 * theirs:.1f} ms",
        f"{ours / theirs:.2f} of the time",
    )


def gaps():
    for n, d, k in [(200, 3, 2)] if QUICK else [(500, 5, 3), (5000, 10, 3), (5000, 5, 1)]:
        rows, model = np.exp(peaks(n, d, k)[0] / 2), bc.GMCM(k, n_jobs=1)
        gappy = np.where(np.random.default_rng(0).random(rows.shape) < 0.2, np.nan, rows)
        model.fit(gappy[:100])
        ours, whole = (least_cpu(lambda t=t, model=model: model.fit(t), 2, warm=False) for t in (gappy, rows))
        work = f"A fifth missing: {n:,} rows, {d} columns, {k} components"
        yield work, f"{ours:.2f} s", f"none missing: {whole:.2f} s", f"{ours / whole:.1f} times"


def ties():
    bc.GMCM(2, n_init=1).fit(next(iter(tied_tables().values())))
    for name, rows in tied_tables().items():
        gappy = np.where(np.random.default_rng(0).random(rows.shape) < 0.2, np.nan, rows)
        model = bc.GMCM(n_init=1 if QUICK else 10, n_jobs=1)
        own = least_cpu(lambda model=model, rows=rows: model.fit(rows), REPEATS, warm=False)
        for change, table, kind in ("a fifth missing", gappy, "full"), ('`"auto"`', rows, "auto"):
            model.set_params(covariance_type=kind)
            ours = least_cpu(lambda model=model, table=table: model.fit(table), REPEATS, warm=False)
            yield (
                f"{name}, {change}",
                f"{ours:.1f} s",
                f"plain: {own:.1f} s",
                f"{ours / own:.1f} times",
            )


FIT = """import sys, time, warnings, numpy as np, bayes_contour as bc
warnings.simplefilter("ignore")
rows, k = np.load(sys.argv[1]), sys.argv[2]
bc.GMCM(2, n_init=1).fit(rows[:100])
start, model = time.process_time(), bc.GMCM(k if k == "auto" else int(k), n_jobs=1).fit(rows)
print(time.process_time() - start, model.n_components_)"""


def release():
    """The default fit, beside that of the last release."""
    cases = [(name, rows, "auto") for name, rows in tied_tables().items()]
    for n, d, k, asked in (500, 5, 3, "auto"), (100_000, 10, 4, "4"), (100_000, 10, 2, "auto"):
        cases.append((f"{n:,} untied rows, {d} columns, {k} clusters", np.exp(peaks(n, d, k)[0] / 2), asked))
    with released() as old:
        for name, rows, asked in cases:
            np.save(path := Path(old, "rows.npy"), rows)
            (ours, found), (theirs, before) = (
                map(float, python(package, "-c", FIT, path, asked).split()) for package in (ROOT, old)
            )
            yield (
                f"{name}, `n_components={asked}`",
                f"{ours:.1f} s, {found:.0f} components",
                f"version 0.2: {theirs:.1f} s, {before:.0f} components",
                f"{ours / theirs:.3f} of the time",
            )


def one_start():
    rows = labelled_tables()["skewed"][0]
    model = bc.GMCM(3, likelihood="ranks", n_init=1)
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
    yield (
        "Skewed from one start",
        f"{ours:.3f} s CPU, to {model.copula_log_likelihood_:.1f}",
        f"copulae's pseudo-EM: {peer['seconds']:.1f} s, to {reached:.1f}",
        f"{peer['seconds'] / ours:.0f} times less",
    )


def fit_rows(n):
    rows = np.exp(gaussian_peaks(n, *skewed_truth(), np.random.default_rng(0))[0])
    bc.GMCM(3, n_init=1).fit(rows[:500])
    model, cpu, wall = timed(lambda: bc.GMCM(3).fit(rows))
    assert model.converged_
    return cpu, wall, peak_gigabytes()


def scale():
    (cpu, wall, memory), (small_cpu, small_wall, _) = apart(fit_rows, 1_000_000), apart(fit_rows, 100_000)
    yield (
        "1,000,000 rows like skewed",
        f"{wall:.1f} s ({cpu:.1f} s CPU), {memory:.2f} GB",
        f"100,000 rows: {small_wall:.1f} s ({small_cpu:.1f} s CPU)",
        f"{wall / small_wall:.1f} times the time ({cpu / small_cpu:.1f} in CPU)",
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
    yield (
        "`segment`, 5.8 megapixels, 10 segments, 20 restarts",
        f"{wall:.0f} s ({cpu:.0f} s CPU), {memory:.2f} GB",
        f"one start of `GaussianMixture`: {peer_wall:.0f} s ({peer_cpu:.0f} s CPU), {peer_memory:.1f} GB",
        f"{peer_wall / wall:.1f} times faster ({peer_cpu / cpu:.1f} in CPU)",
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
    yield (
        "The very first fit, which compiles",
        f"{cold:.1f} s CPU",
        f"from the disk cache: {warm:.1f} s",
        "",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.ResultWarning)
    works = parts_asked([density, gaps, ties], [release, one_start, scale, segmentation, first_fit])
    print_table(["Work", "Ours, CPU", "Beside", "Ratio"], (row for work in works for row in work()))
