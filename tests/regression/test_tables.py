"""The tables of a design, against statsmodels, textbook analyses of variance and dense algebra."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats
from statsmodels.stats.anova import anova_lm

import bayes_contour as bc
from bayes_contour.contour.design.strata import Level
from bayes_contour.regression.engine.disparity import spreads
from bayes_contour.regression.engine.testing import indicators
from tests.regression.studies import BULGE, CIRCLE, SHARED, TREE, broken, leaves, same, wobbles

SHAPES, TABLE = leaves()
FLAT = SHAPES.reshape(len(SHAPES), -1)


def fit(formula, shapes=SHAPES, table=TABLE, tree=None):
    return bc.ShapeRegression(formula, tree, n_permutations=499).fit(shapes, table)


def covariance(study, table=TABLE):
    species = table["species"]
    parts = {"tree": SHARED.loc[species, species].to_numpy() / np.diag(SHARED).mean(), "residual": np.eye(len(table))}
    return {level: parts[level] if level in parts else same(table[level]) for level in study.variance_.index}


def generalised(x, v, y=FLAT):
    """Coefficients, and the residual sum of squares."""
    inverse = np.linalg.inv(v)
    coefficients = np.linalg.solve(x.T @ inverse @ x, x.T @ inverse @ y)
    return coefficients, np.vdot(y - x @ coefficients, inverse @ (y - x @ coefficients))


def test_one_factor_is_the_group_test():
    study, test = fit("observer"), bc.group_test(SHAPES, TABLE["observer"])
    row = study.anova_.loc["observer"]
    assert (row.r_squared, row.statistic) == pytest.approx((test.r_squared, test.statistic))
    assert row.p_value == pytest.approx(test.p_value, abs=0.06)
    np.testing.assert_allclose(study.pairs_["distance"], test.pairs["distance"])
    spreads = [SHAPES[TABLE["observer"] == name].var(axis=0, ddof=1).sum() for name in "xyz"]
    squared_size = np.square(SHAPES - SHAPES.mean(axis=1, keepdims=True)).sum(axis=(1, 2)).mean()
    np.testing.assert_allclose(study.disparity_["disparity"], spreads / squared_size)
    assert row.welch_statistic == pytest.approx(test.welch_statistic)


@pytest.mark.parametrize(
    "formula", ["fed * observer + np.log(node)", "node * observer + I(node ** 2)", "fed / observer"]
)
def test_fixed_terms_have_the_type_two_sums_of_squares_of_statsmodels(formula):
    values = FLAT[:, [3, 13, 30]]
    tables = [anova_lm(smf.ols(f"y ~ {formula}", TABLE.assign(y=y)).fit(), typ=2) for y in values.T]
    found = fit(formula, values).anova_
    np.testing.assert_allclose(found["sum_of_squares"], sum(table["sum_sq"] for table in tables)[found.index])
    one = fit(formula, values[:, 0]).anova_
    np.testing.assert_allclose(one[["df", "statistic"]], tables[0].loc[one.index, ["df", "F"]])
    np.testing.assert_allclose(one["p_value"], tables[0].loc[one.index, "PR(>F)"], atol=0.07)


def test_in_one_dimension_the_variances_and_effects_are_those_of_statsmodels():
    y = FLAT[:, 13] * 30
    study = fit("fed + node + (1|plant)", y)
    peer = smf.mixedlm("y ~ fed + node", TABLE.assign(y=y), groups="plant").fit()
    np.testing.assert_allclose(study.variance_["variance"], [peer.cov_re.iloc[0, 0], peer.scale], rtol=2e-3)
    np.testing.assert_allclose(np.ravel(list(study.effects_.values())), peer.fe_params[1:], rtol=2e-3)


def test_a_balanced_nested_design_is_the_textbooks():
    rng, plant = np.random.default_rng(0), np.repeat(np.arange(12), 4)
    table = pd.DataFrame({"plant": plant, "site": np.array(list("abc"))[plant % 3]})
    y = 0.7 * rng.normal(size=12)[plant] + rng.normal(size=48) + 0.5 * (plant % 3)
    means = y.reshape(12, 4).mean(axis=1)
    among = stats.f_oneway(*(means[k::3] for k in range(3)))
    plants = 4 * np.mean([means[k::3].var(ddof=1) for k in range(3)])
    within = y.reshape(12, 4).var(axis=1, ddof=1).mean()

    study = fit("site + (1|plant)", y, table)
    row = study.anova_.loc["site"]
    assert (row.statistic, row.p_value, row.error_df) == pytest.approx((*among, 9), rel=1e-5)
    assert row.level == "plant"
    np.testing.assert_allclose(study.variance_["variance"], [(plants - within) / 4, within], rtol=1e-5)
    assert study.variance_["p_value"]["plant"] == pytest.approx(stats.f.sf(plants / within, 9, 36), rel=1e-4)
    assert study.pairs_["p_value"][0] == pytest.approx(stats.ttest_ind(means[0::3], means[1::3]).pvalue, rel=1e-5)
    random = fit("(1|site/plant)", y, table).variance_["p_value"]
    np.testing.assert_allclose(random[:2], [among.pvalue, stats.f.sf(plants / within, 9, 36)], rtol=1e-4)


@pytest.mark.parametrize(("formula", "tree"), [("node + (1|plant) + (1|observer)", None), ("node + (1|plant)", TREE)])
def test_the_variances_maximise_the_dense_restricted_likelihood(formula, tree):
    study, x = fit(formula, tree=tree), np.column_stack([np.ones(len(TABLE)), TABLE["node"]])
    parts = list(covariance(study).values())

    def deviance(ratios):
        v = np.tensordot(np.r_[ratios, 1], parts, 1)
        logs = np.linalg.slogdet(v)[1] + np.linalg.slogdet(x.T @ np.linalg.solve(v, x))[1]
        return logs + (len(x) - 2) * np.log(generalised(x, v)[1])

    best = optimize.minimize(deviance, np.ones(len(parts) - 1), bounds=[(0, None)] * (len(parts) - 1))
    np.testing.assert_allclose(study.variance_["share"], np.r_[best.x, 1] / (best.x.sum() + 1), atol=2e-3)


@pytest.mark.parametrize("rows", [slice(None), TABLE.drop_duplicates("species").index])
def test_with_a_tree_the_sums_of_squares_are_a_dense_generalised_fits(rows):
    table, y = TABLE.loc[rows], FLAT[rows]
    study = fit("node", y, table, TREE)
    v = sum(study.variance_["share"][level] * part for level, part in covariance(study, table).items())
    x = np.column_stack([np.ones(len(table)), table["node"]])
    (coefficients, left), total = generalised(x, v, y), generalised(x[:, :1], v, y)[1]
    row = study.anova_.loc["node"]
    assert (row.sum_of_squares, row.r_squared) == pytest.approx((total - left, 1 - left / total))
    assert "generalised" in row.sums_of_squares
    np.testing.assert_allclose(study.effects_["node"], coefficients[1], atol=1e-10)


@pytest.mark.parametrize("signal", [0, 1])
def test_the_phylogenetic_signal_is_found_where_there_is_one(signal):
    rng, tips = np.random.default_rng(0), [f"t{k}" for k in range(32)]
    nodes, values = tips, np.zeros((32, 24, 2))
    for size in (1, 2, 4, 8, 16):
        values += np.repeat(wobbles(rng, 32 // size, 0.02), size, axis=0) if signal else wobbles(rng, 32, 0.02)
        nodes = [f"({a}:1,{b}:1)" for a, b in zip(nodes[::2], nodes[1::2], strict=True)]
    shapes = np.repeat(CIRCLE + values, 2, axis=0) + wobbles(rng, 64, 0.02)
    study = fit("1", shapes, pd.DataFrame({"taxon": np.repeat(tips, 2)}), f"{nodes[0]};")
    assert study.phylogenetic_signal_ == pytest.approx(signal, abs=0.15)
    assert (study.variance_["p_value"]["tree"] < 0.05) == signal


def test_a_treatment_of_whole_plants_is_tested_among_plants():
    """Plants differ in one direction and leaves in many, which a test that pooled the levels would get wrong."""
    rng, plant = np.random.default_rng(0), np.repeat(np.arange(12), [2, 3, 6] * 4)
    table, p_values = pd.DataFrame({"plant": plant, "fed": plant % 2 == 0}), []
    for _ in range(100):
        shapes = np.multiply.outer(rng.normal(0, 0.5, 12)[plant], BULGE) + wobbles(rng, len(plant), 0.02)
        p_values.append(fit("fed + (1|plant)", shapes, table).anova_["p_value"]["fed"])
    assert 0.01 <= np.mean(np.array(p_values) <= 0.05) < 0.1


def test_predictions_are_the_dense_best_linear_ones():
    study = fit("node + (1|plant)", tree=TREE)
    shares, parts = study.variance_["share"], covariance(study)
    v, x = sum(shares[level] * parts[level] for level in parts), np.column_stack([np.ones(len(TABLE)), TABLE["node"]])
    coefficients = generalised(x, v)[0]
    weighted = np.linalg.solve(v, FLAT - x @ coefficients)
    rows = pd.DataFrame({"node": 2.0, "plant": ["p0", "new", "new", None], "species": ["a", "a", "unsampled", None]})
    found = study.predict(rows).reshape(4, -1) - [1, 2] @ coefficients
    alike = (v - shares["residual"] * np.eye(len(v)))[0]
    cousins = shares["tree"] * TABLE["species"].isin(["f", "g"]).to_numpy() / np.diag(SHARED).mean()
    expected = np.array([alike, alike - shares["plant"] * parts["plant"][0], cousins, 0 * alike]) @ weighted
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_transforms_remember_the_study_when_they_predict():
    study = fit("poly(node, 2) + scale(log(node)) + bs(node ** 3, 4) + C(observer, 'z')")
    np.testing.assert_allclose(study.predict(TABLE[:2]), study.predict(TABLE)[:2])
    assert "observer[x]" in study.effects_ and "observer[z]" not in study.effects_


def test_broken_specimens_are_left_out_of_the_tables_by_name():
    with pytest.warns(bc.ResultWarning, match="Broken specimens.*s3, s4"):
        study = fit("fed", broken(SHAPES, [3, 4], range(8)))
    expected = fit("fed", np.delete(SHAPES, [3, 4], 0), TABLE.drop([3, 4]))
    pd.testing.assert_frame_equal(study.anova_, expected.anova_)


@pytest.mark.filterwarnings("ignore:Broken specimens")
def test_a_broken_specimen_whose_place_is_in_doubt_is_kept_from_the_posterior():
    shapes = replace(broken(SHAPES, [3, 4], range(8)), doubtful=np.arange(len(SHAPES)) < 4)
    with pytest.warns(bc.ResultWarning, match="placed them wrongly: s3.$"):
        assert fit("fed", shapes).record_.broken.names == ["s4"]


@pytest.mark.filterwarnings("ignore:Broken specimens")
@pytest.mark.parametrize(("formula", "tree"), [("T(fed, 'yes') * log(centroid_size) + (1|plant)", TREE), ("1", None)])
def test_a_saved_design_gives_what_it_gave(formula, tree, tmp_path):
    study = fit(formula, broken(SHAPES, [3], range(8)), tree=tree)
    study.save(tmp_path / "design.nc")
    loaded, rows = bc.load(tmp_path / "design.nc"), TABLE[:5].assign(centroid_size=1.5)
    for name in ("anova_", "variance_", "pairs_", "disparity_", "table_"):
        pd.testing.assert_frame_equal(
            getattr(loaded, name), getattr(study, name), check_dtype=False, check_index_type=False
        )
    np.testing.assert_allclose(loaded.predict(rows), study.predict(rows))
    np.testing.assert_allclose(loaded.record_.study.fragments[0].offset, study.record_.study.fragments[0].offset)


@pytest.mark.parametrize("size", [1, 37])
def test_landmarks_of_any_size_give_procrustes_distances(size):
    unit = SHAPES - SHAPES.mean(axis=1, keepdims=True)
    unit /= np.linalg.norm(unit, axis=(1, 2), keepdims=True)  # as geomorph scales them
    fed, unfed = unit[TABLE["fed"] == "yes"], unit[TABLE["fed"] == "no"]
    study = fit("fed", size * unit)
    distance = np.linalg.norm(fed.mean(axis=0) - unfed.mean(axis=0))
    assert study.pairs_["distance"][0] == pytest.approx(distance)
    assert bc.group_test(size * unit, TABLE["fed"]).pairs["distance"][0] == pytest.approx(distance)
    np.testing.assert_allclose(study.disparity_["disparity"], [own.var(axis=0, ddof=1).sum() for own in (unfed, fed)])


def test_two_groups_of_one_plant_each_have_no_test_of_their_spreads_and_the_rest_do():
    plant = np.repeat(np.arange(8), 6)
    accession = np.array(list("abcccddd"))[plant]
    rng = np.random.default_rng(0)
    shapes = CIRCLE + wobbles(rng, 8, 0.02)[plant] + wobbles(rng, 48, 0.02)
    study = bc.ShapeRegression("accession + (1|plant)").fit(shapes, {"accession": accession, "plant": plant})
    assert np.isfinite(study.disparity_[["lower", "upper", "p_value"]]).all(axis=None)
    codes = pd.factorize(accession)[0]
    pairs = spreads(shapes.reshape(48, -1), indicators(codes), codes, [Level("plant", plant, 8)], 99, rng).pairs
    assert pairs["p_holm"].isna().tolist() == [True] + [False] * 5


@pytest.mark.parametrize("specimens", [1, 3])
def test_lambda_is_pagels_where_the_tips_differ_in_depth(specimens):
    rng, species = np.random.default_rng(3), np.repeat(list("abcdefg"), specimens)
    shared = SHARED.loc[species, species].to_numpy()
    own = same(species) * shared.diagonal()
    y = np.linalg.cholesky(0.6 * shared + 0.4 * own + 0.1 * np.eye(len(species))) @ rng.normal(size=(len(species), 20))
    ones = np.ones((len(species), 1))

    def deviance(at):
        v = at[0] * shared + (1 - at[0]) * own + (specimens > 1) * at[1] * np.eye(len(species))
        logs = np.linalg.slogdet(v)[1] + np.log(np.linalg.inv(v).sum())
        return logs + (len(species) - 1) * np.log(generalised(ones, v, y)[1])

    best = optimize.minimize(deviance, [0.5, 0.1], bounds=[(0, 1), (1e-3, 10)]).x[0]
    assert 0.1 < best < 0.9
    assert fit("1", y, pd.DataFrame({"species": species}), TREE).phylogenetic_signal_ == pytest.approx(best, abs=2e-3)
