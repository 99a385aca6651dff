"""A study as its posterior sees it, and its effects given the sampled variances.

Scores are a sum of blocks: one for each level, then the mean, then the other fixed effects, and a residual. Every
array of `sds` has those along one axis, in that order, and the directions along the last.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.design.directions import Directions
from bayes_contour.contour.design.fragments import Fragment
from bayes_contour.contour.design.reml import Response, reml_fit
from bayes_contour.contour.design.shares import Shares, unseen_sds
from bayes_contour.contour.design.strata import Level, Strata, dense, square_root

WIDE = 2.5  # a prior sd for fixed effects, none of which can exceed the scores' own sd of one
SWEEPS = 20  # of drawing effects and broken specimens in turn, before any draw is kept


class Blocks:
    """The rotated blocks of some specimens. `columns` are all but the largest level's, and `owners` their blocks."""

    def __init__(self, fixed: Floats, levels: Sequence[Level]) -> None:
        self.strata = strata = Strata(fixed, levels)
        self.loadings = [*strata.loadings, strata.fixed[:, :1], strata.fixed[:, 1:]]
        self.columns, owners = strata.low_rank(strata.fixed)
        self.owners = np.where(owners >= 0, owners, len(levels) + (np.arange(len(owners)) > 0))

    def solve(self, sds: Floats, rows: Floats) -> Floats:
        """V⁻¹ times (..., rows, k), for sds of (..., blocks + 1)."""
        precision = 1 / (sds[..., -1:] ** 2 + sds[..., [self.strata.largest]] ** 2 * self.strata.weights)[..., None]
        scaled = self.columns * sds[..., None, self.owners]
        weighted = scaled * precision
        inner = scaled.mT @ weighted + np.eye(len(self.owners))
        return precision * rows - weighted @ np.linalg.solve(inner, weighted.mT @ rows)


