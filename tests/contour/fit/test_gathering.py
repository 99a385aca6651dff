import numpy as np

from bayes_contour.contour.fit.gathering import Gathered


def test_batches_reach_their_places_whichever_is_widest():
    gathered = Gathered(4)
    gathered.put(np.array([3]), {"names": ["d"], "times": np.array([[1.0]]), "seen": np.array([True])})
    gathered.put(
        np.array([2, 0]), {"names": ["c", "a"], "times": np.array([[2.0, 3], [4, 5]]), "seen": np.zeros(2, bool)}
    )
    gathered.put(np.array([1]), {"names": ["b"], "times": np.array([[6.0]]), "seen": np.array([True])})
    assert gathered.rows["names"] == list("abcd")
    assert gathered.rows["times"].tolist() == [[4, 5], [6, 0], [2, 3], [1, 0]]
    assert gathered.rows["seen"].dtype == bool
    assert gathered.rows["seen"].tolist() == [False, True, False, True]
