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
    marginals = [
        pm.LogNormal.dist(TRUTH["log_median"], TRUTH["log_sd"]),
        pm.Weibull.dist(TRUTH["shape"], TRUTH["scale"]),
    ]
    return pm.draw(bc.distributions.JointCopula.dist(TRUTH["weights"], *latent, marginals, size=n), random_seed=seed)


def build(rows):
    with pm.Model(coords={"component": [0, 1], "column": ["first", "second"]}) as model:
        log_median, log_sd = pm.Normal("log_median", 0, 3), pm.LogNormal("log_sd", 0, 1)
        shape, scale = pm.LogNormal("shape", 0, 1), pm.LogNormal("scale", 0, 2)
        marginals = [pm.LogNormal.dist(log_median, log_sd), pm.Weibull.dist(shape, scale)]

        weights = pm.Dirichlet("weights", [2.0, 2.0], dims="component")
        # The second cluster lies higher in the first column, so the two cannot swap names.
        shift = pt.stack([pm.HalfNormal("first_shift", 2), pm.Normal("second_shift", 0, 2)])
        pm.Deterministic("shift", shift, dims="column")
        spread = pm.LogNormal("spread", 0, 0.3, dims="column")
        correlation = pm.Uniform("correlation", -1, 1, dims="component")
        bc.distributions.JointCopula("rows", weights, *mixture(shift, spread, correlation), marginals, observed=rows)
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