@dataclass(frozen=True)
class Study:
    """The whole specimens come first in `fixed` and `levels`, and then one for each of `fragments`."""

    directions: Directions  # of the whole specimens
    names: list[str]  # of the same
    fixed: Floats  # (N, p): over the whole specimens orthogonal, with mean squares of one, the constant first
    levels: list[Level]
    fragments: list[Fragment]
    effects: list[str]
    readout: Floats  # (1 + effects, p): the mean and the named effects, from the coefficients of `fixed`
    remainder: Floats  # (1 + effects, points, 2): their point estimates outside the directions

    def blocks_of(self, rows: Any) -> Blocks:
        return Blocks(self.fixed[rows], [replace(level, codes=level.codes[rows]) for level in self.levels])

    @cached_property
    def whole(self) -> Blocks:
        return self.blocks_of(slice(len(self.names)))

    @property
    def scores(self) -> Floats:
        return self.directions.scores[:, : self.directions.leading]

    def _point_fit(self, scores: Floats) -> tuple[Floats, Floats]:
        """The sds of the levels and the residual that these directions share, and each one's sums of products."""
        strata = self.whole.strata
        response = Response.of(self.whole.strata, scores)
        projection = reml_fit(strata, response)
        residual = projection.sum_of_squares(response) / (len(scores) - projection.n_fixed) / scores.shape[1]
        return np.sqrt(np.r_[projection.ratios, 1] * residual), projection.products(response)

    @cached_property
    def residuals(self) -> Floats:
        """The scores less their least-squares fit on the fixed effects."""
        fixed = self.fixed[: len(self.names)]
        scores = self.directions.scores
        return scores - fixed @ (fixed.T @ scores) / len(fixed)

    @property
    def units(self) -> Floats:
        """(leading,): each direction's sd about the fixed effects, which is the unit of the priors."""
        squares = np.square(self.residuals[:, : self.directions.leading]).sum(axis=0)
        return np.sqrt(np.maximum(squares / (len(self.names) - self.fixed.shape[1]), 1e-8))

    @property
    def weights(self) -> Floats:
        """(leading,): each direction's share of their variance about the fixed effects."""
        variances = self.directions.variances[: self.directions.leading] * self.units**2
        return variances / variances.sum()

    @cached_property
    def shares(self) -> Shares:
        leading, small = np.split(self.directions.variances, [self.directions.leading])
        errors = unseen_sds(self.whole.strata, self.residuals * np.sqrt(self.directions.variances))
        return Shares(leading, self.small_sds**2 * small.sum(), errors)

    @cached_property
    def small_sds(self) -> Floats:
        """(levels + 1,): the point estimates that serve all the directions after the leading ones."""
        small = self.directions.scores[:, self.directions.leading :]
        return self._point_fit(small)[0] if small.size else np.ones(len(self.levels) + 1)

    @cached_property
    def couplings(self) -> list[Floats]:
        """For each block and the residual, F with F'F the correlation among the directions."""
        found = []
        for products in self._point_fit(self.directions.scores)[1]:
            products = products + 1e-12 * np.eye(len(products))
            root = square_root(products / np.sqrt(np.outer(products.diagonal(), products.diagonal())))
            found.append(root[:, np.square(root).sum(axis=0) > 1e-9].T)
        return [*found[:-1], *[np.eye(found[-1].shape[1])] * 2, found[-1]]

    def widened(self, sds: Floats) -> Floats:
        """(draws, blocks + 1, leading) with the small directions added."""
        small = np.insert(self.small_sds, -1, [WIDE, WIDE])[:, None]
        count = self.directions.scores.shape[1] - self.directions.leading
        return np.concatenate([sds, np.broadcast_to(small, (len(sds), len(small), count))], axis=2)

    def noise(self, block: int, sds: Floats, count: int, rng: np.random.Generator) -> Floats:
        """(draws, count, directions) from a block's prior, given widened sds."""
        coupling = self.couplings[block]
        return _times(rng.normal(size=(len(sds), count, len(coupling))), coupling) * sds[:, None, block]

    def expected(self, parts: list[Floats], fixed: Floats, codes: Sequence[Indices]) -> Floats:
        """(draws, rows, directions) for rows of `fixed` that are in these groups."""
        total = fixed @ np.concatenate(parts[-2:], axis=1)
        for level, part, own in zip(self.levels, parts, codes, strict=False):
            total += part[:, own] if level.root is None else level.root[own] @ part
        return total

    def draw_parts(self, sds: Floats, rng: np.random.Generator) -> Iterator[tuple[Floats, list[Floats]]]:
        """For batches of (draws, blocks + 1, leading) sds: the widened sds, and every block's coefficients.

        A draw from the prior is moved by the regression on what it failed to predict (Matheron's rule). Each
        direction then has its exact conditional distribution. The prior's draws are correlated between directions
        as the data are at each level, so a band is right where the directions are not independent.
        """
        blocks = self.blocks_of(slice(None)) if self.fragments else self.whole
        count = len(self.names)
        scores = self.directions.scores
        rows = blocks.strata.rotate(np.pad(scores, ((0, len(self.fragments)), (0, 0))))
        work = max(len(self.fixed) * scores.shape[1], blocks.columns.size * self.directions.leading)
        batch = int(np.clip(2_000_000 // work, 1, min(len(sds), 100)))
        reach = blocks.strata.rotate(np.eye(len(self.fixed), len(self.fragments), -count))
        filled = np.zeros((batch, len(self.fragments), scores.shape[1]))  # each is a Gibbs sampler of its own
        for start in range(0, len(sds), batch):
            wide = self.widened(sds[start : start + batch])
            for _ in range(SWEEPS if self.fragments and not start else 1):
                parts = self._conditional(blocks, wide, rows + reach @ filled[: len(wide)], rng)
                expected = self.expected(parts, self.fixed[count:], [level.codes[count:] for level in self.levels])
                for k, fragment in enumerate(self.fragments):
                    filled[: len(wide), k] = fragment.draw(expected[:, k], rng)
            yield wide, parts

    def _conditional(self, blocks: Blocks, sds: Floats, rows: Floats, rng: np.random.Generator) -> list[Floats]:
        parts = [self.noise(k, sds, block.shape[1], rng) for k, block in enumerate(blocks.loadings)]
        missed = rows - self.noise(-1, sds, rows.shape[1], rng) - sum(map(_apply, blocks.loadings, parts))
        leading = self.directions.leading
        solved = blocks.solve(sds[..., :leading].mT, missed[..., :leading].mT[..., None])[..., 0].mT
        if leading < sds.shape[2]:
            small = missed[..., leading:].swapaxes(0, 1)
            small = blocks.solve(sds[0, :, -1], small.reshape(len(small), -1)).reshape(small.shape)
            solved = np.concatenate([solved, small.swapaxes(0, 1)], axis=2)
        return [
            part + sds[:, None, k] ** 2 * _apply(block.T, solved)
            for k, (block, part) in enumerate(zip(blocks.loadings, parts, strict=True))
        ]

    def predictive_log_density(self, sds: Floats, train: Indices, test: Indices) -> Floats:
        """(draws, test): each test specimen's leading scores, given the training specimens' and the sds."""
        blocks = self.blocks_of(train)
        found = []
        own = [*(dense(level.loadings()[test]) for level in self.levels), self.fixed[test, :1], self.fixed[test, 1:]]
        shared = np.array([block @ new.T for block, new in zip(blocks.loadings, own, strict=True)])
        alone = np.array([*(np.square(new).sum(axis=1) for new in own), np.ones(len(test))])
        rows = blocks.strata.rotate(self.scores[train])
        for draw in sds.mT:
            covariance = np.tensordot(draw[:, :-1] ** 2, shared, 1)
            solved = blocks.solve(draw, covariance)
            variance = draw**2 @ alone - (covariance * solved).sum(axis=1)
            error = self.scores[test].T - np.einsum("rd,drt->dt", rows, solved)
            found.append(-0.5 * (np.log(2 * np.pi * variance) + error**2 / variance).sum(axis=0))
        return np.array(found)


def _times(stack: Floats, matrix: Floats) -> Floats:
    """stack @ matrix, as one product and not many small ones."""
    return np.tensordot(stack, matrix, 1)


def _apply(matrix: Any, stack: Floats) -> Floats:
    """matrix @ stack, for a matrix that may be sparse."""
    draws, rows, columns = stack.shape
    product = matrix @ stack.swapaxes(0, 1).reshape(rows, draws * columns)
    return product.reshape(-1, draws, columns).swapaxes(0, 1)
