"""Questions for a shape model: do groups differ, can they be told apart, and does shape follow size?"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from bayes_contour.errors import InputError, ResultWarning

type Groups = Sequence[Any] | np.ndarray | pd.Series | Mapping[str, Any]

MOST_GROUPS_COMPARED_IN_PAIRS = 12


@dataclass(frozen=True)
class GroupTest:
    """The result of `group_test`."""

    statistic: float  # Goodall's F
    p_value: float
    r_squared: float  # the share of shape variance that lies between groups
    adjusted_r_squared: float  # the same, less what chance alone would give
    n_permutations: int
    counts: pd.Series  # specimens by group
    means: dict[Any, np.ndarray]  # mean shape by group
    pairs: pd.DataFrame  # first, second, distance, r_squared, p_value, p_holm


@dataclass(frozen=True)
class Classification:
    """The result of `classify`."""

    accuracy: float
    interval: tuple[float, float]  # Wilson's 95%, approximate since the folds share training specimens
    balanced_accuracy: float  # the mean of the groups' own accuracies
    baseline: float  # the accuracy of always naming the largest group
    n_folds: int
    confusion: pd.DataFrame  # true groups down, predicted groups across
    predicted: np.ndarray  # for each specimen; None for those left out


@dataclass(frozen=True)
class SizeTest:
    """The result of `shape_against_size`."""

    statistic: float  # Goodall's F
    p_value: float
    r_squared: float
    adjusted_r_squared: float
    n_permutations: int
    sizes: np.ndarray
    slope: np.ndarray  # the change of shape for one unit of log size
    regression_scores: np.ndarray  # each shape's position along the slope
    names: Sequence[str] | None  # of the specimens, if the shapes came from a model


def group_test(shapes: Any, groups: Groups, *, n_permutations: int = 9999, random_state: int | None = 0) -> GroupTest:
    """Test whether groups differ in mean shape, by permuting their labels (Goodall 1991; Anderson 2001).

    Specimens must be independent. A small group that varies more than the large ones makes p too small.

    Parameters
    ----------
    shapes
        A fitted PCM or NPCM, whose corresponded points are tested, or an array with a specimen in each row.
    groups
        A label for each specimen, or a mapping from name to label. None, NaN and "" leave a specimen out.
    """
    values = _values(shapes, "points")
    codes, levels = encode_groups(groups, len(values), _names(shapes))
    values, codes = values[codes >= 0], codes[codes >= 0]
    if not 2 <= len(levels) < len(values):
        raise InputError(
            f"A group test needs two or more groups, one of them with several specimens, but these "
            f"{len(values)} labelled specimens are in {len(levels)}."
        )
    rng = np.random.default_rng(random_state)
    means = {level: values[codes == k].mean(axis=0) for k, level in enumerate(levels)}
    share, p_value = _between_groups(values, codes, n_permutations, rng)

    rows = []
    for a, b in combinations(range(len(levels)) if len(levels) <= MOST_GROUPS_COMPARED_IN_PAIRS else [], 2):
        both = (codes == a) | (codes == b)
        test = share, p_value
        if len(levels) > 2:
            test = _between_groups(values[both], (codes[both] == b).astype(int), n_permutations, rng)
        gap = means[levels[a]] - means[levels[b]]
        rows.append((levels[a], levels[b], np.sqrt(np.square(gap).sum(axis=-1).mean()), *test))
    pairs = pd.DataFrame(rows, columns=["first", "second", "distance", "r_squared", "p_value"])
    ranked = pairs["p_value"].astype(float).sort_values()
    pairs["p_holm"] = (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)

    statistic, adjusted = _f_and_adjusted(share, len(levels) - 1, len(values))
    counts = pd.Series(np.bincount(codes), index=levels, name="specimens")
    return GroupTest(statistic, p_value, share, adjusted, n_permutations, counts, means, pairs)


def classify(scores: Any, groups: Groups, *, n_folds: int = 5, random_state: int | None = 0) -> Classification:
    """Name each specimen's group from its scores, by linear discriminant analysis trained on the other folds.

    `scores` is a fitted PCM or NPCM, or an array, and `groups` is as for `group_test`. Groups of fewer than
    three are left out with a warning, and there are no more folds than the smallest group has specimens.
    """
    values = _values(scores, "scores")
    values = values.reshape(len(values), -1)
    codes, levels = encode_groups(groups, len(values), _names(scores))
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    kept = np.flatnonzero(counts >= 3)
    if len(kept) < 2 or n_folds < 2:
        raise InputError("Classification needs two or more groups of at least three specimens, and two or more folds.")
    if len(kept) < len(levels):
        small = ", ".join(str(levels[k]) for k in np.flatnonzero(counts < 3))
        message = f"Groups of fewer than three specimens are left out of the classification: {small}."
        warnings.warn(message, ResultWarning, stacklevel=2)

    used = np.isin(codes, kept)
    values, truth = values[used], np.searchsorted(kept, codes[used])
    if not any(np.ptp(values[truth == k], axis=0).any() for k in range(len(kept))):
        raise InputError("The scores do not vary within any group, so no discriminant can be fitted.")
    folds = StratifiedKFold(min(n_folds, counts[kept].min()), shuffle=True, random_state=random_state)
    guess = cross_val_predict(LinearDiscriminantAnalysis(), values, truth, cv=folds)

    names = [levels[k] for k in kept]
    table = np.bincount(truth * len(kept) + guess, minlength=len(kept) ** 2).reshape(len(kept), -1)
    predicted = np.full(len(codes), None, dtype=object)
    predicted[used] = [names[k] for k in guess]
    interval = stats.binomtest(int(table.trace()), len(truth)).proportion_ci(method="wilson")
    return Classification(
        accuracy=float(table.trace() / len(truth)),
        interval=(float(interval.low), float(interval.high)),
        balanced_accuracy=float((table.diagonal() / counts[kept]).mean()),
        baseline=float(counts.max() / len(truth)),
        n_folds=int(folds.n_splits),
        confusion=pd.DataFrame(table, pd.Index(names, name="true"), pd.Index(names, name="predicted")),
        predicted=predicted,
    )


def shape_against_size(
    shapes: Any, sizes: ArrayLike | None = None, *, n_permutations: int = 9999, random_state: int | None = 0
) -> SizeTest:
    """Regress shape on log size, and test the slope by permuting the sizes (Drake and Klingenberg 2008).

    `shapes` is as for `group_test`. `sizes` defaults to a model's centroid sizes; all must be in one unit.
    """
    values = _values(shapes, "points")
    if sizes is None and _alignment(shapes) is None:
        raise InputError("Give the sizes as well, since an array of shapes holds none.")
    size = np.asarray(_alignment(shapes).centroid_size if sizes is None else sizes, dtype=float)
    if size.shape != (len(values),) or not (np.isfinite(size) & (size > 0)).all():
        raise InputError(f"Expected one positive size for each of the {len(values)} specimens.")
    if len(values) < 3 or np.log(size).std() < 1e-6:
        raise InputError("Shape against size needs three or more specimens that differ in size.")
    x = np.log(size) - np.log(size).mean()
    centred = _centred(values)
    share, p_value = _permutation_test(
        centred,
        x / np.linalg.norm(x),
        lambda shuffled: np.square(shuffled @ centred).sum(axis=1),
        n_permutations,
        np.random.default_rng(random_state),
    )
    slope = x @ centred / (x @ x)
    along = centred @ slope / (np.linalg.norm(slope) or 1)
    if values.ndim == 3:  # as a root mean square over points, the unit of the other shape distances
        along /= np.sqrt(values.shape[1])
    statistic, adjusted = _f_and_adjusted(share, 1, len(values))
    slope = slope.reshape(values.shape[1:])
    return SizeTest(statistic, p_value, share, adjusted, n_permutations, size, slope, along, _names(shapes))


def encode_groups(groups: Groups, count: int, names: Sequence[str] | None) -> tuple[np.ndarray, list[Any]]:
    """Each specimen's position among the sorted groups, or -1, and those groups."""
    if isinstance(groups, pd.Series) and pd.api.types.is_string_dtype(groups.index) and names is not None:
        if groups.index.has_duplicates:
            raise InputError("The labels' index repeats a name.")
        groups = groups.to_dict()
    if isinstance(groups, Mapping):
        if names is None or not any(name in groups for name in names):
            raise InputError("The labels are given by name, but none of those names is a specimen's.")
        if unlabelled := [name for name in names if name not in groups]:
            message = f"These specimens have no label and are left out: {', '.join(unlabelled)}."
            warnings.warn(message, ResultWarning, stacklevel=3)
        groups = [groups.get(name) for name in names]
    labels = np.array(groups, dtype=object)
    if labels.shape != (count,):
        raise InputError(f"Expected one label for each of the {count} specimens, but got {labels.size}.")
    labels[pd.isna(labels)] = None
    labels[labels == ""] = None
    codes, levels = pd.factorize(labels, sort=True)
    return codes, list(levels)


