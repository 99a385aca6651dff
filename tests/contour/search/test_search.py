"""The warp search: its dynamic programme against a plain recursion, and what it finds."""

from functools import cache
from math import gcd

import numpy as np
import pytest

import bayes_contour as bc
from bayes_contour.contour.search.matching import best_paths, match
from benchmarks.simulate import scrambled, star_modes


def best_path(template, outline, band):
    rows = template.shape[1]
    everywhere = np.zeros((1, rows + 1), np.intp), 2 * band + 1
    return [one[0] for one in best_paths(template, outline[None], np.zeros((1, rows), bool), *everywhere, False)]


@pytest.mark.parametrize("seed", range(4))
def test_the_path_costs_the_least_that_any_can(seed):
    rows, band, rng = 60, 12, np.random.default_rng(seed)
    template, outline = (rng.normal(size=(4, size)).astype(np.float32) for size in (rows, rows + 2 * band))

    @cache
    def least(i, j):
        if i <= 0 or abs(i - j) > band:
            return 0 if i == j == 0 else np.inf
        costs = []
        for a, b in ((a, b) for a in range(1, 6) for b in range(1, 6) if gcd(a, b) == 1):
            ticks = np.arange(a * b)
            down, along = i - a + ticks // b, j - b + ticks // a
            if np.isfinite(least(i - a, j - b)) and abs(down - along).max() <= band:
                squares = ((template[:, down] - outline[:, band + along]) ** 2).sum(axis=0)
                costs.append(least(i - a, j - b) + (a * b) ** 0.5 * squares.mean() + (a**0.5 - b**0.5) ** 2)
        return min(costs, default=np.inf)

    assert best_path(template, outline, band)[1][-1] == pytest.approx(least(rows, rows), rel=1e-5)


@pytest.mark.parametrize(("a", "b"), [(a, b) for a in range(1, 6) for b in range(1, 6) if gcd(a, b) == 1])
def test_every_move_can_be_taken(a, b):
    """The curves agree only if the first a segments of one go with the first b of the other."""
    template, outline = (
        np.repeat([[0, 0], [9, 9]], counts, axis=0).T.astype(np.float32) for counts in ((a, b), (b, a))
    )
    outline = np.pad(outline, [(0, 0), (5, 5)], constant_values=50)
    offsets, so_far = best_path(np.ascontiguousarray(template), outline, 5)
    assert offsets[a] == b - a
    assert so_far[-1] == pytest.approx(2 * (a**0.5 - b**0.5) ** 2, abs=1e-5)


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("error", [0, 8, 40])
def test_a_match_is_the_same_however_good_the_guess_that_it_is_looked_for_near(closed, error):
    nodes = np.linspace(0, 1, 321)
    places = nodes + np.outer([0.05, -0.03, 0.01], np.sin(2 * np.pi * nodes))
    middles = (nodes[1:] + nodes[:-1]) / 2
    times = np.array([middles, *(np.interp(middles, own, nodes) for own in places)])
    template, *outlines = np.exp(2j * np.pi * times + 0.5j * np.sin(6 * np.pi * times))[:, None]
    given = (
        template,
        np.array(outlines),
        np.zeros(3, np.intp),
        np.ones(3, complex),
        np.zeros((3, 320), bool),
        64,
        closed,
    )
    anywhere = match(*given)
    near = match(*given, 320 * places + error * np.sin(np.pi * nodes) ** 2)
    assert abs(anywhere[1] - 320 * places).mean() < 2
    np.testing.assert_allclose(near[0], anywhere[0], atol=1e-5)
    np.testing.assert_allclose(near[1], anywhere[1], atol=1)


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("model", [bc.PCM(2), bc.PCM.paper(n_components=2, max_iter=5), bc.NPCM(1)], ids=str)
def test_order_start_direction_pose_and_scale_do_not_matter(model, closed):
    outlines = [xy if closed else xy[:110] for xy in star_modes(2, seed=0, n=12)]
    moved, order = scrambled(outlines, seed=1, closed=closed)
    model.set_params(oriented=False, same_start=False)
    first = model.fit(outlines).scores_[order]
    assert model.closed_ == closed
    correlations = np.corrcoef(first.T, model.fit(moved).scores_.T)[: first.shape[1], first.shape[1] :]
    assert abs(correlations.diagonal()).min() > 0.999


