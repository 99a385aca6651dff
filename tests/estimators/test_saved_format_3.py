"""Models and posteriors as release 0.3 stored them, and what they gave. These files must never be written again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_contour as bc

SAVED = Path(__file__).parents[1] / "saved" / "v3"


def shape_results(model):
    """For each specimen: what was stored, and what the model makes of it again."""
    again = model.align(model.outlines_)
    return pd.DataFrame(
        {
            "score": model.scores_[:, 0],
            "size": model.alignment_.centroid_size.reshape(len(model.scores_), -1)[:, 0],
            "confidence": model.alignment_.confidence,
            "mirrored": model.alignment_.mirrored * 1,
            "last_coordinate": model.inverse_transform(model.scores_)[:, -1, -1],
            "transformed": again.scores[:, 0],
            "log_density": model.score_samples(model.outlines_),
        }
    )


def copula_results(model):
    rows = model.training_data_[:40]
    return pd.DataFrame({"first": model.predict_proba(rows)[:, 0], "log_density": model.score_samples(rows)})


def design_results(study):
    predicted = study.predict(pd.DataFrame({"fed": ["no", "yes"], "node": [1, 3], "plant": ["p0", "new"]}))
    return pd.DataFrame({"top": predicted[:, 6, 1], "p": study.anova_["p_value"].to_numpy()})


def posterior_results(model, posterior):
    return bc.compare_map(model, posterior)[["map", "mean", "sd"]].iloc[::25].reset_index(drop=True)


RESULTS = dict.fromkeys(["pcm", "npcm", "views", "space"], shape_results)
RESULTS |= {"gmcm": copula_results, "regression": design_results}


def assert_as_stored(found, name):
    expected = pd.read_csv(SAVED / f"{name}.csv")
    assert list(found) == list(expected)
    for column in expected:
        tolerance = {"transformed": 1e-3, "log_density": 0.05}.get(column, 1e-6)
        np.testing.assert_allclose(found[column], expected[column], atol=tolerance, err_msg=column)


@pytest.mark.parametrize("name", RESULTS)
def test_a_model_keeps_giving_its_results_and_saves_again(name, tmp_path):
    bc.load(SAVED / f"{name}.nc").save(tmp_path / "again.nc")
    for path in SAVED / f"{name}.nc", tmp_path / "again.nc":
        assert_as_stored(RESULTS[name](bc.load(path)), name)


@pytest.mark.parametrize("name", ["pcm", "views", "gmcm", "regression"])
def test_a_posterior_compares_as_it_did_and_predicts(name):
    model = bc.load(SAVED / f"{name}.nc")
    posterior = xr.load_datatree(SAVED / f"{name}_posterior.nc", engine="h5netcdf")
    assert_as_stored(posterior_results(model, posterior), f"{name}_posterior")
    replicas = model.sample_posterior_predictive(posterior, draws=4)
    drawn, real = (
        replicas[group]["rows" if name == "gmcm" else "outlines"] for group in ("posterior_predictive", "observed_data")
    )
    assert float(drawn.std()) == pytest.approx(float(real.std()), rel=0.3)
