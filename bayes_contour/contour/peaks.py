"""The peak of a costly function of a noise's few logs and logits, by Newton's method and finite differences."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats

LIMIT = 18.0  # of a log or a logit, which keeps a perfect fit's filter within double precision
LONGEST_STEP = 2.0
STENCIL = 0.01
NUDGE = 1e-4
NEAR = 6.0  # sds, within which an earlier curvature is tried first
MOST_OF_THE_WAY = 0.97  # to a bound, in one step

type Height = Callable[[Floats], float]


class Peak(NamedTuple):
    mode: Floats
    root: Floats  # of the covariance about it


def _finite(values: Floats) -> Floats:
    return np.nan_to_num(values, posinf=0, neginf=0)


def _curved(function: Height, vector: Floats, value: float) -> tuple[Floats, Floats]:
    """The gradient, and the root of the inverse curvature."""
    units = STENCIL * np.eye(len(vector))
    up = np.array([function(vector + unit) for unit in units])
    down = np.array([function(vector - unit) for unit in units])
    hessian = np.diag(up + down - 2 * value)
    for a, b in combinations(range(len(vector)), 2):
        hessian[a, b] = hessian[b, a] = function(vector + units[a] + units[b]) - up[a] - up[b] + value
    curvatures, axes = np.linalg.eigh(_finite(hessian) / STENCIL**2)
    return _finite(up - down) / (2 * STENCIL), axes / np.sqrt(np.maximum(abs(curvatures), 0.05)) @ axes.T


def _towards_bounds(vector: Floats, step: Floats) -> Floats:
    """The step as a share of the way to a bound, for logits that head for one. On the logit it would creep there."""
    outward = (step * np.sign(vector) > 0.5) & (abs(vector) > 1) & (np.arange(len(vector)) > 0)
    longer = -np.log1p(-np.minimum(abs(step), MOST_OF_THE_WAY))
    return np.where(outward, np.sign(step) * longer, step)


def maximise(function: Height, vector: Floats, steps: int, root: Floats | None = None) -> Peak:
    """The first of the vector is a log. An earlier `root` can show, for a third of the work, that this is the peak."""
    value = function(vector)
    is_near = root is not None
    for _ in range(steps):
        if is_near and root is not None:
            nudged = np.array([function(vector + unit) for unit in NUDGE * np.eye(len(vector))])
            white = root @ _finite(nudged - value) / NUDGE
            if white @ white < 1 and abs(root @ white).max() < 1:
                return Peak((vector + root @ white).clip(-LIMIT, LIMIT), root)
        gradient, root = _curved(function, vector, value)
        white = root @ gradient
        step = root @ white
        step /= max(abs(step).max() / LONGEST_STEP, 1)
        longer = _towards_bounds(vector, step)
        for move in [longer] * bool((longer != step).any()) + [step, 0.3 * step, 0.1 * step, 0.01 * step]:
            trial = (vector + move).clip(-LIMIT, LIMIT)
            if (tried := function(trial)) > value + (move is longer) * white @ white / 3:
                vector = trial
                value = tried
                break
        else:
            break
        if white @ white < 1:  # the step began within a standard deviation of the top
            break
        is_near = bool(white @ white < NEAR**2)
    assert root is not None
    return Peak(vector, root)
