"""A match moves in whole segments, which is too coarse for a sharp corner. This lays bends on bends more finely."""

import numpy as np

from bayes_contour.arrays import Floats, Points
from bayes_contour.contour.planar import along, blur, even, phase
from bayes_contour.contour.search.features import SearchSettings
from bayes_contour.contour.search.sliding import rising

ROUNDS = 2
FEWEST_POINTS = 80  # one for every four segments; the bends of a coarser outline say only how it was traced
REACH = 0.02  # of the length, over which a place moves with its neighbours
GRID_VARIANCE = 3.0  # of a place's error, in squared segments
FLAT = 0.001  # a squared slope of the bend that says nothing


def signed_bends(values: Points, search: SearchSettings) -> Floats:
    """Signed, and so free of the rotation, from (..., 3, segments) features."""
    tangents = phase(blur(values[..., 0, :], search.fine * search.fine_bend, search.closed))
    return (values[..., 1, :] * tangents.conj()).imag


def sharpened(
    places: Floats, own: Floats, usual: Floats, free: Floats, blurs: Floats, search: SearchSettings
) -> Floats:
    """By local least squares (Lucas and Kanade 1981). Only segments that are `free` move, and by at most one a round.

    `own` holds each curve's bends, oriented as it is matched, and `usual` the template's. A curve whose noise
    `blurs` it over a whole segment has no corner that can be placed more finely.
    """
    count = search.fine
    free = free * (1 - count * blurs[:, None]).clip(0)
    closed = search.closed
    nodes = even(count + 1, False)
    middles = (nodes[1:] + nodes[:-1]) / 2
    for _ in range(ROUNDS):
        bends = along((places[:, 1:] + places[:, :-1]) / 2, middles, own, closed)
        both = np.pad((bends + usual) / 2, [(0, 0), (1, 1)], "wrap" if closed else "edge")
        slopes = (both[:, 2:] - both[:, :-2]) / 2
        gaps = usual - bends
        sums = np.array([slopes * gaps, slopes**2 + gaps**2 / GRID_VARIANCE])
        pull, hold = blur(sums if closed else np.dstack([sums, sums[..., ::-1]]), REACH * count, True)[..., :count]
        moved = along(nodes, middles, free * (pull / (hold + FLAT)).clip(-1, 1), closed) / count
        if not closed:
            moved[:, [0, -1]] = 0
        ring = slice(-1 if closed else None)
        places = rising(nodes + moved + along(nodes + moved, nodes[ring], (places - nodes)[:, ring], closed))
    return places
