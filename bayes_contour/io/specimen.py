"""What every reader of outlines yields."""

from dataclasses import dataclass, field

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
    label: str | None = None  # its class, where the file gives one
    marked: dict[str, np.ndarray] = field(default_factory=dict)  # the file's landmarks, placed as `points` are
    landmarks: dict[str, np.ndarray] = field(default_factory=dict)  # those that the user asked to use
    reflect: bool = False
    partial: bool = False

    def as_written(self) -> np.ndarray:
        """The points in the file's own coordinates."""
        assert self.points is not None
        return self.to_file(self.points)

    def to_file(self, points: np.ndarray) -> np.ndarray:
        """Any points, (..., 2), taken from the coordinates of `self.points` to the file's."""
        points = points * [1, -1] if self.flipped else points
        return (points / self.scale).round(9) if self.scale else points

    def from_file(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_file`."""
        return points * [1, -1 if self.flipped else 1] * (self.scale or 1)