def test_mirror_matches_left_and_right_and_is_suggested_without_it():
    outlines = star_modes(1, seed=1, n=12)
    mixed = [xy * [-1, 1] if n < 3 else xy for n, xy in enumerate(outlines)]
    plain, matched = bc.PCM(1, mirror=False).fit(outlines), bc.PCM(1, mirror=True).fit(mixed)
    assert matched.alignment_.mirrored.tolist() == [True] * 3 + [False] * 9
    np.testing.assert_allclose(matched.scores_, plain.scores_, atol=0.02)
    assert plain.align(mixed).maybe_mirrored.tolist() == [True] * 3 + [False] * 9


def test_an_outline_that_fits_two_ways_is_flagged():
    angle = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    ellipses = [np.column_stack([length * np.cos(angle), np.sin(angle)]) for length in np.linspace(1.5, 2.5, 6)]
    assert bc.PCM(1, oriented=False, same_start=False).fit(ellipses).alignment_.ambiguous.all()
    assert bc.PCM(1).fit(scrambled(ellipses, seed=0, closed=True)[0]).alignment_.ambiguous.all()
    assert not bc.PCM(1).fit(bc.datasets.box_bumps()).alignment_.ambiguous.any()


def test_times_find_the_top_of_every_bump():
    outlines = bc.datasets.box_bumps(n_points=400)
    tops = np.array([t[xy[:, 1].argmax()] for t, xy in zip(bc.PCM(1).fit(outlines).times_, outlines, strict=True)])
    assert np.ptp(np.unwrap(tops, period=1)) < 0.01  # by arc length it is 0.16


def test_a_small_study_of_rounded_outlines_starts_them_as_a_large_one_does(data):
    molars = bc.read_outlines(data / "outlines" / "molars" / "outlines.csv")
    large, apart = bc.PCM(1).fit(molars), []
    for seed in 4, 5, 19:
        few = molars[np.random.default_rng(seed).choice(len(molars), 15, replace=False)]
        pairs = zip(bc.PCM(1).fit(few).times_, large.align(few).times, strict=True)
        ahead = np.array([np.exp(2j * np.pi * (own - other)).mean() for own, other in pairs])
        apart.append(np.angle(ahead / ahead.mean(), deg=True).std())
    assert np.mean(apart) < 3.5


def test_corners_are_matched_more_finely_than_the_grid():
    rng = np.random.default_rng(0)
    corners = np.array([[0, 0], [4, 0], [5, 2], [1, 3]]) + rng.normal(0, 0.2, (12, 4, 2))
    steps = np.arange(50)[:, None] / 50
    outlines = [(own[:, None] + steps * (np.roll(own, -1, axis=0) - own)[:, None]).reshape(-1, 2) for own in corners]
    times = np.unwrap([own[::50] for own in bc.PCM(2).fit(outlines).times_], period=1, axis=0)
    assert times.std(axis=0).mean() < 0.15 / 320  # rounding to the grid alone would give 0.29 segments


@pytest.mark.parametrize(("count", "seed"), [(10, 5), (16, 0), (16, 7), (16, 16), (16, 31)])
def test_noise_does_not_give_sides_to_a_bump_that_moves_through_symmetry(count, seed):
    model = bc.PCM(1).fit(bc.datasets.box_bumps(count, noise=0.3, random_state=seed))
    assert not model.alignment_.mirrored.any()
    assert abs(np.corrcoef(model.scores_[:, 0], np.arange(count))[0, 1]) > 0.99
