"""The copula's accuracy: reference densities, clusters of public tables, and ties.

python benchmarks/copula_accuracy.py
"""

import json

import numpy as np
from common import print_table
from copula_tables import FOLDER, labelled_tables, skewed_truth
from scipy import stats
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import bayes_contour as bc

TARGETS = {"wine": "1135, 0.93", "ais": "680, 0.80", "skewed": "2986, 0.88"}
SEEDS = 10


def densities():
    for case in json.loads((FOLDER / "reference_densities.json").read_text())["cases"]:
        found = bc.gmc_logpdf(case["u"], case["weights"], case["means"], case["covariances"])
        yield case["name"], f"{np.abs(found - case['log_density']).max():.0e}", "1e-9"


def clusters():
    for name, (rows, classes) in labelled_tables().items():
        k = len(set(classes))
        model, *others = (bc.GMCM(k, random_state=seed).fit(rows) for seed in range(SEEDS))
        values = np.array([fit.copula_log_likelihood_ for fit in (model, *others)])
        peer = GaussianMixture(k, n_init=10, random_state=0).fit_predict(stats.zscore(rows))
        yield (
            f"{name}, {k}",
            f"{values[0]:.1f}",
            f"{adjusted_rand_score(classes, model.predict(rows)):.3f}",
            TARGETS.get(name, ""),
            f"{(values > values[0] - 1).sum()} of {SEEDS}",
            f"{adjusted_rand_score(classes, peer):.3f}",
            bc.GMCM().fit(rows).n_components_,
        )


def ties():
    for correlation in (0.0, 0.8):
        truth = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]])
        tables = (np.floor(5 * stats.norm.cdf(truth.rvs(1000, random_state=seed))) for seed in range(20))
        models = [bc.GMCM().fit(rows) for rows in tables]
        found = np.array([model.covariances_[0, 0, 1] for model in models])
        chosen = sum(model.n_components_ == 1 for model in models)
        within = (np.abs(found - correlation) <= 0.07).sum()
        yield (
            correlation,
            f"{chosen} of 20",
            f"{found.mean():.3f} ± {found.std(ddof=1):.3f}",
            f"{within} of 20",
        )


if __name__ == "__main__":
    print_table(["Reference case", "Largest error in log-density", "Target"], densities())
    header = ["Table, components", "Log-likelihood", "Index", "Target", "Seeds that do as well"]
    print_table([*header, "Gaussian mixture's index", "BIC's choice"], clusters())
    weights = bc.GMCM(3).fit(labelled_tables()["skewed"][0]).weights_
    print(f"\nThe weights of skewed are within {np.abs(weights - skewed_truth()[0]).max():.3f} (target: 0.02).")
    print_table(["True correlation", "One component chosen", "Estimate, mean ± sd", "Within 0.07"], ties())
