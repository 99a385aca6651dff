"""Saved contour models: a round trip, and files of format version 1, which must never be written again."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_contour as bc

SAVED = Path(__file__).parents[1] / "saved" / "v1"


@pytest.mark.parametrize(
    "model",
    [bc.PCM(mirror=True), bc.PCM(1, warp=False, closed=False), bc.NPCM(), bc.NPCM.paper(max_iter=2)],
    ids=["pcm", "open, unwarped", "npcm", "paper"],
)
def test_a_saved_model_opens_whole(model, tmp_path):
    boxes, new = bc.datasets.box_bumps(noise=0.1), bc.datasets.box_bumps(3, noise=0.1, random_state=1)
    model.fit(bc.Outlines(boxes, [f"é {n:03d}" for n in range(10)], flipped=True)).save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    assert (type(loaded), loaded.get_params(), set(vars(loaded))) == (type(model), model.get_params(), set(vars(model)))
    assert loaded.outlines_.names == model.outlines_.names and loaded.outlines_.flipped.all()
    for field in fields(model.alignment_):
        np.testing.assert_array_equal(getattr(loaded.alignment_, field.name), getattr(model.alignment_, field.name))
    np.testing.assert_allclose(loaded.transform(new), model.transform(new), atol=1e-9)
    np.testing.assert_allclose(loaded.score_samples(new), model.score_samples(new), rtol=1e-9)
    np.testing.assert_allclose(loaded.sample(2), model.sample(2), atol=1e-12)


@pytest.mark.parametrize("kind", ["pcm", "npcm"])
def test_format_version_1_keeps_giving_its_results(kind):
    model, expected = bc.load(SAVED / f"{kind}.nc"), pd.read_csv(SAVED / f"{kind}.csv")
    np.testing.assert_allclose(model.scores_[:, 0], expected["score"], atol=1e-12)
    np.testing.assert_allclose(model.inverse_transform(model.scores_)[:, 0, 0], expected["first_x"], atol=1e-9)
    np.testing.assert_allclose(model.transform(model.outlines_)[:, 0], expected["transformed"], atol=1e-3)
    np.testing.assert_allclose(model.score_samples(model.outlines_), expected["log_density"], atol=0.05)
