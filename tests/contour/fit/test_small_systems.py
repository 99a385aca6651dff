import numpy as np
import pytest

from bayes_contour.contour.fit.small_systems import solve_each


@pytest.mark.parametrize(("count", "size"), [(1, 1), (7, 5), (100, 42)])
def test_the_solutions_are_lapacks_even_where_only_the_ridge_gives_full_rank(count, size):
    rng = np.random.default_rng(0)
    roots, targets = rng.normal(size=(count, size, size // 2 + 1)), rng.normal(size=(count, size))
    expected = np.linalg.solve(roots @ roots.mT + 0.01 * np.eye(size), targets[..., None])[..., 0]
    np.testing.assert_allclose(solve_each(roots @ roots.mT, targets, 0.01), expected, rtol=1e-7, atol=1e-9)
