"""The posterior with unknown marginals."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import logsumexp

import bayes_contour as bc
from bayes_contour.bayes import nuts
from bayes_contour.bayes.copula.posterior import summarise_chain
from bayes_contour.bayes.copula.ranks import RankModel
from bayes_contour.copula.rank_kernel import log_posterior, unpack
from tests.copula import twins

RUN = {"draws": 600, "tune": 300, "chains": 2}


def peaks(n, shift, seed=0):
    noise = np.random.default_rng(seed).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n)
    return noise + (np.arange(n)[:, None] < 0.3 * n) * shift


def rank_model(rows):
    return RankModel(rows, bc.GMCM(2, n_init=2).fit(rows)._mixture, np.random.default_rng(0))


def test_kernel_is_the_joint_density_times_the_jacobian():
    """The twin takes the Jacobian of the whole map from parameters to mixture and knots by differences."""
    model = rank_model(peaks(40, [3, -2]))
    layout, lower = model.layout, np.tril_indices(2)

    def natural(theta):
        weights, means, covariances, _, knots = unpack(theta, layout.bounds, layout.anchors)
        return np.r_[weights[:-1], means.ravel(), np.linalg.inv(covariances)[:, *lower].ravel(), knots[:-1]]

    def twin(theta):
        *mixture, _, knots = unpack(theta, layout.bounds, layout.anchors)
        z = np.interp(layout.knot + layout.fraction, np.arange(len(knots)), knots)
        between = np.log(np.diff(knots)[layout.knot[layout.fraction > 0]]).sum()
        jacobian = np.linalg.slogdet(approx_fprime(theta, natural, 1e-7))[1]
        joint = logsumexp(twins.component_logpdfs(z.T, *mixture), axis=0).sum()
        return joint + between + twins.log_prior(*mixture) + jacobian

    moved = model.start + 0.2 * np.random.default_rng(0).normal(size=len(model.start))
    ours = log_posterior(moved, *layout)[0] - log_posterior(model.start, *layout)[0]
    assert ours == pytest.approx(twin(moved) - twin(model.start), abs=1e-3)


@pytest.mark.parametrize("tied", [False, True])
def test_gradient_of_the_kernel(tied):
    rows = np.c_[peaks(60, [3, -2]), np.random.default_rng(1).normal(size=60)]
    model = rank_model(np.c_[np.round(rows[:, :2]).clip(-1, 3), rows[:, 2]] if tied else rows)
    assert set(model.layout.ties[:, 2]) == ({0, 1, 2} if tied else set())
    theta = model.start + 0.1 * np.random.default_rng(0).normal(size=len(model.start))
    steps = 1e-6 * np.eye(len(theta))
    up, down = (np.array([log_posterior(theta + s * h, *model.layout)[0] for h in steps]) for s in (1, -1))
    assert_allclose(log_posterior(theta, *model.layout)[1], (up - down) / 2e-6, atol=1e-5, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::bayes_contour.ResultWarning")
@pytest.mark.parametrize("tied", [False, True])
def test_posterior_matches_the_exact_rank_likelihood(tied):
    """Draws from the prior whose ranks agree with the table's are draws from the exact posterior."""
    rows = np.array([[0, 0], [1, 1], [2, 3], [3, 2], [4, 4.0]])
    if tied:
        rows = np.array([[0, 0], [0, 1], [1, 1], [1, 1], [2, 2], [2, 2.0]])
    rng, size = np.random.default_rng(0), 400_000
    precisions = stats.wishart(4, np.eye(2)).rvs(size, random_state=rng)
    r = -precisions[:, 0, 1] / np.sqrt(precisions[:, 0, 0] * precisions[:, 1, 1])
    x, noise = np.sort(rng.normal(size=(size, len(rows)))), rng.normal(size=(size, len(rows)))
    y = r[:, None] * x + np.sqrt(1 - r**2)[:, None] * noise
    below, above = np.nonzero(rows[:, 1, None] < rows[:, 1])
    exact = r[(y[:, below] < y[:, above]).all(axis=1)]
    posterior = bc.GMCM(1).fit(rows).sample_posterior(4000, tune=500, chains=1)
    found = posterior["posterior"]["correlations"].to_numpy()[0, :, 0, 0, 1]
    levels = [0.1, 0.5, 0.9]
    assert_allclose(np.quantile(found, levels), np.quantile(exact, levels), atol=0.05)


