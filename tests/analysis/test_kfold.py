import arviz as az
import numpy as np
import pandas as pd
import pytest

import bayes_contour as bc

LIMBS = bc.datasets.swinging_limb()


@pytest.fixture(scope="module")
def straight():
    return bc.kfold(bc.PCM(1), LIMBS)


def test_the_limb_is_better_predicted_along_a_curve(straight):
    curved = bc.kfold(bc.NPCM(1), LIMBS)
    assert list(az.compare({"straight": straight, "curved": curved}).index) == ["curved", "straight"]
    assert list(curved.elpd_i["specimen"]) == LIMBS.names and curved.p > 0


def test_a_fold_is_scored_by_a_fit_that_has_not_seen_it(straight):
    test = np.sort(np.random.default_rng(0).permutation(20)[:4])
    reference = bc.PCM(1).fit(LIMBS)
    others = bc.PCM(1).fit(LIMBS[np.setdiff1d(np.arange(20), test)], times_from=reference)
    np.testing.assert_allclose(
        straight.elpd_i[test], others.score_samples(LIMBS[test]) - reference.score_samples(LIMBS[test]), atol=0.01
    )


def test_two_clusters_beat_one(two_clusters):
    table = pd.DataFrame(two_clusters[0], columns=["a", "b"], index=np.arange(300)[::-1])
    assert bc.kfold(bc.GMCM(2), table, folds=2).elpd > bc.kfold(bc.GMCM(1), table, folds=2).elpd + 20


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((bc.PCM(), LIMBS), {"folds": 21}, "from 2 to 20"),
        ((bc.PCM(), LIMBS, 5), {}, "write folds="),
        ((bc.PCM(), LIMBS), {"random_state": None}, "same folds"),
        ((bc.PCM(1), LIMBS[:4]), {"folds": 2}, "Without fold 1 of 2: Too few"),
        (("pcm", LIMBS), {}, "kfold takes"),
    ],
)
def test_what_cannot_be_done_is_named(arguments, options, message):
    with pytest.raises(bc.InputError, match=message):
        bc.kfold(*arguments, **options)
