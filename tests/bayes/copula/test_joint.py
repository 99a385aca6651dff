"""`JointCopula`, against SciPy."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayes_contour as bc
from tests.copula import twins

MIXTURE = twins.random_mixture(2, 2, 0)
GAUSSIAN = [1.0], [[0, 0]], [[[1, 0.7], [0.7, 1]]]


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def test_logp_is_sklars_product_with_parameters_by_row():
    rows, centres = np.random.default_rng(0).gamma(2, size=(6, 2)), np.arange(6) / 2
    joint = bc.distributions.JointCopula.dist(*MIXTURE, [pm.Gamma.dist(2, 1), pm.Normal.dist(centres, 2)])
    pairs = list(zip([stats.gamma(2), stats.norm(centres, 2)], rows.T, strict=True))
    copula = twins.copula_logpdf(np.column_stack([m.cdf(x) for m, x in pairs]), *MIXTURE)
    assert_allclose(pm.logp(joint, rows).eval(), copula + sum(m.logpdf(x) for m, x in pairs), rtol=1e-6)
    assert pm.draw(joint).shape == (6, 2)


def test_discrete_marginals_get_their_cells_probability():
    joint = bc.distributions.JointCopula.dist(*GAUSSIAN, [pm.Poisson.dist(3), pm.Binomial.dist(4, 0.4)])
    rows = np.array([[2, 1], [3, 2], [5, 3], [1, 1.0]])
    low, high = (
        stats.norm.ppf([stats.poisson.cdf(x[:, 0], 3), stats.binom.cdf(x[:, 1], 4, 0.4)]).T for x in (rows - 1, rows)
    )
    expected = stats.multivariate_normal(cov=GAUSSIAN[2][0]).cdf(high, lower_limit=low)
    assert_allclose(np.exp(pm.logp(joint, rows).eval()), expected, rtol=0.02)


def test_the_posterior_predictive_is_on_the_datas_scale():
    with pm.Model(coords={"row": range(2000), "column": ["mass", "eggs"]}) as model:
        rate, mean = pm.HalfNormal("rate", 100), pm.HalfNormal("mean", 100)
        marginals = [pm.Gamma.dist(2, rate), pm.Poisson.dist(mean)]
        table = pd.DataFrame(np.tile([1.0, 4], (2000, 1)))
        bc.distributions.JointCopula("rows", *GAUSSIAN, marginals, observed=table, dims=("row", "column"))
        trace = az.from_dict({"posterior": {"rate": np.array([[0.5]]), "mean": np.array([[3.0]])}})
        rows = pm.sample_posterior_predictive(trace, random_seed=0, progressbar=False)["posterior_predictive"]["rows"]
    mass, eggs = rows.to_numpy()[0, 0].T
    assert stats.kstest(mass, stats.gamma(2, scale=2).cdf).pvalue > 0.01
    assert_allclose([(eggs == k).mean() for k in range(8)], stats.poisson.pmf(range(8), 3), atol=0.025)
    assert stats.spearmanr(mass, eggs).statistic == pytest.approx(0.675, abs=0.04)

    at = {"rate_log__": np.array(0.1), "mean_log__": np.array(1.2)}
    logp = model.compile_logp()
    slopes = [(logp(at | {k: at[k] + 1e-6}) - logp(at | {k: at[k] - 1e-6})) / 2e-6 for k in at]
    assert_allclose(model.compile_dlogp()(at), slopes, rtol=1e-4)


def test_bad_marginals_and_tables_are_named():
    two = [pm.Normal.dist()] * 2
    with pytest.raises(bc.InputError, match="one distribution for each column"):
        bc.distributions.JointCopula.dist(*MIXTURE, two[:1])
    with pytest.raises(bc.InputError, match=r"marginals\[1\]"):
        bc.distributions.JointCopula.dist(*MIXTURE, [two[0], stats.norm()])
    with pm.Model(), pytest.raises(bc.InputError, match="no missing cells"):
        bc.distributions.JointCopula("rows", *MIXTURE, two, observed=[[1, np.nan]])
