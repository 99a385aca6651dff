"""The model behind `bc.idr` (Li et al. 2011), written in PyMC to copy and change.

    python models/reproducibility.py [TABLE.csv]

The table has a row for each gene and a column of p-values for each replicate; text columns are ignored.
Without one, three replicates are simulated. A gene's latent scores are N(0, I) if it is irreproducible, and
otherwise share a positive mean, a standard deviation and a correlation.

`build` takes the ranks as known, although they are estimates, so its posterior would be too narrow. The intervals
that are printed come from `bc.idr`, which fits resampled genes, ranked afresh each time.
"""

import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

import bayes_contour as bc


def ranks(p_values):
    """The smallest p-value has the highest rank. Ranking 1 - p would tie all those below 1e-16."""
    return stats.rankdata(-p_values, axis=0) / (len(p_values) + 1)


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


def analyse(p_values, resamples=200, seed=0):
    """The MAP fit with 90% intervals, and each gene's irreproducible discovery rate."""
    found = bc.idr(p_values, resamples=resamples, random_state=seed)
    return found.summary, found.rates


def simulate(genes, replicates, seed):
    """P-values with a null share of 0.7, and a mean of 2, an sd of 1.2 and a correlation of 0.8."""
    rng = np.random.default_rng(seed)
    z, real = rng.normal(size=(genes, replicates)), rng.random((genes, 1)) > 0.7
    shared = np.sqrt(0.8) * rng.normal(size=(genes, 1)) + np.sqrt(0.2) * z
    return stats.norm.sf(np.where(real, 2 + 1.2 * shared, z))


def main(path=None, resamples=200):
    p_values = pd.read_csv(path).select_dtypes("number").to_numpy() if path else simulate(2000, 3, seed=0)
    summary, _ = analyse(p_values, resamples)
    print("90% intervals; genes are those at an irreproducible discovery rate below 0.05.")
    print(summary.to_string(float_format="{:.5g}".format))
    return summary


if __name__ == "__main__":
    main(*sys.argv[1:2])
