"""The default optimiser: L-BFGS on all parameters but the noise, preconditioned by Gauss-Newton.

ECM crawls along the ridges where curves, scores and warps trade off against each other. The preconditioner
straightens them: it eliminates each specimen's own parameters exactly, and treats what is left of the curves'
Hessian, a sum of E[γγ'] ⊗ Ω'Ω over specimens, as the Kronecker product of the two averages. Each part has a
block of its own there, so that the work grows as the number of parts.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg.blas import daxpy, ddot

from bayes_contour import parallel
from bayes_contour.arrays import Floats, Indices, batches
from bayes_contour.contour.fit.own_parameters import levenberg_marquardt, own_curvature
from bayes_contour.contour.fit.turning import turns
from bayes_contour.contour.model.likelihood import curve_prior, grams, terms
from bayes_contour.contour.model.linearised import Linearised
from bayes_contour.contour.model.observed import Observed
from bayes_contour.contour.model.structure import Fit, Model

# Specimens in a task. Threads gain nothing on tasks much under 10 ms, which they spend handing over the GIL.
GRADIENT_BATCH = 128
CURVATURE_BATCH = 64
SOLVED_BLOCKS = 8  # of those batches, in a task of the preconditioner
FLOOR = 1e-4
MEMORY = 16
SHRINK = 0.3  # of a step that fails; the next starts one such factor longer than the last that worked
MOST_SHRINKS = 25
REFRESH = 32  # iterations between new preconditioners
TOLERANCE = 1e-5  # gain still promised, per specimen, at convergence


class Optimised(NamedTuple):
    fit: Fit
    trace: list[float]  # the objective after each iteration
    converged: bool


class Height(NamedTuple):
    """`likelihood.objective`, and its gradient by the packed parameters."""

    value: float
    gradient: Floats


def pack(fit: Fit) -> Floats:
    return np.concatenate([fit.curves, fit.own], axis=None)


def unpack(vector: Floats, like: Fit) -> Fit:
    size = like.curves.size
    return replace(like, curves=vector[:size].reshape(like.curves.shape), own=vector[size:].reshape(like.own.shape))


def _over_batches[T](
    function: Callable[[Model, Observed, Fit], T],
    model: Model,
    observed: Observed,
    fit: Fit,
    size: int,
    n_jobs: int | None,
) -> list[T]:
    if len(observed) <= size:
        return [function(model, observed, fit)]
    tasks = [(model, observed.take(batch), fit.take(batch)) for batch in batches(len(observed), size)]
    return parallel.run(function, tasks, n_jobs if len(observed) > 3 * GRADIENT_BATCH else 1)


def value_and_gradient(model: Model, observed: Observed, fit: Fit, n_jobs: int | None) -> Height:
    pieces = _over_batches(terms, model, observed, fit, GRADIENT_BATCH, n_jobs)
    prior = curve_prior(model, fit)
    turning = turns(model, fit.curves)
    value = np.concatenate([piece.value for piece in pieces]).sum() + prior.value - turning.penalty
    d_curves = sum((piece.d_curves for piece in pieces), prior.gradient - turning.gradient)
    return Height(float(value), np.concatenate([d_curves, *(piece.d_own for piece in pieces)], axis=None))


class _Eliminated(NamedTuple):
    """A batch of specimens' own blocks of the Gauss-Newton Hessian. C counts the features and the own parameters."""

    features: Floats  # (N, U), E[γ]
    inverse: Floats  # (N, own, own)
    following: Floats  # (N, own, C): how far the own parameters follow a pull on each of those
    pulls: list[np.ndarray]  # (N, its C, K D): how a change in each part's curve pulls on those that it depends on
    places: list[Indices]  # of those among all


class _Sums(NamedTuple):
    """Over specimens."""

    moments: Floats  # E[γγ']
    covariance: Floats  # Cov[γ]
    held: list[Floats]  # (K D, K D): the information on each part's curve, with the scores and own parameters held
    taken: list[Floats]  # and what those take of it by following


