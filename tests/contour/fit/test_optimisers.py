"""ECM against a plain version of Tables 1 and 2, and the promise that no step goes downhill."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_contour as bc
from bayes_contour.contour.fit import ecm, newton
from bayes_contour.contour.model.density import objective
from tests.contour import twin
from tests.contour.problems import GRID, LINEAR, WHITE, problem


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("latent", [LINEAR, GRID], ids=["pcm", "npcm"])
@pytest.mark.parametrize("seed", range(3))
def test_no_published_step_lowers_the_penalised_likelihood(closed, latent, seed):
    model, observed, fit = problem(closed, latent, WHITE, seed=seed)
    values = [objective(model, observed, fit)]
    for step in 4 * (ecm.STEPS if latent.linear else ecm.STEPS[:-1]):  # Table 2's hard Procrustes step can
        fit = step(model, observed, fit)
        values.append(objective(model, observed, fit))
    assert np.diff(values).min() > -1e-9
    assert values[-1] > values[0] + 10


@pytest.mark.parametrize("latent", [LINEAR, GRID], ids=["pcm", "npcm"])
@pytest.mark.parametrize("seed", range(3))
def test_the_defaults_pose_step_and_iterations_never_lower_it(latent, seed):
    model, observed, fit = problem(True, latent, seed=seed)
    moved = newton.own_step(model, observed, fit, 1)
    fitted, trace, _ = newton.run(model, observed, moved, 30, 1)
    assert objective(model, observed, moved) > objective(model, observed, fit)
    assert np.diff([objective(model, observed, moved), *trace]).min() > -1e-9
    assert trace[-1] == pytest.approx(objective(model, observed, fitted))


@pytest.mark.parametrize("kind", [bc.PCM, bc.NPCM])
def test_each_step_is_the_papers(kind, monkeypatch):
    start = kind.paper(n_basis=14, max_iter=1).fit(bc.datasets.box_bumps(6, noise=0.1, n_points=80))
    model, observed, fit = start.record_.model, start.record_.observed, start.record_.fit
    gamma = None if model.latent.linear else model.latent.grid[:, 1:]
    plain = twin.ECM(observed, fit, twin.von_mises(14), twin.von_mises(8), gamma, model.curve_sd[1])
    for name in "noise_step", "mean_step", "modes_step", "pose_step":
        fit = getattr(ecm, name)(model, observed, fit)
        getattr(plain, name)()
        mu, w = twin.long_curves(fit.curves)
        assert fit.noise_sd**2 == pytest.approx(plain.variance, rel=1e-6)
        np.testing.assert_allclose(np.column_stack([mu, w]), np.column_stack([plain.mu, plain.w]), atol=1e-5)
    moved = [twin.posed(p, own[-3], own[-2:]).T.ravel() for p, own in zip(observed.points, fit.own, strict=True)]
    np.testing.assert_allclose(moved, plain.x, atol=1e-6)

    monkeypatch.setattr(ecm, "LM_STEPS", 50)
    before, fit = objective(model, observed, fit), ecm.warp_step(model, observed, fit)
    plain.warp_step(evaluations=500)
    theirs = objective(model, observed, replace(fit, own=np.hstack([plain.warps, fit.own[:, -3:]])))
    assert objective(model, observed, fit) - before == pytest.approx(theirs - before, rel=0.05)
