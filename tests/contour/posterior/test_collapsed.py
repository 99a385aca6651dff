"""The likelihood with the curves integrated out, against one dense Gaussian over all the outlines."""

import numpy as np
import pytest
from scipy import linalg, special, stats

import bayes_contour as bc
from bayes_contour.contour.fit import evidence
from bayes_contour.contour.model import priors
from bayes_contour.contour.model.noise import Chain, Smooth
from bayes_contour.contour.posterior import chart, collapsed, iterative, noise_table, preparation
from bayes_contour.contour.posterior.geometry import Centre
from tests.contour import twin
from tests.contour.problems import CHAIN, GRID, LINEAR, SMOOTH, problem, slope

FEATURES = np.column_stack([np.ones(4), np.random.default_rng(1).normal(size=(4, 2))])
cases = pytest.mark.parametrize(("closed", "size"), [(True, 12), (True, 5), (True, 31), (False, 12), (False, 31)])


def arguments(model, fit):
    own = fit.own[:, :-4].copy(), fit.own[:, -4:].copy()
    return [FEATURES, model.curve_sd**-2, *own, np.array([fit.noise_sd, fit.correlation])]


def run(model, observed, values):
    penalty = collapsed.penalty_band(model.penalty, model.closed)
    return collapsed.likelihood(*observed.arrays, model.closed, penalty, *values)


def dense(model, observed, fit):
    """All the data, their design and noise, and the prior covariance of curves ordered (U, 2, K)."""
    bases = twin.bspline(len(fit.curves), model.closed), twin.bspline(5, model.closed)
    x, phi, noise = zip(*twin.outline_parts(model, observed, fit, *bases), strict=True)
    design = np.vstack([np.kron(gamma, part) for gamma, part in zip(FEATURES, phi, strict=True)])
    prior = np.kron(np.diag(np.repeat(model.curve_sd**2, 2)), np.linalg.inv(model.penalty))
    return np.concatenate(x), design, linalg.block_diag(*noise), prior


@cases
def test_value_is_the_dense_gaussians(closed, size):
    model, observed, fit = problem(closed, noise=CHAIN, size=size)
    x, design, noise, prior = dense(model, observed, fit)
    value = run(model, observed, arguments(model, fit))[0] + 3 * np.linalg.slogdet(model.penalty)[1]
    assert value == pytest.approx(stats.multivariate_normal.logpdf(x, cov=design @ prior @ design.T + noise))


@cases
def test_gradient_matches_finite_differences(closed, size):
    model, observed, fit = problem(closed, noise=CHAIN, size=size)
    values, rng = arguments(model, fit), np.random.default_rng(2)
    for k, gradient in enumerate(run(model, observed, values)[1:-1]):
        direction = rng.normal(size=gradient.shape)
        expected = slope(
            lambda x, k=k: run(model, observed, [*values[:k], x, *values[k + 1 :]])[0], values[k], direction
        )
        assert (gradient * direction).sum() == pytest.approx(expected, rel=1e-5)


def iterated(model, observed, fit, values):
    study = iterative.fixed(model, observed, np.array(fit.noise), np.zeros(fit.curves.shape))
    return iterative.likelihood(*values, *study), study


@cases
def test_the_iterative_gradient_matches_finite_differences(closed, size):
    model, observed, fit = problem(closed, size=size)
    values, rng = [FEATURES, model.curve_sd**-2, fit.own], np.random.default_rng(2)
    for k, gradient in enumerate(iterated(model, observed, fit, values)[0][1:-1]):
        direction = rng.normal(size=gradient.shape) * (model.free if k == 2 else 1)
        expected = slope(
            lambda x, k=k: iterated(model, observed, fit, [*values[:k], x, *values[k + 1 :]])[0][0],
            values[k],
            direction,
        )
        assert (gradient * direction).sum() == pytest.approx(expected, rel=0.05, abs=0.1)  # the solver stops early


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("residuals", [CHAIN, SMOOTH])
def test_curves_are_drawn_from_their_conditional_gaussian(closed, residuals):
    model, observed, fit = problem(closed, noise=residuals)
    x, design, noise, prior = dense(model, observed, fit)
    gain, rng = prior @ design.T @ np.linalg.inv(design @ prior @ design.T + noise), np.random.default_rng(0)
    results, study = iterated(model, observed, fit, [FEATURES, model.curve_sd**-2, fit.own])
    white = np.linalg.inv(np.linalg.cholesky(prior - gain @ design @ prior))
    assert np.linalg.norm(white @ (results[-1].T.ravel() - gain @ x)) < 0.02
    draws = [iterative.draw_curves(study, FEATURES, model.curve_sd, fit.own, rng).T.ravel() for _ in range(2000)]
    standard = (draws - gain @ x) @ white.T
    np.testing.assert_allclose(standard.T @ standard / 2000, np.eye(len(white)), atol=0.13)