def _eliminate(model: Model, observed: Observed, fit: Fit) -> tuple[_Eliminated, _Sums]:
    summed = grams(model, observed, fit)
    moments = model.latent.integrate(summed).moments
    covariance = model.latent.covariance(summed, moments)
    linear = Linearised(model, observed, fit, moments[:, 0])
    hessian, response = own_curvature(model, observed, linear, covariance)
    inverse = np.linalg.inv(hessian + (1e-9 * hessian + 1e-6) * np.eye(hessian.shape[-1]))
    following = np.concatenate([inverse @ response.mT, inverse], axis=2)
    uncertain = np.concatenate([response @ following, following], axis=1)
    n_features = covariance.shape[1]
    uncertain[:, :n_features, :n_features] += covariance

    held = [np.kron(gram, np.eye(model.n_axes)).astype(float, copy=False) for gram in linear.design_grams()]
    pulls = [block.reshape(len(observed), -1, block.shape[-1]).mT for block in linear.designs_by_jacobians()]
    places = linear.places
    del linear  # its arrays are the largest, and what follows can have their memory
    taken = []
    for pull, own in zip(pulls, places, strict=True):
        moved = uncertain[:, own[:, None], own] @ pull
        taken.append(pull.reshape(-1, pull.shape[2]).T @ moved.reshape(-1, pull.shape[2]))
    sums = _Sums(moments.sum(axis=0), covariance.sum(axis=0), held, taken)
    single = [np.ascontiguousarray(pull, np.float32) for pull in pulls]
    return _Eliminated(moments[:, 0], inverse, following, single, places), sums


def _by_part(matrices: list[Floats], values: Floats) -> Floats:
    """A block-diagonal matrix times (..., K D, U)."""
    pieces = np.split(values, np.cumsum([len(matrix) for matrix in matrices])[:-1], axis=-2)
    return np.concatenate([matrix @ piece for matrix, piece in zip(matrices, pieces, strict=True)], axis=-2)


@dataclass(frozen=True)
class Preconditioner:
    """An approximate Hessian of minus the objective, factored. The curves' block is diagonal in `left`, `right`."""

    blocks: list[_Eliminated]
    left: list[Floats]  # (K D, K D), for each part
    right: Floats  # (U, U)
    ratios: Floats  # (K D, U) for all the parts, of the data's information to the prior's
    stiff: Floats  # (·, K D U): what `turning` takes from the inverse in that basis, as a sum of outer products
    n_jobs: int | None

    def solve(self, gradient: Floats) -> Floats:
        d_curves = gradient[: self.ratios.size].reshape(self.ratios.shape).copy()
        d_own = gradient[self.ratios.size :].reshape(-1, self.blocks[0].inverse.shape[1])
        pieces = list(zip(self.blocks, batches(len(d_own), CURVATURE_BATCH), strict=True))
        parts = list(starmap(slice, pairwise(accumulate(map(len, self.left), initial=0))))

        def over_blocks(work: Callable[[_Eliminated, Floats], Floats]) -> list[Floats]:
            def of_some(chosen: slice) -> list[Floats]:
                return [work(block, d_own[batch]) for block, batch in pieces[chosen]]

            tasks = [(chosen,) for chosen in batches(len(pieces), SOLVED_BLOCKS)]
            return [one for some in parallel.in_threads(of_some, tasks, self.n_jobs) for one in some]

        def taken(block: _Eliminated, d_own: Floats) -> Floats:
            moved = (d_own[:, None] @ block.following).astype(np.float32)
            each = zip(block.pulls, block.places, strict=True)
            return np.vstack([(moved.take(places, axis=2) @ pull)[:, 0].T @ block.features for pull, places in each])

        def own_steps(block: _Eliminated, d_own: Floats) -> Floats:
            change = (block.features @ curves.T).astype(np.float32)
            pulled = np.zeros((len(change), block.following.shape[2], 1))
            for rows, pull, places in zip(parts, block.pulls, block.places, strict=True):
                pulled[:, places] += pull @ change[:, rows, None]
            return block.inverse @ d_own[..., None] - block.following @ pulled

        for one in over_blocks(taken):
            d_curves -= one
        slope = _by_part([left.T for left in self.left], d_curves @ self.right)
        step = slope / (1 + self.ratios) - (self.stiff @ slope.ravel() @ self.stiff).reshape(slope.shape)
        curves = _by_part(self.left, step) @ self.right.T
        return np.concatenate([curves, *over_blocks(own_steps)], axis=None)