def _alignment(source: Any) -> Any:
    alignment = getattr(source, "alignment_", source)
    return alignment if hasattr(alignment, "centroid_size") and hasattr(alignment, "points") else None


def _names(source: Any) -> Sequence[str] | None:
    return getattr(_alignment(source), "names", None)


def _values(source: Any, attribute: str) -> np.ndarray:
    try:
        values = np.asarray(getattr(_alignment(source), attribute, source), dtype=float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if not values.ndim or not values.size or not np.isfinite(values).all():
        raise InputError("Expected a fitted PCM or NPCM, or an array of finite numbers with a specimen in each row.")
    return values[:, None] if values.ndim == 1 else values


def _centred(values: np.ndarray) -> np.ndarray:
    flat = values.reshape(len(values), -1)
    return flat - flat.mean(axis=0)


def _between_groups(
    values: np.ndarray, codes: np.ndarray, n_permutations: int, rng: np.random.Generator
) -> tuple[float, float]:
    centred = _centred(values)
    counts = np.bincount(codes)

    def between(shuffled: np.ndarray) -> np.ndarray:
        rows = (shuffled + len(counts) * np.arange(len(shuffled))[:, None]).T.ravel()
        starts = np.arange(0, rows.size + 1, len(shuffled))
        membership = sparse.csc_array((np.ones(rows.size), rows, starts), (len(shuffled) * len(counts), len(codes)))
        return np.square(membership @ centred).sum(axis=1).reshape(len(shuffled), -1) @ (1 / counts)

    return _permutation_test(centred, codes, between, n_permutations, rng)


def _permutation_test(
    centred: np.ndarray,
    predictor: np.ndarray,
    explained: Callable[[np.ndarray], np.ndarray],
    n_permutations: int,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """R squared and its p-value. `explained` gives the sum of squares for each row of shuffled predictors."""
    if n_permutations < 1:
        raise InputError("n_permutations must be at least 1.")
    total = np.square(centred).sum()
    if np.ptp(centred, axis=0).max() == 0 or total < 1e-24 * centred.size:
        return 0.0, 1.0
    observed = explained(predictor[None])[0]
    as_large = 1  # the observed arrangement counts, so that p is never 0
    for start in range(0, n_permutations, 100):
        shuffled = rng.permuted(np.tile(predictor, (min(100, n_permutations - start), 1)), axis=1)
        as_large += int((explained(shuffled) >= observed * (1 - 1e-10)).sum())
    return float(min(observed / total, 1)), as_large / (n_permutations + 1)


def _f_and_adjusted(share: float, degrees: int, count: int) -> tuple[float, float]:
    residual = (1 - share) / (count - 1 - degrees)
    return share / degrees / residual if residual else np.inf, 1 - residual * (count - 1)