@pytest.fixture(scope="module")
def gmcm():
    rows = np.exp(peaks(200, [9, 9]))
    rows[1, 0] = rows[0, 0]  # small tables with ties share one compiled sampler
    return bc.GMCM(2, n_init=2).fit(pd.DataFrame(rows, columns=["a", "b"]))


@pytest.fixture(scope="module")
def posterior(gmcm):
    return gmcm.sample_posterior(**RUN)


def test_separated_weights_have_their_binomial_uncertainty(posterior):
    """Taking the ranks as known would make this interval several times too narrow."""
    found = np.quantile(posterior["posterior"]["weights"][..., 0], [0.05, 0.5, 0.95])
    assert_allclose(found, stats.beta(142, 62).ppf([0.05, 0.5, 0.95]), atol=0.01)
    assert posterior.attrs["warnings"] == ""
    assert (posterior["clusters"]["probability"].argmax("component") == (np.arange(200) < 60)).mean() > 0.99


def test_compare_map_agrees_with_arviz(gmcm, posterior):
    table = bc.compare_map(gmcm, posterior)
    summary = az.summary(posterior, ci_prob=0.9, round_to="none", kind="stats").loc[table.index]
    assert "covariances[1, a, b]" in table.index
    assert_allclose(table[["mean", "sd", "lower", "upper"]], summary, rtol=1e-3)
    assert_allclose(table["map"], np.r_[gmcm.weights_, gmcm.means_.ravel(), gmcm.covariances_.ravel()])
    assert_allclose(table["z"], (table["map"] - table["mean"]) / table["sd"])
    with pytest.raises(bc.InputError, match="not this model's"):
        bc.compare_map(bc.GMCM(1).fit(gmcm.training_data_), posterior)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
def test_loo_prefers_the_true_number_of_components(gmcm, posterior):
    one = az.loo(bc.GMCM(1).fit(gmcm.training_data_).sample_posterior(**RUN))
    assert az.loo(posterior).elpd > one.elpd + 10
    assert 0.3 < one.p < 10


def test_the_posterior_survives_a_file(posterior, tmp_path):
    posterior.to_netcdf(tmp_path / "posterior.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "posterior.nc", engine="h5netcdf") as loaded:
        assert loaded["posterior"].equals(posterior["posterior"])


def test_swapped_components_are_named_back(gmcm):
    swapped = twins.Mixture(*(part[::-1].copy() for part in gmcm._mixture))
    model = RankModel(gmcm.training_data_, swapped, np.random.default_rng(0))
    model.probabilities = gmcm.predict_proba(gmcm.training_data_)
    weights, means, *_ = summarise_chain(model, model.start[None])
    assert_allclose(weights[0], gmcm.weights_)
    assert_allclose(means[0], gmcm.means_)


def test_a_short_run_warns_and_a_bad_one_is_refused(gmcm):
    with pytest.warns(bc.ResultWarning):
        assert "effective draws" in gmcm.sample_posterior(20, tune=100, chains=2).attrs["warnings"]
    with pytest.raises(bc.InputError, match="draws"):
        gmcm.sample_posterior(0)
    with pytest.raises(bc.InputError, match="limit"):
        gmcm.sample_posterior(10**7)


@pytest.mark.parametrize(("offset", "diverging", "message"), [(0.6, False, "disagree"), (0, True, "divergence")])
def test_poor_sampling_is_reported(offset, diverging, message):
    x = np.random.default_rng(0).normal(size=(2, 1000)) + [[0], [offset]]
    groups = {"posterior": {"x": x}, "sample_stats": {"diverging": (x > 3) & diverging}}
    posterior = az.from_dict(groups)
    with pytest.warns(bc.ResultWarning):
        nuts.warn_of_poor_sampling(posterior, ["x"])
    assert message in posterior.attrs["warnings"]
