"""PCM as its users see it."""

import pickle

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV

import bayes_contour as bc
from bayes_contour.contour.fit import applying, newton
from bayes_contour.contour.fit.turning import turns
from bayes_contour.contour.model.likelihood import objective
from benchmarks.simulate import distance_to_curve, star_modes

BOXES = bc.datasets.box_bumps()


@pytest.fixture(scope="module")
def fitted():
    return bc.PCM().fit(star_modes(2, seed=0))


def evenness(model):
    return abs(np.corrcoef(model.scores_[:, 0], np.arange(len(model.scores_)))[0, 1])


def bump_height(model):
    return np.ptp(model.mean_outline_[:, 1]) * model.alignment_.centroid_size.mean() - 10


@pytest.mark.parametrize("model", [bc.PCM.paper(), bc.PCM()], ids=str)
def test_warps_space_the_box_bumps_evenly_and_keep_the_bump(model):
    assert evenness(model.fit(BOXES)) >= 0.999
    assert bump_height(model) == pytest.approx(3, abs=0.25)


def test_without_warps_the_mean_bump_is_low():
    assert bump_height(bc.PCM.paper(warp=False).fit(BOXES)) < 2.4


@pytest.mark.parametrize("seed", range(5))
def test_noisy_box_bumps(seed):
    model = bc.PCM().fit(bc.datasets.box_bumps(noise=0.3, random_state=seed))
    assert evenness(model) >= 0.99
    assert 0.25 < model.noise_sd_ * model.alignment_.centroid_size.mean() < 0.33


@pytest.mark.parametrize("method", ["map", "paper"])
@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("basis", ["bspline", "von_mises", "fourier", "wrapped_cauchy"])
def test_every_basis_fits_outlines_of_unequal_lengths(basis, closed, method):
    outlines = [bc.datasets.box_bumps(6, 0.05, n_points=90 + 7 * n)[n] for n in range(6)]
    outlines = outlines if closed else [xy[xy[:, 1] > 1] for xy in outlines]
    model = bc.PCM(1, basis=basis, method=method, n_basis=40, max_iter=20 if method == "paper" else 1000)
    assert evenness(model.fit(outlines)) > 0.995
    assert model.closed_ == closed
    assert [len(t) for t in model.times_] == [len(xy) for xy in outlines]


@pytest.mark.parametrize("count", [1, 2, 4])
def test_auto_finds_the_number_of_modes(count):
    assert [bc.PCM().fit(star_modes(count, seed)).n_components_ for seed in (2, 3)] == [count] * 2


def test_three_groups_keep_both_their_modes():
    rng, angle = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 100, endpoint=False)
    scores = np.repeat([[-0.15, -0.02], [0, 0.04], [0.15, -0.02]], 12, axis=0) + rng.normal(0, 0.004, (36, 2))
    radii = 1 + 0.3 * np.cos(2 * angle) + 0.15 * np.cos(3 * angle + 1) + scores @ np.cos([[2], [5]] * angle)
    assert bc.PCM().fit(radii[..., None] * np.column_stack([np.cos(angle), np.sin(angle)])).n_components_ == 2


def test_ragged_outlines_keep_their_size_and_their_plain_mode():
    rng, angle = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 250, endpoint=False)
    lengths, orders = rng.normal(1.6, 0.3, 60), np.arange(15, 29)[:, None]
    ragged = 0.02 * rng.normal(size=(60, 14, 1)) * np.cos(orders * angle + rng.uniform(0, 7, (60, 14, 1)))
    radii = 1 + 0.25 * np.cos(3 * angle + 1) + ragged.sum(axis=1)
    model = bc.PCM().fit(np.stack([lengths[:, None] * radii * np.cos(angle), radii * np.sin(angle)], axis=-1))
    assert np.sqrt((model.mean_outline_**2).sum(axis=1).mean()) > 0.96
    assert np.linalg.lstsq(model.scores_, lengths - lengths.mean())[1] < 0.35 * 60 * lengths.var()


def test_modes_are_orthogonal_ordered_and_generate_the_outlines(fitted):
    flat = fitted.modes_.reshape(2, -1)
    assert fitted.converged_
    assert abs(flat[0] @ flat[1]) < 1e-9
    assert 1 > fitted.explained_variance_ratio_.sum() > fitted.explained_variance_ratio_[0] > 0.5
    assert np.std(fitted.inverse_transform(fitted.scores_) - fitted.alignment_.points) < 0.03
    assert np.std(fitted.sample(2000, random_state=0), axis=0) == pytest.approx(np.hypot(*fitted.modes_), rel=0.1)


def test_fitted_curves_lie_on_the_input(fitted):
    for curve, outline in zip(fitted.alignment_.fitted, fitted.outlines_, strict=True):
        assert distance_to_curve(outline, curve).max() < 0.1


