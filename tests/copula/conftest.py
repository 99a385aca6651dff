import numpy as np
import pytest


@pytest.fixture(scope="session")
def two_clusters():
    """300 skewed rows in two clusters, with their labels."""
    rng = np.random.default_rng(0)
    labels = (rng.random(300) < 0.35).astype(int)
    first = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 300)
    second = rng.multivariate_normal([4, 3], [[1, -0.5], [-0.5, 1]], 300)
    return np.exp(np.where(labels[:, None], second, first) / 2), labels
