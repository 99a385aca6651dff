"""What the likelihood sees of N outlines."""

from dataclasses import dataclass, fields

import numpy as np

from bayes_contour.arrays import Flags, Floats, Indices

MISSING = 1 / 16  # a longer gap in time is a missing part: twice what a whole outline's working points leave
LEFT_OUT = 10  # an outline looser than this is not believed to have such residuals, and says nothing of the noise


@dataclass(frozen=True)
class Observed:
    """The working points of N outlines, padded with zeros to a common length J.

    The times need not cover the whole: a broken outline has long gaps, and an open one may start after 0 or end
    before 1.
    """

    points: Floats  # (N, J, 2)
    times: Floats  # (N, J), rising
    gaps: Floats  # (N, J), the time since the point before; round the ring for a closed outline's first
    counts: Indices  # (N,)
    looseness: Floats = None  # type: ignore[assignment]  # (N,), a known factor on the residual's sd; 1 by default
    pinned: Flags = None  # type: ignore[assignment]  # (N, J), points that the warp must leave at their times

    def __post_init__(self) -> None:
        looseness = np.ones(len(self.counts)) if self.looseness is None else self.looseness
        pinned = np.zeros(self.times.shape, bool) if self.pinned is None else self.pinned
        object.__setattr__(self, "looseness", np.asarray(looseness, dtype=float))
        object.__setattr__(self, "pinned", np.asarray(pinned, dtype=bool))

    def take(self, chosen: slice | Indices | Flags) -> "Observed":
        return Observed(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats, Indices, Floats]:
        """What the kernels take."""
        return self.points, self.times, self.gaps, self.counts, self.looseness

    @property
    def mask(self) -> Flags:
        return np.arange(self.points.shape[1]) < self.counts[:, None]

    def covers(self, times: Floats, closed: bool) -> Flags:
        """(N, times): whether each outline has points on both sides of each time, with nothing missing between."""
        covered = np.ones((len(self.counts), len(times)), bool)
        for n in np.flatnonzero(~self.whole(closed)):
            own = self.times[n, : self.counts[n]]
            at = (times - own[0]) % 1 + own[0] if closed else times
            gaps = np.diff(own, prepend=-np.inf, append=own[0] + 1 if closed else np.inf)
            covered[n] = gaps[np.searchsorted(own, at, side="right")] <= MISSING
        return covered

    def whole(self, closed: bool) -> Flags:
        """(N,): whether nothing is missing."""
        first, last = self.times[:, 0], self.times[np.arange(len(self.counts)), self.counts - 1]
        ends = first + 1 - last <= (MISSING if closed else MISSING / 4)
        return ends & (np.diff(self.times, axis=1).max(axis=1, where=self.mask[:, 1:], initial=0) <= MISSING)