def test_the_iterative_value_differs_from_the_exact_by_nearly_a_constant_over_a_posterior():
    record = bc.PCM(1, n_basis=24).fit(bc.datasets.box_bumps(6, noise=0.3, n_points=70)).record_
    scales, observed, rng = priors.scales(record.model.priors), record.observed, np.random.default_rng(0)
    fit = preparation.refit(record, record.model, scales, Chain)
    prepared, found = preparation.prepare(record.model, observed, fit, np.ones((6, 1)), scales["curve_sd"]), []
    for _ in range(50):
        features, own = chart.unfold(rng.normal(size=prepared.chart.origin.size), *prepared.chart)[:2]
        precisions = np.exp(-2 * rng.normal(prepared.scale_origin, prepared.scale_sd))
        exact = run(
            record.model, observed, [features, precisions, own[:, :-4].copy(), own[:, -4:].copy(), np.array(fit.noise)]
        )
        found.append([exact[0], iterative.likelihood(features, precisions, own, *prepared.fixed)[0]])
    assert np.std(found, axis=0).min() > 2 and np.diff(found).std() < 0.4


def test_the_charts_pullback_matches_finite_differences():
    rng = np.random.default_rng(0)
    for latent in LINEAR, GRID:
        model, observed, fit = problem(True, latent, pinned=True)
        known = chart.make(Centre(model, fit, rng.normal(size=(4, latent.dimensions)), np.ones((4, 1))), observed)
        at, direction = rng.normal(size=(2, known.origin.size))
        results = chart.unfold(at, *known)
        weights = [np.array(rng.normal(size=np.shape(result))) for result in results[:3]]
        found = chart.pullback(*weights, results[0], *results[3:], *known.for_pullback) @ direction
        slopes = [slope(lambda x, k=k, known=known: chart.unfold(x, *known)[k], at, direction) for k in range(3)]
        assert found == pytest.approx(sum((w * s).sum() for w, s in zip(weights, slopes, strict=True)), rel=1e-5)


def test_the_noise_table_follows_a_skewed_density():
    def likelihood(noise):  # the share meets a wall on one side, and only its prior on the other
        return -(((np.log(noise[0]) + 4 + 0.3 * np.log(noise[1])) / 0.02) ** 2) / 2 - ((1 - noise[1]) / 0.03) ** 2 / 2

    scales, rng = priors.scales(priors.Priors()), np.random.default_rng(0)
    table = noise_table.tabulate(
        likelihood, scales, *evidence.best_noise(likelihood, Smooth(0.02, 0.9, 0.04), scales)[1:]
    )
    offsets = rng.uniform(-6, 6, (20000, 3))
    free = table.origin + offsets @ table.axes.T
    values, prior = np.stack([scales[name].constrain(free[:, k]) for k, name in enumerate(Smooth._fields)], axis=-1)
    exact = special.softmax(likelihood(values.T) + prior.sum(axis=1))
    found = special.softmax([noise_table.log_density(x, table.coefficients)[0] for x in offsets])
    assert abs(exact - found).sum() / 2 < 0.1
    drawn, mean = noise_table.draw(table, 4000, rng), found @ offsets
    np.testing.assert_allclose(drawn.mean(axis=0), mean, atol=0.15)
    np.testing.assert_allclose(drawn.var(axis=0), found @ (offsets - mean) ** 2, rtol=0.2)
    at, direction = rng.normal(size=(2, 3))
    expected = slope(lambda x: noise_table.log_density(x, table.coefficients)[0], at, direction)
    assert noise_table.log_density(at, table.coefficients)[1] @ direction == pytest.approx(expected)
