"""The scripts in models/ that use the copula."""

import numpy as np
import pytensor
import pytest
from numpy.testing import assert_allclose

from models import gmcm, reproducibility


def test_gmcm_recovers_marginals_and_copula():
    summary = gmcm.main(n=300, draws=250)
    assert (np.abs(summary["mean"] - summary["truth"]) < 3.5 * summary["sd"]).all()
    assert summary["sd"].max() < 0.6
    assert summary["r_hat"].max() < 1.06


@pytensor.config.change_flags(mode="FAST_COMPILE")
def test_reproducibility_with_three_replicates():
    summary = reproducibility.main(resamples=20)[:4]
    width = summary["upper"] - summary["lower"]
    assert (np.abs(summary["estimate"] - [0.7, 2, 1.2, 0.8]) < width).all()
    assert (width < 0.5).all()


@pytensor.config.change_flags(mode="FAST_COMPILE")
def test_reproducibility_reaches_the_published_fit(data):
    estimates = reproducibility.main(data / "copula" / "u133VsExon" / "data.csv", resamples=2)["estimate"]
    assert_allclose(estimates[:4], [0.7105, 1.829, 1.311, 0.7553], atol=0.01)
    assert estimates["genes"] == pytest.approx(3546, rel=0.01)
