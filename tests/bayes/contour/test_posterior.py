"""`sample_posterior` for outlines. Coverage and full-length chains are in `benchmarks/`."""

import warnings
from dataclasses import replace
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr

import bayes_contour as bc
from bayes_contour.bayes import nuts, priors
from bayes_contour.contour.fit import own_parameters, prediction
from bayes_contour.contour.model import settings
from bayes_contour.contour.model.priors import Priors
from bayes_contour.contour.planar import along, as_complex, as_xy, even
from bayes_contour.contour.posterior import scales, variables
from benchmarks import known_means

BOXES = bc.datasets.box_bumps(noise=0.3)
QUICK = {"mode": "FAST_COMPILE"}
NOISE = ["noise_sd", "misfit_length"]


def sample(model, draws, chains=2, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bc.ResultWarning)  # they are kept in attrs too
        return model.sample_posterior(draws, chains=chains, tune=100, **options)


@pytest.fixture(scope="module")
def pcm():
    return bc.PCM(1).fit(BOXES)


@pytest.fixture(scope="module")
def posterior(pcm):
    return sample(pcm, 500)


def test_it_mixes_and_holds_the_true_noise(pcm, posterior):
    for name in "offsets", "mean_outline", "modes", "scores", "noise_sd":  # the first is the chain itself
        r_hat, effective = nuts.worst_diagnostics(posterior, name)
        assert r_hat < 1.05 and effective > 100
    assert not posterior["sample_stats"]["diverging"].any() and "most steps" not in posterior.attrs["warnings"]
    noise = posterior["posterior"]["tracing_sd"] * pcm.alignment_.centroid_size.mean()
    assert noise.quantile(0.001) < 0.3 < noise.quantile(0.999)
    assert list(posterior["posterior"]["specimen"]) == BOXES.names


def test_the_mean_is_as_uncertain_as_ten_outlines_leave_it(pcm, posterior):
    across = np.exp(-1j * np.angle(np.gradient(as_complex(pcm.mean_outline_))))
    found = (across * as_complex(posterior["posterior"]["mean_outline"].to_numpy())).imag.std(axis=(0, 1))
    plain = (across * as_complex(pcm.alignment_.points)).imag.std(axis=0, ddof=1) / np.sqrt(10)
    assert 0.7 < found.max() / plain.max() < 1.6


def test_the_point_fit_lies_within_it(pcm, posterior):
    table = bc.compare_map(pcm, posterior).set_index("variable")
    assert table["z"][["mean_outline", "scores"]].abs().max() < 3
    stations = posterior["posterior"]["correspondence"].mean(("chain", "draw"))
    for found, times, arc in zip(stations.to_numpy(), pcm.times_, pcm.alignment_.arc, strict=True):
        at = np.angle(along(found, arc, np.exp(2j * np.pi * times), True)) / (2 * np.pi)
        assert abs((at - stations["station"].to_numpy() / 200 + 0.5) % 1 - 0.5).max() < 0.03


