"""The Bayesian workflow of ShapeRegression, and the building blocks."""

import runpy
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr
from scipy import stats

import bayes_contour as bc
from bayes_contour.bayes.regression.posterior import read_sds
from bayes_contour.contour.design.shares import unseen_sds
from bayes_contour.contour.design.strata import Level, Strata
from bayes_contour.report.sections.findings_report import Findings, add_findings
from bayes_contour.workflows import design
from bayes_contour.workflows.run import Options, running
from tests.regression.studies import BULGE, CIRCLE, SHARED, TREE, leaves, same

pytestmark = [pytest.mark.xdist_group("regression"), pytest.mark.filterwarnings("ignore:There are fewer than")]
SHAPES, TABLE = leaves(plants=20)


@pytest.fixture(scope="module")
def study():
    return bc.ShapeRegression("fed + node + (1|plant)", n_jobs=1).fit(SHAPES, TABLE)


@pytest.fixture(scope="module")
def posterior(study):
    return study.sample_posterior(1000, chains=2, tune=200)


def test_the_bands_find_the_bulge_and_nothing_else(study, posterior):
    bands = study.bands(posterior).set_index("effect")
    fed, truth = bands.loc["fed[yes]"], (BULGE * CIRCLE).sum(axis=1)
    assert fed["differs"].iloc[6] and ((fed["lower"] < truth) & (truth < fed["upper"])).all()
    assert not bands.loc["node", "differs"].any()
    ax = bc.plot.effects(study, posterior, term="fed")
    assert len(set(map(tuple, ax.collections[-1].get_colors()))) == 2
    plt.close(ax.figure)
    bare = posterior.map_over_datasets(lambda group: group.drop_vars("effects", errors="ignore"))
    np.testing.assert_allclose(study.bands(bare)["upper"], bands["upper"], atol=0.01)


def test_the_point_fit_lies_in_the_posterior_and_arviz_reads_it(study, posterior):
    assert bc.compare_map(study, posterior)["z"].abs().max() < 1
    assert az.summary(posterior, ["variance_share"])["r_hat"].astype(float).max() < 1.03
    assert posterior["log_likelihood"]["shapes"].shape == (2, 1000, len(SHAPES))
    assert set(posterior["log_prior"].data_vars) == set(study.priors_)


@pytest.mark.filterwarnings("ignore:[1-4] of 4000 draws ended in a divergence")
@pytest.mark.parametrize(("jitter", "tolerance"), [(0, 0.03), (1e-4, 0.045)])
def test_the_interval_on_a_share_is_the_textbooks_when_shape_varies_in_one_direction(jitter, tolerance):
    """Jitter adds 19 directions in which plants do not differ, and which draw the lower limit down a little."""
    rng, plant = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    y = rng.normal(size=30)[plant] + rng.normal(size=120)
    shapes = CIRCLE + np.multiply.outer(y, BULGE) + rng.normal(0, jitter, (120, 24, 2))
    study = bc.ShapeRegression("(1|plant)", n_jobs=1).fit(shapes, {"plant": plant})
    posterior = study.sample_posterior(1000, chains=4, tune=300, target_accept=0.95)
    shares = posterior["posterior"]["variance_share"].sel(level="plant")
    f = stats.f_oneway(*y.reshape(30, 4)).statistic / stats.f.ppf([0.95, 0.05], 29, 90)
    np.testing.assert_allclose(shares.quantile([0.05, 0.95]), (f - 1) / (f + 3), atol=tolerance)


@pytest.mark.filterwarnings("ignore::bayes_contour.ResultWarning")  # the chains are short
def test_a_prior_on_a_levels_sd_moves_its_share(study, posterior):
    tight = study.sample_posterior(200, chains=2, tune=150, priors={"group_sd": pm.LogNormal.dist(np.log(0.1), 0.01)})
    free, held = (one["posterior"]["variance_share"].sel(level="plant") for one in (posterior, tight))
    assert held.quantile(0.95) < 0.1 < 0.25 < free.quantile(0.05)


def test_the_shares_are_the_pymc_models_own_and_the_data_enter_it_once(study, posterior):
    model = study.to_pymc(sampling=True)
    assert not model.potentials and [one.name for one in model.observed_RVs] == ["shapes"]
    draw = posterior["posterior"].isel(chain=0, draw=7)
    given = {one: draw[one.name].to_numpy() for one in model.free_RVs if one.name in draw}
    shares = model["variance_share"].eval(given, mode="FAST_COMPILE", on_unused_input="ignore")
    np.testing.assert_allclose(shares, draw["variance_share"])


