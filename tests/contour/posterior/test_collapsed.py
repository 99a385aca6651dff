"""The likelihood with the curves integrated out, against one dense Gaussian over all the specimens."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import linalg, stats

import bayes_contour as bc
from bayes_contour.contour.model.noise import MaternNoise
from bayes_contour.contour.posterior import preparation, reparameterisation, scales
from bayes_contour.contour.posterior.collapsed import CurvesIntegratedOut
from bayes_contour.contour.posterior.reparameterisation import unfold
from bayes_contour.contour.posterior.unbending import Unbent
from bayes_contour.contour.posterior.whitening import Centre
from tests.contour.problems import AR1, GRID, KINDS, LINEAR, MATERN, long_curves, problem, slope, specimens

FEATURES = np.column_stack([np.ones(4), np.random.default_rng(1).normal(size=(4, 2))])
kinds = pytest.mark.parametrize("kind", KINDS)


def dense(model, observed, fit, features):
    """All the data, their design and noise, and the prior covariance of the curves, one long vector after another."""
    x, phi, sigma = zip(*specimens(model, observed, fit), strict=True)
    design = np.vstack([np.kron(gamma, own) for gamma, own in zip(features, phi, strict=True)])
    curve = linalg.block_diag(*(np.linalg.inv(part.penalty) for part in model.parts for _ in range(model.n_axes)))
    return np.concatenate(x), design, linalg.block_diag(*sigma), np.kron(np.diag(model.curve_sd**2), curve)


def exact_log_density(model, observed, fit, features):
    x, design, noise, prior = dense(model, observed, fit, features)
    root = np.linalg.cholesky(design @ prior @ design.T + noise)
    return stats.norm.logpdf(linalg.solve_triangular(root, x, lower=True)).sum() - np.log(root.diagonal()).sum()


@kinds
@pytest.mark.parametrize("size", [5, 31])
def test_the_gradient_matches_finite_differences(kind, size):
    model, observed, fit = problem(kind, size=size)
    study = CurvesIntegratedOut.of(model, observed, 3)
    values = [FEATURES, model.curve_sd**-2, fit.own, np.array([noise.values() for noise in fit.noises])]
    rng = np.random.default_rng(2)
    for k, gradient in enumerate(map(np.array, study.likelihood(*values, by_noise=True)[1:-1])):
        direction = rng.normal(size=gradient.shape) * (model.free if k == 2 else 1)
        expected = slope(lambda x, k=k: study.likelihood(*values[:k], x, *values[k + 1 :]).value, values[k], direction)
        assert (gradient * direction).sum() == pytest.approx(expected, rel=0.05, abs=0.1)  # the solver stops early


@pytest.mark.parametrize(("kind", "residuals"), [*((kind, MATERN) for kind in KINDS), ("closed", AR1), ("open", AR1)])
def test_curves_are_drawn_from_their_conditional_gaussian(kind, residuals):
    model, observed, fit = problem(kind, noise=residuals)
    x, design, noise, prior = dense(model, observed, fit, FEATURES)
    gain = prior @ design.T @ np.linalg.inv(design @ prior @ design.T + noise)
    white = np.linalg.inv(np.linalg.cholesky(prior - gain @ design @ prior))
    study = CurvesIntegratedOut.of(model, observed, 3)
    given = fit.own, [one.values() for one in fit.noises]
    rng = np.random.default_rng(0)

    def standardised(curves):
        return white @ (np.column_stack(long_curves(model, curves)).T.ravel() - gain @ x)

    assert np.linalg.norm(standardised(study.likelihood(FEATURES, model.curve_sd**-2, *given).curves)) < 0.02
    draws = np.array([standardised(study.draw_curves(FEATURES, model.curve_sd, *given, rng)) for _ in range(2000)])
    np.testing.assert_allclose(draws.T @ draws / 2000, np.eye(len(white)), atol=0.13)


def bent_boxes(closed, rng):
    bent = [
        xy + np.sin(xy[:, ::-1] / 2 + rng.uniform(0, 7, 2)) / 3 for xy in bc.datasets.box_bumps(6, 0.1, n_points=50)
    ]
    return bc.PCM(1, n_basis=24, closed=closed).fit(bent if closed else [xy[:44] for xy in bent]).record_


def traced_at_even_angles(rng):
    """Long shapes, whose points are all sparse towards the same tips."""
    angle = np.linspace(0, 2 * np.pi, 70, endpoint=False)
    outlines = []
    for length in rng.normal(3, 0.2, 6):
        radius = (1 + 0.2 * np.cos(angle)) / np.hypot(np.cos(angle) / length, np.sin(angle))
        radius += 0.03 * np.cos(np.outer(angle, np.arange(3, 9)) + rng.uniform(0, 7, 6)).mean(axis=1)
        outlines.append(radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]))
    return bc.PCM(1).fit(outlines + rng.normal(0, 0.002, (6, 70, 2))).record_


def test_the_basis_is_no_finer_than_the_points_are_where_all_are_sparse():
    record = traced_at_even_angles(np.random.default_rng(0))
    longest = np.median(np.diff(record.observed.parts[0].times).max(axis=1))
    assert len(record.model.penalty) < min(1.5 / longest, 0.6 * 70)


def sampled_density(record):
    model = preparation.sampled_model(record.model)
    priors = scales.default_priors(model)
    fit = preparation.refit(record.model, record.observed, record.fit, model, priors)
    return model, fit, preparation.prepare(model, record.observed, fit, np.ones((6, 1)), priors)


def test_unbending_the_noise_is_a_change_of_variables():
    rng = np.random.default_rng(0)
    density = sampled_density(bent_boxes(True, rng))[2]
    unbent = Unbent(density)
    noise = np.eye(density.size)[density.scales.of_parts[0]]
    gaps = []
    for vector in rng.normal(size=(5, density.size)):
        jacobian = noise @ np.transpose([unbent.bent(vector + 1e-6 * unit) - unbent.bent(vector) for unit in noise])
        value, gradient = unbent(vector)
        gaps.append(value - density(unbent.bent(vector))[0] - np.linalg.slogdet(jacobian)[1])
        for unit in noise:
            rise = unbent(vector + 0.02 * unit)[0] - unbent(vector - 0.02 * unit)[0]
            assert gradient @ unit == pytest.approx(rise / 0.04, rel=0.05, abs=0.1)
    assert np.ptp(gaps) < 0.01


@pytest.mark.parametrize("study", [partial(bent_boxes, True), partial(bent_boxes, False), traced_at_even_angles])
def test_under_the_defaults_noise_the_density_is_the_exact_one_but_for_a_constant_over_a_posterior(study):
    """The very function that the sampler is given, with the noise, the scales and the specimens all moving."""
    rng = np.random.default_rng(0)
    record = study(rng)
    observed = record.observed
    assert isinstance(record.noise, MaternNoise) and record.noise.misfit_sd > record.noise.tracing_sd
    model, fit, density = sampled_density(record)
    pairs = []
    for vector in rng.normal(size=(12, density.size)):
        values, _, at = density.state(vector)
        drawn = replace(model, curve_sd=values[density.scales.of_curves])
        there = replace(fit, own=at.own, noises=density.scales.noises(values))
        log_prior = at.log_prior + density.scales.at(density.free_scales(vector)).log_prior
        pairs.append([density(vector)[0], exact_log_density(drawn, observed, there, at.features) + log_prior])
    assert np.std(pairs, axis=0).min() > 2 and np.diff(pairs).std() < 0.4


@pytest.mark.parametrize("kind", ["closed", "two parts in space"])
@pytest.mark.parametrize("latent", [LINEAR, GRID], ids=["pcm", "npcm"])
def test_the_reparameterisations_pullback_matches_finite_differences(kind, latent):
    rng = np.random.default_rng(0)
    model, observed, fit = problem(kind, latent, pinned=True)
    known = reparameterisation.make(
        Centre(model, fit, rng.normal(size=(4, latent.dimensions)), np.ones((4, 1))), observed
    )
    at, direction = rng.normal(size=(2, known.origin.size))
    unfolded = unfold(at, known)
    weights = [rng.normal(size=unfolded.features.shape), rng.normal(size=unfolded.own.shape), rng.normal()]
    found = reparameterisation.pullback(*weights, unfolded, known) @ direction
    slopes = [slope(lambda x, k=k: unfold(x, known)[k], at, direction) for k in range(3)]
    assert found == pytest.approx(sum(np.sum(w * s) for w, s in zip(weights, slopes, strict=True)), rel=1e-5)
