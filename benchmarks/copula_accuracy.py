"""The copula's accuracy: reference densities, clusters of public tables, ties, and reproducibility.

python benchmarks/copula_accuracy.py [densities] [clusters] [ties] [false_genes] [published] [--quick]
"""

import json

import numpy as np
import pandas as pd
from common import QUICK, parts_asked, print_table
from copula_tables import FOLDER, labelled_tables
from scipy import stats
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import bayes_contour as bc

SEEDS, TABLES = (1, 2) if QUICK else (10, 20)


def densities():
    for case in json.loads((FOLDER / "reference_densities.json").read_text())["cases"]:
        found = bc.gmc_logpdf(case["u"], case["weights"], case["means"], case["covariances"])
        yield case["name"], f"{np.abs(found - case['log_density']).max():.0e}"


def clusters():
    for name, (rows, classes) in labelled_tables().items():
        k = len(set(classes))
        model, *others = (bc.GMCM(k, likelihood="ranks", random_state=seed).fit(rows) for seed in range(SEEDS))
        values = np.array([fit.copula_log_likelihood_ for fit in (model, *others)])
        peer = GaussianMixture(k, n_init=10, random_state=0).fit_predict(stats.zscore(rows))
        yield (
            f"{name}, {k}",
            f"{values[0]:.1f}",
            f"{adjusted_rand_score(classes, model.predict(rows)):.3f}",
            f"{(values > values[0] - 1).sum()} of {SEEDS}",
            f"{adjusted_rand_score(classes, peer):.3f}",
            bc.GMCM(likelihood="ranks", n_init=SEEDS).fit(rows).n_components_,
        )


def ties():
    for correlation in (0.0, 0.8):
        truth = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]])
        tables = (np.floor(5 * stats.norm.cdf(truth.rvs(1000, random_state=seed))) for seed in range(TABLES))
        models = [bc.GMCM(n_init=SEEDS).fit(rows) for rows in tables]
        found = np.array([model.covariances_[0, 0, 1] for model in models])
        chosen = sum(model.n_components_ == 1 for model in models)
        within = (np.abs(found - correlation) <= 0.07).sum()
        yield (
            correlation,
            f"{chosen} of {TABLES}",
            f"{found.mean():.3f} ± {found.std(ddof=1):.3f}",
            f"{within} of {TABLES}",
        )


def false_genes():
    """Genes from the model, with a null share of 0.7, a mean of 2, an sd of 1.2 and a correlation of 0.8."""
    cases = {"2 replicates": (2, 0, 1), "3 replicates": (3, 0, 1), "2, with p cut to 0.001 to 0.5": (2, 1e-3, 0.5)}
    for name, (replicates, floor, ceiling) in cases.items():
        shares = []
        for rng in map(np.random.default_rng, range(TABLES)):
            z, real = rng.normal(size=(genes := 500 if QUICK else 5000, replicates)), rng.random(genes) > 0.7
            z[real] = 2 + 1.2 * (np.sqrt(0.8) * rng.normal(size=(real.sum(), 1)) + np.sqrt(0.2) * z[real])
            shares.append(1 - real[bc.idr(stats.norm.sf(z).clip(floor, ceiling), resamples=0).rates < 0.05].mean())
        yield name, f"{np.mean(shares):.1%}", f"{min(shares):.1%} to {max(shares):.1%}"


def published():
    first, second = (pd.read_csv(FOLDER / name / "data.csv") for name in ("u133VsExon", "freshVsFrozen"))
    statistics = second[["PreVsPost.Fresh.tstat", "PreVsPost.Frozen.tstat"]].abs()
    for name, table, scores in (("u133VsExon", first[["u133", "exon"]], False), ("freshVsFrozen", statistics, True)):
        for rule in ("max", "interval"):
            *estimates, genes = bc.idr(table, scores, ties=rule, resamples=0).summary["estimate"]
            yield name, rule, *(f"{value:.4f}" for value in estimates), f"{genes:,.0f}"


HEADERS = {
    clusters: ["Table, components", "Log-likelihood", "Index", "Seeds that do as well"]
    + ["Gaussian mixture's index", "BIC's choice"],
    ties: ["True correlation", "One component chosen", "Estimate, mean ± sd", "Within 0.07"],
    false_genes: ["Simulated genes", "False in the 5% list", "Range over tables"],
    densities: ["Reference case", "Largest error in log-density"],
    published: ["Table", "Ties", "Null share", "Mean", "SD", "Correlation", "Genes at 5%"],
}

if __name__ == "__main__":
    for work in parts_asked([clusters, ties, false_genes], [densities, published]):
        print_table(HEADERS[work], work())
