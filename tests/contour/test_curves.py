"""The compiled interpolation against NumPy's."""

import numpy as np
import pytest

from bayes_contour.contour.curves import along


@pytest.mark.parametrize("closed", [True, False])
def test_along_is_linear_interpolation_for_one_row_or_many(closed):
    rng = np.random.default_rng(0)
    places, at = np.sort(rng.uniform(0.2, 1.1, (3, 9))), np.append(rng.uniform(-2, 3, 40), np.nan)
    values = rng.normal(size=(3, 9)) + 1j * rng.normal(size=(3, 9))
    expected = [np.interp(at, *row, period=1 if closed else None) for row in zip(places, values, strict=True)]
    np.testing.assert_allclose(along(at, places, values, closed), expected)
    np.testing.assert_allclose(along(at, places[0], values[0].real, closed), expected[0].real)
