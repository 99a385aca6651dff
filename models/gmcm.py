"""A Gaussian mixture copula whose marginals are parametric, and inferred with it.

    python models/gmcm.py

The table is simulated: a log-normal column and a Weibull one, joined by two clusters. Put your own rows in
its place, and your own marginals in `build`. If the clusters leave a gap in some column, this posterior is
stiff and NUTS may diverge; `GMCM.sample_posterior` is built for that case.
"""

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

import bayes_contour as bc

TRUTH = {
    "weights": [0.65, 0.35],
    "shift": [1.8, -1.5],
    "spread": [0.8, 1.2],
    "correlation": [0.7, 0.4],
    "log_median": 1.0,
    "log_sd": 0.5,
    "shape": 1.5,
    "scale": 2.0,
}


def mixture(shift, spread, correlation):
    """Means and covariances. The copula cannot see location or scale, so the first cluster sets them."""
    means = pt.stack([pt.zeros(2), shift])
    sds = pt.stack([pt.ones(2), spread])
    correlations = np.eye(2) + (1 - np.eye(2)) * pt.as_tensor(correlation)[:, None, None]
    return means, sds[:, :, None] * correlations * sds[:, None, :]


def simulate(n, seed):
    latent = mixture(TRUTH["shift"], TRUTH["spread"], TRUTH["correlation"])
    copula = bc.distributions.GaussianMixtureCopula.dist(TRUTH["weights"], *latent, size=n)
    u = pm.draw(copula, random_seed=seed)
    first = stats.lognorm.ppf(u[:, 0], TRUTH["log_sd"], scale=np.exp(TRUTH["log_median"]))
    return np.column_stack([first, stats.weibull_min.ppf(u[:, 1], TRUTH["shape"], scale=TRUTH["scale"])])


def build(rows):
    with pm.Model(coords={"component": [0, 1], "column": ["first", "second"]}) as model:
        log_median, log_sd = pm.Normal("log_median", 0, 3), pm.LogNormal("log_sd", 0, 1)
        shape, scale = pm.LogNormal("shape", 0, 1), pm.LogNormal("scale", 0, 2)
        first = pm.LogNormal("first", log_median, log_sd, observed=rows[:, 0])
        second = pm.Weibull("second", shape, scale, observed=rows[:, 1])
        u = pt.exp(pt.stack([pm.logcdf(first, rows[:, 0]), pm.logcdf(second, rows[:, 1])], axis=1))

        weights = pm.Dirichlet("weights", [2.0, 2.0], dims="component")
        # The second cluster lies higher in the first column, so the two cannot swap names.
        shift = pt.stack([pm.HalfNormal("first_shift", 2), pm.Normal("second_shift", 0, 2)])
        pm.Deterministic("shift", shift, dims="column")
        spread = pm.LogNormal("spread", 0, 0.3, dims="column")
        correlation = pm.Uniform("correlation", -1, 1, dims="component")
        copula = bc.distributions.GaussianMixtureCopula.dist(weights, *mixture(shift, spread, correlation))
        pm.Potential("copula", pm.logp(copula, u))
    return model


def main(n=500, draws=1000):
    with build(simulate(n, seed=0)):
        posterior = pm.sample(draws, tune=draws, chains=2, random_seed=0)
    summary = az.summary(posterior, var_names=list(TRUTH), ci_prob=0.9, round_to=3)
    summary.insert(0, "truth", np.hstack(list(TRUTH.values())))
    print(summary.to_string())
    return summary


if __name__ == "__main__":
    main()
