"""The sampler's coordinates, and the mean's error, against Gaussians whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

import bayes_contour as bc
from bayes_contour.contour.geometry.domain import CLOSED
from bayes_contour.contour.planar import as_complex, as_xy
from bayes_contour.contour.posterior import population, preparation, prior_offsets, scales, shared_frame
from bayes_contour.contour.posterior.reparameterisation import Reparameterisation, unfold
from bayes_contour.contour.posterior.whitening import rounded
from benchmarks.simulate import star_modes
from tests.contour.problems import problem


def stretching(directions, stretch):
    return np.eye(len(directions)) + directions * (stretch - 1) @ directions.T


def test_the_true_curvature_makes_a_gaussian_round_and_leaves_what_is_pinned():
    rng = np.random.default_rng(0)
    directions, stretch = np.linalg.qr(rng.normal(size=(200, 4)))[0], np.array([0, 0, 3, 1.5])
    pinned = directions[:, :2] @ directions[:, :2].T
    missed = np.linalg.qr((np.eye(200) - pinned) @ rng.normal(size=(200, 3)))[0]
    curvature = stretching(missed, np.array([0.15, 0.4, 5])) + np.diag(rng.normal(0, 0.01, 200))
    found = rounded(directions, stretch, lambda offsets: -curvature @ offsets)
    change = np.linalg.solve(stretching(directions, stretch) + pinned, stretching(*found) + pinned)
    np.testing.assert_allclose(np.linalg.eigvalsh(change.T @ curvature @ change), 1, atol=0.1)
    np.testing.assert_allclose(stretching(*found) @ pinned, 0, atol=1e-9)


@pytest.mark.parametrize("weights", [[1.3], [1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1], [2, -1, 0.5, 1, 0.3, -2]])
def test_the_means_error_is_students_t_however_many_modes_there_are(weights):
    modes = len(weights)
    rng, count = np.random.default_rng(0), 10
    scores = np.linalg.qr(np.column_stack([np.ones(count), rng.normal(size=(count, modes))]))[0][:, 1:] * count**0.5
    curves = np.append(0.0, weights)[None, None]
    given = np.ones((count, 1)), curves, scores, np.ones(count, bool)
    errors = rng.normal(size=(4000, population.n_sampling_errors(1, modes, given[-1])))
    means = [population.with_sampling_error(*given, own).curves[0, 0, 0] for own in errors]
    expected = stats.t(count - 1, scale=stats.sem(scores @ curves[0, 0, 1:]))
    assert stats.kstest(means, expected.cdf).pvalue > 0.01


@pytest.mark.parametrize("modes", [1, 2])
def test_the_offsets_prior_is_that_of_the_plane_of_standard_normal_scores(modes):
    """Such a plane's slopes over the centre's are a ratio of normal matrices, which is matrix Cauchy."""
    rng, count, size = np.random.default_rng(0), 7, modes + 3
    frame = np.linalg.qr(np.column_stack([np.ones(count), rng.normal(size=(count, count - 1))]))[0]
    centre, moves = frame[:, 1 : modes + 1], np.kron(frame[:, modes + 1 :], np.eye(size, modes))
    known = Reparameterisation(
        origin=np.hstack([centre * count**0.5, np.zeros((count, 3))]),
        roots=np.tile(np.eye(size), (count, 1, 1)),
        directions=np.empty((0, count * size)),
        stretch=np.empty(0),
        precision=np.zeros((count, 3, 3)),
        used=np.ones(3),
        is_angle=np.zeros(3),
        covariates=np.ones((count, 1)),
        centres=np.empty((0, modes)),
        width=np.array(1.0),
        plane_power=np.array(count - 1.0),
        wall_precision=np.array(0.0),
    )

    def slopes(step):
        found = frame[:, 1:].T @ unfold(moves @ step, known).features[:, 1:]
        return found[modes:] @ np.linalg.inv(found[:modes])

    gaps = []
    for step in rng.normal(size=(5, moves.shape[1])) * [[0.01], [0.3], [1], [1.5], [2]]:
        jacobian = optimize.approx_fprime(step, lambda at: slopes(at).ravel())
        density = -(count - 1) / 2 * np.linalg.slogdet(np.eye(modes) + slopes(step).T @ slopes(step))[1]
        gaps.append(unfold(moves @ step, known).log_prior - density - np.linalg.slogdet(jacobian)[1])
    assert np.ptp(gaps) < 1e-4


@pytest.fixture(scope="module")
def stars():
    """Twelve, of which the last is left out; and their density, found from poses that are astray."""
    record = bc.PCM(2).fit(star_modes(2, seed=0, n=12)).record_
    observed = replace(record.observed, looseness=np.append(np.ones(11), 1000))
    model = preparation.sampled_model(record.model)
    priors = scales.default_priors(model)
    astray = preparation.refit(record.model, observed, record.fit, model, priors)
    astray.own[:, astray.layout.pose(0)] += np.random.default_rng(0).normal(0, 0.02, (12, 3))
    return astray, preparation.prepare(model, observed, astray, np.ones((12, 1)), priors)


def test_the_offsets_are_centred_on_the_mode_and_pin_the_members_common_warp(stars):
    astray, density = stars
    assert abs(density.centre.fit.rotations(0) - astray.rotations(0))[:11].max() > 0.01
    assert np.linalg.norm(density.state(preparation.summit(density)).offsets) < preparation.NEAR
    at = unfold(np.random.default_rng(0).normal(size=density.n_offsets), density.coordinates)
    moves = (at.own - density.centre.fit.own)[:11]
    assert moves.std(axis=0).min() > 1e-4
    np.testing.assert_allclose(moves.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(at.features[11, 1:], 0, atol=1e-5)


def test_offsets_from_the_prior_give_standard_normal_scores_and_the_warps_own_spread(stars):
    density = stars[1]
    rng = np.random.default_rng(0)
    centre = density.centre
    members = np.arange(12) < 11
    scores = []
    warps = []
    for _ in range(600):
        own = rng.normal(size=centre.fit.own.shape) / np.sqrt(centre.model.own_precision.clip(1))
        at = unfold(prior_offsets.draw(density.coordinates, own, rng), density.coordinates)
        errors = rng.normal(size=population.n_sampling_errors(1, 2, members))
        given = centre.covariates, centre.fit.curves, at.features[:, 1:], members, errors
        curves, free = population.with_sampling_error(*given)
        scores.append(free @ stats.ortho_group.rvs(2, random_state=rng))  # the axes are a convention
        warps.append(at.own[:11, centre.model.layout.warp(0)])
    for n in 0, 11:
        assert stats.kstest(np.array(scores)[:, n, 0], "norm").pvalue > 0.01
    assert np.std(warps, axis=0).mean() == pytest.approx(centre.model.priors.warp_sd * (10 / 11) ** 0.5, rel=0.05)
    np.testing.assert_allclose(curves @ centre.features(free)[:11].T, centre.fit.curves @ at.features[:11].T, atol=1e-6)


def test_the_frame_ignores_a_common_warp_pose_and_size():
    model = problem("closed")[0]
    t = CLOSED.even(800)

    def curve(t):
        return np.exp(2j * np.pi * t) * (1 + 0.3 * np.cos(4 * np.pi * t) + 0.1 * np.sin(6 * np.pi * t))

    warped = t + 0.02 + 0.02 * np.sin(2 * np.pi * t)
    frame = shared_frame.SharedFrame(model, [as_xy(curve(t))])
    ((times,),), (points,), _ = frame.lay([as_xy((1 + 0.5j) * curve(warped) + 3)[None]])
    np.testing.assert_allclose(as_complex(points), curve(t[::4]) - curve(t[::4]).mean(), atol=1e-3)
    np.testing.assert_allclose(times + 0.02 + 0.02 * np.sin(2 * np.pi * times), t[::4], atol=1e-3)


def test_modes_are_matched_to_the_point_fits_order_and_signs():
    reference = np.linalg.qr(np.random.default_rng(0).normal(size=(40, 3)))[0].T.reshape(3, 20, 2)
    modes = reference * np.array([1.0, 3.0, 2.0])[:, None, None]
    mixed = np.tensordot(stats.ortho_group.rvs(3, random_state=0), modes, 1)
    np.testing.assert_allclose(
        np.tensordot(population.matched_axes(mixed[None], reference)[0].T, mixed, 1), modes, atol=1e-9
    )
