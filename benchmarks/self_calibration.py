"""Simulation-based calibration (Talts and others, 2018): small studies drawn from the sampled model itself."""

import numpy as np

from bayes_contour.bayes import hamiltonian, nuts
from bayes_contour.contour.geometry.domain import CLOSED
from bayes_contour.contour.model import bases, simulate
from bayes_contour.contour.model.latent import GaussianLatent
from bayes_contour.contour.model.noise import MaternNoise
from bayes_contour.contour.model.observed import Observed, WorkingPoints
from bayes_contour.contour.model.priors import Priors, Scale, Spread
from bayes_contour.contour.model.structure import Fit, Model, Part, apply_basis
from bayes_contour.contour.posterior import population, preparation, scales
from bayes_contour.contour.posterior.shared_frame import SharedFrame, dense_times
from bayes_contour.contour.posterior.unbending import Unbent

COUNT = 6
POINTS = 40
KEPT = 39  # draws, so that a rank is one of 40
NAMES = "mean", "mode", "mode's size", "score", "`tracing_sd`", "`misfit_sd`", "`misfit_length`"
# Narrower than the built-in priors, under which most studies would be all noise or all mode.
SPREADS = {
    "noise_sd": Spread(0.015, 0.3),
    "tracing_share": Spread(0.4, 1.0),
    "curve_sd": Spread(np.array([0.3, 0.03]), 0.3),
}
PRIORS = {name: Scale(spread, name == "tracing_share") for name, spread in SPREADS.items()}
PART = Part(CLOSED, np.eye(10), np.eye(4), bases.roughness(np.eye(10), CLOSED, Priors.smooth_scale))
MODEL = Model((PART,), 2, GaussianLatent(1), Priors(longest_misfit=np.inf), SPREADS["curve_sd"].median)


def ranks(seed: int) -> np.ndarray:
    """Of the truth among the draws of one study, for each of `NAMES`."""
    rng = np.random.default_rng(seed)
    drawn = {
        name: prior.constrain(rng.normal(prior.unconstrain(prior.spread.median), prior.spread.sd))[0]
        for name, prior in PRIORS.items()
    }
    noise = MaternNoise(drawn["noise_sd"], drawn["tracing_share"], rng.uniform(*scales.MISFIT_LENGTH))
    observed = Observed.of(WorkingPoints.of([np.zeros((POINTS, 2))] * COUNT, [CLOSED.even(POINTS)] * COUNT))
    curves = simulate.draw_curves(MODEL, drawn["curve_sd"], rng)
    truth = Fit(curves, simulate.draw_own(MODEL, observed, rng), (noise,), MODEL.layout)
    features = MODEL.latent.draw_features(COUNT, rng)
    observed = observed.with_points(simulate.draw_points(MODEL, observed, truth, features, rng))

    priors = PRIORS | {"misfit_length": scales.MISFIT_LENGTH}
    fit = preparation.refit(MODEL, observed, truth, MODEL, priors)
    density = preparation.prepare(MODEL, observed, fit, features[:, :1], priors)
    unbent = Unbent(density)
    run = nuts.Sampling(3 * KEPT, 40, 1, 0.8, rng, False, 1)
    vectors = map(unbent.bent, hamiltonian.sample(unbent, density.size, run)[0][0, ::3])
    design = PART.design(dense_times(PART))
    frame = SharedFrame(MODEL, [design @ density.centre.fit.curves[..., 0]])

    def quantities(curves: np.ndarray, scores: np.ndarray, noise: MaternNoise) -> list[float]:
        laid = frame.lay([design @ curves[None, ..., 0]])
        mode = frame.displacements(apply_basis(PART.design(laid.times[0][0]), curves[..., 1:])[None], laid)[0, 0]
        sign = np.sign(np.vdot(scores, density.centre.scores))
        of_noise = noise.tracing_sd, noise.misfit_sd, noise.misfit_length
        return [laid.points[0, 0, 0], sign * mode[0, 0], np.linalg.norm(mode), sign * scores[0, 0], *of_noise]

    draws = []
    for state in map(density.state, vectors):
        errors = rng.normal(size=population.n_sampling_errors(1, 1, observed.members))
        given = features[:, :1], density.draw_curves(state, rng), state.specimens.features[:, 1:], observed.members
        draws.append(quantities(*population.with_sampling_error(*given, errors), *density.scales.noises(state.scales)))
    return (np.array(draws) < quantities(curves, features[:, 1:], noise)).sum(axis=0)
