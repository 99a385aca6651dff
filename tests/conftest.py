import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data, which is not part of the project."""
    folder = Path(os.environ.get("BAYES_CONTOUR_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data is absent; set BAYES_CONTOUR_DATA to its folder")
    return folder
