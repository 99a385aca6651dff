"""How well the copula's posterior mixes, by its own sampler and by plain `pm.sample`, and what it predicts.

python benchmarks/copula_sampling.py [mixing] [workflow] [plain] [--quick]
"""

import warnings

import arviz as az
import numpy as np
import pymc as pm
from common import QUICK, parts_asked, print_table, timed
from copula_tables import labelled_tables

import bayes_contour as bc

RUN = {"draws": 30, "tune": 30, "chains": 2} if QUICK else {"draws": 1000, "tune": 1000, "chains": 2}


def fitted(name, k):
    return bc.GMCM(k, n_jobs=1).fit(labelled_tables()[name][0][:1000])


def diagnosed(posterior, cpu):
    summary = az.summary(posterior, var_names=["weights", "means", "covariances"], kind="diagnostics", round_to="none")
    fewest, divergences = summary[["ess_bulk", "ess_tail"]].min(axis=None), posterior["sample_stats"]["diverging"].sum()
    return f"{summary['r_hat'].max():.3f}", f"{fewest:.0f}", int(divergences), f"{cpu:.0f}"


def mixing():
    for name, k in [("skewed", 3)] if QUICK else [("skewed", 3), ("ais", 2), ("iris", 2), ("thyroid", 3)]:
        posterior, cpu, _ = timed(lambda model=fitted(name, k): model.sample_posterior(**RUN))  # noqa: B008
        yield f"{name}, {k}", *diagnosed(posterior, cpu), int((az.loo(posterior, pointwise=True).pareto_k > 0.7).sum())


def plain():
    with fitted("skewed", 3).to_pymc(sampling=True):
        for name in ("nutpie", "pymc"):
            options = RUN | {"nuts_sampler": name, "cores": 1, "random_seed": 0, "progressbar": False}
            yield name, *diagnosed(*timed(lambda options=options: pm.sample(**options))[:2])


def by_cluster(model, rows):
    """Each cluster's share, and the correlation within it, as the fit labels the rows."""
    labels = model.predict(rows)
    return np.array([[(labels == k).mean(), np.corrcoef(rows[labels == k].T)[0, 1]] for k in range(3)]).T


def workflow():
    model = fitted("skewed", 3)
    posterior = model.sample_posterior(**RUN)
    tables = model.sample_posterior_predictive(posterior, draws=RUN["draws"] // 10)["posterior_predictive"]["rows"][0]
    replicated = np.mean([by_cluster(model, rows) for rows in tables.to_numpy()], axis=0)
    for name, real, drawn in zip(
        ("Share", "Correlation"), by_cluster(model, model.training_data_), replicated, strict=True
    ):
        yield f"{name} in each cluster: posterior predictive, and data", drawn.round(3), real.round(3)
    if not QUICK:
        wanted = np.array([0.5, 0.3, 0.2])
        tight = model.sample_posterior(**RUN, priors={"weights": pm.Dirichlet.dist(50_000 * wanted)})
        means = (
            draws["posterior"]["weights"].mean(("chain", "draw")).to_numpy().round(3) for draws in (tight, posterior)
        )
        yield f"Weights: under a tight prior at {wanted}, and the default", *means


DIAGNOSTICS = ["Worst R-hat", "Fewest effective draws", "Divergences", "CPU s"]
HEADERS = {
    mixing: ["Table, components", *DIAGNOSTICS, "Pareto k > 0.7"],
    workflow: ["Quantity", "Found", "Beside"],
    plain: ["`pm.sample` with", *DIAGNOSTICS],
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # what they warn of is in the tables
    for work in parts_asked([mixing, workflow], [plain]):
        print_table(HEADERS[work], work())
