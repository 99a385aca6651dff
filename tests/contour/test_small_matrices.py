import numpy as np
import pytest

from bayes_contour.contour.small_matrices import column_products, invert, solve_each


@pytest.mark.parametrize(("count", "size"), [(1, 1), (7, 5), (100, 42)])
def test_the_solutions_are_lapacks_even_where_only_the_ridge_gives_full_rank(count, size):
    rng = np.random.default_rng(0)
    roots, targets = rng.normal(size=(count, size, size // 2 + 1)), rng.normal(size=(count, size))
    expected = np.linalg.solve(roots @ roots.mT + 0.01 * np.eye(size), targets[..., None])[..., 0]
    np.testing.assert_allclose(solve_each(roots @ roots.mT, targets, 0.01), expected, rtol=1e-7, atol=1e-9)


def test_the_inverse_and_determinant_are_lapacks():
    root = np.random.default_rng(0).normal(size=(6, 9))
    matrix = root @ root.T
    assert invert(matrix) == pytest.approx(np.linalg.slogdet(root @ root.T)[1])
    np.testing.assert_allclose(matrix, np.linalg.inv(root @ root.T))


def test_column_products_are_numpys():
    for width in 1, 2, 7:
        tall = np.random.default_rng(0).normal(size=(3, 20, width))
        np.testing.assert_allclose(column_products(tall), tall.mT @ tall, atol=1e-12)
