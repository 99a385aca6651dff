"""The contour posterior's sampler, on densities whose quantiles are known."""

from itertools import count

import numpy as np
import pytest
from scipy import stats

from bayes_contour.bayes import hamiltonian
from bayes_contour.bayes.nuts import Sampling

SHAPES = np.array([2.0, 4.0, 10.0])


def skewed(vector):
    """Logarithms of gamma variables, which are neither normal, centred nor of unit sd."""
    return SHAPES @ vector - np.exp(vector).sum(), SHAPES - np.exp(vector)


def run(draws, chains=2, seed=0, n_jobs=1):
    return Sampling(draws, 200, chains, 0.8, seed, False, n_jobs)


def test_it_draws_from_a_skewed_density():
    vectors, statistics = hamiltonian.sample(skewed, 3, run(3000))
    for values, shape in zip(vectors[:, ::3].reshape(-1, 3).T, SHAPES, strict=True):
        assert stats.kstest(values, stats.loggamma(shape).cdf).pvalue > 0.01
    assert not statistics["diverging"].any()


@pytest.mark.parametrize("count", [3, 4, 9, 256])
def test_the_kicks_integrate_a_cubic_and_are_the_same_backwards(count):
    steps, kicks = hamiltonian._schedule(count)
    assert kicks @ np.append(0, steps.cumsum())[:, None] ** np.arange(4) == pytest.approx(1 / np.arange(1, 5))
    assert (kicks > 0).all() and (kicks == kicks[::-1]).all() and (steps == steps[::-1]).all()


def test_a_standard_normal_is_followed_exactly():
    vectors, statistics = hamiltonian.sample(lambda x: (-x @ x / 2, -x), 2000, run(50, chains=1))
    assert statistics["acceptance_rate"].min() == pytest.approx(1)
    assert vectors.var() == pytest.approx(1, abs=0.03)


def test_a_step_past_a_wall_is_reported_and_not_taken():
    vectors, statistics = hamiltonian.sample(lambda x: (-x @ x / 2 if x[0] < 2 else -np.inf, -x), 1, run(500))
    assert statistics["diverging"].any() and vectors.max() < 2


def test_the_draws_do_not_depend_on_the_cores():
    np.testing.assert_array_equal(*(hamiltonian.sample(skewed, 3, run(20, n_jobs=jobs))[0] for jobs in (1, 2)))


def test_an_interruption_stops_every_chain():
    calls = count()

    def interrupted(vector):
        if next(calls) == 0:
            raise KeyboardInterrupt
        return skewed(vector)

    with pytest.raises(KeyboardInterrupt):
        hamiltonian.sample(interrupted, 3, run(100_000, n_jobs=2))
    assert next(calls) < 100_000
