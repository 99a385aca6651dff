"""The one engine for tests: of groups, of size, and of a design's terms, pairs and levels.

A term's mean square is divided by an estimate of what chance alone would put there. That estimate comes from the
levels at which the term varies (Satterthwaite 1946), and within a level from the units that the term rests on, so a
small group that varies widely is judged by its own spread. For two groups this is Welch's (1947) statistic, and for
more it is Brown and Forsythe's (1974). In a balanced design it is the textbook's F.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.design.reml import Projection, Response, reml_fit
from bayes_contour.contour.design.strata import Strata
from bayes_contour.regression.engine.reference import permutation_p, rotation_p
from bayes_contour.regression.engine.units import Units, groups_of, specimens_of


class Test(NamedTuple):
    statistic: float  # F, over the pooled error
    welch_statistic: float  # F, over the error of the units that the term rests on; the p-value is this one's
    error_df: float
    p_value: float


class _Error(NamedTuple):
    rows: Floats  # whose squares add to the mean square
    df: float
    units: Units  # of the level that gives most of it


def least_p(error_df: float) -> float:
    """The smallest p-value that is given without permutations. Further out, real shapes are too far from normal."""
    return 0.01 if round(error_df) < 10 else 0.001


def supported(p_values: Iterable[float], error_dfs: Iterable[float]) -> list[float]:
    return [max(p_value, least_p(df)) for p_value, df in zip(p_values, error_dfs, strict=True)]


class Engine:
    """Tests in one study: `values` has a row for each specimen, and the strata's fixed effects are orthonormal."""

    def __init__(self, strata: Strata, values: Floats) -> None:
        self.values = values
        self.response = Response.of(strata, values)
        self.full = reml_fit(strata, self.response)
        self.residual_variance = self.full.sum_of_squares(self.response) / (strata.count - self.full.n_fixed)
        information = self.full.information()
        scale = np.sqrt(np.outer(information.diagonal(), information.diagonal()))
        self.correlations = information / scale  # between the levels' sums of squares
        self.inverse = np.linalg.pinv(self.correlations, hermitian=True) / scale

    def without(self, others: Floats) -> Projection:
        """The model that has only these fixed effects, with the same variances."""
        return Projection(self.full.strata, self.full.ratios, self.full.strata.rotate(others))

    @cached_property
    def units(self) -> list[Units]:
        """Each level's, with the specimens last."""
        levels = [groups_of(self.full, self.response, k) for k in range(len(self.full.ratios))]
        return [*levels, specimens_of(self.full, self.values)]

    def term(self, others: Floats, with_term: Floats, n_permutations: int, rng: np.random.Generator) -> Test:
        """Test what one orthonormal basis, (N, columns), explains beyond another within it."""
        strata = self.full.strata
        df = with_term.shape[1] - others.shape[1]
        columns = strata.rotate(with_term)
        contrasts = self.without(others) @ columns
        variances, vectors = np.linalg.eigh(columns.T @ contrasts)
        contrasts = contrasts @ (vectors[:, -df:] / np.sqrt(variances[-df:]))
        test = self._test(contrasts)
        if strata.levels:
            return test._replace(p_value=max(test.p_value, least_p(test.error_df)))

        specimens = self.units[-1]
        term = specimens.loads(contrasts)
        weights = specimens.weights(term) / specimens.variances
        residuals = self.values - others @ (others.T @ self.values)
        p_value = permutation_p(residuals, term, specimens.loads(strata.fixed), weights, n_permutations, rng)
        # Shuffling mixes the groups' spreads, so it cannot see that one of several contrasts is the noisiest.
        return test._replace(p_value=p_value if df == 1 else max(p_value, test.p_value))

    def contrast(self, weights: Floats) -> Test:
        """Test one weighted sum of the fixed effects. The p-value is for Holm's correction, and then `supported`."""
        full = self.full
        along = full.factor @ np.linalg.solve(full.triangle.T, np.pad(weights, (0, len(full.triangle) - len(weights))))
        variance = self._mix(along[:, None]) @ np.r_[full.ratios, 1]
        return self._test(along[:, None] / np.sqrt(variance))

    def _mix(self, contrasts: Floats) -> Floats:
        """How much of each level's variance the contrasts hold, on average."""
        loads = [*(block.T @ contrasts for block in self.full.strata.loadings), contrasts]
        return np.array([np.square(load).sum() for load in loads]) / contrasts.shape[1]

    def _test(self, contrasts: Floats) -> Test:
        """Test contrasts of the strata's rows, (rows, df), that are independent and of the residual's variance."""
        rank = contrasts.shape[1]
        effect = contrasts.T @ self.response.rows / np.sqrt(rank)
        error = self._error(self._mix(contrasts), contrasts)
        df = error.units.effective_df(error.units.loads(contrasts))
        mean_square = float(np.square(effect).sum())
        return Test(
            _ratio(mean_square, self.residual_variance),
            _ratio(mean_square, float(np.square(error.rows).sum())),
            error.df,
            rotation_p(effect, df, error.rows, error.df, rank),
        )

    def _error(self, mix: Floats, contrasts: Floats | None) -> _Error:
        """What chance puts in a mean square that holds this `mix`. Without contrasts, a level's units are pooled."""
        signed = self.inverse @ mix * self.full.traces()
        signed = np.where(abs(signed) > 1e-9 * signed.sum(), signed / signed.sum(), 0)
        # A negative share only cancels another level's part of a sum of squares, and so costs degrees of freedom.
        shares = signed.clip(0) / signed.clip(0).sum()
        rows = []
        dfs = np.ones(len(shares))
        for k in np.flatnonzero(signed):
            units = self.units[k]
            weights = units.weights(units.loads(contrasts) if contrasts is not None and shares[k] else None)
            used = shares[k] * weights > 1e-12
            rows.append(np.sqrt(shares[k] * weights[used, None]) * units.residuals[used])
            dfs[k] = units.error_df(weights)
        spreads = np.array([signed, shares]) / np.sqrt(dfs)
        df = 1 / np.einsum("ak,kl,al->a", spreads, self.correlations, spreads).max()
        return _Error(np.vstack(rows), max(float(df), 1.0), self.units[shares.argmax()])

    def level(self, k: int) -> float:
        """The p-value of a level's having no variance: its groups are tested as if fixed, within any above them."""
        strata = self.full.strata
        own = strata.levels[k]
        as_fixed = 1e8 * (1 + self.full.ratios.max())
        is_own = np.arange(len(strata.levels)) == k
        above = ~is_own & np.array([other.root is None and own.lies_within(other.codes) for other in strata.levels])
        ratios = np.where(above, as_fixed, np.where(is_own, 0, self.full.ratios))
        without = Projection(strata, ratios, strata.fixed)
        with_level = Projection(strata, np.where(is_own, as_fixed, ratios), strata.fixed)
        held = (without.traces() - with_level.traces()) * np.r_[~above & ~is_own, True]
        if (df := round(held @ np.r_[ratios, 1])) < 1:
            return np.nan
        rows = self.response.rows
        squares, vectors = np.linalg.eigh(rows.T @ (without @ rows - with_level @ rows) / df)
        effect = (vectors * np.sqrt(squares.clip(0))).T[-df:]
        error = self._error(held / df, None)
        return max(rotation_p(effect, df, error.rows, error.df, df), least_p(error.df))

    def signal(self, k: int, n_permutations: int, rng: np.random.Generator) -> float:
        """The p-value of a tree's having no variance: its score statistic, with the species shuffled over the tips."""
        strata, ratios = self.full.strata, self.full.ratios.copy()
        tree = strata.levels[k]
        assert tree.root is not None
        for j, other in enumerate(strata.levels):
            if j != k and other.lies_within(tree.codes) and tree.lies_within(other.codes):
                ratios[j] += ratios[k]  # with no signal, the species' own level would hold the tree's variance
        ratios[k] = 0
        weighted = Projection(strata, ratios, strata.fixed) @ self.response.rows
        by_species = strata.rotate(tree.membership().toarray()).T @ weighted
        alike, related = by_species @ by_species.T, tree.root @ tree.root.T
        orders = (rng.permutation(tree.size) for _ in range(n_permutations))
        shuffled = np.array([np.vdot(alike, related[np.ix_(order, order)]) for order in orders])
        return float((1 + (shuffled >= np.vdot(alike, related) * (1 - 1e-10)).sum()) / (n_permutations + 1))


def indicators(codes: Indices) -> Floats:
    """An orthonormal column for each group."""
    members = np.equal.outer(codes, np.unique(codes))
    return members / np.sqrt(members.sum(axis=0))


def _ratio(effect: float, error: float) -> float:
    return effect / error if error > 0 else np.inf


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's (1979) correction for the number of tests."""
    ranked = p_values.astype(float).sort_values()
    return (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)
