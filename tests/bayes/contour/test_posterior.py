"""`sample_posterior` for outlines. Coverage and full-length chains are in `benchmarks/`."""

import warnings

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import stats

import bayes_contour as bc
from bayes_contour.bayes import nuts
from bayes_contour.bayes.contour.latents import latents, prepare
from bayes_contour.contour.curves import along, as_complex, even
from bayes_contour.contour.posterior import population

BOXES = bc.datasets.box_bumps(noise=0.3)


def sample(model, draws, chains=2):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bc.ResultWarning)  # they are kept in attrs too
        return model.sample_posterior(draws, chains=chains, tune=100)


@pytest.fixture(scope="module")
def pcm():
    return bc.PCM(1).fit(BOXES)


@pytest.fixture(scope="module")
def posterior(pcm):
    return sample(pcm, 300)


def test_it_mixes_and_holds_the_true_noise(pcm, posterior):
    for name in "mean_outline", "modes", "scores", "noise_sd":
        r_hat, effective = nuts.worst_diagnostics(posterior, name)
        assert r_hat < 1.05 and effective > 100
    assert not posterior["sample_stats"]["diverging"].any()
    noise = posterior["posterior"]["noise_sd"] * pcm.alignment_.centroid_size.mean()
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


def test_loo_predictive_draws_and_netcdf(pcm, posterior, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # one outline in ten is influential
        loo = az.loo(posterior, pointwise=True)
    assert loo.elpd_i.shape == (10,)
    assert pcm.score_samples(BOXES).sum() - 400 < loo.elpd < pcm.score_samples(BOXES).sum()
    drawn = pm.sample_posterior_predictive(
        posterior.isel(draw=slice(20), missing_dims="ignore"),
        model=pcm.to_pymc(),
        compile_kwargs={"mode": "FAST_COMPILE"},
        random_seed=0,
        progressbar=False,
    )["posterior_predictive"]["outlines"]
    assert 0.04 < float((drawn - posterior["observed_data"]["outlines"]).std()) < 0.25
    posterior.to_netcdf(tmp_path / "posterior.nc")
    assert xr.load_datatree(tmp_path / "posterior.nc").attrs["times"] == posterior.attrs["times"]


def test_short_chains_warn_and_repeat_exactly(pcm):
    with pytest.warns(bc.ResultWarning) as caught:
        first = pcm.sample_posterior(10, chains=2, tune=100)
    assert "more draws" in str(caught[0].message)
    assert "box03" in first.attrs["warnings"]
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
    model = bc.PCM(1).fit(bc.Outlines(ellipses + rng.normal(0, 0.01, (10, 60, 2)), list("abcdefghij")))
    assert "another start or direction" in sample(model, 10).attrs["warnings"]


def test_too_many_draws_or_components_are_refused(pcm):
    with pytest.raises(bc.InputError, match="the limit is"):
        pcm.sample_posterior(1_000_000)
    with pytest.raises(bc.InputError, match="too few for a posterior"):
        bc.PCM(3).fit(BOXES[:4]).sample_posterior()


def test_pinned_scores_are_set_free_as_standard_normals(pcm):
    """With no data, the chart's prior and the mean and spread that are put back must give N(0, 1) scores."""
    centre, arrays = prepare(pcm, np.ones((10, 1)))
    rng, offsets = np.random.default_rng(0), pt.dvector()
    scores, _, prior = latents(offsets, {name: pt.as_tensor(a) for name, a in arrays.items()})
    chart = pytensor.function([offsets], [scores, prior], mode="FAST_COMPILE")
    moved, log_prior = chart(e := 30 * rng.normal(size=arrays["origin"].size))
    own, pinned = latents(e, arrays)[1], e @ arrays["directions"][:, arrays["stretch"] == 0]
    score_prior = log_prior + ((own**2 * arrays["own_precision"]).sum() + pinned @ pinned) / 2
    np.testing.assert_allclose(np.hstack([np.ones((10, 1)), centre.scores]).T @ (moved - centre.scores), 0, atol=1e-8)
    # The ratio of eight standard normals to a ninth is a multivariate Cauchy.
    cauchy = stats.multivariate_t(np.zeros(8), df=1)
    ratio = np.append(np.linalg.norm(moved - centre.scores) / np.sqrt(10), np.zeros(7))
    assert score_prior + 4.5 * np.log(10) == pytest.approx(cauchy.logpdf(ratio) - cauchy.logpdf(0 * ratio), abs=1e-5)

    firsts = []
    for _ in range(2000):
        plane = rng.normal(size=(10, 1))
        plane -= plane.mean()
        curves, free = population.with_sampling_error(centre, centre.fit.curves, plane, rng)
        firsts.append(free[0, 0])
    assert stats.kstest(firsts, "norm").pvalue > 0.01
    np.testing.assert_allclose(
        curves @ centre.features(free).T, centre.fit.curves @ centre.features(plane).T, atol=1e-9
    )


def test_the_frame_ignores_a_common_warp_pose_and_size():
    t = population.dense_times(True)

    def curve(t):
        return np.exp(2j * np.pi * t) * (1 + 0.3 * np.cos(4 * np.pi * t) + 0.1 * np.sin(6 * np.pi * t))

    warped = t + 0.02 + 0.02 * np.sin(2 * np.pi * t)
    times, points, _ = population.match_reference((1 + 0.5j) * curve(warped) + 3, curve(t), True)
    np.testing.assert_allclose(points, curve(t[::4]) - curve(t[::4]).mean(), atol=1e-3)
    np.testing.assert_allclose(times + 0.02 + 0.02 * np.sin(2 * np.pi * times), t[::4], atol=1e-3)


def test_modes_are_matched_to_the_point_fits_order_and_signs():
    reference = np.linalg.qr(np.random.default_rng(0).normal(size=(40, 3)))[0].T.reshape(3, 20, 2)
    modes = reference * np.array([1.0, 3.0, 2.0])[:, None, None]
    mixed = np.tensordot(stats.ortho_group.rvs(3, random_state=0), modes, 1)
    np.testing.assert_allclose(np.tensordot(population.matched_axes(mixed, reference).T, mixed, 1), modes, atol=1e-9)
