"""The contour scripts in `models/`, with short chains."""

import runpy
from pathlib import Path

import pytensor
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::bayes_contour.ResultWarning")
QUICK = {"compile_kwargs": {"mode": "FAST_COMPILE"}, "init": "adapt_diag", "max_treedepth": 4}
SHORT = {"draws": 100, "tune": 100, "chains": 1, "quiet": True, "compute_convergence_checks": False}


def main(name):
    return runpy.run_path(str(Path(__file__).parents[3] / "models" / f"{name}.py"))["main"]


def test_pcm_finds_the_noise():
    summary = main("pcm")(**SHORT)
    assert summary["mean"]["tracing_in_input_units"] == pytest.approx(0.3, abs=0.02)


def test_npcm_orders_the_limbs_and_finds_them_not_linear():
    summary = main("npcm")(**SHORT)
    assert abs(summary["mean"].filter(like="score").diff().dropna().map(lambda step: step > 0).mean() - 0.5) == 0.5
    assert summary["mean"]["radial_sd"] > 5 * summary["sd"]["radial_sd"]


def test_group_difference_finds_the_bulge_and_not_much_else():
    result = main("group_difference")(**SHORT)
    peak = result.isel(point=result["difference"].argmax("point"))
    assert peak["differs"] and 0.04 < peak["difference"] < 0.1
    assert peak["outline"][0] < 0 < peak["outline"][1]
    assert result["differs"].mean() < 0.4


def test_the_mixture_finds_the_plump_seeds():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):  # it is too small to be worth compiling
        second, plump = main("shape_mixture")(**SHORT | {"draws": 40, "tune": 60, "nuts_sampler": "pymc"}, **QUICK)
    assert abs(((second > 0.5) == plump).mean() - 0.5) == 0.5
