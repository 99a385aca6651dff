"""Figures of a fitted GMCM, and of a segmentation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FormatStrFormatter, MaxNLocator, NullLocator
from scipy.stats import iqr

from bayes_contour.errors import InputError
from bayes_contour.report.drawing import BLUE, INK, WIDTH, axes, colours, group_legend, shorten, styled

MOST_ROWS = 5000  # drawn in one figure
MOST_COLUMNS = 5


@styled
def pairs(model: Any, ax: Axes | None = None, *, columns: Sequence[str] | None = None) -> Axes:
    """Pairs of columns and their histograms, by cluster. By default the five that part the clusters best."""
    rows, labels = _shown_rows(model)
    chosen = _positions(model, columns) if columns else sorted(telling_columns(model)[:MOST_COLUMNS])
    ax = axes(ax, WIDTH - 0.3)
    ax.set_axis_off()
    tints, side = colours(model.n_components_), 1 / len(chosen)
    for down, i in enumerate(chosen):
        for across, j in enumerate(chosen[: down + 1]):
            panel = ax.inset_axes((across * side, 1 - (down + 1) * side, 0.9 * side, 0.9 * side))
            if i == j:
                parts = [rows[labels == k, j] for k in range(model.n_components_)]
                bins = _even_steps(rows[:, j], 25).tolist()
                panel.hist(parts, bins, stacked=True, color=list(tints[:-1]), histtype="stepfilled", linewidth=0)
                panel.set_yticks([])
                panel.spines["left"].set_visible(False)
            else:
                _dots(panel, rows[:, j], rows[:, i], tints[labels], side)
                _scale(panel.yaxis, rows[:, i], 3)
            _scale(panel.xaxis, rows[:, j], 3)
            panel.tick_params(labelsize=7, labelbottom=i == chosen[-1], labelleft=across == 0, length=2)
            if i == chosen[-1]:
                panel.set_xlabel(shorten(model.columns_[j], int(70 * side)), fontsize=8)
            if across == 0 and down:
                panel.set_ylabel(shorten(model.columns_[i], int(70 * side)), fontsize=8)
    group_legend(ax, range(model.n_components_), "Cluster", inside=True)
    return ax


@styled
def density(model: Any, ax: Axes | None = None, *, columns: Sequence[str] | None = None) -> Axes:
    """The fitted density of two columns on their own scale, as contours that hold 50, 80 and 95% of it."""
    rows, labels = _shown_rows(model)
    chosen = _positions(model, columns) if columns else sorted(telling_columns(model)[:2])
    if len(chosen) != 2:
        raise InputError("A density is drawn for exactly two columns.")

    def log_density(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        table = np.full((x.size, rows.shape[1]), np.nan)  # the model integrates out what is missing
        table[:, chosen] = np.column_stack([x.ravel(), y.ravel()])
        return model.score_samples(table).reshape(x.shape)

    drawn = np.asarray(model.sample(4000, random_state=0)[0])[:, chosen]
    levels = np.quantile(log_density(*drawn.T), [0.05, 0.2, 0.5])
    x, y = np.meshgrid(*(_ticks(rows[:, j]) for j in chosen))
    ax = axes(ax, 4.2)
    _dots(ax, rows[:, chosen[0]], rows[:, chosen[1]], colours(model.n_components_)[labels], 1)
    ax.contour(x, y, log_density(x, y), levels, colors=INK, linewidths=[0.5, 0.8, 1.2], linestyles="solid")
    _scale(ax.xaxis, rows[:, chosen[0]], 7)
    _scale(ax.yaxis, rows[:, chosen[1]], 7)
    ax.set(xlabel=shorten(model.columns_[chosen[0]], 50), ylabel=shorten(model.columns_[chosen[1]], 50))
    group_legend(ax, range(model.n_components_), "Cluster")
    return ax


@styled
def bic(model: Any, ax: Axes | None = None) -> Axes:
    """The BIC of each number of components that was tried, above the lowest."""
    values = pd.Series(model.bic_).sort_index()
    ax = axes(ax, 2.7)
    ax.plot(values.index, values - values.min(), color=BLUE, marker="o", ms=4)
    ax.set(xlabel="Components", ylabel="BIC above the lowest", xticks=values.index)
    return ax


@styled
def segments(labels: np.ndarray, ax: Axes | None = None) -> Axes:
    """A label image, with a key to each segment's number and share of the picture."""
    step = -(-max(labels.shape) // 900)
    areas = np.bincount(labels[labels >= 0])
    tints = colours(len(areas))
    tints[-1] = 0
    ax = axes(ax, min(4.3 * labels.shape[0] / labels.shape[1], 5))
    ax.imshow(tints[labels[::step, ::step]], interpolation="none")
    ax.set_axis_off()
    group_legend(ax, [f"{k}: {area / areas.sum():.1%}" for k, area in enumerate(areas)], "Segment")
    return ax


def telling_columns(model: Any) -> list[int]:
    """The columns, by the share of their latent variance that lies between the components."""
    centred = model.means_ - model.weights_ @ model.means_
    return np.argsort(-(model.weights_ @ centred**2).round(9), kind="stable").tolist()


def _positions(model: Any, columns: Sequence[str]) -> list[int]:
    if unknown := [name for name in columns if name not in model.columns_]:
        raise InputError(f"The model has no column {unknown[0]!r}, only {', '.join(model.columns_)}.")
    return [model.columns_.index(name) for name in columns]


def _shown_rows(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Training rows in random order, so that no cluster is drawn wholly over another."""
    rows = model.training_data_[np.random.default_rng(0).permutation(len(model.training_data_))[:MOST_ROWS]]
    return rows, model.predict(rows)


def _dots(ax: Axes, x: np.ndarray, y: np.ndarray, tints: np.ndarray, scale: float) -> None:
    size = np.clip(4000 * scale / len(x), 1.5, 16)
    ax.scatter(x, y, s=size, c=tints, alpha=0.7, linewidths=0, rasterized=len(x) > 1000 * scale)


def long_tail(values: np.ndarray) -> float:
    """If a tail would squeeze most values into a corner, the width beyond which to compress it; else 0."""
    middle = float(np.median(np.abs(values)))
    return middle / 2 if np.ptp(values) > 10 * middle and np.ptp(values) > 7 * iqr(values) else 0.0


def _scale(axis: Axis, values: np.ndarray, ticks: int) -> None:
    """An even axis, or for a long tail one that is even near 0 and logarithmic beyond."""
    if not (width := long_tail(values)):
        axis.set_major_locator(MaxNLocator(ticks, prune="upper" if ticks < 4 else None))
        return
    getattr(axis.axes, f"set_{'x' if axis is axis.axes.xaxis else 'y'}scale")("asinh", linear_width=width)
    marks = [float(f"{value:.1g}") * (abs(value) > width / 2) for value in _even_steps(values, ticks + 1, -0.05)]
    axis.set_major_locator(FixedLocator(sorted({mark + 0.0 for mark in marks})))
    axis.set_major_formatter(FormatStrFormatter("%g"))
    axis.set_minor_locator(NullLocator())


def _even_steps(values: np.ndarray, count: int, margin: float = 0.0) -> np.ndarray:
    """Places that look evenly spaced on the axis of `_scale`, from end to end of the values and a margin."""
    width = long_tail(values)
    drawn = np.arcsinh(values / width) if width else values
    extra = (margin + 1e-9) * np.ptp(drawn)
    steps = np.linspace(drawn.min() - extra, drawn.max() + extra, count)
    return width * np.sinh(steps) if width else steps


def _ticks(values: np.ndarray) -> np.ndarray:
    """Grid lines that cover the range, and crowd where the values do."""
    return np.union1d(_even_steps(values, 110, 0.08), np.quantile(values, np.linspace(0, 1, 70)))
