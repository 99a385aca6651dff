"""Outlines that are loosened, pinned at landmarks, or cover only part of the time."""

from dataclasses import replace

import numpy as np
import pytest

from bayes_contour.contour.curves import as_complex, as_xy, even
from bayes_contour.contour.fit import learning, outline_fit
from bayes_contour.contour.model import frame
from bayes_contour.contour.model.density import Observed, warped_times
from tests.contour.problems import problem

OPTIONS = learning.Options(True, "auto", True, "bspline", 24, 8, False, 200, 1)
closedness = pytest.mark.parametrize("closed", [True, False])


def study(closed, kept=None, count=18):
    """Lobed shapes with one mode, at random poses. `kept` gives some outlines' surviving points."""
    rng, t = np.random.default_rng(0), even(80, closed)
    angle = 2 * np.pi * t * (1 if closed else 0.7)
    shapes = np.exp(1j * angle) * (1 + 0.2 * np.cos(3 * angle) + rng.normal(0, 0.05, (count, 1)) * np.sin(2 * angle))
    points = as_xy(shapes * np.exp(1j * rng.normal(size=(count, 1)))) + rng.normal(0, 0.004, (count, 80, 2))
    observed = Observed(np.zeros_like(points), np.zeros((count, 80)), np.zeros((count, 80)), np.full(count, 80))
    for n in range(count):
        keep = (kept or {}).get(n, np.arange(80))
        observed.counts[n], observed.points[n, : len(keep)] = len(keep), points[n, keep]
        observed.times[n, : len(keep)], observed.gaps[n, : len(keep)] = (
            t[keep],
            np.diff(t[keep], prepend=t[keep[-1]] - 1),
        )
    return observed


def learn(observed, closed):
    model, fit, _, _ = learning.learn(
        learning.Study(observed, closed, 0.0, np.full(len(observed.counts), 0.004)), OPTIONS
    )
    mean = as_complex(frame.drawn(model, fit.curves)[0])
    return model, fit, mean


def distance(a, b):
    return abs(a * np.exp(1j * np.angle(np.vdot(a, b))) - b).max()


@closedness
def test_no_warp_is_the_identity_for_a_fragment(closed):
    model, observed, fit = problem(closed)
    np.testing.assert_allclose(warped_times(model, observed, replace(fit, own=0 * fit.own)), observed.times, atol=1e-12)


@closedness
def test_broken_outlines_neither_bend_the_mean_nor_earn_modes(closed):
    kept = {n: np.arange(5 * n, 5 * n + 45) for n in range(6)} | {6: np.r_[0:20, 35:50, 65:80]}
    _, whole, mean = learn(study(closed), closed)
    model, fit, found = learn(study(closed, kept), closed)
    assert model.latent.dimensions == 1 and distance(found, mean) < 0.012
    assert fit.noise_sd == pytest.approx(whole.noise_sd, rel=0.1)


def test_a_loosened_outlier_leaves_the_modes_and_the_noise_alone():
    observed = study(True)
    _, clean, mean = learn(observed.take(slice(1, None)), True)
    observed.points[0] *= [1.6, 0.5]
    observed.looseness[0] = 1000
    model, fit, found = learn(observed, True)
    assert model.latent.dimensions == 1 and distance(found, mean) < 0.005
    assert fit.noise_sd == pytest.approx(clean.noise_sd, rel=0.1)


@closedness
def test_a_pinned_point_keeps_its_time(closed):
    model, observed, fit = problem(closed, pinned=True)
    moves = []
    for data in observed, replace(observed, pinned=None):
        fitted = outline_fit.levenberg_marquardt(model, data, replace(fit, own=0 * fit.own), 50, 1e-9)
        moves.append(abs(warped_times(model, data, fitted) - data.times)[observed.pinned].max())
    assert moves[0] < 0.002 and moves[1] > 5 * moves[0]
