"""How the contour posteriors mix and how long they take, and what cross-validation chooses.

python benchmarks/contour_sampling.py [default|mixing|plain|wait|kfold] [--quick]
"""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from tempfile import TemporaryDirectory

import arviz as az
import numpy as np
import pymc as pm
from common import DATA, QUICK, ROOT, least_cpu, parts_asked, print_table, python, released, timed
from simulate import smooth_modes, star_modes

import bayes_contour as bc

type Rows = Iterator[list]
REPORTED = ("mean_outline", "modes", "scores", "noise_sd")
CLOCK = """
import time, numpy as np
now = lambda: np.array([time.perf_counter(), time.process_time()])
"""
SCHOOLS = """
start = now()
import pymc as pm
with pm.Model():
    effect = pm.Normal("mean", 0, 5) + pm.HalfCauchy("sd", 5) * pm.Normal("offset", shape=8)
    pm.Normal("y", effect, [15, 10, 16, 11, 9, 11, 10, 18], observed=[28, 8, -3, 7, -1, 1, 18, 12])
    pm.sample(1000, chains=2, progressbar=False)
print(*now() - start)
"""
BOXES = """
import bayes_contour as bc
pcm = bc.PCM().fit(bc.datasets.box_bumps(noise=0.3))
for model, draws in (pcm, 1000), (pcm, 4), (bc.PCM().fit(bc.datasets.box_bumps(23, noise=0.3)), 4):
    start = now()
    model.sample_posterior(draws, chains=2, tune=min(200, 10 * draws))
    print(*now() - start)
"""


def figures(posterior, names) -> tuple[float, float, int]:
    """The worst R-hat, the fewest effective draws in the bulk or the tails, and the divergences."""
    draws = posterior["posterior"].to_dataset()[[name for name in names if name in posterior["posterior"]]]
    draws = draws.isel(point=slice(None, None, 5), missing_dims="ignore")
    r_hat, bulk, tail = az.rhat(draws), az.ess(draws), az.ess(draws, method="tail")
    effective = min(float(values.min()) for values in [*bulk.values(), *tail.values()])
    return max(float(v.max()) for v in r_hat.values()), effective, int(posterior["sample_stats"]["diverging"].sum())


def studies() -> Iterator[tuple[str, bc.PCM | bc.NPCM]]:
    yield "PCM, 10 noisy box-bumps", bc.PCM().fit(bc.datasets.box_bumps(noise=0.3))
    if not QUICK:
        yield "NPCM, 20 swinging limbs, one dimension", bc.NPCM(1).fit(bc.datasets.swinging_limb())


def vertebrae() -> None:
    """Print the CPU seconds of a fit and of the default posterior, R-hat, effective draws and megabytes."""
    warnings.simplefilter("ignore", UserWarning)
    outlines = bc.read_outlines(DATA / "outlines" / "vertebrae" / "outlines.csv")
    model = bc.PCM(n_jobs=1)
    model.fit(outlines[:6]).sample_posterior(4, chains=1, tune=10)  # compile
    fitting = least_cpu(lambda: model.fit(outlines), 5)
    posterior, cpu, _ = timed(model.sample_posterior)
    print(fitting, cpu, *figures(posterior, REPORTED)[:2], len(posterior.to_netcdf(engine="h5netcdf")) / 1e6)


def default() -> Rows:
    yield ["Vertebrae", "CPU s", "In 0.2's point fits", "R-hat", "Fewest effective draws", "A CPU s", "MB"]
    code = "from contour_sampling import vertebrae; vertebrae()"
    with released() as old:
        ours, theirs = (np.array(python(package, "-c", code).split(), float) for package in (ROOT, old))
    for name, (_, cpu, r_hat, effective, size) in ("Ours", ours), ("0.2", theirs):
        times = f"{cpu:.0f}", f"{cpu / theirs[0]:.0f}"
        yield [name, *times, f"{r_hat:.3f}", f"{effective:.0f}", f"{effective / cpu:.1f}", f"{size:.0f}"]


