"""The detail that corresponds between outlines, place by place, and the fine match that sees no more than that.

A best match lines chance bumps up with the template's, and their average then has those bumps. So detail must show
itself before it is matched: it must stand in the mean of outlines that were matched on coarser features alone.
`detail` gives each of the template's segments a level, from 0 for the coarsest blur to `FINEST` for none.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Points
from bayes_contour.contour.planar import along, blur, even
from bayes_contour.contour.search.features import (
    Features,
    Match,
    SearchSettings,
    blurred,
    evenly,
    improve,
    mean_features,
    rigid,
    smoothed_places,
    times_at,
    values_at,
)
from bayes_contour.contour.search.tracing import TANGENT_NOISE, Trace

FINEST = 3
LEAST_EVIDENCE = 4.0  # a mean's square over its squared standard error, which chance makes 1
# Of the detail's variance, the share that must be common. A coarser match leaks up to a tenth on very rough eggs, and
# above this the faint fins of fishes are lost.
LEAST_SHARE = 0.12
HARMLESS = 1.5 * TANGENT_NOISE  # radians of turning: little more than tracing leaves on any smooth outline
WINDOW = 1.5  # over which that evidence is pooled, in blurs
MARGIN = 0.01  # of the length, by which a feature's level reaches beyond it
HALVED_AT = np.pi * np.sqrt(2 / np.log(2))  # the wavelength that a blur halves, in blurs


def blurs(search: SearchSettings) -> Floats:
    """Each level's, as a fraction of the length."""
    return np.r_[search.coarsest_blur * 0.5 ** np.arange(FINEST), 0]


class Pyramid(NamedTuple):
    """Outlines' fine features at every level."""

    outlines: list[Trace]
    values: Points  # (levels, outlines, 3, segments)
    search: SearchSettings

    @classmethod
    def of(cls, outlines: list[Trace], search: SearchSettings, detail: Floats | None = None) -> "Pyramid":
        """With a `detail`, the levels that are coarser than any of it are left zero."""
        first = int(detail.min() + 1e-9) if detail is not None and len(detail) else 0
        closed = search.closed
        values = np.zeros((FINEST + 1, len(outlines), 3, search.fine), complex)
        values[FINEST] = values_at(evenly(outlines, even(search.fine + 1, False), closed), search.fine_bend, search)
        if first < FINEST:
            dense = evenly(outlines, even(2 * search.fine, closed), closed)
            for level, sd in list(enumerate(blurs(search)))[first:FINEST]:
                values[level] = values_at(
                    blurred(dense, sd, search.fine, closed), max(search.fine_bend, sd / 2), search
                )
        return cls(outlines, values, search)

    def take(self, chosen: np.ndarray) -> "Pyramid":
        return Pyramid([self.outlines[n] for n in chosen], self.values[:, chosen], self.search)

    def at(self, detail: Floats, matches: list[Match]) -> list[Features]:
        """Each stretch of each outline at the level of the place that it is matched to."""
        closed = self.search.closed
        middles = _middles(len(detail))
        places = np.array([found.places for found in matches])
        is_rigid = places.shape[1] == 2
        times = middles - places[:, :1] if is_rigid else times_at(middles, smoothed_places(places, 1, closed), closed)
        levels = along(times.ravel(), middles, detail, closed).reshape(times.shape)
        levels = np.where([[found.reverse] for found in matches], levels[:, ::-1], levels)
        pairs = zip(level_shares(levels), self.values, strict=True)
        values = np.sum([shares[:, None] * own for shares, own in pairs if shares.any()], axis=0)
        return [Features(own, one.marks) for own, one in zip(values, self.outlines, strict=True)]

    def places(self, detail: Floats, matches: list[Match]) -> Floats:
        """The matches' places, with no wiggles finer than the detail, the grid or the noise."""
        search = self.search
        places = np.array([found.places for found in matches])
        least = np.array([[max(1 / search.fine, search.noise_smoothing * one.blur)] for one in self.outlines])
        levels = along(even(search.fine + 1, False), _middles(search.fine), detail, search.closed)
        mixed = np.zeros(places.shape)
        for shares, sd in zip(level_shares(levels), blurs(search), strict=True):
            if shares.max() > 1e-12:
                mixed += shares * smoothed_places(places, search.fine * np.maximum(least, sd), search.closed)
        return mixed


