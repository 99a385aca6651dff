"""The scripts in models/ that use the copula."""

import numpy as np
import pytensor
from numpy.testing import assert_allclose
from scipy.special import logit

import bayes_contour as bc
from models import gmcm, reproducibility


def test_gmcm_recovers_marginals_and_copula():
    summary = gmcm.main(n=300, draws=250)
    assert (np.abs(summary["mean"] - summary["truth"]) < 3.5 * summary["sd"]).all()
    assert summary["sd"].max() < 0.6
    assert summary["r_hat"].max() < 1.06


@pytensor.config.change_flags(mode="FAST_COMPILE")
def test_the_reproducibility_model_has_its_mode_and_rates_where_idr_does():
    p_values = reproducibility.simulate(2000, 3, seed=0)
    found, model = bc.idr(p_values, resamples=0), reproducibility.build(p_values)
    share, mean, sd, correlation, _ = found.summary["estimate"]
    point = dict(zip(model.initial_point(), [logit(share), np.log(mean), np.log(sd), logit(correlation)], strict=True))
    outputs = [model.dlogp(jacobian=False), *model.replace_rvs_by_values([model["local_rate"]])]
    slopes, local_rates = model.compile_fn(outputs)(point)
    assert np.abs(slopes).max() < 0.1
    strong = (p_values < 0.5).all(axis=1)
    assert_allclose(found.local_rates[strong], local_rates[strong], atol=1e-8)
    assert reproducibility.main(resamples=2)["estimate"].equals(found.summary["estimate"])
