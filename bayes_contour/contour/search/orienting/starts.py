"""The hypotheses from which their model starts to learn. Each start suits some kind of study."""

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.planar import phase
from bayes_contour.contour.search import hypotheses
from bayes_contour.contour.search.hypotheses import Chosen, HypothesisTable, sure

SEEDS = 4
ROUNDS = 4


def chained(every: HypothesisTable) -> Chosen:
    """Each outline against its nearest neighbour (Prim's spanning tree).

    Neighbours agree on which end is which even where a single template would not, as when a limb swings.
    """
    rows = np.arange(len(every.owners))
    norms = (abs(every.harmonics[:, 0]) ** 2).sum(axis=1)
    flat = every.harmonics.reshape(-1, every.harmonics.shape[2])
    nearest = np.full(len(rows), np.inf)
    starts = np.zeros(len(rows), np.intp)
    picks = np.full((2, every.n_outlines), -1)
    row = 0
    for _ in range(every.n_outlines):
        picks[:, every.owners[row]] = row, starts[row]
        left = picks[0, every.owners] < 0
        overlaps = abs(flat @ every.harmonics[row, starts[row]].conj()).reshape(len(rows), -1)
        distances = norms + norms[row] - 2 * overlaps.max(axis=1)
        closer = distances < nearest
        nearest[closer] = distances[closer]
        starts[closer] = overlaps.argmax(axis=1)[closer]
        row = int(np.where(left, nearest, np.inf).argmin())
    return sure(*picks)


def on_axes(every: HypothesisTable) -> Chosen:
    """Each closed outline from an end of its axis of symmetry, the ends being told apart as most outlines differ."""
    rows = np.flatnonzero(every.orientations == 0)
    harmonics = every.harmonics[rows]
    squares = (harmonics**2).sum(axis=-1)  # from a point on the axis, all the harmonics share one phase
    ends: Indices = (np.abs(squares).argmax(axis=1)[:, None] + np.array([0, every.n_starts // 2])) % every.n_starts
    pairs = np.take_along_axis(harmonics, ends[..., None], axis=1)
    symmetric = (pairs * phase(pairs[..., hypotheses.HARMONICS, None]).conj()).real
    differences = symmetric[:, 0] - symmetric[:, 1]
    differences /= np.sqrt(np.linalg.norm(differences, axis=1, keepdims=True) + 1e-12)
    return sure(rows, np.where(np.linalg.svd(differences, full_matrices=False)[0][:, 0] > 0, ends[:, 0], ends[:, 1]))


def best_of_each(every: HypothesisTable, merit: Floats) -> tuple[Indices, Indices]:
    """Each outline's row and start of most (R, S) merit."""
    order = np.lexsort([-merit.max(axis=1), every.owners])
    rows = order[np.diff(every.owners[order], prepend=-1) > 0]
    return rows, merit[rows].argmax(axis=1)


def as_given(every: HypothesisTable, by_rotation: bool) -> Chosen:
    """Each outline from its first point, or from the start that turns it least from the first outline."""
    first = every.harmonics[0, np.cos(every.firsts[0]).argmax()]
    merit = (every.harmonics @ first.conj()).real if by_rotation else np.cos(every.firsts)
    merit[every.reflected] = -np.inf
    return sure(*best_of_each(every, merit))


def nearest_the_mean(every: HypothesisTable) -> list[Chosen]:
    """Each outline as it lies nearest to one of them, and then to their mean; for several such seeds.

    A full covariance takes a batch that lies another way for a mode, and keeps it. A mean alone cannot.
    """
    scales = np.sqrt(every.blind[::2] * (abs(hypotheses.ORDERS) if every.closed else 1))
    flat = (every.harmonics / scales).reshape(-1, len(scales))
    plain = np.flatnonzero(every.orientations == 0)
    means = flat[plain[(2 * np.arange(SEEDS) + 1) * len(plain) // (2 * SEEDS)] * every.n_starts]
    for _ in range(ROUNDS):
        overlaps = (means.conj() @ flat.T).reshape(SEEDS, -1, every.n_starts)
        picks = [best_of_each(every, np.abs(own)) for own in overlaps]
        pairs = zip(overlaps, picks, strict=True)
        means = np.array([phase(own[pick]).conj() @ every.harmonics[pick] / scales for own, pick in pairs])
    return [sure(*pick) for pick in picks]
