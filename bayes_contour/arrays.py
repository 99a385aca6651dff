"""Names for the kinds of array."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Points = NDArray[np.complex128]
type Indices = NDArray[np.intp]
type Flags = NDArray[np.bool_]
