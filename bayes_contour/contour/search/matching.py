"""The best monotone match of two curves, by dynamic programming."""

from math import gcd

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bayes_contour.arrays import Flags, Floats, Indices, Points
from bayes_contour.compiling import kernel

LONGEST_STEP = 5  # so one curve may run up to five times as fast as the other
MOST_CELLS = 2 * LONGEST_STEP - 2  # that a move crosses
OFF_PIN = 100.0  # far above the cost of any two segments, and low enough for single precision
UNTRIED = np.float32(1e9)
CORRIDOR = 32  # places that are tried about an earlier match: a whole number of any processor's vectors
EDGE = 2  # of those, in which a path shows that it wants more room


def _moves() -> tuple[Indices, Indices, NDArray[np.float32]]:
    """Each move as (rows, columns), with the cells that it crosses and its weight on each."""
    sizes = range(1, LONGEST_STEP + 1)
    moves = [(rows, columns) for rows in sizes for columns in sizes if gcd(rows, columns) == 1]
    moves.sort(key=lambda move: abs(move[0] ** 0.5 - move[1] ** 0.5))  # the likeliest first, for the way back
    cells = np.zeros((len(moves), MOST_CELLS, 2), dtype=np.intp)
    weights = np.zeros((len(moves), MOST_CELLS), dtype=np.float32)
    for m, (rows, columns) in enumerate(moves):
        ticks = np.arange(rows * columns)
        crossed, counts = np.unique(np.c_[ticks // columns, ticks // rows], axis=0, return_counts=True)
        cells[m, : len(counts)] = crossed
        weights[m, : len(counts)] = counts / len(ticks) ** 0.5
    return np.array(moves, dtype=np.intp), cells, weights


MOVES, CELLS, WEIGHTS = _moves()
STRETCHES = (np.diff(np.sqrt(MOVES))[:, 0] ** 2).astype(np.float32)
N_MOVES = len(MOVES)


@kernel(fastmath=True, inline=True)
def _by_move(m: int, cost: Floats, total: Floats, node: int, stride: int) -> float:
    """The cost so far at a node of the flattened tables, for a path that arrives by move `m`."""
    a = MOVES[m, 0]
    b = MOVES[m, 1]
    start = node - a * stride + a - b
    so_far = total[np.uint64(start)] + STRETCHES[m]
    for c in range(MOST_CELLS):
        so_far += WEIGHTS[m, c] * cost[np.uint64(start + CELLS[m, c, 0] * (stride - 1) + CELLS[m, c, 1])]
    return so_far


@kernel(fastmath=True, inline=True)
def _by_four(m: int, cost: Floats, total: Floats, node: int, stride: int) -> float:
    first = min(_by_move(m, cost, total, node, stride), _by_move(m + 1, cost, total, node, stride))
    last = _by_move(min(m + 3, N_MOVES - 1), cost, total, node, stride)
    return min(first, min(_by_move(m + 2, cost, total, node, stride), last))


@kernel(fastmath=True, inline=True)
def _by_best_move(cost: Floats, total: Floats, node: int, stride: int) -> float:
    """The 19 moves are written out, as a loop over them would keep a row's nodes from being done several at once."""
    m = np.intp(0)  # each literal number would be compiled for apart
    least = min(_by_four(m, cost, total, node, stride), _by_four(m + 4, cost, total, node, stride))
    least = min(least, min(_by_four(m + 8, cost, total, node, stride), _by_four(m + 12, cost, total, node, stride)))
    return min(least, _by_four(m + 16, cost, total, node, stride))


@kernel(fastmath=True)
def best_paths(template: Floats, outlines: Floats, pins: Flags, lows: Indices, width: int, free_ends: bool) -> tuple:
    """Match the segments of each outline to a template's, within a band about the diagonal.

    `template` is (features, rows) and an outline (features, rows + 2 band), so that column `band + i` lies on
    the diagonal in row i. Features come in pairs. A move over a rows and b columns costs sqrt(a b) times its mean
    squared difference of features, plus (sqrt(a) - sqrt(b))². With unit tangents for features, that is the squared
    distance between square-root velocities. The path keeps to the diagonal in the rows that `pins` marks.
    At each of the rows + 1 nodes, only `width` places of the band are tried, from its `lows`.

    Returns each path's offset from the diagonal, and the cost so far, at each node.
    """
    rows = template.shape[1]
    band = (outlines.shape[2] - rows) // 2
    pad = LONGEST_STEP
    stride = 2 * band + 1 + 2 * pad
    origin = pad * stride + pad
    cost = np.empty((pad + rows + 1) * stride, np.float32)
    total = np.empty(len(cost), np.float32)
    for node in range(len(cost)):
        cost[node] = total[node] = UNTRIED
    line = np.empty(width, np.float32)
    offsets = np.empty(lows.shape)
    so_far = np.empty(lows.shape)
    for n in range(len(outlines)):
        for k in range(lows[n, 0], lows[n, 0] + width):
            total[origin + k] = 0 if free_ends or k == band else UNTRIED
        for i in range(rows):
            low = lows[n, i]
            off_pin = np.float32(OFF_PIN * pins[n, i])
            for k in range(width):
                line[k] = off_pin
            if 0 <= band - low < width:
                line[band - low] = 0
            for f in range(0, len(template), 2):
                x = template[f, i]
                y = template[f + 1, i]
                for k in range(width):
                    across = outlines[n, f, np.uint64(i + low + k)] - x
                    up = outlines[n, f + 1, np.uint64(i + low + k)] - y
                    line[k] += across * across + up * up
            first = origin + i * stride + low
            for k in range(width):
                cost[np.uint64(first + k)] = line[k]
            first += stride + lows[n, i + 1] - low
            for k in range(width):
                line[k] = _by_best_move(cost, total, first + k, stride)
            for k in range(width):
                total[np.uint64(first + k)] = line[k]

        end = band
        first = origin + rows * stride
        for k in range(lows[n, rows], lows[n, rows] + width):
            if free_ends and total[first + k] < total[first + end]:
                end = k
        i = rows
        while i > 0:
            node = origin + i * stride + end
            least = np.inf
            which = 0
            for m in range(N_MOVES):
                trial = _by_move(m, cost, total, node, stride)
                if trial < least:
                    least = trial
                    which = m
                if trial <= total[node]:
                    break
            a = MOVES[which, 0]
            b = MOVES[which, 1]
            gain = total[node] - total[node - a * stride + a - b]
            for s in range(min(a, i) + 1):
                offsets[n, i - s] = end - band + (a - b) * s / a
                so_far[n, i - s] = total[node] - gain * s / a
            i = i - a
            end = end + a - b

        for i in range(rows + 1):
            first = origin + i * stride + lows[n, i]
            for k in range(width):
                cost[np.uint64(first + k)] = total[np.uint64(first + k)] = UNTRIED
    return offsets, so_far


def _unrolled(outlines: Points, turns: Points, firsts: Indices, length: int) -> np.ndarray:
    """(N, 2 features, length): each outline turned, and read round and round from its segment in `firsts`."""
    total, _, count = outlines.shape
    turned = (turns[:, None, None] * outlines).astype(np.complex64)
    rounds = np.tile(np.stack([turned.real, turned.imag], axis=2).reshape(total, -1, count), 2 + length // count)
    return sliding_window_view(rounds, length, axis=2)[np.arange(total), :, firsts % count]


@kernel(fastmath=False)
def _overlaps(template: Points, outlines: Points, places: Floats, out: Points) -> None:
    """Add to `out` each outline's inner product with the template, under its match."""
    count = template.shape[1]
    for n in range(len(outlines)):
        for i in range(count):
            j = int(np.floor((places[n, i] + places[n, i + 1]) / 2)) % count
            weight = np.sqrt(abs(places[n, i + 1] - places[n, i]))
            product = 0j
            for f in range(len(template)):
                product += template[f, i] * outlines[n, f, j].conjugate()
            out[n] += product * weight


def _paths(rows: Floats, columns: Floats, held: Flags, guesses: Floats, closed: bool) -> tuple[Floats, Floats]:
    """Near the `guesses` at their offsets; but over the whole band for a guess of NaN, or a path that wants further."""
    whole = columns.shape[2] - rows.shape[1] + 1
    offsets = np.empty(guesses.shape)
    so_far = np.empty(guesses.shape)
    free = np.isnan(guesses[:, 0]) | (whole < 1.5 * CORRIDOR)
    if len(near := np.flatnonzero(~free)):
        lows = np.rint(guesses[near] + (whole - CORRIDOR) / 2).clip(0, whole - CORRIDOR).astype(np.intp)
        offsets[near], so_far[near] = best_paths(rows, columns[near], held[near], lows, CORRIDOR, closed)
        within = offsets[near] + whole // 2 - lows
        free[near] = ((within < EDGE) | (within >= CORRIDOR - EDGE)).any(axis=1) | (so_far[near, -1] > UNTRIED / 10)
    if free.any():
        lows = np.zeros(guesses[free].shape, np.intp)
        offsets[free], so_far[free] = best_paths(rows, columns[free], held[free], lows, whole, closed)
    return offsets, so_far


def match(
    template: Points,
    outlines: Points,
    shifts: Indices,
    turns: Points,
    pins: Flags,
    band: int,
    closed: bool,
    near: Floats | None = None,
) -> tuple[Floats, Floats, Points]:
    """Match complex (features, segments) arrays to a template, each from a guess at its start and rotation.

    A closed outline is unrolled past both ends, which are left free, so that its start has no special role.
    Returns, for each, the mean cost of a segment, the outline's place (in segments) at each of the template's
    nodes, and the best rotation given that match. `near` are such places from an earlier match, or rows of NaN.
    """
    total, _, count = outlines.shape
    extra = count // 4 if closed else 0
    length = count + 2 * extra
    rows = _unrolled(template[None], np.ones(1, complex), np.array([-extra]), length)[0]
    columns = _unrolled(outlines, turns, shifts - extra - band, length + 2 * band)
    diagonal = np.arange(count + 1) + shifts[:, None]
    unrolling = np.arange(-extra, count + extra + 1) % count
    guesses = np.full((total, length + 1), np.nan) if near is None else (near - diagonal).take(unrolling, axis=1)
    offsets, so_far = _paths(rows, columns, pins.take(unrolling[:-1], axis=1), guesses, closed)

    offsets = offsets[:, extra : extra + count + 1]
    gaps = offsets[:, -1] - offsets[:, 0]  # not zero if a path fails to meet itself
    places = diagonal + offsets - np.outer(gaps, np.arange(count + 1) / count - 0.5)
    overlaps = np.zeros(total, complex)
    _overlaps(template, outlines, places, overlaps)
    costs = (so_far[:, extra + count] - so_far[:, extra] + abs(gaps)) / count
    return costs, places, np.divide(overlaps, abs(overlaps), out=turns.copy(), where=overlaps != 0)
