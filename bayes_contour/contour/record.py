"""What a contour fit returns, what is saved, and what the posterior and the report read."""

from dataclasses import dataclass

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.align.search import Template
from bayes_contour.contour.model import frame
from bayes_contour.contour.model.density import Fit, Model, Observed
from bayes_contour.io.outlines import Outlines

NOTES = {
    "mirrored": "mirrored to match",
    "ambiguous": "may be turned: another start or direction fits almost as well",
    "maybe_mirrored": "may be a mirror image",
    "outlier": "outlier: fits much worse than the rest",
}


@dataclass(frozen=True)
class Alignment:
    """N outlines under a fitted contour model. Each field has one entry per outline."""

    names: list[str]
    scores: Floats  # (N, components)
    times: list[Floats]  # the reference time of each input point, in [0, 1]
    arc: list[Floats]  # the fraction of the length at each input point, from the first, in input order
    centroid_size: Floats  # RMS distance from the centroid along the outline, in input units
    misfit: Floats  # RMS distance of the points from the fitted curve's, as a fraction of size
    points: Floats  # (N, points, 2): the outline itself at the mean's times, matched to the mean, at unit size
    fitted: Floats  # (N, points, 2): the model's curve, in the input's coordinates
    reversed: np.ndarray  # its points run against the reference time
    mirrored: np.ndarray  # it was reflected
    ambiguous: np.ndarray  # another start, direction or reflection fits almost as well
    maybe_mirrored: np.ndarray  # it would fit much better reflected
    outlier: np.ndarray  # its misfit is far above those of the training outlines

    @property
    def notes(self) -> list[str]:
        """The flags in words."""
        return ["; ".join(n for flag, n in NOTES.items() if getattr(self, flag)[k]) for k in range(len(self.names))]


@dataclass(frozen=True)
class ContourRecord:
    """A fitted PCM or NPCM, with its training outlines."""

    outlines: Outlines
    template: Template
    model: Model
    fit: Fit
    observed: Observed
    arcs: Floats  # (N, J): each working point's arc length from the input's first point
    typical: Floats  # (U,): the features of the mean outline
    alignment: Alignment
    trace: Floats  # the objective after each iteration
    converged: bool

    @property
    def mean_outline(self) -> Floats:
        return np.tensordot(self.typical, frame.drawn(self.model, self.fit.curves), 1)

    @property
    def modes(self) -> Floats:
        """(features, points, 2): the columns of W as displacements. They are PCM's modes."""
        return frame.drawn(self.model, self.fit.curves)[1:]
