"""The tables that the copula benchmarks fit. Not a benchmark itself."""

import numpy as np
import pandas as pd
from common import DATA, QUICK
from scipy import stats
from sklearn.datasets import load_iris, load_wine

FOLDER = DATA / "copula"


def labelled_tables():
    """Each table's name, with its rows and their known classes."""
    if QUICK:
        return {"skewed": skewed_peaks(120, *skewed_truth(), np.random.default_rng(0))}
    names = "ais", "thyroid", "diabetes", "skewed"
    ais, thyroid, diabetes, skewed = (pd.read_csv(FOLDER / name / "data.csv") for name in names)
    return {
        "iris": load_iris(return_X_y=True),
        "wine": load_wine(return_X_y=True),
        "ais": (ais[["LBM", "Wt", "BMI", "WCC", "Bfat"]].to_numpy(), ais["sex"].to_numpy()),
        "thyroid": (thyroid.drop(columns="Diagnosis").to_numpy(), thyroid["Diagnosis"].to_numpy()),
        "diabetes": (diabetes.drop(columns="class").to_numpy(float), diabetes["class"].to_numpy()),
        "skewed": (skewed[["x1", "x2"]].to_numpy(), skewed["label"].to_numpy()),
    }


def skewed_truth():
    """The weights, means and covariances behind `skewed`."""
    covariances = [[[1, 0.6], [0.6, 1]], [[1, -0.7], [-0.7, 1.5]], [[0.8, 0.2], [0.2, 0.5]]]
    return np.array([0.45, 0.35, 0.2]), np.array([[0, 0], [3.5, 1], [1, 4]]), np.array(covariances)


def gaussian_peaks(n, weights, means, covariances, rng):
    """Rows of a Gaussian mixture, and their components."""
    labels = rng.choice(len(weights), n, p=weights)
    noise = rng.standard_normal((n, np.shape(means)[1], 1))
    return np.asarray(means)[labels] + (np.linalg.cholesky(covariances)[labels] @ noise)[..., 0], labels


def skewed_peaks(n, weights, means, covariances, rng):
    """The same with log-normal margins."""
    z, labels = gaussian_peaks(n, weights, means, covariances, rng)
    sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    u = sum(w * stats.norm.cdf(z, mean, sd) for w, mean, sd in zip(weights, means, sds, strict=True))
    return stats.lognorm(1.0).ppf(u), labels