def test_the_error_of_a_total_is_that_of_a_sum_of_correlated_squares():
    """Two directions that are one within the level: half of tr(Σ²) lies off the diagonal."""
    rng, plant = np.random.default_rng(0), np.repeat(np.arange(400), 3)
    values = rng.normal(size=400)[plant, None] + rng.normal(0, 0.05, (1200, 2))
    level, residual = unseen_sds(Strata(np.ones((1200, 1)), [Level("plant", plant, 400)]), values)
    assert level == pytest.approx(np.sqrt(2 / 399 / 2), rel=0.02) and residual < level / 10


def test_a_posterior_of_format_2_gives_the_sds_that_it_gave():
    folder = Path(__file__).parents[2] / "saved" / "v2"
    study = bc.load(folder / "regression.nc")
    with xr.open_datatree(folder / "regression_posterior.nc", engine="h5netcdf") as old:
        sds = read_sds(study.record_.study, old)
        assert "variance_share" in set(bc.compare_map(study, old)["variable"])
    np.testing.assert_allclose(sds[0], pd.read_csv(folder / "regression_posterior.csv"), rtol=1e-6)


def test_a_new_plant_is_less_certain_than_a_known_one(study, posterior):
    rows = pd.DataFrame({"fed": "yes", "node": 3, "plant": ["p1", "new"]})
    draws = study.predict(rows, posterior, draws=600)
    known, new = draws.var(axis=0).sum(axis=2).mean(axis=1)
    assert new == pytest.approx(study.variance_["variance"]["plant"], rel=0.35) and known < new / 3
    np.testing.assert_allclose(draws.mean(axis=0), study.predict(rows), atol=0.02)


def test_predicted_specimens_vary_as_the_real_ones_do(study, posterior):
    found = study.sample_posterior_predictive(posterior, draws=50)["posterior_predictive"]["outlines"]
    assert found.var("specimen").sum(["point", "xy"]).mean() == pytest.approx(SHAPES.var(axis=0).sum(), rel=0.1)


def test_priors_are_replaced_by_name(study):
    tight = {name: pm.Uniform.dist(1e-4, 2e-4) for name in ("effect_sd", "group_sd", "group_sd_spread")}
    prior = study.sample_prior_predictive(30, priors=tight | {"residual_sd": pm.Uniform.dist(0.299, 0.301)})
    assert (prior["prior_predictive"]["shapes"].std("specimen") / study.record_.study.units).mean() == pytest.approx(
        0.3, rel=0.03
    )
    with pytest.raises(bc.InputError, match="no prior named 'plant_sd'"):
        study.sample_posterior(priors={"plant_sd": pm.HalfNormal.dist(1)})


def test_another_studys_posterior_is_refused(posterior):
    with pytest.raises(bc.InputError, match="another model's"):
        bc.ShapeRegression("observer + (1|plant)").fit(SHAPES, TABLE).bands(posterior)


def test_held_out_specimens_prefer_the_right_level():
    folds = [np.arange(k, len(SHAPES), 2) for k in range(2)]
    right, wrong = (bc.ShapeRegression(f"fed + (1|{g})")._held_out(SHAPES, TABLE, folds) for g in ("plant", "observer"))
    assert (right - wrong).mean() > 3 * stats.sem(right - wrong)


def initial_point(model):
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        return model.initial_point()


@pytest.mark.parametrize(("formula", "tree"), [("fed + (1|plant)", TREE), ("fed", None)])
def test_the_pymc_model_is_the_one_that_is_sampled(formula, tree):
    from bayes_contour.bayes.regression.model import for_sampling

    study, rng = bc.ShapeRegression(formula, tree, n_permutations=1).fit(SHAPES, TABLE), np.random.default_rng(0)
    public, own = study.to_pymc(sampling=True), for_sampling(study.record_.study, study.priors_)
    point = {name: rng.normal(size=np.shape(value)) for name, value in initial_point(public).items()}
    whole = public.compile_logp(mode="FAST_COMPILE")(point)
    apart = np.append(point.pop("shapes_effects_conditional__"), point.pop("share_error", []))
    assert whole - stats.norm.logpdf(apart).sum() == pytest.approx(own.compile_logp(mode="FAST_COMPILE")(point))


