"""How far the mean and the correspondences would move if the search had learnt its template from other outlines.

The model takes the searched times as given. But a template sharpens the chance features of its own sample, and
that error does not shrink as the posterior does. It is measured here by a bootstrap, and added to the draws.
"""

import numpy as np

from bayes_contour import parallel
from bayes_contour.arrays import Floats, Points
from bayes_contour.contour.align import search
from bayes_contour.contour.align.search import COARSE, FINE, Match, Placed, Template
from bayes_contour.contour.align.tracing import trace
from bayes_contour.contour.curves import along, as_xy, even
from bayes_contour.contour.posterior.population import STATIONS, dense_times, match_reference
from bayes_contour.contour.record import ContourRecord

RESAMPLES = 16


def _resampled(
    placed: list[Placed], template: Template, features: tuple, poses: Floats, mean: Points, chosen: np.ndarray
) -> tuple[Floats, Floats]:
    """The mean and the stations' arc lengths, with all outlines matched to a template learnt from `chosen`."""
    closed, turns = template.closed, np.exp(1j * poses[:, 0])
    starts = [
        Match(0, False, False, even(COARSE + 1, False) + closed * (one.trace.arc - one.times).mean(), turn)
        for one, turn in zip(placed, turns, strict=True)
    ]
    coarse, fine = ([values[n] for n in chosen] for values in features)
    matches = [starts[n] for n in chosen]
    first = search.mean_features(coarse[:1], matches[:1], closed)
    matches = search.improve(first, coarse, matches, closed, 4)[1]
    learnt = search.improve(search.mean_features(fine, matches, closed), fine, matches, closed, 2)[0]

    times, nodes, arcs = dense_times(closed), even(FINE + 1, False), []
    total = np.zeros_like(mean)
    matches = search.refine(learnt, features[1], starts, closed)
    for one, found, turn, pose in zip(placed, matches, turns, poses, strict=True):
        arcs.append(search.final_places(found, one.trace, template))
        points = along(np.interp(times, nodes, arcs[-1]), one.trace.arc, one.trace.smooth, closed)
        total += (turn * points + complex(*pose[1:])) / len(placed)
    at, points, _ = match_reference(total, mean, closed)
    at, signs = at[STATIONS], [-1 if one.trace.backwards else 1 for one in placed]
    along_each = [at + along(at, nodes[:-1], (arc - nodes)[:-1], True) for arc in arcs]
    return as_xy(points), np.array(along_each) * np.array(signs)[:, None]


def search_errors(
    record: ContourRecord, mean: Points, rng: np.random.Generator, n_jobs: int | None
) -> dict[str, Floats]:
    """Errors of `mean_outline` and `correspondence`, to be summed with standard normal weights on the first axis.

    `mean` is the point fit's mean at `dense_times`.
    """
    template, poses = record.template, record.fit.own[:, -3:]
    if not template.elastic:
        return {}
    placed = search.place_all([trace(xy, template.closed) for xy in record.outlines], template)
    features = tuple(
        [search.features(one.trace, count, template.closed, width) for one in placed]
        for count, width in ((COARSE, template.coarse_blur), (FINE, template.fine_blur))
    )
    size = RESAMPLES, min(len(placed), search.TEMPLATE_OUTLINES)
    tasks = [(placed, template, features, poses, mean, chosen) for chosen in rng.integers(len(placed), size=size)]
    means, arcs = map(np.array, zip(*parallel.run(_resampled, tasks, n_jobs), strict=True))
    arcs = np.unwrap(arcs, period=1, axis=0) if template.closed else arcs
    found = {"mean_outline": means, "correspondence": arcs}
    return {name: (values - values.mean(axis=0)) / np.sqrt(RESAMPLES - 1) for name, values in found.items()}