def _middles(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def level_shares(levels: Floats) -> Floats:
    """(levels, ...): a level between two whole ones is a mix of them."""
    return (1 - abs(np.subtract.outer(np.arange(FINEST + 1), levels))).clip(0)


def detailed_share(detail: Floats) -> float:
    """Of the length, on which all the detail is matched."""
    return float(level_shares(detail)[FINEST].mean()) if len(detail) else 0.0


def learn_detail(outlines: list[Trace], coarse: list[Match], search: SearchSettings) -> Floats:
    """From the coarsest level down. Of the `coarse` matches, which saw chance detail, only the poses are kept."""
    closed = search.closed
    pyramid = Pyramid.of(outlines, search._replace(fine=search.fine // 2))
    matches = [rigid(found.reverse, found.reflect, found.start * closed, found.turn) for found in coarse]
    detail = np.zeros(pyramid.search.fine)
    for level in range(FINEST):
        values = pyramid.at(detail, matches)
        matches = improve(
            mean_features(values, matches, closed), values, matches, pyramid.search, 1 if level else 2
        ).matches
        places = pyramid.places(detail, matches)
        matches = [found._replace(places=own) for found, own in zip(matches, places, strict=True)]
        window = WINDOW * blurs(search)[level]
        common = _share_turning(_turning(pyramid, level, level + 1, matches), window, closed)
        rest = _turning(pyramid, level, FINEST, matches)
        smooth = local_mean(rest.var(axis=0, ddof=1), window, closed) < HARMLESS**2
        finer = (common | smooth) & (detail > level - 0.5)
        detail = np.maximum(detail, (level + 1) * finer)
        detail = np.maximum(detail, local_mean(detail, MARGIN, closed))
    return local_mean(np.repeat(detail, 2), MARGIN / 2, closed).clip(0, FINEST)


def _turning(pyramid: Pyramid, coarser: int, finer: int, matches: list[Match]) -> Floats:
    """(outlines, segments): the angle that one level adds to another's tangents, at the reference times."""
    added = np.angle(pyramid.values[finer, :, 0] * pyramid.values[coarser, :, 0].conj())
    added = np.where([[found.reverse] for found in matches], added[:, ::-1], added)
    added = np.where([[found.reflect] for found in matches], -added, added)
    places = np.array([found.places for found in matches])
    return along((places[:, 1:] + places[:, :-1]) / 2, _middles(added.shape[1]), added, pyramid.search.closed)


def _share_turning(added: Floats, window: float, closed: bool) -> np.ndarray:
    """Where the outlines share that turning."""
    square = local_mean(added.mean(axis=0) ** 2, window, closed)
    variance = local_mean(added.var(axis=0, ddof=1), window, closed)
    return is_common(square, variance, len(added))


def is_common(square: Floats, variance: Floats, count: int | Floats) -> np.ndarray:
    """From the square of so many specimens' mean, and their variance."""
    error = variance / count
    return (square > LEAST_EVIDENCE * error) & (square - error > LEAST_SHARE * (square + variance))


def local_mean(values: Floats, sd: float, closed: bool) -> Floats:
    """A local average, which unlike `blur` does not hold an open curve's ends."""
    cycle = values if closed else np.r_[values, values[::-1]]
    return blur(cycle, sd * len(values), True)[: len(values)]


def finest_waves(detail: Floats, search: SearchSettings) -> dict[float, float]:
    """The share of the outline on which waves were matched down to each length; 0 stands for all that was traced."""
    shares = np.bincount(detail.round().astype(int), minlength=FINEST + 1) / len(detail)
    return {round(float(HALVED_AT * sd), 2): float(share) for sd, share in zip(blurs(search), shares, strict=True)}
