"""How well the copula's posterior mixes, and whether its LOO agrees with refitting.

python benchmarks/copula_sampling.py
"""

import warnings

import arviz as az
import numpy as np
from common import print_table, timed
from copula_tables import labelled_tables, skewed_peaks
from scipy.special import logsumexp

import bayes_contour as bc
from bayes_contour.bayes.copula.posterior import draw_parameters
from bayes_contour.bayes.copula.ranks import RankModel
from bayes_contour.bayes.nuts import worst_diagnostics
from bayes_contour.copula.ranks import cells_of

ROWS = 40


def mixing():
    tables = labelled_tables()
    for name, size, k in (("skewed", 1000, 3), ("ais", None, 2), ("iris", None, 2), ("thyroid", None, 3)):
        model = bc.GMCM(k).fit(tables[name][0][:size])
        _, _, compiling = timed(lambda model=model: model.sample_posterior(4, tune=10, chains=1))
        posterior, cpu, wall = timed(lambda model=model: model.sample_posterior(chains=2))
        r_hats, draws = zip(
            *(worst_diagnostics(posterior, v) for v in ("weights", "means", "covariances")), strict=True
        )
        yield (
            f"{name}, {len(model.training_data_):,}, {k}",
            f"{max(r_hats):.3f}",
            f"{min(draws):.0f}",
            int(posterior["sample_stats"]["diverging"].sum()),
            f"{wall:.0f} ({cpu:.0f})",
            f"{min(draws) / wall:.0f}",
            f"{compiling:.0f}",
            int((az.loo(posterior, pointwise=True).pareto_k > 0.7).sum()),
        )


def refitted(rows, i, k):
    """The log posterior mean of row i's copula density, between its neighbours in a fit that never saw it."""
    fit = bc.GMCM(k, n_init=2).fit(np.delete(rows, i, axis=0))
    model = RankModel(fit.training_data_, fit._mixture, np.random.default_rng(i))
    place, values = cells_of(rows[[i]], fit._ordered).centres[0], []
    neighbours, rng = place[:, None] + np.array([-0.5, 0.5]) / len(rows), np.random.default_rng(i)
    for theta in draw_parameters(model, 300, 200, 1, i)[0][0]:
        mixture, lines = model.mixture_and_marginals(theta)
        low, high = np.array([np.interp(pair, *line) for pair, line in zip(neighbours, lines, strict=True)]).T
        values.append(bc.gmc_logpdf(rng.uniform(low, high).clip(1e-15, 1 - 1e-15), *mixture))
    return logsumexp(values) - np.log(len(values))


def loo_against_refitting():
    covariances = np.array([[[1, r], [r, 1]] for r in (0.8, -0.6)])
    rows, _ = skewed_peaks(ROWS, [0.6, 0.4], np.array([[0, 0], [3, 3]]), covariances, np.random.default_rng(0))
    for k in (1, 2):
        loo = az.loo(bc.GMCM(k).fit(rows).sample_posterior(chains=2), pointwise=True)
        exact, estimates = np.array([refitted(rows, i, k) for i in range(ROWS)]), loo.elpd_i.to_numpy()
        yield (
            k,
            f"{loo.elpd:.1f} ± {loo.se:.1f}",
            f"{exact.sum():.1f}",
            f"{np.corrcoef(exact, estimates)[0, 1]:.2f}",
            f"{np.abs(exact - estimates).max():.2f}",
            int((loo.pareto_k > 0.7).sum()),
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # what they warn of is in the tables
    print("Two chains of 1,000 draws. Targets on skewed: R-hat 1.02, 200 effective draws, no divergence, 120 s")
    header = [
        "Table, rows, components",
        "Worst R-hat",
        "Fewest effective draws",
        "Divergences",
        "Seconds (CPU)",
    ]
    print_table([*header, "Effective draws a second", "Compiling, s", "Pareto k > 0.7"], mixing())
    print(f"\nLOO on {ROWS} simulated rows, against refitting without each")
    header = [
        "Components",
        "`az.loo`",
        "Refitting",
        "Correlation over rows",
        "Worst row's error",
        "Pareto k > 0.7",
    ]
    print_table(header, loo_against_refitting())
