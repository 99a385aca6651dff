"""The default optimiser: L-BFGS on all parameters but the noise, preconditioned by Gauss-Newton.

ECM crawls along the ridges where curves, scores and warps trade off against each other. The preconditioner
straightens them: it eliminates each outline's own parameters exactly, and treats what is left of the curves'
Hessian, a sum of E[γγ'] ⊗ G over outlines, as the Kronecker product of the two averages.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg.blas import daxpy, ddot

from bayes_contour import parallel
from bayes_contour.arrays import Floats
from bayes_contour.contour.fit.outline_fit import levenberg_marquardt, own_curvature, score_covariance
from bayes_contour.contour.model.density import (
    Fit,
    Model,
    Observed,
    batches,
    curve_prior,
    linearise,
    terms,
)

# Outlines in a task. Threads gain nothing on tasks much under 10 ms, which they spend handing over the GIL.
GRADIENT_BATCH, CURVATURE_BATCH = 256, 64
FLOOR = 1e-4
MEMORY = 16
SHRINK = 0.3  # of a step that fails; the next starts one such factor longer than the last that worked
REFRESH = 32  # iterations between new preconditioners
TOLERANCE = 1e-5  # gain still promised, per outline, at convergence


def pack(fit: Fit) -> Floats:
    return np.concatenate([fit.curves, fit.own], axis=None)


def unpack(vector: Floats, like: Fit) -> Fit:
    curves, own = vector[: like.curves.size], vector[like.curves.size :]
    return Fit(curves.reshape(like.curves.shape), own.reshape(like.own.shape), like.noise)


def _over_outlines[T](
    function: Callable[[Model, Observed, Fit], T],
    model: Model,
    observed: Observed,
    fit: Fit,
    size: int,
    n_jobs: int | None,
) -> list[T]:
    if len(fit.own) <= size:
        return [function(model, observed, fit)]
    tasks = [(model, observed.take(part), fit.take(part)) for part in batches(len(fit.own), size)]
    return parallel.run(function, tasks, n_jobs if len(fit.own) > 2 * GRADIENT_BATCH else 1)


def _batch_gradient(model: Model, observed: Observed, fit: Fit) -> tuple:
    return terms(model, observed, fit)[:3]


def value_and_gradient(model: Model, observed: Observed, fit: Fit, n_jobs: int | None) -> tuple[float, Floats]:
    """`model.objective`, and its gradient by the packed parameters."""
    parts = _over_outlines(_batch_gradient, model, observed, fit, GRADIENT_BATCH, n_jobs)
    values, d_curves, d_own = zip(*parts, strict=True)
    prior, d_prior = curve_prior(model, fit)
    gradient = np.concatenate([sum(d_curves, d_prior), *d_own], axis=None)
    return float(np.concatenate(values).sum() + prior), gradient


class Blocks(NamedTuple):
    """A batch of outlines' own parts of the Gauss-Newton Hessian."""

    means: Floats  # (N, U), E[γ]
    inverse: Floats  # (N, D, D), of the Hessian of each outline's own parameters
    coupling: Floats  # (N, D, 2K), how far those follow a change in the outline's curve


def _blocks(model: Model, observed: Observed, fit: Fit) -> tuple[Blocks, tuple]:
    """Also four sums: E[γγ'], Cov[γ], and the information on a curve with and without the outline following."""
    now = terms(model, observed, fit)
    designs, columns = linearise(model, observed, fit, now.moments)
    count, features, size = len(designs), fit.curves.shape[2], 2 * len(fit.curves)
    covariance = score_covariance(model, now)
    hessian, response = own_curvature(model, observed, columns, covariance)
    projected = (designs.mT @ columns.reshape(count, columns.shape[1], -1)).reshape(count, size, -1)
    by_scores = projected[..., :features].mT
    by_own = (projected[..., features:] + by_scores.mT @ response).mT
    inverse = np.linalg.inv(hessian + (1e-9 * hessian + 1e-6) * np.eye(hessian.shape[-1]))
    coupling = inverse @ by_own
    flat = designs.reshape(-1, designs.shape[-1])
    held = np.kron(flat.T @ flat, np.eye(2))
    following = held - by_own.reshape(-1, size).T @ coupling.reshape(-1, size)
    following -= by_scores.reshape(-1, size).T @ (covariance @ by_scores).reshape(-1, size)
    sums = now.moments.sum(axis=0), covariance.sum(axis=0), following, held
    return Blocks(now.moments[:, 0], inverse, coupling.astype(np.float32)), sums


