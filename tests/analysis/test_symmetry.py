import numpy as np
import pandas as pd
import pytest

import bayes_contour as bc
from benchmarks.asymmetric import eggs, true_shifts

PAIRS = [(0, 1), (2, 3), (4, 5)]


def landmarks(data, name):
    folder = data / "symmetry" / name
    sheet = pd.read_csv(folder / "labels.csv")
    return pd.read_csv(folder / "configurations.csv")[["x", "y"]].to_numpy().reshape(len(sheet), -1, 2), sheet


def skulls(rng, count, n_axes, lean=0.0):
    """Three pairs and two points on the midline, each specimen turned its own way."""
    half = np.array([[1, 0, 0.2], [0.6, 1, -0.5], [0.9, -1, 0.6]])[:, :n_axes] + rng.normal(0, 0.05, (count, 3, n_axes))
    both = np.stack([half, half * [-1, 1, 1][:n_axes]], axis=2).reshape(count, 6, n_axes)
    middle = np.tile(np.array([[0, 1.6, 0.3], [0, -1.4, -0.4]])[:, :n_axes], (count, 1, 1))
    middle[:, 0, 0] += lean
    points = np.hstack([both, middle]) + rng.normal(0, 0.01, (count, 8, n_axes))
    turns = np.linalg.qr(rng.normal(size=(count, n_axes, n_axes)))[0]
    turns[:, :, 0] *= np.linalg.det(turns)[:, None]
    return points @ turns


def test_the_lizards_have_their_published_analysis(data):
    points, sheet = landmarks(data, "lizard_symmetry")
    pairs = pd.read_csv(data / "symmetry" / "lizard_symmetry" / "pairs.csv").to_numpy() - 1
    table = bc.symmetry(points, sheet["individual"], pairs=pairs).anova
    assert list(table["df"]) == [48, 1, 48, 98]
    np.testing.assert_allclose(table["statistic"][:3], [7.37, 14.10, 10.44], rtol=0.01)
    np.testing.assert_allclose(table["sum_of_squares"], [0.236788, 0.009432, 0.032119, 0.006283], rtol=0.01)


@pytest.mark.parametrize("mirrored_before", [True, False])
def test_the_mosquitoes_have_their_published_sums_of_squares(data, mirrored_before):
    points, sheet = landmarks(data, "mosquito_symmetry")
    points = np.where((sheet["side"].to_numpy() == 2)[:, None, None] & (not mirrored_before), points * [1, -1], points)
    found = bc.symmetry(points, sheet["individual"], sheet["side"])
    assert found.reflected != mirrored_before
    np.testing.assert_allclose(found.anova["sum_of_squares"], [0.104888, 0.003221, 0.038990, 0.083259], rtol=0.002)


@pytest.mark.parametrize("n_axes", [2, 3])
def test_directional_asymmetry_of_landmarks_is_found_only_where_it_is(n_axes):
    rng = np.random.default_rng(0)
    nulls = [bc.symmetry(skulls(rng, 15, n_axes), pairs=PAIRS).anova["p_value"]["side"] for _ in range(60)]
    assert np.mean(np.array(nulls) <= 0.05) <= 0.1 and 0.35 < np.mean(nulls) < 0.65
    found = bc.symmetry(skulls(rng, 15, n_axes, lean=0.1), pairs=PAIRS)
    assert found.anova["p_value"]["side"] <= 0.01
    assert np.linalg.norm(found.directional, axis=1).argmax() == 6 and found.band()["differs"][6]
    assert bc.symmetry(found.symmetric, pairs=PAIRS).anova["sum_of_squares"][["side", "individual:side"]].max() < 1e-10


def test_a_planted_asymmetry_of_outlines_is_recovered_with_its_hand():
    model = bc.PCM().fit(eggs(10, seed=0, replicates=2, directional=0.02, fluctuating=0.01))
    individuals = np.arange(20) // 2
    found = bc.symmetry(model, individuals)
    band = found.band()
    truth = 0.02 * true_shifts(band)
    assert (found.anova["p_value"][:3] <= 0.01).all()
    assert band["shift"] @ truth / (truth @ truth) == pytest.approx(1, abs=0.2)
    assert truth[(band["lower"] <= truth) & (truth <= band["upper"])].size > 0.9 * len(truth)
    assert found.fluctuating.mean() == pytest.approx(0.009, abs=0.003)
    by_specimen = bc.group_test(found.symmetric, individuals < 5, n_permutations=9)
    assert by_specimen.r_squared == bc.group_test(found.symmetric, np.arange(10) < 5, n_permutations=9).r_squared


@pytest.mark.parametrize("seed", [27, 45])
def test_a_symmetric_outline_that_matches_the_template_askew_has_no_asymmetry(seed):
    """One egg of each study has a blunt tip. Tracing error, 0.002 in either half, is all that is asymmetric."""
    outlines = eggs(10, seed, replicates=2, roughness=0.01)
    found = bc.symmetry(bc.PCM().fit(outlines), np.arange(20) // 2)
    assert found.fluctuating.max() < 0.002


@pytest.mark.parametrize(("closed", "n_axes"), [(True, 2), (False, 2), (True, 3), (False, 3)])
def test_equal_lengths_pair_a_symmetric_curve_exactly_however_it_was_traced(closed, n_axes):
    rng = np.random.default_rng(0)
    reach = np.pi if closed else 2.0
    curves = []
    for n in range(6):
        angles = np.linspace(-reach, reach, 301) + closed * rng.uniform(0, 6)  # a closed one repeats its first point
        radii = 1 + 0.3 * np.cos(angles) + 0.15 * np.cos(3 * angles) + rng.normal(0, 0.04) * np.cos(7 * angles)
        curve = np.column_stack([radii * np.sin(angles), 1.5 * radii * np.cos(angles), 0.4 * np.cos(2 * angles)])
        curves.append(curve[:: (-1) ** n, :n_axes])
    found = bc.symmetry(bc.PCM(1).fit(bc.Outlines(curves, closed=closed)))
    assert np.abs(found.asymmetric - found.mean).max() < 5e-4


def test_mirror_parts_are_paired():
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    wing = np.column_stack([2 + np.cos(angles), np.sin(angles) * (0.6 + 0.3 * np.cos(angles)) + 0.4 * np.cos(angles)])
    body = np.column_stack([np.sin(angles) * (0.6 + 0.25 * np.cos(angles)), 2 * np.cos(angles)])
    spans = np.column_stack([rng.normal(1, 0.05, 10), np.ones(10)])[:, None]
    parts = {"right": wing * [1, 1.15], "body": body, "left": wing * [-1, 1]}
    specimens = bc.Specimens({name: list(rng.normal(own * spans, 0.005)) for name, own in parts.items()})
    found = bc.symmetry(bc.PCM(1).fit(specimens))
    assert found.pairs == {"right": "left", "body": "body", "left": "right"}
    shifts = found.band().groupby("part")["shift"].mean()
    assert shifts["right"] > 0.005 and shifts["left"] == pytest.approx(-shifts["right"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give the pairs"),
        ({"pairs": [(1, 8)]}, "from 0 to 7"),
        ({"pairs": [(0, 1), (1, 2)]}, "only one mirror point"),
        ({"side": [0, 1] * 3}, "individual as well"),
        ({"side": [0, 1, 2] * 2, "individual": [0, 1] * 3}, "two sides"),
    ],
)
def test_bad_questions_are_refused(options, message):
    with pytest.raises(bc.InputError, match=message):
        bc.symmetry(skulls(np.random.default_rng(0), 6, 2), **options)