def test_nested_shapes_is_a_dense_normal_in_density_and_in_draws():
    scores, species = bc.distributions.ShapeData(SHAPES).scores[:, :2], TABLE["species"]
    mu, levels = np.outer(TABLE["node"], [0.1, 0.2]), [(TABLE["plant"], [0.5, 0.8]), (species, 0.3, SHARED)]
    with pm.Model() as model:
        shapes = bc.distributions.NestedShapes("shapes", mu, 0.7, levels, observed=scores)
    related = 0.09 * SHARED.loc[species, species].to_numpy() + 0.49 * np.eye(len(scores))
    dense = [related + sd**2 * same(TABLE["plant"]) for sd in (0.5, 0.8)]
    expected = sum(stats.multivariate_normal(mu[:, j], dense[j]).logpdf(scores[:, j]) for j in range(2))
    white = np.random.default_rng(0).normal(size=model["shapes_effects"].type.shape)
    whole = model.compile_logp(mode="FAST_COMPILE")({"shapes_effects_conditional__": white})
    assert whole - stats.norm.logpdf(white).sum() == pytest.approx(expected)
    draws = pm.draw(shapes, 2000, random_seed=0, mode="FAST_COMPILE")[..., 1]
    np.testing.assert_allclose(np.cov(draws.T), dense[1], atol=0.2)


@pytensor.config.change_flags(mode="FAST_COMPILE")
def test_the_effects_coordinates_have_their_inverse_and_their_gradient():
    scores, rng = bc.distributions.ShapeData(SHAPES).scores[:, :2], np.random.default_rng(0)
    with pm.Model() as model:
        mu, sd = pm.Normal("mu", shape=2), pm.LogNormal("sd", shape=(3, 2))
        levels = [(TABLE["plant"], sd[0]), (TABLE["observer"], sd[1])]
        shapes = bc.distributions.NestedShapes("shapes", mu, sd[2], levels, observed=scores)
    effects = model["shapes_effects"]
    point = {name: rng.normal(size=value.shape) for name, value in model.initial_point().items()}
    # One specimen's term, since in the sum of all the gradient through the effects is nearly zero.
    term = model.logp(shapes, sum=False)[0][3] + model.logp(effects)
    function = model.compile_fn([term, *pytensor.grad(term, model.value_vars)], inputs=model.value_vars)
    for name, slopes in zip(point, function(point)[1:], strict=True):
        step = 1e-6 * rng.normal(size=slopes.shape)
        up, down = (function(point | {name: point[name] + sign * step})[0] for sign in (1, -1))
        assert (up - down) / 2 == pytest.approx(np.vdot(slopes, step), rel=1e-5)
    transform, white = model.rvs_to_transforms[effects], point["shapes_effects_conditional__"]
    given = point["mu"], pytensor.tensor.as_tensor(rng.uniform(0.3, 1, (5, 2)))
    np.testing.assert_allclose(transform.forward(transform.backward(white, *given), *given).eval(), white, atol=1e-9)


@pytest.mark.filterwarnings("ignore::bayes_contour.ResultWarning")
def test_the_command_writes_bands_and_a_posterior_that_gives_them_again(study, tmp_path):
    findings, out = Findings(None, ""), tmp_path / "out"
    with running("fit", "A study", [], Options(out, print, jobs=1, sampling=(150, 1))) as run:
        design.report_design(run, study, findings)
        add_findings(run.page, None, findings)
    again = bc.load(out / "design.nc").bands(xr.load_datatree(out / "design_posterior.nc"))
    np.testing.assert_allclose(pd.read_csv(out / "effect_bands.csv")["upper"], again["upper"], atol=0.02)
    assert pd.read_csv(out / "variance.csv").eval("lower < share < upper").all()
    assert "The 90% band holds" in (out / "report.html").read_text("utf-8")


def script(name):
    return runpy.run_path(str(Path(__file__).parents[3] / "models" / f"{name}.py"))["main"](draws=300, tune=200)


def test_the_response_script_mixes_and_finds_the_rate():
    summary, band = script("shape_response")
    assert summary["r_hat"].max() < 1.06 and summary["mean"]["rate"] == pytest.approx(0.7, abs=0.15)
    assert band["differs"].mean() > 0.5


def test_the_predictor_script_mixes_and_finds_that_plump_seeds_germinate():
    summary, band = script("shape_predictor")
    assert summary["r_hat"].max() < 1.06
    assert band["differs"].any() and band["shift"][band["differs"]].mean() > 0
