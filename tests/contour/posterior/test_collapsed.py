"""The likelihood with the curves integrated out, against one dense Gaussian over all the outlines."""

import numpy as np
import pytest
from scipy import linalg, stats

from bayes_contour.contour.posterior import collapsed
from tests.contour import twin
from tests.contour.problems import problem, slope

FEATURES = np.column_stack([np.ones(4), np.random.default_rng(1).normal(size=(4, 2))])
NO_NORMALS = np.empty((2, 0))
cases = pytest.mark.parametrize(("closed", "size"), [(True, 12), (True, 5), (True, 31), (False, 12), (False, 31)])


def arguments(model, fit):
    own = fit.own[:, :-4].copy(), fit.own[:, -4:].copy()
    return [FEATURES, model.curve_sd**-2, *own, np.array([fit.noise_sd, fit.correlation])]


def run(model, observed, values, normals=NO_NORMALS):
    penalty = collapsed.penalty_band(model.penalty, model.closed)
    return collapsed.likelihood(*observed.arrays[:4], model.closed, penalty, *values[:-1], *values[-1], normals)


def dense(model, observed, fit):
    """All the data, their design and noise, and the prior covariance of curves ordered (U, 2, K)."""
    bases = twin.bspline(len(fit.curves), model.closed), twin.bspline(5, model.closed)
    x, phi, noise = zip(*twin.outline_parts(model, observed, fit, *bases), strict=True)
    design = np.vstack([np.kron(gamma, part) for gamma, part in zip(FEATURES, phi, strict=True)])
    prior = np.kron(np.diag(np.repeat(model.curve_sd**2, 2)), np.linalg.inv(model.penalty))
    return np.concatenate(x), design, linalg.block_diag(*noise), prior


@cases
def test_value_is_the_dense_gaussians(closed, size):
    model, observed, fit = problem(closed, size=size)
    x, design, noise, prior = dense(model, observed, fit)
    value = run(model, observed, arguments(model, fit))[0] + 3 * np.linalg.slogdet(model.penalty)[1]
    assert value == pytest.approx(stats.multivariate_normal.logpdf(x, cov=design @ prior @ design.T + noise))


@cases
def test_gradient_matches_finite_differences(closed, size):
    model, observed, fit = problem(closed, size=size)
    values, rng = arguments(model, fit), np.random.default_rng(2)
    for k, gradient in enumerate(run(model, observed, values)[1:-1]):
        direction = rng.normal(size=gradient.shape)
        expected = slope(
            lambda x, k=k: run(model, observed, [*values[:k], x, *values[k + 1 :]])[0], values[k], direction
        )
        assert (gradient * direction).sum() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("closed", [True, False])
def test_curves_are_drawn_from_their_conditional_gaussian(closed):
    model, observed, fit = problem(closed)
    x, design, noise, prior = dense(model, observed, fit)
    gain = prior @ design.T @ np.linalg.inv(design @ prior @ design.T + noise)
    mean = run(model, observed, arguments(model, fit))[-1].T.ravel()
    units = np.eye(len(mean)).reshape(len(mean), 2, -1)
    root = np.array([run(model, observed, arguments(model, fit), unit)[-1].T.ravel() - mean for unit in units])
    np.testing.assert_allclose(mean, gain @ x, atol=1e-9)
    np.testing.assert_allclose(root.T @ root, prior - gain @ design @ prior, atol=1e-9)