@dataclass(frozen=True)
class Curvature:
    """An approximate Hessian of minus the objective, factored. The curves' block is diagonal in `left`, `right`."""

    blocks: list[Blocks]
    left: Floats  # (2K, 2K)
    right: Floats  # (U, U)
    ratios: Floats  # (2K, U), of the data's information to the prior's

    def solve(self, gradient: Floats) -> Floats:
        d_curves = gradient[: self.ratios.size].reshape(self.ratios.shape)
        d_own = gradient[self.ratios.size :].reshape(-1, self.blocks[0].inverse.shape[1])
        pieces = list(zip(self.blocks, batches(len(d_own), CURVATURE_BATCH), strict=True))
        for block, part in pieces:
            d_curves = d_curves - (d_own[part, None].astype(np.float32) @ block.coupling)[:, 0].T @ block.means
        curves = self.left @ (self.left.T @ d_curves @ self.right / (1 + self.ratios)) @ self.right.T
        own = [
            block.inverse @ d_own[part, :, None]
            - block.coupling @ (block.means @ curves.T).astype(np.float32)[..., None]
            for block, part in pieces
        ]
        return np.concatenate([curves, *own], axis=None)


def curvature(model: Model, observed: Observed, fit: Fit, n_jobs: int | None) -> Curvature:
    blocks, sums = zip(*_over_outlines(_blocks, model, observed, fit, CURVATURE_BATCH, n_jobs), strict=True)
    moments, covariance, following, held = (sum(parts) for parts in zip(*sums, strict=True))
    by_time, left = linalg.eigh(following / len(fit.own), np.kron(model.penalty, np.eye(2)))
    by_feature, right = linalg.eigh(moments, np.diag(model.curve_sd**-2))
    # An outline can follow its mean curve, but not the spread that its uncertain scores give it. The small floor
    # keeps steps short along what only the weak prior settles, such as moving everything together.
    spread = np.einsum("ui,uv,vi->i", right, covariance + FLOOR * moments, right)
    ratios = np.outer(by_time, by_feature) + np.outer((left * (held @ left)).sum(axis=0) / len(fit.own), spread)
    return Curvature(list(blocks), left, right, np.maximum(ratios, 0))


def _direction(gradient: Floats, solved: Floats, history: deque) -> Floats:
    """L-BFGS's two loops, for ascent. The gradient and its past changes come with `Curvature.solve` of each."""
    weights, left, direction = [], gradient.copy(), solved.copy()
    for step, change, solved_change, product in reversed(history):
        weights.append(weight := ddot(step, left) / product)
        left, direction = daxpy(change, left, a=-weight), daxpy(solved_change, direction, a=-weight)
    if history:  # Gauss-Newton overshoots in the curved valleys, by about as much as it did last time
        _, change, solved_change, product = history[-1]
        direction *= product / (change @ solved_change)
    for (step, change, _, product), weight in zip(history, reversed(weights), strict=True):
        direction = daxpy(step, direction, a=weight - ddot(change, direction) / product)
    return direction


def _own_step(model: Model, observed: Observed, fit: Fit) -> Floats:
    return levenberg_marquardt(model, observed, fit, 6, 0.1).own


def own_step(model: Model, observed: Observed, fit: Fit, n_jobs: int | None) -> Fit:
    """The default's warp and pose step: each outline moves on its own, with its scores integrated out."""
    return replace(fit, own=np.vstack(_over_outlines(_own_step, model, observed, fit, CURVATURE_BATCH, n_jobs)))


def run(
    model: Model,
    observed: Observed,
    fit: Fit,
    iterations: int,
    n_jobs: int | None,
    tolerance: float = TOLERANCE,
    near: bool = False,
) -> tuple[Fit, list[float], bool]:
    """Returns the fit, the objective after each iteration, which never falls, and whether it converged.

    A fit that is `near` the top already is spared the first `own_step`.
    """
    trace: list[float] = []
    limit = tolerance * len(fit.own)
    while len(trace) < iterations:
        fit = fit if near and not trace else own_step(model, observed, fit, n_jobs)
        value, gradient = value_and_gradient(model, observed, fit, n_jobs)
        hessian = curvature(model, observed, fit, n_jobs)
        trace.append(value)
        length, solved, history = 1.0, hessian.solve(gradient), deque[tuple](maxlen=MEMORY)
        for inner in range(min(REFRESH, iterations - len(trace) + 1)):
            direction = _direction(gradient, solved, history)
            slope = gradient @ direction
            if slope / 2 < limit and gradient @ solved / 2 < limit:
                return fit, trace, True
            if len(trace) == iterations:
                break
            start, length = pack(fit), min(1.0, length / SHRINK)
            for _ in range(25):
                trial = unpack(start + length * direction, fit)
                new_value, new_gradient = value_and_gradient(model, observed, trial, n_jobs)
                if new_value > value + 1e-4 * length * abs(slope):
                    break
                length *= SHRINK
            else:
                if inner == 0:
                    return fit, trace, False
                break
            step, change, new_solved = length * direction, gradient - new_gradient, hessian.solve(new_gradient)
            if step @ change > 0:
                history.append((step, change, solved - new_solved, step @ change))
            fit, value, gradient, solved = trial, new_value, new_gradient, new_solved
            trace.append(value)
        del hessian  # it is the largest thing in memory, and the next is made before this name is rebound
    return fit, trace, False
