"""Names for the kinds of array, and their rows in batches."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Points = NDArray[np.complex128]
type Indices = NDArray[np.intp]
type Flags = NDArray[np.bool_]

BATCH = 32  # specimens in a task; fixed, so that sums do not depend on the number of workers


def batches(count: int, size: int = BATCH) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


# glibc returns a freed array to the system, and faults its pages in again for the next, until the process has once
# freed a larger one. This one is never touched. Without it, a worker spends a third of its time on those faults.
np.empty(32_000_000, np.uint8)