def mixing() -> Rows:
    yield [
        "Two chains of 1,000 draws",
        "Worst R-hat",
        "Fewest effective draws",
        "Divergences",
        "CPU s",
        "Draws a CPU s",
    ]
    cases = dict(studies())
    if not QUICK:
        vertebrae = bc.read_outlines(DATA / "correspondence" / "vertebrae_closed" / "outlines.csv")
        cases["PCM, 30 vertebrae, three modes"] = bc.PCM(3).fit(vertebrae)
    for label, model in cases.items():
        model.set_params(n_jobs=1).sample_posterior(4, chains=1, tune=10)  # compile
        posterior, cpu, _ = timed(lambda: model.sample_posterior(20 if QUICK else 1000, chains=2))  # noqa: B023
        r_hat, effective, divergences = figures(posterior, REPORTED)
        yield [label, f"{r_hat:.3f}", f"{effective:.0f}", divergences, f"{cpu:.0f}", f"{effective / cpu:.1f}"]


def plain() -> Rows:
    yield ["`pm.sample(1000, chains=2)`", "Sampler", "Worst R-hat", "With the offsets", "Divergences"]
    hearts = bc.read_outlines(DATA / "outlines" / "hearts" / "outlines.csv")[::16]
    for label, model in [*studies(), ("PCM, 15 hearts", bc.PCM().fit(hearts))]:
        for sampler in "nutpie", "pymc":
            with model.to_pymc(sampling=True):
                trace = pm.sample(1000, chains=2, cores=1, random_seed=0, nuts_sampler=sampler, quiet=True)
            (r_hat, _, divergences), offsets = figures(trace, REPORTED), figures(trace, ["offsets"])[0]
            yield [label, sampler, f"{r_hat:.3f}", f"{max(r_hat, offsets):.3f}", divergences]


def wait() -> Rows:
    """Each in a new process with empty caches. The point fit's own compiling is not counted."""
    yield ["With empty caches", "Seconds", "CPU s"]
    seconds = []
    for code in CLOCK + SCHOOLS, CLOCK + BOXES:
        with TemporaryDirectory() as folder:
            caches = {"NUMBA_CACHE_DIR": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
            done = subprocess.run(
                [sys.executable, "-c", code], env=os.environ | caches, capture_output=True, check=True
            )
        seconds += [[f"{float(value):.1f}" for value in line.split()] for line in done.stdout.splitlines()]
    labels = "Eight schools", "The box-bumps' first posterior", "Four more draws", "Four draws of another size of study"
    yield from ([label, *values] for label, values in zip(labels, seconds, strict=True))


def kfold() -> Rows:
    yield ["`kfold`", "Result"]
    limbs = bc.datasets.swinging_limb(n_points=40 if QUICK else 128)
    for model in bc.PCM(1), bc.PCM(2), bc.NPCM(1):
        yield [f"The limb, `{model}`: elpd", f"{bc.kfold(model, limbs, folds=2 if QUICK else 5).elpd:.0f}"]
    for simulate in () if QUICK else (smooth_modes, star_modes):
        found = []
        for seed, true in enumerate((1, 2, 3, 4, 2, 1, 2, 3, 4, 3)):
            outlines, counts = simulate(true, seed, n=30), range(max(true - 1, 1), true + 2)
            scores = [bc.kfold(bc.PCM(count, n_jobs=1), outlines).elpd for count in counts]
            found.append(counts[np.argmax(scores)] - true)
        tally = f"true in {found.count(0)}, one more in {found.count(1)}, one fewer in {found.count(-1)}"
        yield [f"{len(found)} sets of `{simulate.__name__}`: the number of modes chosen", tally]


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # the tables give the diagnostics
    parts = parts_asked([mixing], [default, plain, wait, kfold])
    for part in parts:
        rows = part()
        print_table(next(rows), rows)
