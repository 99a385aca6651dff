"""How often the copula posterior's 90% intervals cover the truth, from raw simulated tables.

python benchmarks/copula_calibration.py [tables for each case, default 100] [--quick]
"""

import sys
import warnings

import numpy as np
from common import QUICK, print_table
from copula_tables import skewed_peaks
from scipy.optimize import linear_sum_assignment

import bayes_contour as bc

ROWS = 60 if QUICK else 300
WEIGHTS = np.array([0.65, 0.35])
CORRELATIONS = np.array([0.6, -0.5])
# The distance between the two means in each column, in standard deviations, the rounding of log(x), and the
# share of cells that are missing.
CASES = {
    "overlapping": (2.0, None, 0),
    "separated": (8.0, None, 0),
    "overlapping, rounded": (2.0, 0.25, 0),
    "separated, a fifth missing": (8.0, None, 0.2),
}


def one_table(distance, rounding, missing, seed):
    """Whether the intervals cover the first weight and both correlations, and the first one's width."""
    covariances = np.array([[[1, r], [r, 1]] for r in CORRELATIONS])
    means = np.array([[0, 0], [distance, distance]])
    rows, labels = skewed_peaks(ROWS, WEIGHTS, means, covariances, np.random.default_rng(seed))
    if rounding:
        rows = np.round(np.log(rows) / rounding)
    rows[np.random.default_rng([seed, 1]).random(rows.shape) < missing] = np.nan
    with warnings.catch_warnings(action="ignore", category=bc.ResultWarning):
        model = bc.GMCM(2, n_jobs=1).fit(rows)
        posterior = model.sample_posterior(
            draws=20 if QUICK else 500, tune=20 if QUICK else 300, chains=1, random_seed=seed
        )
    agreement = np.eye(2)[labels].T @ posterior["clusters"]["probability"].to_numpy()
    order = linear_sum_assignment(agreement, maximize=True)[1]
    draws = np.column_stack(
        [
            posterior["posterior"]["weights"].to_numpy()[0][:, order[0]],
            posterior["posterior"]["correlations"].to_numpy()[0][:, order, 0, 1],
        ]
    )
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    truth = np.append(WEIGHTS[0], CORRELATIONS)
    return *((low < truth) & (truth < high)), high[0] - low[0]


def coverage(tables):
    for name, case in CASES.items():
        *covered, width = np.mean([one_table(*case, seed) for seed in range(tables)], axis=0)
        yield name, *(f"{share:.1%}" for share in covered), f"{width:.3f}"


if __name__ == "__main__":
    tables = 1 if QUICK else int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print(f"Coverage of 90% intervals over {tables} tables of {ROWS} rows (target: 82 to 97%)")
    print_table(
        ["Clusters", "Weight", "First correlation", "Second correlation", "Mean width for the weight"],
        coverage(tables),
    )
