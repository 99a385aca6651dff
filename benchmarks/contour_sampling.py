"""How the contour posteriors mix and how long they take, and how LOO compares with refitting.

python benchmarks/contour_sampling.py [mixing|loo]
"""

import sys
import warnings
from collections.abc import Iterator

import arviz as az
import numpy as np
from common import DATA, print_table, timed
from scipy.special import logsumexp
from simulate import star_modes

import bayes_contour as bc
from bayes_contour.bayes.nuts import worst_diagnostics
from bayes_contour.contour.fit import outline_fit
from bayes_contour.contour.model.density import Fit


def mixing() -> Iterator[list[str]]:
    vertebrae = bc.read_outlines(DATA / "correspondence" / "vertebrae_closed" / "outlines.csv")
    for label, model in {
        "PCM, 10 noisy box-bumps": bc.PCM().fit(bc.datasets.box_bumps(noise=0.3)),
        "NPCM, 20 swinging limbs, one dimension": bc.NPCM(1).fit(bc.datasets.swinging_limb()),
        "PCM, 30 vertebrae, three modes": bc.PCM(3).fit(vertebrae),
    }.items():
        first = timed(lambda: model.sample_posterior(4, chains=1, tune=10))[2]  # noqa: B023
        posterior, _, wall = timed(lambda: model.sample_posterior(1000, chains=2))  # noqa: B023
        names = [name for name in ("mean_outline", "modes", "scores", "noise_sd") if name in posterior["posterior"]]
        r_hat, effective = np.transpose([worst_diagnostics(posterior, name) for name in names])
        divergences = int(posterior["sample_stats"]["diverging"].sum())
        figures = f"{r_hat.max():.3f}", f"{effective.min():.0f}", divergences, f"{wall:.0f}"
        yield [label, *figures, f"{effective.min() / wall:.0f}", f"{first:.0f}"]


def refitted(full: bc.PCM, n: int) -> float:
    """The log predictive density of outline n under a posterior from the others, on the same times."""
    others = bc.PCM(1, n_basis=len(full._fit.curves)).fit(
        full.outlines_[np.arange(len(full.outlines_)) != n], times_from=full
    )
    draws = others.sample_posterior(300, chains=1, tune=100)["posterior"].isel(chain=0)
    left_out, values = full._observed.take(slice(n, n + 1)), []
    for mean, modes, sd, correlation in zip(
        *(
            draws[name].to_numpy()
            for name in ("mean_coefficients", "mode_coefficients", "noise_sd", "noise_correlation")
        ),
        strict=True,
    ):
        fit = Fit(np.concatenate([mean[None], modes]).T, np.empty(0), sd, correlation)
        fit = outline_fit.fit_from_search(others._model, left_out, fit, np.array([1.0, 0.0]))
        values.append(outline_fit.integrated_likelihood(others._model, left_out, fit)[0])
    return logsumexp(values) - np.log(len(values))


def loo() -> Iterator[list[str]]:
    for label, outlines, size in (
        ("10 box-bumps", bc.datasets.box_bumps(noise=0.3), "auto"),
        ("40 blobs", [xy[::3] for xy in star_modes(1, seed=0, noise=0.03)], 16),
    ):
        model = bc.PCM(1, n_basis=size).fit(outlines)
        result = az.loo(model.sample_posterior(1000, chains=2), pointwise=True)
        errors = result.elpd_i.to_numpy()[:10] - [refitted(model, n) for n in range(10)]
        high = f"{int((result.pareto_k > 0.7).sum())} of {len(outlines)}"
        yield [
            f"{label}, {len(model.record_.fit.curves)} basis functions",
            high,
            f"{errors.mean():+.1f}",
            f"{abs(errors).max():.1f}",
        ]


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # the tables give the diagnostics
    if "loo" not in sys.argv:
        header = ["Worst R-hat", "Fewest effective draws", "Divergences", "Seconds", "Effective draws a second"]
        print_table(["Two chains of 1,000 draws", *header, "Compiling, s"], mixing())
    if "mixing" not in sys.argv:
        print_table(["Set", "Pareto k above 0.7", "LOO less refit, mean", "Largest gap"], loo())
