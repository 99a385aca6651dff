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
    scaled: bool = False  # the file's scale turned pixels into real units
    note: str = ""
