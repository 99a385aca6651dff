"""The best monotone match of two curves, by dynamic programming."""

from math import gcd

import numpy as np
from numpy.typing import NDArray

from bayes_contour.arrays import Flags, Floats, Indices, Points
from bayes_contour.compiling import kernel

LONGEST_STEP = 5  # so one curve may run up to five times as fast as the other
OFF_PIN = 100.0  # far above the cost of any two segments, and low enough for single precision


def _moves() -> tuple[Indices, Indices, NDArray[np.float32]]:
    """Each move as (rows, columns), with the cells that it crosses and its weight on each."""
    sizes = range(1, LONGEST_STEP + 1)
    moves = [(rows, columns) for rows in sizes for columns in sizes if gcd(rows, columns) == 1]
    cells = np.zeros((len(moves), 2 * LONGEST_STEP, 2), dtype=np.intp)
    weights = np.zeros((len(moves), 2 * LONGEST_STEP), dtype=np.float32)
    for m, (rows, columns) in enumerate(moves):
        ticks = np.arange(rows * columns)
        crossed, counts = np.unique(np.c_[ticks // columns, ticks // rows], axis=0, return_counts=True)
        cells[m, : len(counts)], weights[m, : len(counts)] = crossed, counts / len(ticks) ** 0.5
    return np.array(moves, dtype=np.intp), cells, weights


MOVES, CELLS, WEIGHTS = _moves()
N_MOVES = len(MOVES)


@kernel(fastmath=True)
def best_path(template: Floats, outline: Floats, pins: Flags, band: int, free_ends: bool) -> tuple:
    """Match the segments of an outline to a template's, within `band` segments of the diagonal.

    `template` is (features, rows) and `outline` (features, rows + 2 band), so that column `band + i` lies on
    the diagonal in row i. A move over a rows and b columns costs sqrt(a b) times its mean squared difference
    of features, plus (sqrt(a) - sqrt(b))². With unit tangents for features, that is the squared distance
    between square-root velocities. The path keeps to the diagonal in the rows that `pins` marks.

    Returns the path's offset from the diagonal, and the cost so far, at each of the rows + 1 nodes.
    """
    rows, width, pad = template.shape[1], 2 * band + 1, LONGEST_STEP
    cost = np.full((rows, width + 2 * pad), 1e6, dtype=np.float32)
    for i in range(rows):
        line = cost[i, pad : pad + width]
        for k in range(width):
            line[k] = OFF_PIN if pins[i] and k != band else 0
        for f in range(template.shape[0]):
            ahead, here = outline[f, i : i + width], template[f, i]
            for k in range(width):
                line[k] += (ahead[k] - here) * (ahead[k] - here)

    total = np.full((rows + 1, width + 2 * pad), 1e9, dtype=np.float32)
    for k in range(width):
        if free_ends or k == band:
            total[0, pad + k] = 0
    chosen = np.zeros((rows + 1, width), dtype=np.int32)
    trials = np.full((N_MOVES, width), 1e9, dtype=np.float32)
    flat, steps = cost.ravel(), np.empty(WEIGHTS.shape, np.intp)
    for m in range(N_MOVES):
        for c in range(steps.shape[1]):
            steps[m, c] = CELLS[m, c, 0] * (cost.shape[1] - 1) + CELLS[m, c, 1]
    for i in range(1, rows + 1):
        best, choice = total[i, pad : pad + width], chosen[i]
        for m in range(N_MOVES):
            a, b = MOVES[m, 0], MOVES[m, 1]
            if a > i:
                break
            first, trial = pad + a - b, trials[m]
            before, stretch = total[i - a, first : first + width], np.float32((a**0.5 - b**0.5) ** 2)
            for k in range(width):
                trial[k] = before[k] + stretch
            for c in range(0, a + b - 1, 4):  # four cells at a time, since starting a loop costs more than running it
                at = (i - a) * cost.shape[1] + first
                p, q, r, s = at + steps[m, c], at + steps[m, c + 1], at + steps[m, c + 2], at + steps[m, c + 3]
                u, v, w, x = WEIGHTS[m, c], WEIGHTS[m, c + 1], WEIGHTS[m, c + 2], WEIGHTS[m, c + 3]
                for k in range(width):
                    near = u * flat[np.uint64(p + k)] + v * flat[np.uint64(q + k)]
                    trial[k] += near + w * flat[np.uint64(r + k)] + x * flat[np.uint64(s + k)]
        for k in range(width):  # all moves at once: a store that depends on a comparison is very slow
            least, which = np.float32(1e9), np.int32(0)
            for m in range(N_MOVES):
                which, least = np.int32(m) if trials[m, k] < least else which, min(trials[m, k], least)
            best[k], choice[k] = least, which

    end = band
    for k in range(width):
        if free_ends and total[rows, pad + k] < total[rows, pad + end]:
            end = k
    offsets, so_far = np.empty(rows + 1), np.empty(rows + 1)
    i = rows
    while i > 0:
        a, b = MOVES[chosen[i, end], 0], MOVES[chosen[i, end], 1]
        gain = total[i, pad + end] - total[i - a, pad + end + a - b]
        for s in range(a + 1):
            offsets[i - s] = end - band + (a - b) * s / a
            so_far[i - s] = total[i, pad + end] - gain * s / a
        i, end = i - a, end + a - b
    return offsets, so_far


@kernel(fastmath=False)
def match(
    template: Points, outlines: Points, shifts: Indices, turns: Points, pins: Flags, band: int, closed: bool
) -> tuple:
    """Match complex (features, segments) arrays to a template, each from a guess at its start and rotation.

    A closed outline is unrolled past both ends, which are left free, so that its start has no special role.
    Returns, for each, the mean cost of a segment, the outline's place (in segments) at each of the template's
    nodes, and the best rotation given that match. It takes many at once so that the GIL is free for long.
    """
    total, features, count = outlines.shape
    extra = count // 4 if closed else 0
    costs, places, best_turns = np.empty(total), np.empty((total, count + 1)), np.empty_like(turns)
    rows = np.empty((2 * features, count + 2 * extra), dtype=np.float32)
    columns = np.empty((2 * features, count + 2 * extra + 2 * band), dtype=np.float32)
    held = np.empty(rows.shape[1], dtype=np.bool_)
    for f in range(features):
        for i in range(rows.shape[1]):
            value = template[f, (i - extra) % count]
            rows[2 * f, i], rows[2 * f + 1, i] = value.real, value.imag
    for n in range(total):
        for f in range(features):
            for i in range(columns.shape[1]):
                value = turns[n] * outlines[n, f, (i - extra - band + shifts[n]) % count]
                columns[2 * f, i], columns[2 * f + 1, i] = value.real, value.imag
        for i in range(len(held)):
            held[i] = pins[n, (i - extra) % count]
        offsets, so_far = best_path(rows, columns, held, band, closed)

        gap = offsets[extra + count] - offsets[extra]  # not zero if the path fails to meet itself
        for i in range(count + 1):
            places[n, i] = i + shifts[n] + offsets[extra + i] - gap * (i / count - 0.5)
        overlap = 0j
        for i in range(count):
            j = int(np.floor((places[n, i] + places[n, i + 1]) / 2)) % count
            weight = np.sqrt(abs(places[n, i + 1] - places[n, i]))
            for f in range(features):
                overlap += template[f, i] * outlines[n, f, j].conjugate() * weight
        costs[n] = (so_far[extra + count] - so_far[extra] + abs(gap)) / count
        best_turns[n] = overlap / abs(overlap) if abs(overlap) > 0 else turns[n]
    return costs, places, best_turns
