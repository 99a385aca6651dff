"""From one draw of the latent variables to what it says about the population, in a frame that draws share.

The sampler pins the scores' mean and spread. They are independent of the rest, and are drawn here.
"""

import numpy as np
from scipy import optimize

from bayes_contour.arrays import Floats, Points
from bayes_contour.contour.curves import along, arc_fractions, as_complex, carry, even
from bayes_contour.contour.model import bases, frame
from bayes_contour.contour.model.density import DRAWN_POINTS
from bayes_contour.contour.posterior import iterative
from bayes_contour.contour.posterior.geometry import Centre
from bayes_contour.contour.record import ContourRecord

DENSE = 4  # points in the polygon that measures arc length, for each that is reported
STATIONS = np.arange(0, DRAWN_POINTS, 5)  # the points of the mean outline whose correspondences are kept


def dense_times(closed: bool) -> Floats:
    """Even times, among which every DENSE-th is a time of the mean outline."""
    return even(DENSE * DRAWN_POINTS - (DENSE - 1) * (not closed), closed)


class Reference:
    """A curve at `dense_times`, on which others are laid in a way that their own times and pose do not affect."""

    def __init__(self, curve: Points, closed: bool) -> None:
        self.closed, self.times, arc = closed, dense_times(closed), arc_fractions(curve, closed)
        self.fractions, self.target = arc[::DENSE], curve[::DENSE] - curve[::DENSE].mean()
        slide = along(self.fractions + 0.002, arc, curve, closed) - along(self.fractions - 0.002, arc, curve, closed)
        slide = (slide - slide.mean() - self.target * np.vdot(self.target, slide) / np.vdot(*2 * [self.target])) / 0.004
        self.slide = slide / (np.vdot(slide, slide).real + 1)  # a circle has no best start

    def match(self, curve: Points) -> tuple[Floats, Points, complex]:
        """Match points by fraction of arc length, from the start that fits best.

        Returns the curve's times at the reference's reported points, its points there after a Procrustes match with
        scale, and that match's factor.
        """
        arc, wanted = arc_fractions(curve, self.closed), self.fractions
        for _ in range(4 if self.closed else 1):
            fractions, points = wanted, along(wanted, arc, curve, self.closed)
            points -= points.sum() / len(points)
            factor = np.vdot(points, self.target) / np.vdot(points, points)
            wanted = wanted + np.vdot(self.slide, self.target - factor * points).real
        return carry(fractions, arc, self.times, self.closed), factor * points, complex(factor)


def with_sampling_error(
    centre: Centre, curves: Floats, scores: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """PCM's curves and scores with the scores' mean and spread set free, as N(0, I) scores would have them.

    The mean's error is Student's t in every direction, as for one measurement. If it followed the drawn spread, it
    would lose a degree of freedom to each mode, and the band would widen with the number of modes.
    """
    covariates, (count, dimensions) = centre.covariates, scores.shape
    free, fixed = rng.normal(size=(count, dimensions)), covariates.shape[1]
    regression = np.linalg.lstsq(covariates, free)[0]
    spread, pinned = (np.linalg.cholesky(z.T @ z).T for z in (free - covariates @ regression, scores))
    change, shift = np.linalg.solve(pinned, spread), regression @ pinned / spread[0, 0]
    means, modes = curves[..., :fixed] - curves[..., fixed:] @ shift.T, curves[..., fixed:] @ np.linalg.inv(change).T
    return np.concatenate([means, modes], axis=-1), (scores + covariates @ shift) @ change


def mean_features(features: Floats, rng: np.random.Generator) -> Floats:
    """A draw of the population's mean of NPCM's features: Student's t about the sample's."""
    count, mean = len(features), features.mean(axis=0)
    return mean + rng.normal(size=count) @ (features - mean) / np.sqrt(count * rng.chisquare(count - 1))


def matched_axes(modes: Floats, reference: Floats) -> Floats:
    """The principal axes of a draw's modes, in the order and with the signs of the point fit's."""
    axes = frame.principal_axes(modes)
    turned = axes.T @ modes.reshape(len(modes), -1)
    agreement = reference.reshape(len(modes), -1) @ turned.T
    agreement /= np.outer(np.sqrt((reference**2).sum(axis=(1, 2))), np.sqrt((turned**2).sum(axis=1))) + 1e-300
    order = optimize.linear_sum_assignment(agreement**2, maximize=True)[1]
    return axes[:, order] * np.where(agreement[np.arange(len(order)), order] < 0, -1, 1)


def draw_curves(
    centre: Centre, study: iterative.Fixed, features: Floats, curve_sd: Floats, own: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """An exact draw of the population's curves, (K, 2, U), given the rest; and the scores that go with it."""
    curves, first = iterative.draw_curves(study, features, curve_sd, own, rng), centre.covariates.shape[1]
    scores = features[:, first : first + centre.scores.shape[1]]
    return with_sampling_error(centre, curves, scores, rng) if centre.model.latent.linear else (curves, scores)


def point_fit_mean(record: ContourRecord) -> Points:
    """The fit's mean outline at `dense_times`: the frame in which draws are reported."""
    design = bases.evaluate(record.model.curve_table, dense_times(record.model.closed), record.model.closed)
    return as_complex(design @ (record.fit.curves @ record.typical))
