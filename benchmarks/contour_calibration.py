"""Do the contour posterior's 90% intervals hold the truth 90% of the time?

python benchmarks/contour_calibration.py [ranks|simulated|eggs|real|density] [REPEATS] [--quick]
"""

import sys
import warnings
from collections.abc import Iterator

import known_means
import numpy as np
import self_calibration
from common import DATA, print_table, tool
from scipy import stats

import bayes_contour as bc

type Rows = Iterator[list[str]]
SETS = "mosquito_wings", "vertebrae", "hearts", "molars"
SCORED = 199  # draws for `score_band`, whose quantiles of 59 would cover only 87%


def short_chain(model: bc.PCM, seed: int, draws: int = 59) -> dict[str, np.ndarray]:
    tune = 20 if len(model.parts_) == 1 else 50
    posterior = model.sample_posterior(draws, chains=1, tune=tune, random_seed=seed)["posterior"]
    return {name: values.to_numpy()[0] for name, values in posterior.items()}


def covered(draws: np.ndarray, truth: np.ndarray | float) -> float:
    low, high = np.quantile(draws, [0.05, 0.95], axis=0, method="weibull")
    return float(np.mean((low <= truth) & (truth <= high)))


def with_error(shares: np.ndarray | list[float]) -> str:
    return f"{np.mean(shares):.0%} ± {np.std(shares) / np.sqrt(len(shares)):.0%}"


def ranks(repeats: int = 600) -> Rows:
    found = np.array([self_calibration.ranks(seed) for seed in range(repeats)])
    for name, own in zip(self_calibration.NAMES, found.T, strict=True):
        uniform = stats.chisquare(np.bincount(own // 5, minlength=8)).pvalue
        inside = with_error((own >= 2) & (own <= 37))
        yield [f"{repeats} studies from the model: {name}", f"{inside}; uniform ranks, p = {uniform:.3f}"]


def simulated(repeats: int = 40) -> Rows:
    for population in known_means.POPULATIONS[::-1]:
        shares = []
        for seed, error in enumerate(known_means.spread_errors(repeats)):
            specimens, truth = population(np.random.default_rng(seed), error=error)
            model = bc.PCM(2, n_jobs=1).fit(specimens)
            shares.append(known_means.band_coverage(model, short_chain(model, seed)["mean_outline"], truth))
        for part in truth:
            yield [f"{repeats} studies of 15, {population.__name__}: {part}", with_error([own[part] for own in shares])]


def eggs(repeats: int = 100) -> Rows:
    make = tool("score_detail").rough_eggs
    truth = np.mean(make([1] * 20_000, 0, roughness=0), axis=0)
    for name, waves, count in ("smooth", range(2, 8), repeats), ("rough", range(12, 40), min(repeats, 40)):
        shares = []
        for seed in range(count):
            model = bc.PCM(n_jobs=1).fit(make([1] * 15, seed + 1, waves=waves))
            shares.append(tool("score_band").coverage(short_chain(model, seed, SCORED)["mean_outline"], truth))
        yield [f"{count} studies of 15 eggs with {name} misfit", with_error(shares)]


def real_set(name: str) -> bc.Outlines:
    return bc.read_outlines(DATA / "outlines" / name / "outlines.csv")


def real(repeats: int = 60) -> Rows:
    """The truth is the fit of the whole set. Modes are compared by their total variance, since the fits' differ."""
    for name in SETS:
        outlines = real_set(name)
        whole = bc.PCM(n_jobs=1).fit(outlines)
        shares = []
        for seed in range(repeats):
            chosen = np.random.default_rng(seed).choice(len(outlines), 15, replace=False)
            model = bc.PCM(n_jobs=1).fit(outlines[chosen])
            draws = short_chain(model, seed, SCORED)
            scores = whole.scores_[chosen, 0]
            variances = np.square(draws["modes"]).sum(axis=(1, 2, 3))
            shares.append(
                [
                    tool("score_band").coverage(draws["mean_outline"], whole.mean_outline_),
                    covered(variances, np.square(whole.modes_[: model.n_components_]).sum()),
                    covered(draws["scores"][..., 0], scores * np.sign(scores @ model.scores_[:, 0])),
                ]
            )
        label = f"{repeats} studies of 15 {name.replace('_', ' ')}: the mean; the modes' variance; the first score"
        yield [label, "; ".join(map(with_error, np.transpose(shares)))]


def density(repeats: int = len(SETS)) -> Rows:
    for name in SETS[:repeats]:
        outlines = [points @ [1, 1j] for points in real_set(name)[:20]]
        denser = [np.interp(np.arange(4 * len(z)) / 4, np.arange(len(z)), z, period=len(z)) for z in outlines]
        widths = []
        for traced in denser, outlines:
            model = bc.PCM(n_jobs=1).fit([np.column_stack([z.real, z.imag]) for z in traced])
            draws = short_chain(model, 0, 2000)
            means = draws["mean_outline"] @ [1, 1j]
            widths.append((means * np.exp(-1j * np.angle(np.gradient(means.mean(axis=0))))).imag.std(axis=0).mean())
        label = f"20 {name.replace('_', ' ')}"
        yield [f"{label}, four times as densely: the band's width", f"{widths[0] / widths[1] - 1:+.0%}"]
        for part in "misfit_sd", "tracing_sd":
            low, high = np.quantile(draws[part], [0.005, 0.995])
            yield [
                f"{label}: `{part}_`; its 99% interval",
                f"{getattr(model, part + '_'):.5f}; {low:.5f} to {high:.5f}",
            ]


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.ResultWarning)  # short chains; coverage is the test
    parts = {"ranks": ranks, "simulated": simulated, "eggs": eggs, "real": real, "density": density}
    arguments = ["ranks", "2"] if "--quick" in sys.argv else sys.argv[1:]
    chosen = [parts[arguments[0]]] if arguments else parts.values()
    print_table(["Measure", "Result"], (row for part in chosen for row in part(*map(int, arguments[1:]))))
