import numpy as np
from scipy import special

from bayes_contour.contour.peaks import maximise

MODE = np.array([-4.0, 1.0, -0.5])
COVARIANCE = np.array([[0.01, 0.01, 0], [0.01, 0.09, -0.03], [0, -0.03, 0.04]])


def normal(vector):
    return -(vector - MODE) @ np.linalg.solve(COVARIANCE, vector - MODE) / 2


def test_it_finds_a_normals_mode_and_covariance():
    peak = maximise(normal, np.zeros(3), 10)
    np.testing.assert_allclose(peak.mode, MODE, atol=1e-6)
    np.testing.assert_allclose(peak.root @ peak.root, COVARIANCE, atol=1e-6)


def test_an_earlier_curvature_confirms_a_peak_in_four_values_but_not_a_wrong_one():
    root, tried = maximise(normal, MODE, 1).root, []
    near = maximise(lambda vector: tried.append(vector) or normal(vector), MODE + 0.02, 10, root)
    assert len(tried) == 4
    for peak in near, maximise(normal, MODE + 1, 10, root):
        np.testing.assert_allclose(peak.mode, MODE, atol=1e-3)


def test_a_logit_that_heads_for_its_bound_gets_there_in_few_steps():
    def height(vector):
        return -(vector[0] ** 2) + 3000 * special.log_expit(vector[1]) + special.log_expit(-vector[1])

    assert abs(maximise(height, np.array([0.0, 1.5]), 4).mode[1] - np.log(3000)) < 1
