"""How widely each group varies, with an interval and a test, from the engine that tests the means."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.design.strata import Level, Strata
from bayes_contour.regression.engine.testing import Engine, holm, indicators

PROBABILITY = 0.95
FEWEST = 4  # in a smaller group the specimens are all about as far from their mean, however widely it varies


class Spreads(NamedTuple):
    groups: pd.DataFrame  # specimens, disparity, lower, upper
    p_value: float  # of their being equal
    pairs: pd.DataFrame  # first, second, ratio, p_value, p_holm; the groups by their codes


def _strata(codes: Indices, levels: Sequence[Level]) -> Strata | None:
    """Of these groups' means. None if each is a single unit of some level, and so cannot be told from that unit."""
    varying = [level for level in levels if len(np.unique(level.codes)) > 1]
    groups = Level("", codes, int(codes.max()) + 1)
    if any(groups.lies_within(level.codes) for level in varying):
        return None
    return Strata(indicators(codes), varying)


def spreads(
    values: Floats,
    basis: Floats,
    codes: Indices,
    levels: Sequence[Level],
    n_permutations: int,
    rng: np.random.Generator,
) -> Spreads:
    """Each group's variance about the least-squares fit of an orthonormal `basis`, allowing for what that takes.

    Each specimen's squared distance is turned into a value whose mean over its group is that variance, and which is
    nearly independent of the others' (O'Brien 1979). Those values are then compared as any measurement is.
    """
    squares = np.square(values - basis @ (basis.T @ values)).sum(axis=1)
    freedom = 1 - np.square(basis).sum(axis=1)
    counts = np.bincount(codes)
    left = np.bincount(codes, freedom)
    variances = np.bincount(codes, squares) / np.where(left > 1e-8, left, np.nan)
    table = pd.DataFrame({"specimens": counts, "disparity": variances, "lower": np.nan, "upper": np.nan})
    pairs = pd.DataFrame(columns=["first", "second", "ratio", "p_value", "p_holm"])
    large = np.flatnonzero((counts >= FEWEST) & (left > 2) & (variances > 0))
    rows = np.isin(codes, large)
    own = codes[rows]
    if not len(large) or not (strata := _strata(own, [level.of(rows) for level in levels])):
        return Spreads(table, np.nan, pairs)

    departures = (squares[rows] - freedom[rows] * variances[own]) * (counts / left.clip(1))[own]
    departures *= (left[own] - 0.5) / (left[own] - 1)
    means = indicators(own).max(axis=0) * np.eye(len(large))  # each group's mean, as weights on its coefficient

    # A few specimens understate how long the tail of the distances is, so no group is surer than the usual one.
    relative = Engine(strata, 1 + (departures / variances[own])[:, None])
    for k, weights in zip(large, means, strict=True):
        test = relative.contrast(weights)
        error = min(test.statistic, test.welch_statistic) ** -0.5
        reach = stats.t.isf((1 - PROBABILITY) / 2, test.error_df) * error
        table.loc[k, ["lower", "upper"]] = variances[k] * np.exp([-reach, reach])
    if len(large) < 2:
        return Spreads(table, np.nan, pairs)

    sizes = variances[own] + departures

    def p_value(chosen: Indices) -> float:
        among = np.isin(own, chosen)
        if not (theirs := _strata(own[among], [level.of(among) for level in strata.levels])):
            return np.nan
        full = indicators(own[among])
        engine = Engine(theirs, sizes[among, None])
        return engine.term(np.full((len(full), 1), len(full) ** -0.5), full, n_permutations, rng).p_value

    overall = p_value(large)
    compared = list(combinations(large, 2)) if len(large) <= 12 else []
    found = [
        (a, b, variances[b] / variances[a], overall if len(large) == 2 else p_value(np.array([a, b])))
        for a, b in compared
    ]
    pairs = pd.DataFrame(found, columns=pairs.columns[:-1])
    return Spreads(table, overall, pairs.assign(p_holm=holm(pairs["p_value"].dropna())))
