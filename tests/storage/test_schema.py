"""The file format, name by name. Whole estimators are saved and opened in `tests/estimators`."""

from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bayes_contour as bc
from bayes_contour.contour.model.priors import Priors
from bayes_contour.contour.search.features import SearchSettings
from bayes_contour.io.model_file import FORMAT_VERSION, read_model, write_model
from bayes_contour.storage import migrations, model, schema
from bayes_contour.storage.variables import values_of
from tests.contour.problems import AR1, GRID, LINEAR, MATERN, WHITE, problem

SAVED = Path(__file__).parents[1] / "saved"


@pytest.mark.parametrize(("latent", "noise"), [(LINEAR, MATERN), (GRID, WHITE), (LINEAR, AR1)])
def test_two_parts_in_space_come_back_exactly(latent, noise, tmp_path):
    given = problem("two parts in space", latent, noise, pinned=True)
    write_model(tmp_path / "model.nc", "pcm", {}, xr.Dataset(model.to_variables(*given)))
    found = model.from_values(values_of(read_model(tmp_path / "model.nc")[2]))
    for before, after in zip(given, found, strict=True):
        np.testing.assert_equal(asdict(after), asdict(before))
    assert type(found.model.latent) is type(latent)
    assert {type(own) for own in found.fit.noises} == {type(noise)}


def test_no_setting_is_left_out_of_the_file_to_take_a_later_default():
    assert {stored.attribute for stored in schema.SEARCH.values()} == set(SearchSettings._fields)
    priors = schema.PRIOR_CONSTANTS | schema.PRIOR_SPREADS
    derived = {"held_errors"}  # from the record, when it is sampled
    assert {stored.attribute for stored in priors.values()} == {field.name for field in fields(Priors)} - derived


def test_every_earlier_format_has_its_migration():
    assert list(migrations.STEPS) == list(range(1, FORMAT_VERSION))


@pytest.mark.parametrize("name", ["v1/pcm", "v1/npcm", "v2/pcm", "v2/npcm", "v2/known"])
def test_every_number_of_a_released_file_survives_opening_and_saving_again(name, tmp_path):
    bc.load(SAVED / f"{name}.nc").save(tmp_path / "again.nc")
    old = values_of(read_model(SAVED / f"{name}.nc")[2])
    new = {key.removeprefix("part0."): value for key, value in values_of(read_model(tmp_path / "again.nc")[2]).items()}
    poses = new["rotations"][:, 0], new["translations"][:, 0]
    new["warps_and_poses"] = np.column_stack([new["warps"], new["shifts"], *poses])
    new["working_looseness"] = new["looseness"]
    new["warp_sd"] = new["prior_warp_sd"]
    new["published"] = new["noise_kind"] == "white"
    new["template_search_published"] = not new["template_search_denoised"]
    new |= {key.replace("_search", ""): value for key, value in new.items() if key.replace("_search", "") not in new}
    implied = {"noise_lag": 0.01, "latent_grid_side": 0, "latent_centre_side": 0, "latent_width": 1}
    if "template_ways_power" in old:  # it was tempered on use, and the training outlines' own odds were kept
        old["template_ways_power"] = 0.7 * old["template_ways_power"]
        del old["template_ways_own_harmonics"], old["template_ways_own_odds"]
    for key, value in old.items():
        np.testing.assert_array_equal((implied | new)[key], value, err_msg=key)