def test_the_pointwise_likelihood_is_each_draws_predictive_density(pcm, posterior):
    record, draws = pcm.record_, posterior["posterior"].isel(chain=0)
    for k in 0, 100, 200:
        row = {name: v.to_numpy()[k] for name, v in draws.data_vars.items()}
        fit = variables.from_parameters(record.model, row, scales.noises_from(record.model, row))
        afresh = own_parameters.fit_from_search(record.model, record.observed, fit, record.typical)
        expected = prediction.log_densities(record.model, record.observed, afresh)
        np.testing.assert_allclose(posterior["log_likelihood"]["outlines"][0, k], expected, atol=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # one outline in ten is influential
        assert az.loo(posterior, pointwise=True).elpd_i.shape == (10,)


def test_the_log_prior_is_pymcs_and_arviz_reads_it(pcm, posterior, tmp_path):
    assert set(pcm.priors_) == set(posterior["log_prior"].data_vars)
    for name, prior in pcm.priors_.items():
        expected = priors.log_density(prior, posterior["posterior"][name].to_numpy()[0, 0]).sum()
        assert float(posterior["log_prior"][name][0, 0]) == pytest.approx(expected, abs=0.1)  # the draws are rounded
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ's own use of xarray
        found = az.psense(posterior, group="prior", var_names=["tracing_sd", "misfit_length"], group_var_names=NOISE)
    assert 0 < found["tracing_sd"] < 0.05 and found["misfit_length"] < 0.05  # the length's prior is uniform
    posterior.to_netcdf(tmp_path / "posterior.nc")
    assert xr.load_datatree(tmp_path / "posterior.nc").attrs["times"] == posterior.attrs["times"]


def test_replicas_vary_as_the_real_outlines_do(pcm, posterior):
    """A replica has new scores and noise, so it is as far from its specimen as two specimens are from each other."""
    points = pcm.alignment_.points
    expected = np.sqrt((1 + 1.1 * 9 / 7) * points.var(axis=0, ddof=1).mean())  # the new one by Student's t
    ours = pcm.sample_posterior_predictive(posterior, draws=60)
    theirs = pm.sample_posterior_predictive(
        posterior.isel(draw=slice(20), missing_dims="ignore"),
        model=pcm.to_pymc(),
        compile_kwargs={"mode": "FAST_COMPILE"},
        random_seed=0,
        progressbar=False,
    )
    for drawn in ours, theirs:
        gaps = drawn["posterior_predictive"]["outlines"] - posterior["observed_data"]["outlines"]
        assert float(gaps.std()) == pytest.approx(expected, rel=0.2)
    replicated, real = (float(ours[group]["residuals"].std()) for group in ("posterior_predictive", "observed_data"))
    assert replicated == pytest.approx(real, rel=0.05)
    az.plot_ppc_dist(ours, var_names=["residuals"], backend="none", num_samples=5)
    with pytest.raises(bc.InputError, match="not this model's"):
        bc.PCM(2).fit(BOXES).sample_posterior_predictive(posterior)


def test_the_users_priors_move_the_posterior(pcm):
    given = {"noise_sd": pm.LogNormal.dist(np.log(0.05), 0.001), "misfit_length": pm.Uniform.dist(0.1, 0.12)}
    drawn = sample(pcm, 150, chains=1, priors=given)["posterior"]
    assert float(drawn["noise_sd"].mean()) == pytest.approx(0.05, rel=0.01)
    assert float(np.log(drawn["noise_sd"]).std()) == pytest.approx(0.001, rel=0.25)
    assert 0.1 < drawn["misfit_length"].min() < drawn["misfit_length"].max() < 0.12
    prior = pcm.sample_prior_predictive(50, priors=given)
    assert float(prior["prior"]["noise_sd"].mean()) == pytest.approx(0.05, rel=0.01)
    assert prior["prior_predictive"]["outlines"].dims == ("chain", "draw", "specimen", "working_point", "xy")
    with pytest.raises(bc.InputError, match="no prior named 'sigma'"):
        pcm.sample_posterior(priors={"sigma": pm.HalfNormal.dist()})
    with pytest.raises(bc.InputError, match="every real number"):
        pcm.sample_posterior(priors={"warps": pm.HalfNormal.dist()})


def test_one_scale_changes_the_optimiser_pymc_the_sampler_and_the_simulator(pcm, posterior, monkeypatch):
    monkeypatch.setitem(settings.BY_METHOD, "map", replace(settings.DEFAULT, priors=Priors(shift_scale=4e-4)))
    tight = bc.PCM(1).fit(BOXES)
    sd = 4e-4 * tight.record_.model.priors.warp_sd
    assert tight.record_.fit.shifts(0).std() < sd < pcm.record_.fit.shifts(0).std() / 10
    for shifts in (
        pm.draw(tight.to_pymc()["shifts"], 50, random_seed=0, mode="FAST_COMPILE"),
        sample(tight, 50)["posterior"]["shifts"],
        tight.sample_prior_predictive(50)["prior"]["shifts"],
    ):
        assert float(shifts.std()) == pytest.approx(sd, rel=0.15)
    assert posterior["posterior"]["shifts"].std() > 10 * sd


def test_the_draws_are_those_of_the_pymc_models_own_variables(pcm, posterior):
    """What PyMC derives from a draw is what was reported with it."""
    model = pcm.to_pymc(sampling=True)
    few = posterior["posterior"].to_dataset().isel(chain=[0], draw=[0, 200]).astype(float)
    names = ["mean_outline", "modes", "scores", "correspondence", "warps", "tracing_sd"]
    again = pm.compute_deterministics(few, var_names=names, model=model, compile_kwargs=QUICK, progressbar=False)
    for name in names:
        sd = posterior["posterior"][name].std(("chain", "draw"))
        assert (abs(again[name] - few[name]) / sd).max() < 0.05


def test_a_shares_skewed_transform_has_its_inverse_and_its_jacobian(pcm):
    model = pcm.to_pymc(sampling=True)
    transform = model.rvs_to_transforms[model["tracing_share"]]
    free = np.linspace(-3, 2, 6)
    behind, share, ahead = (transform.backward(free + step).eval(**QUICK) for step in (-1e-4, 0, 1e-4))
    assert transform.skew > 0.5  # these outlines have no misfit
    np.testing.assert_allclose(transform.forward(share).eval(**QUICK), free, atol=1e-8)
    np.testing.assert_allclose(transform.log_jac_det(free).eval(**QUICK), np.log((ahead - behind) / 2e-4), atol=1e-5)


def test_a_prior_on_the_warps_is_followed(pcm, posterior):
    warps = sample(pcm, 30, chains=1, priors={"warps": pm.Logistic.dist(0, 0.002)})["posterior"]["warps"]
    assert float(abs(warps).mean()) == pytest.approx(0.002 * np.log(4), rel=0.15)
    assert abs(posterior["posterior"]["warps"]).mean() > 0.01


def test_the_file_is_small_and_keeps_the_draws(posterior, tmp_path):
    posterior.to_netcdf(tmp_path / "posterior.nc")
    numbers = sum(variable.size for variable in posterior["posterior"].data_vars.values())
    assert (tmp_path / "posterior.nc").stat().st_size < 2.5 * numbers
    saved = xr.load_datatree(tmp_path / "posterior.nc")
    xr.testing.assert_equal(saved["posterior"].to_dataset(), posterior["posterior"].to_dataset())


def test_two_parts_have_their_own_noise_stations_and_replicas():
    parts = known_means.two_parts(np.random.default_rng(1), 9).specimens.parts
    model = bc.PCM(2).fit(bc.Specimens(parts | {"arch": parts["arch"][1:]}))
    found = sample(model, 30, chains=1)
    draws = found["posterior"]
    assert list(draws["tracing_sd"]["part"]) == ["outline", "arch"] and draws.sizes["station"] == 80
    assert draws["correspondence"].isnull().sum("station")[0, 0].values.tolist() == [40] + [0] * 8
    np.testing.assert_allclose(draws["tracing_sd"].mean(("chain", "draw")), 0.004, rtol=0.3)
    assert bc.compare_map(model, found).query("variable == 'mean_outline'")["z"].abs().max() < 3
    replicas = model.sample_posterior_predictive(found, draws=5)
    real, drawn = (replicas[group]["residuals"] for group in ("observed_data", "posterior_predictive"))
    for part in "outline", "arch":
        own = real["working_part"] == part
        assert float(drawn.where(own).std()) == pytest.approx(float(real.where(own).std()), rel=0.3)
    assert model.sample_prior_predictive(3)["prior"]["noise_sd"].shape == (1, 3, 2)
    for pymc_model in model.to_pymc(), model.to_pymc(sampling=True):
        assert np.isfinite(pymc_model.compile_logp(**QUICK)(pymc_model.initial_point()))


def test_a_held_noise_is_as_uncertain_as_its_residuals_and_a_prior_frees_it():
    parts = known_means.two_parts(np.random.default_rng(1), 9).specimens.parts
    coarse = bc.Outlines([arch[::7] for arch in parts["arch"]], closed=False)
    model = bc.PCM(2).fit(bc.Specimens(parts | {"arch": coarse}))
    held = np.log(model.record_.model.priors.held_noise)
    drawn = np.log(sample(model, 150, chains=1)["posterior"]["noise_sd"][0])
    independent = 1 / np.sqrt(2 * 2 * 9 * np.array([64, 10]))  # of the log sd of so many normal residuals
    assert (0.8 * independent < drawn.std("draw")).all() and (drawn.std("draw") < 6 * independent).all()
    assert (abs(drawn.mean("draw") - held) < drawn.std("draw")).all()
    freed = sample(model, 20, chains=1, priors={"noise_sd": pm.LogNormal.dist(np.log(0.03), 0.001)})
    np.testing.assert_allclose(freed["posterior"]["noise_sd"], 0.03, rtol=0.01)


def test_the_band_holds_the_mean_as_often_as_it_says_and_one_half_as_wide_does_not():
    shares = []
    for seed, error in enumerate(known_means.spread_errors(8)):
        specimens, truth = known_means.helices(np.random.default_rng(seed), 8, error)
        model = bc.PCM(2, n_basis=20, n_warp_basis=4, n_jobs=1).fit(specimens)
        with warnings.catch_warnings(action="ignore", category=bc.ResultWarning):
            draws = model.sample_posterior(39, chains=1, tune=15)["posterior"]["mean_outline"].to_numpy()[0]
        shares.append([known_means.band_coverage(model, draws, truth, width)["helix"] for width in (1, 0.5)])
    whole, half = np.mean(shares, axis=0)
    assert half < 0.77 < whole < 0.99


def test_outliers_and_fragments_count_for_what_they_hold(pcm, posterior):
    angle = even(128, True) * 2 * np.pi
    star = as_xy(np.exp(1j * angle) * (1 + 0.6 * np.cos(7 * angle)))
    outlines = bc.Outlines([*BOXES, star, BOXES[4][30:115]], partial=[False] * 11 + [True], closed=True)
    model = bc.PCM(1).fit(outlines)
    other = sample(model, 100)
    assert model.alignment_.outlier[10] and "as outliers" in other.attrs["warnings"]
    lost = other["posterior"]["correspondence"].isnull().mean(("chain", "draw", "station"))
    assert not lost[:11].any() and 0.2 < lost[11] < 0.5
    for name in "tracing_sd", "mean_outline":
        ratio = (
            other["posterior"][name].std(("chain", "draw")).mean()
            / posterior["posterior"][name].std(("chain", "draw")).mean()
        )
        assert 0.7 < ratio < 1.3
    assert float(other["posterior"]["tracing_sd"].mean()) == pytest.approx(pcm.tracing_sd_, rel=0.05)


def test_short_chains_warn_and_repeat_exactly(pcm):
    with pytest.warns(bc.ResultWarning) as caught:
        first = pcm.sample_posterior(10, chains=2, tune=100)
    assert "more draws" in str(caught[0].message)
    assert "is ambiguous: the chains" in first.attrs["warnings"]
    xr.testing.assert_equal(first["posterior"], sample(pcm, 10)["posterior"])


def test_npcm_on_shared_times_records_the_same_times(pcm, posterior):
    other = sample(bc.NPCM(1, n_basis=24).fit(BOXES, times_from=pcm), 60)
    assert other.attrs["times"] == posterior.attrs["times"]
    assert "modes" not in other["posterior"]
    assert abs(np.corrcoef(other["posterior"]["scores"].mean(("chain", "draw"))[:, 0], np.arange(10))[0, 1]) > 0.99
    assert np.isfinite(other["log_likelihood"]["outlines"]).all()


def test_the_papers_fit_of_open_outlines_is_sampled_with_a_warning(posterior):
    outlines = [xy[: 100 + n % 3] for n, xy in enumerate(BOXES)]
    other = sample(bc.PCM.paper(closed=False, n_basis=24, n_warp_basis=16, max_iter=5).fit(outlines), 20)
    assert "false confidence" in other.attrs["warnings"]
    assert other.attrs["times"] != posterior.attrs["times"]
    assert float(other["posterior"]["noise_sd"].mean()) == pytest.approx(0.035, rel=0.3)


def test_outlines_that_fit_two_ways_are_named():
    angle, rng = even(60, True) * 2 * np.pi, np.random.default_rng(0)
    ellipses = [np.column_stack([a * np.cos(angle), np.sin(angle)]) for a in np.linspace(1.5, 2.5, 10)]
    model = bc.PCM(1, oriented=False, same_start=False).fit(
        bc.Outlines(ellipses + rng.normal(0, 0.01, (10, 60, 2)), list("abcdefghij"))
    )
    found = sample(model, 100)
    assert "another start or direction" in found.attrs["warnings"]
    taken = found["posterior"]["runner_up"].mean(("chain", "draw"))
    np.testing.assert_allclose(taken, 1 - model.alignment_.confidence, atol=0.12)
    spread = found["posterior"]["correspondence"].std(("chain", "draw")).mean("station")
    assert (spread[taken > 0.2] > 0.05).all() and (taken > 0.2).any()


@pytest.mark.parametrize(("estimator", "closed"), [(bc.PCM, True), (bc.NPCM, False)])
def test_a_runner_up_has_the_scores_of_the_outline_turned_round(estimator, closed):
    """Ellipses or arches that lean to either end. One that is turned round is like one that leans the other way."""
    angle, leans = even(60, closed) * np.pi * (1 + closed), np.linspace(-0.2, 0.2, 12)
    x = np.cos(angle)
    y = np.sin(angle if closed else 2 * angle)
    curves = np.array([np.column_stack([2 * x, y * (1 + lean * x)]) for lean in leans])
    outlines = bc.Outlines(curves + np.random.default_rng(0).normal(0, 0.004, curves.shape), closed=closed)
    model = estimator(1, oriented=True, same_start=True).fit(outlines)
    model.alignment_.confidence[1] = 0.6
    model.alignment_.runner_up[1] = (model.alignment_.arc[1][model.times_[1].argmin()] + 0.5) % 1, 0, 0
    if not closed:
        model.alignment_.runner_up[1] = 1, 1, 0
    found = sample(model, 150, chains=1)["posterior"].isel(chain=0)
    taken = found["runner_up"][:, 1].to_numpy() == 1
    scores = found["scores"][..., 0].to_numpy()
    assert taken.mean() == pytest.approx(0.4, abs=0.12)
    assert abs(scores[taken, 1] - scores[taken, -2]).mean() < np.ptp(model.scores_) / 11  # the next outline's
    assert abs(scores[~taken, 1] - scores[~taken, -2]).mean() > 0.6 * np.ptp(model.scores_)


def test_too_many_draws_or_components_are_refused(pcm):
    with pytest.raises(bc.InputError, match="the limit is"):
        pcm.sample_posterior(1_000_000)
    with pytest.raises(bc.InputError, match="too few for a posterior"):
        bc.PCM(3).fit(BOXES[:4]).sample_posterior()


@pytest.mark.parametrize("kind", ["pcm", "npcm"])
def test_a_model_of_format_1_is_sampled_and_replicated(kind):
    model = bc.load(Path(__file__).parents[2] / "saved" / "v1" / f"{kind}.nc")
    drawn = sample(model, 10, chains=1)
    assert bc.compare_map(model, drawn).query("variable == 'mean_outline'")["z"].abs().median() < 2
    replicas = model.sample_posterior_predictive(drawn, draws=3)
    assert float(replicas["posterior_predictive"]["residuals"].std()) < 3 * float(drawn["posterior"]["noise_sd"].mean())


def test_without_warps_there_are_none_to_sample():
    model = bc.PCM(1, warp=False, basis="fourier", n_basis=21).fit(BOXES)
    drawn = sample(model, 10, chains=1)["posterior"]
    assert not {"warps", "shifts"} & {*drawn.data_vars, *model.priors_}
    found = bc.distributions.ContourData(model).outline(drawn["mean_coefficients"].mean(("chain", "draw")))
    assert (found - found.mean(axis=0) - model.mean_outline_).std() < 0.05  # in the fit's own basis
