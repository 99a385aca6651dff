"""The compiled likelihood against the paper's equations, written out densely."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

from bayes_contour.contour.fit import outline_fit
from bayes_contour.contour.fit.newton import pack, unpack, value_and_gradient
from bayes_contour.contour.model import bases, filters, simulate
from bayes_contour.contour.model.density import linearise, terms
from bayes_contour.contour.model.latent import Latent
from bayes_contour.contour.model.noise import Chain, Smooth
from tests.contour import twin
from tests.contour.problems import CHAIN, GRID, LINEAR, SMOOTH, WHITE, problem, slope

NOISES = [WHITE, CHAIN, Chain(0.8, 0.97), SMOOTH, Smooth(0.8, 1e-4, 0.4), Smooth(0.8, 0.95, 0.01)]
closedness = pytest.mark.parametrize("closed", [True, False])
latents = pytest.mark.parametrize("latent", [LINEAR, GRID], ids=["pcm", "npcm"])


def log_likelihood(model, observed, fit):
    return terms(model.with_priors(warp_sd=np.inf, translation_sd=np.inf), observed, fit).value


@closedness
@pytest.mark.parametrize("noise", NOISES)
def test_pcm_is_the_dense_gaussian_of_equation_13(closed, noise):
    model, observed, fit = problem(closed, noise=noise)
    parts = twin.outline_parts(model, observed, fit, twin.bspline(12, closed), twin.bspline(5, closed))
    expected = [twin.pcm_log_density(*part, *twin.long_curves(fit.curves)) for part in parts]
    np.testing.assert_allclose(log_likelihood(model, observed, fit), expected, rtol=1e-6)


@closedness
@pytest.mark.parametrize("noise", [WHITE, SMOOTH])
def test_npcm_is_the_direct_sum_over_the_grid(closed, noise):
    model, observed, fit = problem(closed, GRID, noise)
    nodes = np.linspace(-1, 1, 9)[:, None]
    gamma = np.hstack([nodes, np.exp(-((nodes - [-1, 0, 1]) ** 2) / (2 * 0.5**2))])
    parts = twin.outline_parts(model, observed, fit, twin.bspline(12, closed), twin.bspline(5, closed))
    expected = [twin.npcm_log_density(*part, *twin.long_curves(fit.curves), gamma) for part in parts]
    np.testing.assert_allclose(log_likelihood(model, observed, fit), expected, rtol=1e-6)


def test_the_von_mises_basis_is_the_papers():
    t = np.random.default_rng(0).uniform(-1, 2, 200)
    found = bases.evaluate(bases.table("von_mises", 50, True), t, True)
    np.testing.assert_allclose(found, twin.von_mises(50)(t), atol=1e-7)


@pytest.mark.parametrize("name", bases.NAMES)
def test_an_open_basis_can_draw_a_line_whose_ends_do_not_meet(name):
    t = np.linspace(0, 1, 200)
    design = bases.evaluate(bases.table(name, 24, False), t, False)
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, t)[0], t, atol=0.02)


@closedness
@latents
@pytest.mark.parametrize("basis", ["bspline", "fourier"])
def test_the_optimisers_gradient_matches_finite_differences(closed, latent, basis):
    model, observed, fit = problem(closed, latent, basis=basis, pinned=True)
    observed.looseness[3] = 2.5
    direction = np.random.default_rng(1).normal(size=len(pack(fit)))
    expected = slope(lambda x: value_and_gradient(model, observed, unpack(x, fit), 1)[0], pack(fit), direction)
    assert value_and_gradient(model, observed, fit, 1)[1] @ direction == pytest.approx(expected, rel=1e-6)


@closedness
def test_the_linearisation_is_the_residuals_jacobian(closed):
    model, observed, fit = problem(closed)
    moments = terms(model, observed, fit).moments
    direction = np.random.default_rng(1).normal(size=fit.own.shape) * model.free

    def residuals(own):
        columns = linearise(model, observed, replace(fit, own=own), moments)[1]
        return np.einsum("njau,nu->nja", columns[..., :3], moments[:, 0])

    found = np.einsum("njap,np->nja", linearise(model, observed, fit, moments)[1][..., 3:], direction)
    np.testing.assert_allclose(found, slope(residuals, fit.own, direction), atol=1e-6)


@closedness
@pytest.mark.parametrize("noise", NOISES)
def test_simulated_noise_has_the_likelihoods_covariance(closed, noise):
    observed = problem(closed)[1].take(slice(2, 3))
    steps = filters.make_all(*observed.arrays[2:], closed, np.array(noise))
    root, expected = (
        filters.colour(np.eye(20)[None], steps, observed.counts, closed)[0],
        twin.noise_covariance(observed.gaps[0], noise, closed),
    )
    np.testing.assert_allclose(root @ root.T, expected, atol=1e-6)


def test_scores_between_nodes_are_the_continuous_posterior_mean():
    latent = Latent(1, 50, 3, 0.5)
    jacobian = 300 * np.random.default_rng(0).normal(size=(8, 4))
    residual = np.column_stack([-jacobian @ latent.features(np.array([0.3137]))[1:], jacobian])
    z = np.linspace(0.29, 0.34, 20001)
    density = np.exp(-((latent.features(z[:, None]) @ residual.T) ** 2).sum(axis=1) / 2)
    expected = integrate.trapezoid(z * density) / integrate.trapezoid(density)
    assert latent.between_nodes(residual.T @ residual) == pytest.approx(expected, abs=1e-5)


def test_laplaces_integral_over_warp_and_pose_matches_importance_sampling():
    model, observed, fit = problem(True)
    rng, model = np.random.default_rng(3), model.with_priors(warp_sd=0.05)
    ring = np.exp(2j * np.pi * np.arange(12) / 12)
    fit.curves[..., 0], fit.curves[..., 1:] = (
        np.column_stack([2 * ring.real, ring.imag]),
        fit.curves[..., 1:] / 5,
    )
    fit = replace(fit, own=0 * fit.own, noise=Smooth(0.02, 0.3, 0.05))
    points = simulate.draw_points(model, observed, fit, np.tile([1.0, 0, 0], (4, 1)), rng)
    observed = replace(observed, points=points).take(slice(1))
    fit = outline_fit.levenberg_marquardt(model, observed, fit.take(slice(1)), 50, 1e-9)

    def gradient(own):
        return terms(model, observed, replace(fit, own=own)).d_own[0]

    hessian = np.array([slope(gradient, fit.own, unit) for unit in np.eye(9)])
    proposal = stats.multivariate_t(fit.own[0], -np.linalg.inv((hessian + hessian.T) / 2), df=8, seed=0)
    own = proposal.rvs(4000)
    prior = stats.norm.logpdf(np.delete(own, 6, axis=1), 0, [0.05] * 5 + [0.005, 1, 1]).sum(axis=1) - np.log(2 * np.pi)
    joint = prior + log_likelihood(model, observed.take(np.zeros(4000, int)), replace(fit, own=own))
    expected = np.log(np.mean(np.exp(joint - proposal.logpdf(own))))
    assert outline_fit.integrated_likelihood(model, observed, fit)[0] == pytest.approx(expected, abs=0.15)
