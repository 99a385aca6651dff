import shutil
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

SHORT = "--draws 20 --chains 2"


def test_a_posterior_joins_the_fit_in_its_folder(command, study):
    shutil.copytree(study, ".", dirs_exist_ok=True)
    result = command(f"sample out/model.nc -o out {SHORT}")
    assert Path("out/scores.csv").read_bytes() == (study / "out/scores.csv").read_bytes()
    figures = "mean_band", "mode_bands", "score_intervals_1", "correspondence_intervals", "replicated_residuals"
    assert {"scores.csv", *(f"figures/{name}.svg" for name in figures)} <= set(result.summary["files"])

    noise = xr.load_datatree("out/posterior.nc")["posterior"]["noise_sd"]
    row = pd.read_csv("out/compare_map.csv", index_col="quantity").loc["noise_sd"]
    assert noise.shape == (2, 20)
    assert (row["map"], row["mean"]) == pytest.approx((result.summary["noise_sd"], float(noise.mean())))
    for text in (
        result.out,
        Path("out/report.html").read_text(encoding="utf-8"),
        str(result.summary["warnings"]),
    ):
        assert "effective draws of" in text  # forty draws cannot be enough

    command("fit leaves.csv -o out --no-report")
    assert not Path("out/posterior.nc").exists()  # it was another model's


def test_a_copula_is_sampled_with_its_fit(command, measurements):
    measurements.to_csv("t.csv", index=False)
    summary = command(f"copula t.csv -o out --components 2 --sample {SHORT}").summary
    assert "figures/cluster_probabilities.svg" in summary["files"]
    assert summary["posterior"]["diagnostics"]["weights"]["effective_draws"] < 200
    weights = pd.read_csv("out/compare_map.csv").query("variable == 'weights'")
    assert list(weights["mean"]) == pytest.approx([0.5, 0.5], abs=0.1)
