"""A doubtful outline's runner-up, against the fit's own match and against a PCA that is done again."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import bayes_contour as bc
from bayes_contour.contour.fit.specimens.training import align_as_stated
from bayes_contour.contour.posterior import runners_up


@pytest.mark.filterwarnings("ignore::bayes_contour.ResultWarning")
@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("closed", [True, False])
def test_an_outline_that_is_told_its_own_start_direction_and_side_is_matched_as_it_was(closed, side):
    limbs = [xy[: None if closed else 100] for xy in bc.datasets.swinging_limb(9, 0.01)]
    given = [xy[:: -1 if n % 3 else 1] * [1, side if n % 4 else -side] for n, xy in enumerate(limbs)]
    model = bc.PCM(2, closed=closed, mirror=True).fit(given)
    aligned = model.alignment_
    starts = [arc[times.argmin()] for arc, times in zip(aligned.arc, aligned.times, strict=True)]
    stated = np.column_stack([starts, aligned.reversed, aligned.mirrored])
    again = align_as_stated(model.record_, np.arange(9), 0, stated[:, None])
    assert 0 < aligned.reversed.sum() < 9 and 0 < aligned.mirrored.sum() < 9
    np.testing.assert_allclose(again.points, aligned.points, atol=0.02)


def test_the_modes_follow_as_principal_components_do():
    angle, rng = np.linspace(0, 2 * np.pi, 60, endpoint=False), np.random.default_rng(0)
    leans = np.append(rng.normal(0.05, 0.02, 59), 0.04)
    eggs = [np.column_stack([2 * np.cos(angle), np.sin(angle) * (1 + lean * np.cos(angle))]) for lean in leans]
    record = bc.PCM(1, oriented=True, same_start=True).fit(eggs + rng.normal(0, 0.001, (60, 60, 2))).record_
    aligned = replace(record.alignment, confidence=np.append(np.ones(59), 0.6))
    aligned.runner_up[-1] = (aligned.arc[-1][aligned.times[-1].argmin()] + 0.5) % 1, 0, 0
    changes = runners_up.measure(replace(record, alignment=aligned))[0].curves
    turned = np.append(leans[:-1], -leans[-1])
    (mode,) = record.modes
    moved = np.vdot(changes["mean_outline"][0], mode) / np.vdot(mode, mode)
    assert abs(moved) == pytest.approx((leans.mean() - turned.mean()) / leans.std(), rel=0.15)
    grown = np.linalg.norm(mode + changes["modes"][0, 0]) / np.linalg.norm(mode)
    assert grown - 1 == pytest.approx(turned.std() / leans.std() - 1, rel=0.25)


def arches(n_axes, leans):
    """Each is like another from its other end: in space by a half turn, and in the plane as an S."""
    x, rng = np.linspace(-1, 1, 50), np.random.default_rng(0)
    height = np.sin(np.pi * x) if n_axes == 2 else 1 - x**2
    curves = np.array([np.column_stack([2 * x, height * (1 + lean * x), 0 * x])[:, :n_axes] for lean in leans])
    return curves + rng.normal(0, 0.003, curves.shape)


@pytest.mark.filterwarnings("ignore::bayes_contour.ResultWarning")
@pytest.mark.parametrize("kind", ["space", "views"])
def test_a_runner_up_in_space_or_in_a_view_has_the_scores_of_the_specimen_turned_round(kind):
    leans = np.linspace(-0.2, 0.2, 12)
    if kind == "space":
        given = bc.Outlines(arches(3, leans) @ Rotation.random(rng=0).as_matrix(), closed=False)
    else:
        alike = bc.datasets.swinging_limb()[0] + np.random.default_rng(1).normal(0, 0.01, (12, 128, 2))
        given = bc.Specimens.from_views(
            {"top": bc.Outlines(alike), "side": bc.Outlines(arches(2, leans), closed=False)}
        )
    model = bc.PCM(1, oriented=True).fit(given)
    own = model.alignment_.part("side")
    own.confidence[:] = np.where(np.arange(12) == 1, 0.6, 1)
    own.runner_up[1] = 1 - own.reversed[1], not own.reversed[1], 0
    found = runners_up.measure(model.record_)[-1]
    scores = model.scores_
    assert found.doubtful.tolist() == [1] and found.confidence == pytest.approx(0.6)
    assert scores[1] + found.blends[0] @ scores == pytest.approx(scores[-2], abs=0.15)
    assert abs(found.arcs[0, -40:]).max() > 0.9 and abs(found.arcs[0, :-40]).max(initial=0) < 0.01
