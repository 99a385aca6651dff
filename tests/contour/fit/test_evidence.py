"""The fitted noise, against the noise that made the outlines."""

from dataclasses import replace

import numpy as np
import pytest

from bayes_contour.contour.fit import learning
from tests.contour import twin
from tests.contour.fit.test_partial import OPTIONS, study


@pytest.mark.parametrize("closed", [True, False])
def test_misfit_and_tracing_are_told_apart_and_not_understated(closed):
    observed, rng = study(closed, count=12), np.random.default_rng(1)
    root = np.linalg.cholesky(twin.noise_covariance(observed.gaps[0], (0.02, 1e-6, 0.05), closed))
    observed = replace(observed, points=observed.points + root @ rng.normal(size=observed.points.shape))
    options = OPTIONS._replace(n_components=1, n_basis=48)
    noise = learning.learn(learning.Study(observed, closed, 0.0, np.full(12, 0.004)), options)[1].noise
    assert noise.misfit_sd == pytest.approx(0.02, rel=0.12)
    assert noise.tracing_sd == pytest.approx(0.004, rel=0.1)
    assert noise.misfit_length == pytest.approx(0.05, rel=0.15)
