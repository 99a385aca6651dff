"""Do the contour posterior's 90% intervals hold the truth 90% of the time?

python benchmarks/contour_calibration.py [simulated|real|density|noise] [REPEATS] [--quick]
"""

import runpy
import sys
import warnings
from collections.abc import Iterator

import numpy as np
from common import DATA, print_table

import bayes_contour as bc

type Rows = Iterator[list[str]]
DENSE = np.arange(2000) / 2000
SETS = "mosquito_wings", "vertebrae", "hearts", "molars"


def xy(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)


def arc_of(curve: np.ndarray) -> np.ndarray:
    length = abs(np.diff(curve, append=curve[0])).cumsum()
    return np.append(0, length[:-1]) / length[-1]


def at_arc(curve: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.interp(places, arc_of(curve), curve, period=1)


def short_chain(model: bc.PCM, seed: int, draws: int = 100) -> dict[str, np.ndarray]:
    posterior = model.sample_posterior(draws, chains=1, tune=40, random_seed=seed)["posterior"]
    return {name: values.to_numpy()[0] for name, values in posterior.items()}


def covered(draws: np.ndarray, truth: np.ndarray | float) -> float:
    low, high = np.quantile(draws, [0.05, 0.95], axis=0, method="weibull")
    return float(np.mean((low <= truth) & (truth <= high)))


def laid_on(curve: np.ndarray, outline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where on a curve an outline's points fall, by arc length from the best start; and the curve's points there."""
    places = arc_of(outline) + DENSE[:, None]
    points = at_arc(curve, places)
    points -= points.mean(axis=1, keepdims=True)
    factors = points.conj() @ outline / (abs(points) ** 2).sum(axis=1)
    best = (abs(factors[:, None] * points - outline) ** 2).sum(axis=1).argmin()
    return places[best], factors[best] * points[best]


def one_study(seed: int, count: int = 10, n_points: int = 80, noise: float = 0.02) -> list[float]:
    """Raw outlines of a random lobed shape with one smooth mode, at any start and pose."""
    rng, angle, orders = np.random.default_rng(seed), 2 * np.pi * DENSE, np.arange(2, 7)[:, None]
    mean = np.exp(1j * angle) * (1 + (0.25 / orders**0.7 * np.cos(orders * angle + 7 * rng.random((5, 1)))).sum(0))
    mean = at_arc(mean, DENSE)
    mean = (mean - mean.mean()) / mean.std()
    mode = (rng.normal(size=(3, 2)) @ [1, 1j]) @ [mean.conj(), mean**2 / 2, mean.conj() ** 2 / 2]
    mode -= mode.mean() + mean * np.vdot(mean, mode) / np.vdot(mean, mean)
    scores, starts, steps = rng.normal(size=count), rng.random(count), np.arange(n_points) / n_points
    curves, outlines = mean + scores[:, None] * 0.07 * mode / mode.std(), []
    for curve, start in zip(curves, starts, strict=True):
        points = at_arc(curve, start + steps) / at_arc(curve, DENSE).std() + rng.normal(0, noise, (n_points, 2)) @ [
            1,
            1j,
        ]
        outlines.append(xy(points * np.exp(rng.normal() + 7j * rng.random())))

    model = bc.PCM(1, n_jobs=1).fit(outlines)
    draws = short_chain(model, seed)
    times, true_mean = laid_on(mean, model.mean_outline_ @ [1, 1j])
    places = []
    for curve, start, arc in zip(curves, starts, model.alignment_.arc, strict=True):
        at = times[::5] + np.interp(times[::5], DENSE, arc_of(curve) - DENSE, period=1) - start
        places.append(at + np.interp(at, steps, arc - steps, period=1))  # in the traced outline's own arc length
    truth = places + np.round(draws["correspondence"].mean(axis=0) - places)
    return [
        covered(draws["mean_outline"], xy(true_mean)),
        covered(draws["scores"][..., 0], scores * np.sign(scores @ model.scores_[:, 0])),
        covered(draws["correspondence"], truth),
        covered(draws["noise_sd"], noise),
        covered(draws["tracing_sd"], noise),
    ]


def with_error(shares: np.ndarray | list[float]) -> str:
    return f"{np.mean(shares):.0%} ± {np.std(shares) / np.sqrt(len(shares)):.0%}"


def simulated(repeats: int = 30) -> Rows:
    results = np.array([one_study(seed) for seed in range(repeats)])
    for name, shares in zip(
        ("mean outline", "scores", "correspondences", "noise", "tracing part"), results.T, strict=True
    ):
        yield [f"{repeats} simulated studies: coverage of the {name}", with_error(shares)]


def real_set(name: str) -> bc.Outlines:
    return bc.read_outlines(DATA / "outlines" / name / "outlines.csv")


def real(repeats: int = 30) -> Rows:
    coverage = runpy.run_path(str(DATA.parent / "tools" / "score_band.py"))["coverage"]
    for name in SETS:
        outlines, shares = real_set(name), []
        truth = bc.PCM(n_jobs=1).fit(outlines).mean_outline_
        for seed in range(repeats):
            chosen = np.random.default_rng(seed).choice(len(outlines), 15, replace=False)
            shares.append(coverage(short_chain(bc.PCM(n_jobs=1).fit(outlines[chosen]), seed)["mean_outline"], truth))
        yield [
            f"{repeats} studies of 15 {name.replace('_', ' ')}: coverage of the whole set's mean",
            with_error(shares),
        ]


def density(repeats: int = len(SETS)) -> Rows:
    for name in SETS[:repeats]:
        outlines, widths = [points @ [1, 1j] for points in real_set(name)[:30]], []
        denser = [np.interp(np.arange(4 * len(z)) / 4, np.arange(len(z)), z, period=len(z)) for z in outlines]
        for traced in outlines, denser:
            draws = short_chain(bc.PCM(n_jobs=1).fit([xy(z) for z in traced]), 0, 2000)["mean_outline"] @ [1, 1j]
            widths.append((draws * np.exp(-1j * np.angle(np.gradient(draws.mean(axis=0))))).imag.std(axis=0).mean())
        label = f"30 {name.replace('_', ' ')} traced four times as densely: change in the band's width"
        yield [label, f"{widths[1] / widths[0] - 1:+.0%}"]


def noise(repeats: int = 1) -> Rows:
    model = bc.PCM(n_jobs=1).fit(bc.read_outlines(DATA / "correspondence" / "vertebrae_closed" / "outlines.csv"))
    table = bc.compare_map(model, model.sample_posterior(400 * repeats, chains=1, tune=100), ci_prob=0.99)
    for name, row in table.loc[["noise_sd", "misfit_sd", "tracing_sd"]].iterrows():
        yield [f"30 vertebrae: `{name}` and its 99% interval", "{map:.4f} in {lower:.4f} to {upper:.4f}".format(**row)]


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.ResultWarning)  # short chains; coverage is the test
    parts = {"simulated": simulated, "real": real, "density": density, "noise": noise}
    arguments = ["simulated", "1"] if "--quick" in sys.argv else sys.argv[1:]
    chosen = [parts[arguments[0]]] if arguments else parts.values()
    print_table(["Measure", "Result"], (row for part in chosen for row in part(*map(int, arguments[1:]))))
