"""The shape by which a hypothesis is judged: the longest waves of every part's tangent, and where the parts lie.

As in `search.hypotheses`, the study's mean and covariance are integrated out, which leaves Student's t, and while it is
learnt a specimen is judged by the others alone.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Flags, Floats, Indices
from bayes_contour.contour.geometry import polygon
from bayes_contour.contour.geometry.domain import OPEN
from bayes_contour.contour.geometry.procrustes import nearest_rotation
from bayes_contour.contour.joint.poses import MIDDLES, STEPS, FrameMean, Hypotheses, lay_out, posed
from bayes_contour.contour.joint.traced import TracedFrame
from bayes_contour.contour.search.hypotheses import DEGREES, HARMONICS, PRIOR_OUTLINES

MOST_LANDMARKS = 30


def _basis(layout: FrameMean, closed: bool) -> tuple[Floats, Floats]:
    """(waves, STEPS), and their orders. A ring's are cosines and sines in turn. Many parts have fewer each."""
    count = max(2, min(HARMONICS, 3 * HARMONICS // (2 * len(layout.domains))))
    if not closed:
        return np.cos(np.pi * np.outer(np.arange(count), MIDDLES)), np.ones(count)
    orders = np.arange(1.0, count + 1).repeat(2)
    return np.cos(2 * np.pi * np.outer(orders, MIDDLES) - np.pi / 2 * (np.arange(2 * count)[:, None] % 2)), orders


def waves(specimens: list[TracedFrame], found: Hypotheses, layout: FrameMean) -> Floats:
    """(N, K, waves, D), under each hypothesis."""
    every = []
    places = []
    for k, domain in enumerate(layout.domains):
        points = lay_out(specimens, found, layout, k, OPEN.even(STEPS + 1)).points
        every.append(_basis(layout, domain.closed)[0] @ polygon.directions(np.diff(points, axis=2)) / STEPS)
        places.append(points.mean(axis=2, keepdims=True))
    if not layout.is_one_curve:
        free = posed(np.array([one.free[None, :MOST_LANDMARKS] for one in specimens]), found)
        every += [*places, np.where(np.isnan(free), layout.free[:MOST_LANDMARKS], free)]
    return np.concatenate(every, axis=2)


def turned_to(mean: Floats, values: Floats) -> Floats:
    return values @ nearest_rotation(mean.T @ values).mT


def blind_variances(own: Floats, layout: FrameMean) -> Floats:
    """Of each of (N, waves, D): a guess that is even over the waves of curvature, so that corners count."""
    orders = np.concatenate([_basis(layout, domain.closed)[1] for domain in layout.domains])
    orders = np.r_[orders, np.ones(own.shape[1] - len(orders))]
    squares = (orders * (polygon.lengths(own) - polygon.lengths(own).mean(axis=0))) ** 2
    return (np.median(squares.mean(axis=1)) + 1e-8) / orders**2


class WaveModel(NamedTuple):
    mean: Floats  # (waves, D); of none if the study is of fragments
    precision: Floats  # of the t's scale matrix times its degrees of freedom
    power: float

    def log_odds(self, values: Floats) -> Floats:
        off = (turned_to(self.mean, values) - self.mean).reshape(*values.shape[:2], -1)
        return -self.power * np.log1p(np.vecdot(off @ self.precision, off))


NO_WAVES = WaveModel(np.empty((0, 0)), np.empty((0, 0)), 0.0)


class StudyWaves(NamedTuple):
    """A study's waves under each hypothesis, turned to one mean."""

    values: Floats  # (N, K, waves, D)
    blind: Floats

    def own(self, chosen: Indices) -> Floats:
        return self.values[np.arange(len(chosen)), chosen]

    def turned(self, chosen: Indices) -> "StudyWaves":
        """To the Procrustes mean of the `chosen`."""
        own = self.own(chosen)
        mean = own[0]
        for _ in range(3):
            mean = turned_to(mean, own).mean(axis=0)
        return self._replace(values=turned_to(mean, self.values))

    def _scatter(self, chosen: Indices, variances: Floats) -> tuple[Floats, Floats, Floats]:
        """The residuals, the prior's part of their scatter, and the whole of it."""
        own = self.own(chosen)
        residuals = (own - own.mean(axis=0)).reshape(len(own), -1)
        ridge = PRIOR_OUTLINES * variances.repeat(own.shape[2])
        return residuals, ridge, residuals.T @ residuals + np.diag(ridge)

    def tightness(self, chosen: Indices) -> float:
        """The log marginal likelihood of the shapes under these hypotheses, but for a constant."""
        return -len(chosen) / 2 * np.linalg.slogdet(self._scatter(chosen, self.blind)[2])[1]

    def _learn(self, chosen: Indices) -> tuple[WaveModel, Floats]:
        count = len(chosen)
        own = self.own(chosen)
        variances = (count * own.var(axis=0).mean(axis=1) + DEGREES * self.blind) / (count + DEGREES)
        residuals, ridge, scatter = self._scatter(chosen, variances)
        precision = np.linalg.inv(scatter)
        directions = len(ridge) - ridge @ precision.diagonal()
        degrees = min(count, DEGREES)
        model = WaveModel(own.mean(axis=0), precision * count / degrees, float(degrees + directions) / 2)
        return model, residuals

    def model(self, chosen: Indices) -> WaveModel:
        return self._learn(chosen)[0]

    def left_out(self, chosen: Indices) -> Floats:
        """The log odds of each specimen's hypotheses under the others' model, by Sherman and Morrison."""
        count = len(chosen)
        model, residuals = self._learn(chosen)
        off = (self.values - model.mean).reshape(*self.values.shape[:2], -1) + residuals[:, None] / (count - 1)
        pulled = residuals @ model.precision
        left = (count - 1) / min(count, DEGREES) - np.vecdot(residuals, pulled)
        squares = np.vecdot(off @ model.precision, off) + np.matvec(off, pulled) ** 2 / left[:, None]
        return -model.power * np.log1p(squares)

    def chained(self, chosen: Indices, allowed: Flags) -> Indices:
        """From the first specimen's choice, each as it is nearest to a neighbour (Prim's spanning tree)."""
        flat = (self.values / self.blind[:, None] ** 0.25).reshape(*allowed.shape, -1)
        norms = np.where(allowed, np.vecdot(flat, flat), np.inf)
        nearest = np.full(allowed.shape, np.inf)
        found = np.full(len(chosen), -1)
        n = 0
        k = int(chosen[0])
        for _ in chosen:
            found[n] = k
            nearest = np.minimum(nearest, norms + norms[n, k] - 2 * flat @ flat[n, k])
            n, k = divmod(int(np.where(found[:, None] < 0, nearest, np.inf).argmin()), allowed.shape[1])
        return found

    def settled(self, chosen: Indices, prior: Floats, most_steps: int = 8) -> Indices:
        """Each specimen's best hypothesis given the others', again and again."""
        for _ in range(most_steps):
            before = chosen
            chosen = (prior + self.left_out(chosen)).argmax(axis=1)
            if (chosen == before).all():
                break
        return chosen
