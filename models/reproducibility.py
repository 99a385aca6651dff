"""The irreproducible discovery rate (Li et al. 2011), for two or more replicates.

    python models/reproducibility.py [TABLE.csv]

The table has a row for each gene and a column of p-values for each replicate; text columns are ignored.
Without one, three replicates are simulated. A gene's latent scores are N(0, I) if it is irreproducible, and
otherwise share a positive mean, a standard deviation and a correlation.

The likelihood takes the ranks as known, although they are estimates. Its posterior would leave that out, so
the intervals come from fitting resampled genes, ranked afresh each time.
"""

import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy import stats
from scipy.optimize import minimize

import bayes_contour as bc

NAMES = ["null_share", "mean", "sd", "correlation"]
RATE = 0.05


def ranks(p_values):
    """A tie takes its highest rank, as in Bilgrau et al. (2016)."""
    return stats.rankdata(1 - p_values, method="max", axis=0) / (len(p_values) + 1)


def build(p_values):
    d = p_values.shape[1]
    with pm.Model() as model:
        u = pm.Data("u", ranks(p_values))
        null_share = pm.Uniform("null_share", 0, 1)
        mean = pm.HalfNormal("mean", 5, initval=2.0)
        sd = pm.LogNormal("sd", 0, 1, initval=1.0)
        correlation = pm.Uniform("correlation", 0, 1)

        weights = pt.stack([null_share, 1 - null_share])
        means = pt.stack([pt.zeros(d), pt.full(d, mean)])
        covariances = pt.stack([pt.eye(d), sd**2 * (correlation + (1 - correlation) * pt.eye(d))])
        copula = bc.distributions.GaussianMixtureCopula
        pm.Potential("ranks", pm.logp(copula.dist(weights, means, covariances), u))

        z = copula.latent(u, weights, means, covariances)
        null = pt.log(null_share) + pm.logp(pm.Normal.dist(), z).sum(axis=1)
        real = pt.log(1 - null_share) + pm.logp(pm.MvNormal.dist(means[1], covariances[1]), z)
        pm.Deterministic("local_rate", pt.sigmoid(null - real))
    return model


def discovery_rates(local_rate):
    """For each gene, the expected share of irreproducible ones among it and all that are surer."""
    order = np.argsort(local_rate)
    return (np.cumsum(local_rate[order]) / np.arange(1, len(order) + 1))[np.argsort(order)]


def analyse(p_values, resamples=200, seed=0):
    """The MAP fit with 90% intervals, and each gene's irreproducible discovery rate."""
    model = build(p_values)
    free, quantities = (
        model.value_vars,
        model.replace_rvs_by_values([model[v] for v in [*NAMES, "local_rate"]]),
    )
    loss = -model.logp(jacobian=False)
    objective = model.compile_fn([loss, pt.stack(pt.grad(loss, free))], inputs=free, point_fn=False)
    report = model.compile_fn(quantities, inputs=free, point_fn=False)

    def fit(genes, start):
        pm.set_data({"u": ranks(genes)}, model=model)
        result = minimize(lambda x: objective(*x), start, jac=True, method="L-BFGS-B", options={"ftol": 1e-11})
        if not result.success:
            raise RuntimeError(f"The fit did not converge: {result.message}")
        *parameters, local_rate = report(*result.x)
        rates = discovery_rates(local_rate)
        return result.x, [*map(float, parameters), (rates < RATE).sum()], rates

    best, estimates, rates = fit(p_values, list(model.initial_point().values()))
    rng = np.random.default_rng(seed)
    refits = [fit(rng.choice(p_values, len(p_values)), best)[1] for _ in range(resamples)]
    lower, upper = np.quantile(refits, [0.05, 0.95], axis=0)
    summary = pd.DataFrame({"estimate": estimates, "lower": lower, "upper": upper}, [*NAMES, "genes"])
    return summary, rates


def simulate(genes, replicates, seed):
    """P-values with a null share of 0.7, and a mean of 2, an sd of 1.2 and a correlation of 0.8."""
    rng = np.random.default_rng(seed)
    z, real = rng.normal(size=(genes, replicates)), rng.random((genes, 1)) > 0.7
    shared = np.sqrt(0.8) * rng.normal(size=(genes, 1)) + np.sqrt(0.2) * z
    return stats.norm.sf(np.where(real, 2 + 1.2 * shared, z))


def main(path=None, resamples=200):
    p_values = pd.read_csv(path).select_dtypes("number").to_numpy() if path else simulate(2000, 3, seed=0)
    if p_values.shape[1] < 2 or not ((p_values >= 0) & (p_values <= 1)).all():
        sys.exit(f"{path}: it needs two or more columns of p-values, each from 0 to 1, with none missing.")
    summary, _ = analyse(p_values, resamples)
    print(f"90% intervals; genes are those at an irreproducible discovery rate below {RATE}.")
    print(summary.to_string(float_format="{:.5g}".format))
    return summary


if __name__ == "__main__":
    main(*sys.argv[1:2])
