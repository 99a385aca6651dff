"""Do the contour posterior's 90% intervals hold the truth 90% of the time?

python benchmarks/contour_calibration.py simulated|wings|density|groups [REPEATS]
"""

import runpy
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, print_table

import bayes_contour as bc
from bayes_contour.bayes.contour.posterior import point_fit_mean
from bayes_contour.contour.curves import along, arc_fractions, as_complex, as_xy, carry, centre_and_size, even
from bayes_contour.contour.posterior.population import STATIONS, dense_times, match_reference

type Rows = Iterator[list[str]]


def short_chain(model: bc.PCM, seed: int, draws: int = 200) -> dict[str, np.ndarray]:
    posterior = model.sample_posterior(draws, chains=1, tune=100, random_seed=seed)["posterior"]
    return {name: values.to_numpy()[0] for name, values in posterior.items()}


def covered(draws: np.ndarray, truth: np.ndarray | float) -> float:
    low, high = np.quantile(draws, [0.05, 0.95], axis=0, method="weibull")
    return float(np.mean((low <= truth) & (truth <= high)))


def one_study(seed: int, count: int = 10, n_points: int = 80, noise: float = 0.02) -> list[float]:
    """Raw outlines of a random lobed shape with one smooth mode, at any start, direction and pose."""
    rng, t = np.random.default_rng(seed), dense_times(True)
    angle, orders = 2 * np.pi * t, np.arange(2, 7)[:, None]
    mean = np.exp(1j * angle) * (1 + (0.25 / orders**0.7 * np.cos(orders * angle + 7 * rng.random((5, 1)))).sum(0))
    centre, size = centre_and_size(mean, True)
    mean = along(t, arc_fractions(mean, True), (mean - centre) / size, True)
    mode = (rng.normal(size=(3, 2)) @ [1, 1j]) @ [mean.conj(), mean**2 / 2, mean.conj() ** 2 / 2]
    mode -= mode.mean() + mean * np.vdot(mean, mode) / np.vdot(mean, mean)
    mode *= 0.07 / mode.std()
    scores = rng.normal(size=count)
    curves, starts = mean + scores[:, None] * mode, rng.random(count)
    arcs = np.array([arc_fractions(curve, True) for curve in curves])
    outlines = []
    for curve, arc, start in zip(curves, arcs, starts, strict=True):
        points = along(start + even(n_points, True), arc, curve / centre_and_size(curve, True)[1], True)
        points = points + rng.normal(0, noise, (n_points, 2)) @ [1, 1j]
        outlines.append(as_xy(points * np.exp(rng.normal() + 7j * rng.random())))

    model = bc.PCM(1, n_jobs=1).fit(outlines)
    draws, reference = short_chain(model, seed), point_fit_mean(model)
    lag = abs(np.fft.ifft(np.fft.fft(mean) * np.fft.fft(reference - reference.mean()).conj())).argmax()
    times, true_mean, _ = match_reference(np.roll(mean, -lag), reference, True)
    along_each = np.array([carry(times[STATIONS] + t[lag], t, arc, True) for arc in arcs]) - starts[:, None]
    # Arc length is only the unit in which places between input points are reported, so the truth is put in it.
    along_each = np.array(
        [carry(a, even(n_points, True), b, True) for a, b in zip(along_each, model.alignment_.arc, strict=True)]
    )
    along_each += np.round(draws["correspondence"].mean(axis=0) - along_each)
    return [
        covered(draws["mean_outline"], as_xy(true_mean)),
        covered(draws["scores"][..., 0], scores * np.sign(scores @ model.scores_[:, 0])),
        covered(draws["correspondence"], along_each),
        covered(draws["noise_sd"], noise),
    ]


def simulated(repeats: int = 100) -> Rows:
    results = np.array([one_study(seed) for seed in range(repeats)])
    for name, shares in zip(("mean outline", "scores", "correspondences", "noise"), results.T, strict=True):
        error = shares.std() / np.sqrt(repeats)
        yield [f"{repeats} simulated studies: coverage of the {name}", f"{shares.mean():.0%} ± {error:.0%}"]


def wings(repeats: int = 20) -> Rows:
    outlines, shares = bc.read_outlines(DATA / "outlines" / "mosquito_wings" / "outlines.csv"), []
    for seed in range(repeats):
        halves = np.split(np.random.default_rng(seed).permutation(len(outlines)), 2)
        models = [bc.PCM(n_jobs=1).fit([outlines[n] for n in half]) for half in halves]
        reference = point_fit_mean(models[0])
        first, second = (
            np.array([on_reference(as_complex(draw), reference) for draw in short_chain(m, seed, 100)["mean_outline"]])
            for m in models
        )
        across = np.exp(-1j * np.angle(np.gradient(first.mean(axis=0))))
        differences = as_xy(across * (first - second))
        shares.append((abs(differences.mean(axis=0)) < 1.645 * differences.std(axis=0)).mean(axis=0))
        print(f"split {seed}: {shares[-1]}", file=sys.stderr, flush=True)
    for name, share in zip(("along", "across"), np.mean(shares, axis=0), strict=True):
        yield [f"{repeats} splits of the wings: halves within their band, {name} the outline", f"{share:.0%}"]


def on_reference(outline: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """A closed outline with any start, laid on a reference at `dense_times`."""
    dense = along(dense_times(True), even(len(outline), True), outline, True)
    lag = abs(np.fft.ifft(np.fft.fft(dense) * np.fft.fft(reference - reference.mean()).conj())).argmax()
    return match_reference(np.roll(dense, -lag), reference, True)[1]


def density(repeats: int = 2) -> Rows:
    for name in ("mosquito_wings", "vertebrae")[:repeats]:
        outlines, widths = list(bc.read_outlines(DATA / "outlines" / name / "outlines.csv"))[:30], []
        denser = [as_xy(along(even(4 * len(xy), True), even(len(xy), True), as_complex(xy), True)) for xy in outlines]
        for traced in outlines, denser:
            draws = short_chain(bc.PCM(n_jobs=1).fit(traced), 0, 300)["mean_outline"]
            across = np.exp(-1j * np.angle(np.gradient(as_complex(draws).mean(axis=0))))
            widths.append((across * as_complex(draws)).imag.std(axis=0).mean())
        label = f"30 {name.replace('_', ' ')} traced four times as densely: change in the band's width"
        yield [label, f"{widths[1] / widths[0] - 1:+.0%}"]


def groups(repeats: int = 10) -> Rows:
    compare = runpy.run_path(str(Path(__file__).parents[1] / "models" / "group_difference.py"))["compare"]
    outlines = bc.read_outlines(DATA / "outlines" / "vertebrae" / "outlines.csv")
    labels = pd.read_csv(DATA / "outlines" / "vertebrae" / "labels.csv", dtype=str, index_col="specimen")
    large, small, control = (
        [outlines[n] for n in np.flatnonzero(labels["group"][outlines.names] == group)] for group in "lsc"
    )
    found = compare(large, small, draws=300, chains=1)
    yield ["Large against small mice: share of the outline that differs", f"{found['differs'].mean():.0%}"]
    quiet = 0
    for seed in range(repeats):
        halves = np.split(np.random.default_rng(seed).permutation(len(control)), 2)
        quiet += not compare(*([control[n] for n in half] for half in halves), draws=300, chains=1)["differs"].any()
    yield ["Random halves of the control mice: no difference found", f"{quiet} of {repeats}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.ResultWarning)  # short chains; coverage is the test
    part = {"simulated": simulated, "wings": wings, "density": density, "groups": groups}[sys.argv[1]]
    print_table(["Measure", "Result"], part(*map(int, sys.argv[2:])))
