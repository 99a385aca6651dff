"""R-hat and effective draws of Vehtari and others (2021), for thousands of entries at once.

They are ArviZ's figures. ArviZ takes the entries one at a time, which can take longer than the sampling did.
"""

import numpy as np
from scipy import fft, special

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel

TAILS = (0.055, 0.945)


def _halves(draws: Floats) -> Floats:
    """(chain, draw, ...) as (entry, half of a chain, draw)."""
    flat = np.moveaxis(draws.reshape(*draws.shape[:2], -1), -1, 0)
    half = draws.shape[1] // 2
    return np.ascontiguousarray(np.concatenate([flat[..., :half], flat[..., -half:]], axis=1))


@kernel
def _by_rank(values: Floats, order: Indices, table: Floats) -> Floats:
    """Each row's values as entries of a table by twice their ranks from 0. Ties have their mean rank."""
    found = np.empty(values.shape)
    for row in range(len(values)):
        first = 0
        for last in range(values.shape[1]):
            if last + 1 == values.shape[1] or values[row, order[row, last + 1]] != values[row, order[row, last]]:
                for tied in range(first, last + 1):
                    found[row, order[row, tied]] = table[first + last]
                first = last + 1
    return found


def _normal_scores(halves: Floats) -> Floats:
    values = np.ascontiguousarray(halves.reshape(len(halves), -1), float)
    count = values.shape[1]
    table = special.ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))
    return _by_rank(values, values.argsort(axis=1), table).reshape(halves.shape)


def _r_hat(halves: Floats) -> Floats:
    within = halves.var(axis=2, ddof=1).mean(axis=1)
    between = halves.mean(axis=2).var(axis=1, ddof=1)
    ratio = np.divide(between, within, out=np.where(between > 1e-20, np.inf, 0), where=within > 1e-20)
    return np.sqrt(1 - 1 / halves.shape[2] + ratio)


def _effective(halves: Floats) -> Floats:
    """By Geyer's initial monotone sequence."""
    _, chains, length = halves.shape
    means = halves.mean(axis=2)
    size = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft((halves - means[..., None]).astype(np.float32), size)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), size)[:, :length] / length
    total = covariance[:, :1] + means.var(axis=1, ddof=1)[:, None] + 1e-300
    correlation = 1 - (covariance[:, :1] * length / (length - 1) - covariance) / total
    correlation[:, 0] = 1
    count = max((length - 1) // 2, 1)
    pairs = correlation[:, : 2 * count].reshape(len(halves), count, 2).sum(axis=2)
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    kept[:, -1] = False
    next_lag = correlation[np.arange(len(halves)), 2 * kept.sum(axis=1)]
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1) - 1 + np.maximum(next_lag, 0)
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))


def r_hat_of(draws: Floats) -> Floats:
    """The R-hat of the bulk alone, for each entry of (chain, draw, ...) draws."""
    return _r_hat(_normal_scores(_halves(draws))).reshape(draws.shape[2:])


def mixing(draws: Floats) -> tuple[Floats, Floats]:
    """Of each entry of (chain, draw, ...) draws: R-hat, and the fewer of the bulk's and the tails' effective draws."""
    halves = _halves(draws)
    low, middle, high = np.quantile(np.sort(halves.reshape(len(halves), -1)), [TAILS[0], 0.5, TAILS[1]], axis=1)[
        ..., None, None
    ]
    scores = _normal_scores(halves)
    r_hat = np.maximum(_r_hat(scores), _r_hat(_normal_scores(abs(halves - middle))))
    tails = (_effective((halves <= limit).astype(float)) for limit in (low, high))
    return r_hat, np.array([_effective(scores), *tails]).min(axis=0)
