"""The engine for tests, against textbook tests, dense algebra, and studies in which nothing differs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

import bayes_contour as bc
from bayes_contour.regression import tables
from bayes_contour.regression.engine.reference import rotation_p
from bayes_contour.regression.engine.testing import Engine
from tests.regression.studies import leaves, same

SDS = 0.7 ** np.arange(8)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(formula, values, **columns):
    return bc.ShapeRegression(formula, n_permutations=99).fit(values, columns)


@pytest.mark.parametrize("sizes", [(8, 30), (5, 9, 20), (3, 4) * 10])
def test_the_statistic_is_brown_and_forsythes(rng, sizes):
    groups = np.repeat(range(len(sizes)), sizes)
    values = rng.normal(size=len(groups)) * (1 + groups % 2)
    expected = anova_oneway(values, groups, use_var="bf").statistic
    assert bc.group_test(values, groups, n_permutations=1).welch_statistic == pytest.approx(expected)


def test_many_groups_are_permuted_as_few_are(rng):
    groups = np.repeat(range(20), 3)
    values = rng.normal(size=60) + 0.4 * rng.normal(size=20)[groups]
    expected = stats.f_oneway(*values.reshape(20, 3)).pvalue
    assert expected - 0.01 < bc.group_test(values, groups).p_value < 2 * expected + 0.01


@pytest.mark.parametrize(("df", "error_df"), [(1, 2), (1, 10), (1, 40), (2, 3), (4, 20)])
def test_the_tail_is_that_of_random_rotations(rng, df, error_df):
    rows = rng.normal(size=(df + error_df, 8)) * SDS
    rows[:df] *= 2
    bases = np.linalg.qr(rng.normal(size=(40_000, len(rows), df)))[0]
    expected = (np.square(bases.mT @ rows).sum(axis=(1, 2)) >= np.square(rows[:df]).sum()).mean()
    found = rotation_p(rows[:df] / df**0.5, df, rows[df:] / error_df**0.5, error_df, df)
    assert found == pytest.approx(expected, rel=0.05, abs=0.002 if df == 1 else 0.008)
    one = rotation_p(np.array([[2.0]]), df, np.array([[1.0]]), error_df, df)
    assert one == pytest.approx(stats.f.sf(4, df, error_df))


def test_each_levels_units_are_those_of_dense_algebra(rng):
    shapes, table = leaves()
    design = fit("node + (1|plant) + (1|observer)", shapes, **table).record_.design
    engine = Engine(design.strata, shapes.reshape(len(shapes), -1))
    inverse = np.linalg.inv(
        np.eye(len(table)) + np.tensordot(engine.full.ratios, [same(table["plant"]), same(table["observer"])], 1)
    )
    x = design.basis
    projection = inverse - inverse @ x @ np.linalg.solve(x.T @ inverse @ x, x.T @ inverse)
    members = [*(level.membership().toarray() for level in design.levels), np.eye(len(table))]
    for units, z in zip(engine.units, members, strict=True):
        covariance = z.T @ projection @ z
        np.testing.assert_allclose(units.sums, z.T @ projection @ engine.values, atol=1e-10)
        weights = rng.dirichlet(np.ones(z.shape[1]))
        scaled = weights / covariance.diagonal()
        assert units.error_df(weights) == pytest.approx(1 / (scaled @ covariance**2 @ scaled))


@pytest.mark.parametrize("ratio", [0.5, 2])
def test_a_small_group_of_another_spread_is_seldom_found_to_differ(rng, ratio):
    groups = np.repeat(list("abc"), [8, 26, 26])
    design = fit("g", rng.normal(size=60), g=groups).record_.design
    found = []
    for _ in range(200):
        values = rng.normal(size=(60, 8)) * SDS * np.where(groups == "a", ratio, 1)[:, None]
        engine = Engine(design.strata, values)
        anova = tables.anova(design, engine, 99, rng)
        two = bc.group_test(values, groups == "a", n_permutations=99)
        found.append([two.p_value, anova["p_value"]["g"], tables.pairs(design, engine, 1, anova)["p_value"][0]])
    np.testing.assert_allclose((np.array(found) <= 0.05).mean(axis=0), 0.05, atol=0.04)


@pytest.mark.parametrize(("treated", "plants", "ratio"), [(2, 4, 1), (4, 16, 2)])
def test_a_treatment_of_few_plants_is_seldom_found(rng, treated, plants, ratio):
    plant = np.repeat(np.arange(plants), 4)
    design = fit("fed + (1|plant)", rng.normal(size=len(plant)), fed=plant < treated, plant=plant).record_.design
    found = []
    for _ in range(500):
        own = rng.normal(size=(plants, 8))[plant] * np.where(plant < treated, ratio, 1)[:, None]
        values = (own + rng.normal(size=own.shape)) * SDS
        found.append(tables.anova(design, Engine(design.strata, values), 99, rng)["p_value"]["fed"])
    assert np.mean(np.array(found) <= 0.05) == pytest.approx(0.05, abs=0.03)


@pytest.mark.parametrize(("plants", "least"), [(8, 0.01), (24, 0.001)])
def test_no_p_value_is_smaller_than_the_plants_can_support(rng, plants, least):
    plant = np.repeat(np.arange(plants), 3)
    values = rng.normal(size=(plants, 8))[plant] + rng.normal(size=(len(plant), 8)) + 20 * (plant % 2)[:, None]
    study = fit("fed + (1|plant)", values, fed=plant % 2 == 1, plant=plant)
    assert study.anova_["p_value"]["fed"] == study.pairs_["p_holm"][0] == least


def test_a_group_of_one_is_judged_by_the_others_spread(rng):
    values = rng.normal(size=12)
    found = bc.group_test(values, pd.Series(np.arange(12) == 0))
    assert found.welch_statistic == pytest.approx(stats.ttest_ind(values[:1], values[1:]).statistic ** 2)


def test_a_paired_design_is_the_paired_t_test(rng):
    values = 2 * rng.normal(size=(5, 1)) + rng.normal(size=(5, 2))
    row = fit("side + (1|plant)", values.ravel(), side=["l", "r"] * 5, plant=np.repeat(range(5), 2)).anova_.loc["side"]
    expected = stats.ttest_rel(*values.T)
    assert (row.welch_statistic, row.error_df, row.p_value) == pytest.approx(
        (expected.statistic**2, 4, expected.pvalue), rel=1e-4
    )