def test_new_outlines_are_fitted_without_changing_the_model(fitted):
    before = pickle.dumps(fitted.mean_outline_), fitted.scores_.copy()
    np.testing.assert_allclose(fitted.transform(fitted.outlines_), fitted.scores_, atol=5e-3)
    strangers = bc.datasets.box_bumps(3, n_points=150)
    assert fitted.score_samples(strangers).max() < fitted.score_samples(fitted.outlines_).min()
    assert fitted.align(strangers).outlier.all()
    assert before[0] == pickle.dumps(fitted.mean_outline_)
    np.testing.assert_array_equal(before[1], fitted.scores_)


def test_the_result_does_not_depend_on_the_workers(fitted):
    np.testing.assert_array_equal(clone(fitted).set_params(n_jobs=1).fit(fitted.outlines_).scores_, fitted.scores_)


def test_a_study_that_goes_to_processes_gives_the_same_numbers(monkeypatch):
    outlines = star_modes(2, seed=0, n=100 + applying.BATCH + 6)
    alone = bc.PCM(2, max_samples=100, n_jobs=1).fit(outlines)
    monkeypatch.setattr(applying, "MANY", 10)
    monkeypatch.setattr(applying, "MANY_FOR_TWO", 10)
    shared = bc.PCM(2, max_samples=100, n_jobs=2).fit(outlines)
    np.testing.assert_array_equal(shared.scores_, alone.scores_)
    np.testing.assert_array_equal(shared.alignment_.points, alone.alignment_.points)
    with pytest.raises(bc.InputError, match="same shape"):
        bc.PCM(2, max_samples=100, n_jobs=2).fit([outlines[0]] * len(outlines))


def test_a_study_of_many_batches_gives_each_copy_of_an_outline_the_same_step(fitted):
    copies = np.arange(600) % len(fitted.scores_)
    study = fitted.record_.model, fitted.record_.observed.take(copies), fitted.record_.fit.take(copies)
    (one, trace, _), (two, _, _) = (newton.run(*study, 4, n_jobs, tolerance=0) for n_jobs in (1, 2))
    np.testing.assert_array_equal(newton.pack(one), newton.pack(two))
    np.testing.assert_allclose(one.own, one.own[copies], atol=1e-6)
    assert trace[0] < trace[-1] == pytest.approx(objective(*study[:2], one) - turns(study[0], one.curves).penalty)


def test_a_dask_cluster_gives_the_same_numbers(fitted):
    from distributed import Client

    options = {"processes": False, "n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(host="127.0.0.1", protocol="tcp", **options), joblib.parallel_config(backend="dask"):
        model = clone(fitted).fit(fitted.outlines_)
        scores = model.transform(fitted.outlines_)
    np.testing.assert_array_equal(model.scores_, fitted.scores_)
    np.testing.assert_array_equal(scores, fitted.transform(fitted.outlines_))


def test_pickle_and_grid_search(fitted):
    few = fitted.outlines_[:3]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).transform(few), fitted.transform(few))
    search = GridSearchCV(bc.PCM(), {"n_components": [1, 2]}, cv=2, refit=False).fit(list(fitted.outlines_))
    assert search.best_params_ == {"n_components": 2}


def test_times_from_shares_the_times(fitted):
    other = bc.NPCM(1).fit(fitted.outlines_[:10], times_from=fitted)
    np.testing.assert_array_equal(other.record_.working.times, fitted.record_.working.times[:10])


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not bc.PCM(max_iter=2).fit(BOXES).converged_


@pytest.mark.parametrize(
    ("options", "outlines", "message"),
    [
        ({}, BOXES[:2], "Too few outlines"),
        ({}, [*BOXES, BOXES[0][:2]], "too few points"),
        ({}, [*BOXES, BOXES[0] * [1, np.nan]], "NaN"),
        ({}, [*BOXES, np.ones((9, 2))], "zero length"),
        ({}, [BOXES[0], 2 * BOXES[0], BOXES[0] + 1], "same shape"),
        ({"n_components": 10}, BOXES, "at most 9"),
        ({"n_components": 0}, BOXES, "n_components must be"),
        ({"basis": "wavelet"}, BOXES, "basis must be"),
    ],
)
def test_bad_input_is_named(options, outlines, message):
    with pytest.raises(bc.InputError, match=message):
        bc.PCM(**options).fit(outlines)


@pytest.mark.parametrize("kind", [bc.PCM, bc.NPCM, bc.PCM.paper, bc.NPCM.paper])
@pytest.mark.parametrize(
    "outlines",
    [
        [np.array([[0, 0], [2, 0], [x, 1]]) for x in (0.1, 0.4, 0.6)],
        [BOXES[0], BOXES[0], BOXES[1], BOXES[1]],
        [np.column_stack([np.arange(20), bend * np.arange(20) ** 2]) for bend in (0, 0.01, 0.02, 0.03)],
    ],
    ids=["triangles", "copies", "a line and arcs"],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_degenerate_sets_give_finite_numbers(kind, outlines):
    model = kind(max_iter=30).fit(outlines)
    results = (
        model.scores_,
        model.mean_outline_,
        model.noise_sd_,
        model.score_samples(outlines),
        *model.times_,
    )
    assert all(np.isfinite(result).all() for result in results)


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        bc.PCM().transform(BOXES)