def preconditioner(model: Model, observed: Observed, fit: Fit, n_jobs: int | None) -> Preconditioner:
    blocks, pieces = zip(*_over_batches(_eliminate, model, observed, fit, CURVATURE_BATCH, n_jobs), strict=True)
    moments = sum(piece.moments for piece in pieces)
    by_feature, right = linalg.eigh(moments, np.diag(model.curve_sd**-2))
    # A specimen can follow its mean curve, but not the spread that its uncertain scores give it. The small floor
    # keeps steps short along what only the weak prior settles, such as moving everything together.
    spread = np.einsum("ui,uv,vi->i", right, sum(piece.covariance for piece in pieces) + FLOOR * moments, right)
    lefts = []
    ratios = []
    for k, part in enumerate(model.parts):
        held = sum(piece.held[k] for piece in pieces) / len(observed)
        taken = sum(piece.taken[k] for piece in pieces) / len(observed)
        by_time, left = linalg.eigh(held - taken, np.kron(part.penalty, np.eye(model.n_axes)))
        lefts.append(left)
        ratios.append(np.outer(by_time, by_feature) + np.outer((left * (held @ left)).sum(axis=0), spread))
    every = np.maximum(np.vstack(ratios), 0)
    slopes = turns(model, fit.curves).slopes.reshape(-1, *every.shape)
    slopes = _by_part([left.T for left in lefts], slopes @ right).reshape(-1, every.size)
    pulled = slopes / (1 + every.ravel())
    root = np.linalg.cholesky(np.eye(len(slopes)) + pulled @ slopes.T)  # Woodbury's identity
    return Preconditioner(list(blocks), lefts, right, every, np.linalg.solve(root, pulled), n_jobs)


class _Secant(NamedTuple):
    """A past step, the fall in the gradient over it, that fall preconditioned, and the product of the first two."""

    step: Floats
    change: Floats
    solved_change: Floats
    product: float


def _direction(gradient: Floats, solved: Floats, history: deque[_Secant]) -> Floats:
    """L-BFGS's two loops, for ascent. `solved` is the gradient, preconditioned."""
    left = gradient.copy()
    direction = solved.copy()
    weights = []
    for past in reversed(history):
        weights.append(ddot(past.step, left) / past.product)
        left = daxpy(past.change, left, a=-weights[-1])
        direction = daxpy(past.solved_change, direction, a=-weights[-1])
    if history:  # Gauss-Newton overshoots in the curved valleys, by about as much as it did last time
        direction *= history[-1].product / (history[-1].change @ history[-1].solved_change)
    for past, weight in zip(history, reversed(weights), strict=True):
        direction = daxpy(past.step, direction, a=weight - ddot(past.change, direction) / past.product)
    return direction


def _own_step(model: Model, observed: Observed, fit: Fit) -> Floats:
    return levenberg_marquardt(model, observed, fit, 6, 0.1).own


def own_step(model: Model, observed: Observed, fit: Fit, n_jobs: int | None) -> Fit:
    """The default's warp and pose step: each specimen moves on its own, with its scores integrated out."""
    return replace(fit, own=np.vstack(_over_batches(_own_step, model, observed, fit, CURVATURE_BATCH, n_jobs)))


def run(
    model: Model, observed: Observed, fit: Fit, iterations: int, n_jobs: int | None, tolerance: float = TOLERANCE
) -> Optimised:
    """From anywhere. The objective never falls."""
    return polish(model, observed, own_step(model, observed, fit, n_jobs), iterations, n_jobs, tolerance)


def polish(
    model: Model, observed: Observed, fit: Fit, iterations: int, n_jobs: int | None, tolerance: float = TOLERANCE
) -> Optimised:
    """From a fit whose own parameters suit its curves."""
    trace: list[float] = []
    limit = tolerance * len(observed) * len(model.parts)
    while len(trace) < iterations:
        if trace:
            fit = own_step(model, observed, fit, n_jobs)
        here = value_and_gradient(model, observed, fit, n_jobs)
        trace.append(here.value)
        hessian = preconditioner(model, observed, fit, n_jobs)
        solved = hessian.solve(here.gradient)
        history = deque[_Secant](maxlen=MEMORY)
        length = 1.0
        for inner in range(min(REFRESH, iterations - len(trace) + 1)):
            direction = _direction(here.gradient, solved, history)
            slope = here.gradient @ direction
            if slope / 2 < limit and here.gradient @ solved / 2 < limit:
                return Optimised(fit, trace, True)
            if len(trace) == iterations:
                break

            start = pack(fit)
            length = min(1.0, length / SHRINK)
            for _ in range(MOST_SHRINKS):
                trial = unpack(start + length * direction, fit)
                there = value_and_gradient(model, observed, trial, n_jobs)
                if there.value > here.value + 1e-4 * length * abs(slope):
                    break
                length *= SHRINK
            else:
                if inner == 0:
                    return Optimised(fit, trace, False)
                break

            step = length * direction
            change = here.gradient - there.gradient
            solved_there = hessian.solve(there.gradient)
            if step @ change > 0:
                history.append(_Secant(step, change, solved - solved_there, float(step @ change)))
            fit = trial
            here = there
            solved = solved_there
            trace.append(here.value)
        del hessian  # it is the largest thing in memory, and the next is made before this name is rebound
    return Optimised(fit, trace, False)
