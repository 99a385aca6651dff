import gc
import os
from pathlib import Path

import numpy as np
import pytest

gc.set_threshold(100_000)  # compiling is most of the suite's time, and makes millions of small objects


SAMPLERS = {
    "contour": ("bayes/contour/", "README", "pymc.md", "how-sure", "own-priors", "how-many", "test_a_posterior_joins",
                "notebook[3", "notebook[5", "benchmark[contour_sampling", "benchmark[contour_calibration"),
    "copula": ("bayes/copula/", "copula.md", "test_a_copula_is_sampled", "notebook[4", "benchmark[copula_"),
    "regression": ("nested-or-related", "notebook[6", "benchmark[design"),
}  # fmt: skip


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a compiled model go to one worker, so that it is compiled once."""
    for item in items:
        for group, parts in SAMPLERS.items():
            if any(part in item.nodeid for part in parts):
                item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def data():
    """The folder of public data, which is not part of the project."""
    folder = Path(os.environ.get("BAYES_CONTOUR_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data is absent; set BAYES_CONTOUR_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def two_clusters():
    """300 skewed rows in two clusters, with their labels."""
    rng = np.random.default_rng(0)
    labels = (rng.random(300) < 0.35).astype(int)
    first = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 300)
    second = rng.multivariate_normal([4, 3], [[1, -0.5], [-0.5, 1]], 300)
    return np.exp(np.where(labels[:, None], second, first) / 2), labels
