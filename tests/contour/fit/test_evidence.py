"""The fitted noise, against the noise that made the outlines."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import bayes_contour as bc
from bayes_contour.contour.fit import evidence
from bayes_contour.contour.model import reference
from tests.contour.fit.test_partial import domains, learn, study
from tests.contour.problems import OPTIONS


@domains
def test_misfit_and_tracing_are_told_apart_and_not_understated(domain):
    observed = study(domain, count=12)
    (working,) = observed.parts
    root = np.linalg.cholesky(reference.matern_covariance(working.times[0], 0.02, 1e-6, 0.025, domain.closed))
    found = []
    for rng in map(np.random.default_rng, range(1, 9)):  # in one study, tracing_sd errs by a sixth
        noisy = observed.with_points([working.points + root @ rng.normal(size=working.points.shape)])
        noise = learn(noisy, domain, replace(OPTIONS, n_components=1, n_basis=48))[1]
        found.append([noise.misfit_sd, noise.tracing_sd, noise.misfit_length])
    assert np.mean(found, axis=0) == pytest.approx([0.02, 0.004, 0.025], rel=0.1)


def test_the_noise_has_settled_when_a_fit_has_converged(data, monkeypatch):
    wings = bc.read_outlines(data / "outlines" / "mosquito_wings" / "outlines.csv")[:40]
    record = bc.PCM().fit(wings).record_
    further = evidence.noise_step(record.model, record.observed, record.fit).noises[0]
    # The tracing's share is so near zero that the data hardly fix its ratio.
    assert record.converged and further == pytest.approx(tuple(record.noise), rel=0.02, abs=1e-5)
    monkeypatch.setattr(evidence, "SETTLED", 0.0)
    monkeypatch.setattr(evidence, "MOST_TURNS", 1)
    with pytest.warns(ConvergenceWarning):
        assert not bc.PCM().fit(wings).converged_


def test_very_smooth_outlines_keep_their_modes():
    """Their misfit alone would be long, and as large as the outline."""
    times = np.linspace(0, 1, 150)
    waves = np.sin(np.pi * np.outer(np.arange(1, 7), times)) / np.arange(1, 7)[:, None] ** 2
    heights = (np.random.default_rng(0).normal(0, 0.1, (30, 6)) + [0.4, 0.5, 0, 0, 0, 0]) @ waves
    model = bc.PCM(2, closed=False).fit([np.column_stack([times, own]) for own in heights])
    assert model.scores_.std(axis=0).min() > 0.8 and model.explained_variance_ratio_.sum() > 0.9
    assert model.noise_sd_ < 2 * model.alignment_.misfit.mean()
