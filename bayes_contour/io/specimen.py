"""What every reader of outlines yields."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Specimen:
    """One record of a file: its points with y up, or the fault that makes it unusable."""

    name: str
    points: np.ndarray | None = None
    fault: str = ""
    flipped: bool = False  # y was negated, because the file's y points down
    closed: bool | None = None  # where the format says so
    scale: float = 0.0  # what the file's pixels were multiplied by to give real units, if it says
    numbers: np.ndarray | None = None  # each point's place in the record, if missing ones were left out
    note: str = ""

    def as_written(self) -> np.ndarray:
        """The points in the file's own coordinates."""
        assert self.points is not None
        points = self.points * [1, -1] if self.flipped else self.points
        return (points / self.scale).round(9) if self.scale else points
