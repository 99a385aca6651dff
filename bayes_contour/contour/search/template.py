"""The template that outlines are matched to, learnt from the study by matching and averaging in turn."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices, Points
from bayes_contour.contour.geometry.domain import Domain
from bayes_contour.contour.planar import edges
from bayes_contour.contour.search import hypotheses, landmarks, tracing
from bayes_contour.contour.search.detail import Pyramid, learn_detail
from bayes_contour.contour.search.features import (
    Averaged,
    Features,
    Match,
    SearchSettings,
    features,
    improve,
    mean_features,
)
from bayes_contour.contour.search.hypotheses import HypothesisModel, Wanted
from bayes_contour.contour.search.landmarks import Marks
from bayes_contour.contour.search.orientation_prior import UNIFORM, OrientationPrior
from bayes_contour.contour.search.orienting.learning import learn_hypotheses
from bayes_contour.contour.search.shapes import ShapeGaussian
from bayes_contour.contour.search.tracing import Trace

TEMPLATE_OUTLINES = 100
RAGGED = 0.25  # a median cost, of about half a radian of tangent, beyond which sharp bends find the wrong teeth


@dataclass(frozen=True)
class Template:
    """Mean features along the reference time, and all else that placing an outline against them needs."""

    search: SearchSettings
    coarse: Points
    fine: Points  # empty unless the search is elastic
    detail: Floats  # the level of each fine segment. A model of format 1 or 2 has none, and matches all
    hypotheses: HypothesisModel | None  # a model of format 1 has none, and goes by the cost of the match alone
    # The search runs in a standard orientation. These two turn its results to that of most of the input.
    reverse: bool
    reflect: bool
    in_mirror: bool  # whether it runs on the input's mirror image, so that a study and its image are searched alike
    marks: Marks = landmarks.NO_MARKS  # with times in the standard orientation
    shapes: ShapeGaussian | None = None  # what broken outlines are placed against

    @property
    def closed(self) -> bool:
        return self.search.closed

    @property
    def domain(self) -> Domain:
        return Domain(self.search.closed)

    @property
    def orientation_prior(self) -> OrientationPrior:
        return self.hypotheses.orientation_prior if self.hypotheses else UNIFORM

    @property
    def mark_times(self) -> np.ndarray:
        """The landmarks' reference times."""
        return 1 - self.marks.times if self.reverse else self.marks.times


def representatives(outlines: list[Trace], rng: np.random.Generator) -> Indices:
    """The outlines to learn from, those with landmarks first, chosen by their shapes and not by their order."""
    ranked = np.argsort([abs(edges(outline.smooth, True)).sum() for outline in outlines], kind="stable")
    known = np.isfinite([outline.marks for outline in outlines])[ranked]
    rarity = (known / np.maximum(known.sum(axis=0), 1)).sum(axis=1)
    drawn = rng.permutation(len(ranked))
    return ranked[np.sort(drawn[np.argsort(-rarity[drawn], kind="stable")][:TEMPLATE_OUTLINES])]


def learn_coarse(values: list[Features], guesses: list[Match], first: int, search: SearchSettings) -> Averaged:
    """Starting from one outline, which has the sharp features that a mean by arc length would blur."""
    return improve(mean_features([values[first]], [guesses[first]], search.closed), values, guesses, search, 4)


def learn_fine(values: list[Features], coarse: list[Match], search: SearchSettings) -> Averaged:
    return improve(mean_features(values, coarse, search.closed), values, coarse, search, 2)


class Taught(NamedTuple):
    template: Template
    posterior: Floats  # of its own outlines' hypotheses, as `hypotheses.probabilities`


def learn_template(outlines: list[Trace], search: SearchSettings, wanted: tuple[bool | str, bool | str]) -> Taught:
    """`wanted` holds the options `oriented` and `same_start`."""
    in_mirror = sum(tracing.twist(one, search.closed) for one in outlines) < -1e-12
    if in_mirror:
        outlines = [tracing.standard_in_mirror(one, search.closed) for one in outlines]
    values = features(outlines, search)
    every = hypotheses.table(outlines, values, search.closed)
    learnt, posterior = learn_hypotheses(every, Wanted(*wanted, search.mirror))
    search = search._replace(mirror=learnt.mirrored_share * len(outlines) > 0.5)
    odds = hypotheses.odds(learnt, every)
    chosen = hypotheses.choose(every, hypotheses.probabilities(every, odds.total)[0])
    guesses = [
        hypotheses.as_match(every, odds, *pick) for pick in zip(chosen.rows[:, 0], chosen.starts[:, 0], strict=True)
    ]
    central = np.linalg.norm(hypotheses.spread(every, chosen).own - learnt.mean, axis=1).argmin()
    coarse, matches = learn_coarse(values, guesses, int(central), search)
    if np.median([found.cost for found in matches]) > RAGGED:
        search = search._replace(fine_bend=search.coarse_bend)
    fine = np.empty((3, 0), complex)
    detail = np.empty(0)
    if search.elastic:
        detail = learn_detail(outlines, matches, search)
        fine, matches = learn_fine(Pyramid.of(outlines, search, detail).at(detail, matches), matches, search)
    reflect = np.mean([found.reflect for found in matches]) > 0.5
    as_given = [1.0 if (o.mirrored ^ m.reflect) == reflect else 1e-3 for o, m in zip(outlines, matches, strict=True)]
    backwards = np.average([o.backwards != m.reverse for o, m in zip(outlines, matches, strict=True)], weights=as_given)
    template = Template(search, coarse, fine, detail, learnt, bool(backwards > 0.5), bool(reflect), in_mirror)
    return Taught(template, posterior)
