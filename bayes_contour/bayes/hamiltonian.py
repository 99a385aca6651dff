"""Hamiltonian Monte Carlo for a density that is nearly a standard normal in thousands of dimensions.

The normal's own motion is a rotation, which is followed exactly, and only the rest of the gradient kicks (Shahbaba and
others 2014). Such a density has no need of NUTS's search for a U-turn. A third of a turn gives a new draw of means and
of tails alike, and going to its end takes under half the gradients that NUTS does for the same effective draws.
"""

from collections.abc import Callable
from functools import cache
from threading import Event
from typing import NamedTuple

import numpy as np
import xarray as xr

from bayes_contour import parallel, progress
from bayes_contour.arrays import Floats
from bayes_contour.bayes.nuts import Sampling

TURNS = 1.7, 2.7  # radians. Half a turn would leave every distance from the centre as it was
LONGEST_STEP = 0.7  # a longer one diverges where the density is locally steeper
MOST_STEPS = 256
END_STEP = 0.618  # over the inner ones, as among four of Lobatto's nodes
DIVERGENT = 1000.0  # an error of the energy, as in Stan
WINDOWS = 0.1, 0.3, 0.7  # shares of the tuning, between which the normal is fitted
MOST_STRETCH = 4.0  # of an axis, by one window

type LogDensity = Callable[[Floats], tuple[float, Floats]]


class _Point(NamedTuple):
    vector: Floats
    value: float
    gradient: Floats


class _Normal(NamedTuple):
    centre: Floats
    sd: Floats


class _Statistics(NamedTuple):
    """Of a draw, under the names that ArviZ reads."""

    lp: float
    energy: float
    acceptance_rate: float
    step_size: float
    n_steps: int
    diverging: bool
    reached_max_treedepth: bool


@cache
def _schedule(count: int) -> tuple[Floats, Floats]:
    """At least three steps, and the kicks before, between and after them, as shares of the turn.

    The kicks are a quadrature of the gradient along the way, whose error is most of the energy's. The leapfrog's is
    the trapezoid rule. With shorter steps at the ends it can be exact for cubics, and four steps then do for six.
    """
    steps = np.r_[END_STEP, np.ones(count - 2), END_STEP]
    steps /= steps.sum()
    squares = (np.append(0, steps.cumsum()) - 0.5) ** 2
    inner = np.full(count - 3, steps[1])
    wanted = np.array([1 - inner.sum(), 1 / 12 - inner @ squares[2:-2]])
    ends = np.linalg.solve([np.ones(2), squares[:2]], wanted / 2)
    return steps, np.r_[ends, inner, ends[::-1]]


def _trajectory(
    log_density: LogDensity, start: _Point, normal: _Normal, longest: float, rng: np.random.Generator
) -> tuple[list[_Point], _Statistics]:
    """The points that it passed, if it is accepted."""
    turn = rng.uniform(*TURNS)
    count = min(int(np.ceil(turn / longest + 2 - 2 * END_STEP)), MOST_STEPS)
    steps, kicks = _schedule(count)
    turn = min(turn, longest / steps[1])
    place = (start.vector - normal.centre) / normal.sd
    speed = rng.normal(size=len(place))
    energy = speed @ speed / 2 - start.value
    speed += turn * kicks[0] * (start.gradient * normal.sd + place)
    path = []
    for step, kick in zip(turn * steps, turn * kicks[1:], strict=True):
        place, speed = np.cos(step) * place + np.sin(step) * speed, np.cos(step) * speed - np.sin(step) * place
        vector = normal.centre + normal.sd * place
        path.append(_Point(vector, *log_density(vector)))
        speed += kick * (path[-1].gradient * normal.sd + place)
        error = speed @ speed / 2 - path[-1].value - energy
        if diverging := not -np.inf < error < DIVERGENT:
            break
    chance = 0.0 if diverging else np.exp(-max(error, 0))
    accepted = rng.random() < chance
    lp, energy = (path[-1].value, energy + error) if accepted else (start.value, energy)
    found = _Statistics(lp, float(energy), chance, turn * steps[1], len(path), diverging, count == MOST_STEPS)
    return path * int(accepted), found


def _fitted(points: list[_Point], before: _Normal) -> _Normal:
    """The normal whose gradient is nearest to the points' own, axis by axis. For a normal, any two points give it."""
    if len(points) < 10:
        return before
    vectors, _, gradients = map(np.array, zip(*points, strict=True))
    sd = np.sqrt(vectors.std(axis=0) / gradients.std(axis=0))
    sd = sd.clip(before.sd / MOST_STRETCH, before.sd * MOST_STRETCH)
    return _Normal(vectors.mean(axis=0) + sd**2 * gradients.mean(axis=0), sd)


def _first(log_density: LogDensity, size: int, rng: np.random.Generator) -> _Point:
    """Half of a draw from the standard normal, or less until the density is finite.

    From a whole draw the gradient can be so steep that the first kicks throw a logit out to where it sticks.
    """
    vector = rng.normal(size=size)
    for share in 0.5, 0.1, 0:
        point = _Point(share * vector, *log_density(share * vector))
        if np.isfinite(point.value + point.gradient.sum()):
            break
    return point


def _chain(
    log_density: LogDensity, size: int, run: Sampling, seed: int, advance: Callable[[], None], stop: Event
) -> tuple[list[Floats], list[_Statistics]]:
    rng = np.random.default_rng(seed)
    normal = _Normal(np.zeros(size), np.ones(size))
    ends = [round(share * run.tune) for share in WINDOWS]
    longest = LONGEST_STEP / 2
    window: list[_Point] = []
    steps: list[float] = []  # since the normal last changed
    vectors = []
    statistics = []
    with np.errstate(all="ignore"):  # a step may overshoot
        point = _first(log_density, size, rng)
        for number in range(run.tune + run.draws):
            if stop.is_set():
                break
            path, found = _trajectory(log_density, point, normal, longest, rng)
            point = path[-1] if path else point
            advance()
            if number >= run.tune:
                vectors.append(point.vector)
                statistics.append(found)
                continue
            longest *= np.exp((found.acceptance_rate - run.target_accept) / (len(steps) + 2) ** 0.6)
            longest = min(longest, LONGEST_STEP)
            steps.append(longest)
            window += path * (ends[0] <= number < ends[-1])
            if number + 1 in ends[1:]:
                normal = _fitted(window, normal)
                window = []
                steps = []
            if number + 1 == run.tune:
                longest = float(np.mean(steps[len(steps) // 3 :]))
    return vectors, statistics


def sample(log_density: LogDensity, size: int, run: Sampling) -> tuple[Floats, xr.Dataset]:
    """(chain, draw, size) vectors, and the sampler's statistics."""
    stop = Event()

    def chain(seed: int) -> tuple[list[Floats], list[_Statistics]]:
        return _chain(log_density, size, run, seed, advance, stop)

    seeds = [(seed,) for seed in run.rng.integers(2**63, size=run.chains)]
    with parallel.single_threaded_blas(), progress.step("Chains", run.chains * (run.tune + run.draws)) as advance:
        vectors, statistics = zip(*parallel.in_threads(chain, seeds, run.n_jobs, stop), strict=True)
    columns = {
        name: (("chain", "draw"), [[getattr(draw, name) for draw in own] for own in statistics])
        for name in _Statistics._fields
    }
    return np.array(vectors), xr.Dataset(columns, {"chain": np.arange(run.chains), "draw": np.arange(run.draws)})
