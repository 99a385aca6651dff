"""What NPCM does that PCM cannot."""

import numpy as np
import pytest

import bayes_contour as bc
from benchmarks.simulate import distance_to_curve, limb_length


@pytest.fixture(scope="module")
def models():
    return [kind(1).fit(bc.datasets.swinging_limb()) for kind in (bc.PCM, bc.NPCM)]


def test_held_out_limbs_are_reconstructed_over_four_times_better(models):
    held_out, truth = (
        bc.datasets.swinging_limb(15, random_state=1),
        bc.datasets.swinging_limb(15, 0, n_points=4000),
    )
    linear, curved = (
        np.sqrt(np.mean(np.square(list(map(distance_to_curve, model.align(held_out).fitted, truth)))))
        for model in models
    )
    assert curved < linear / 4.5


def test_the_generated_limb_keeps_its_length(models):
    def worst(model):
        scores = np.linspace(model.scores_.min(), model.scores_.max(), 15)[:, None]
        return max(abs(limb_length(outline) / 0.5 - 1) for outline in model.inverse_transform(scores))

    assert [limb_length(xy) for xy in bc.datasets.swinging_limb(3, 0, n_points=400)] == pytest.approx([0.5] * 3, 0.02)
    assert worst(models[1]) < 0.1 < worst(models[0])


def test_scores_follow_the_angle_and_are_not_tied_to_the_grid(models):
    scores = models[1].transform(bc.datasets.swinging_limb(60, noise=0.01))[:, 0]
    assert abs(np.sign(np.diff(scores)).sum()) == 59
    assert abs(scores[:, None] - models[1].record_.model.latent.nodes[:, 0]).min(axis=1).mean() > 5e-4
    np.testing.assert_allclose(models[1].transform(models[1].outlines_), models[1].scores_, atol=2e-3)


@pytest.mark.parametrize(("dimensions", "nodes", "features"), [(1, 50, 9), (2, 625, 27)])
def test_the_papers_sizes(dimensions, nodes, features):
    model = bc.NPCM.paper(n_components=dimensions, max_iter=2).fit(bc.datasets.box_bumps(noise=0.1))
    assert model.record_.model.latent.grid.shape == (nodes, 1 + features)
    assert model.record_.fit.curves.shape == (50, 2, 1 + features)


def test_three_dimensions_are_refused():
    with pytest.raises(bc.InputError, match="one or two latent dimensions"):
        bc.NPCM(3).fit(bc.datasets.box_bumps())
