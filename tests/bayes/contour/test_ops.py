"""The contour ops, in plain Python and in the numba backend."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.gradient import NullTypeGradError, verify_grad

from bayes_contour.bayes.contour.ops import CollapsedLikelihood, Design, Likelihood
from bayes_contour.contour.model import bases
from bayes_contour.contour.model.density import terms
from bayes_contour.contour.posterior import collapsed
from tests.contour import twin
from tests.contour.problems import CHAIN, GRID, LINEAR, SMOOTH, problem

closedness = pytest.mark.parametrize("closed", [True, False])


def check(function, values):
    verify_grad(function, values, rng=np.random.default_rng(0), n_tests=1, mode="FAST_COMPILE", rel_tol=1e-4)


def own_and_noise(fit):
    return [fit.own[:, :-4].copy(), fit.own[:, -4:].copy(), np.array(fit.noise)]


@closedness
def test_design_gradient(closed):
    model, observed, fit = problem(closed)
    fixed = observed.times[2], np.int64(closed), model.curve_table
    check(lambda warp, shift: Design()(*fixed, warp, shift)[0], [fit.own[2, :-4].copy(), np.array(0.1)])


def test_design_compiles_to_equation_5():
    times, warp = problem(True)[1].times[2], pt.dvector()
    omega = Design()(times, np.int64(1), bases.table("von_mises", 9, True), warp, np.float64(0.2))[0]
    values = np.linspace(-0.3, 0.5, 5)
    expected = twin.von_mises(9)(twin.warp(times, twin.bspline(5, True), values, 0.2, True))
    np.testing.assert_allclose(pytensor.function([warp], omega, mode="NUMBA")(values), expected, atol=1e-8)


@closedness
@pytest.mark.parametrize(("latent", "noise"), [(LINEAR, SMOOTH), (GRID, CHAIN)], ids=["pcm", "npcm"])
def test_likelihood_gradient(closed, latent, noise):
    _, observed, fit = problem(closed, latent, noise, size=6)
    fixed = *observed.arrays, np.int64(closed), latent.grid
    check(lambda *values: Likelihood()(*fixed, *values)[0], [fit.curves, *own_and_noise(fit)])


@closedness
def test_collapsed_gradient(closed):
    model, observed, fit = problem(closed, noise=CHAIN)
    fixed = *observed.arrays, np.int64(closed), collapsed.penalty_band(model.penalty, closed)
    values = [np.random.default_rng(0).normal(size=(4, 3)), model.curve_sd, *own_and_noise(fit)]
    check(lambda *values: CollapsedLikelihood()(*fixed, *values)[0], values)


def test_likelihood_compiles_to_the_optimisers():
    model, observed, fit = problem(True)
    curves = pt.dtensor3()
    value = Likelihood()(*observed.arrays, np.int64(1), model.latent.grid, curves, *own_and_noise(fit))[0]
    expected = terms(model.with_priors(warp_sd=np.inf, translation_sd=np.inf), observed, fit).value
    np.testing.assert_allclose(pytensor.function([curves], value, mode="NUMBA")(fit.curves), expected)


def test_a_gradient_that_is_not_known_is_an_error_and_not_zero():
    times = pt.dvector()
    omega = Design()(times, np.int64(1), np.eye(6), np.zeros(5), np.float64(0))[0]
    with pytest.raises(NullTypeGradError):
        pt.grad(omega.sum(), times)
