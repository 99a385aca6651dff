"""Outlines traced from masks and label images, whose y points down."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.measure import find_contours, label

from bayes_contour.errors import InputError, ResultWarning
from bayes_contour.io.image import read_image
from bayes_contour.io.specimen import Specimen

SPECK_PIXELS = 12  # a smaller piece is a speck,
SPECK_SHARE = 0.01  # and so is one below this share of the largest piece of its colour


@dataclass
class _Piece:
    number: int  # in the image of connected pieces
    box: tuple[slice, slice]
    area: int


def read_mask(path: Path, all_objects: bool) -> Iterator[Specimen]:
    """Yield the outline of the largest object in a picture, or of every object."""
    pixels, zero_is_background = read_image(path, palette_indices=True)
    if min(pixels.shape[:2]) < 3 or pixels.ndim < 2 or not np.isfinite(pixels).all():
        raise InputError(f"{path}: it is too small to be a mask, or has NaN pixels.")
    classes, coverage = _classes(path, pixels, zero_is_background)
    if classes.dtype == bool:  # without its holes, and anything that lies in them
        outside = label(np.pad(~classes, 1, constant_values=True), connectivity=1)
        classes = outside[1:-1, 1:-1] != outside[0, 0]
    numbered = label(classes, connectivity=2)
    pieces, largest_speck = _pieces(numbered, classes)
    if not pieces:
        raise InputError(f"{path}: it shows no object of {SPECK_PIXELS} pixels or more.")

    if not all_objects:
        several = f"the largest of {len(pieces)} objects (--all-objects reads each)" if len(pieces) > 1 else ""
        yield _trace(path.stem, max(pieces, key=lambda piece: piece.area), numbered, coverage, several)
        return
    if largest_speck >= 100:
        message = f"{path}: pieces of up to {largest_speck} pixels were left out as specks."
        warnings.warn(message, ResultWarning, stacklevel=2)
    stems = [path.stem] * len(pieces)
    if classes.dtype != bool and pixels.ndim == 2:  # other tables know these objects by their labels
        values = (pixels[piece.box][numbered[piece.box] == piece.number][0] for piece in pieces)
        stems = [f"{path.stem}_{value:.10g}" for value in values]
    totals, seen = Counter(stems), Counter[str]()
    for stem, piece in zip(stems, pieces, strict=True):
        seen[stem] += 1
        yield _trace(f"{stem}_{seen[stem]}" if totals[stem] > 1 else stem, piece, numbered, coverage, "")


def _classes(path: Path, pixels: np.ndarray, zero_is_background: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """Each pixel's class, 0 for the background, and if edges are soft the share of it that is covered."""
    if pixels.ndim == 3 and pixels.shape[2] == 4:
        alpha = pixels[..., 3]
        if (_rim(alpha) < alpha.max() / 2).mean() > 0.1:
            pixels, zero_is_background = alpha, True
        else:
            pixels = np.where(alpha[..., None] > 0, pixels, 0) if alpha.min() == 0 else pixels[..., :3]
    values = pixels
    if pixels.ndim == 3:
        values = np.zeros(pixels.shape[:2], dtype=np.uint32)
        for channel in np.moveaxis(pixels, 2, 0):
            values = values << 8 | channel

    background = 0 if zero_is_background else _background(values)
    objects = values != background
    present = values[objects]
    if not present.size:
        raise InputError(f"{path}: it is all one colour, and shows no object.")
    if present.min() == present.max():
        return objects, None
    if _is_label_image(values, objects):
        classes = np.zeros(values.shape, dtype=np.int32)
        classes[objects] = np.unique(present, return_inverse=True)[1] + 1
        return classes, None
    coverage = _coverage(path, pixels, zero_is_background)
    return coverage > 0.5, coverage


def _rim(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _corners(image: np.ndarray) -> np.ndarray:
    return image[[0, 0, -1, -1], [0, -1, 0, -1]]


def _background(values: np.ndarray) -> float:
    """The value of three corners, or else the commonest on the rim."""
    distinct, counts = np.unique(_corners(values), return_counts=True)
    if counts.max() < 3:
        distinct, counts = np.unique(_rim(values), return_counts=True)
        if len(distinct) > 2 and values.min() == 0:  # crowded labels
            return 0
    return distinct[counts.argmax()]


def _is_label_image(values: np.ndarray, objects: np.ndarray) -> bool:
    """Whether the values lie in flat patches with hard edges, unlike a blurred edge's or a photograph's."""
    inner, inside = values[:-1, :-1], objects[:-1, :-1]
    flat = ((inner == values[1:, :-1]) & (inner == values[:-1, 1:]))[inside]
    if not flat.size or flat.mean() < 0.5:
        return False
    _, which, counts = np.unique(inner[inside], return_inverse=True, return_counts=True)
    scattered = np.bincount(which, weights=flat) < 0.4 * counts
    return bool(counts[scattered].sum() < 0.1 * (~flat).sum() and (~scattered).sum() > 1)


def _coverage(path: Path, pixels: np.ndarray, zero_is_background: bool) -> np.ndarray:
    """Scale a picture to 0 in the background and 1 in the objects, or refuse it as a photograph."""
    pixels = np.atleast_3d(pixels)
    corners = _corners(pixels).astype(np.float32)
    background = np.median([*corners, np.median(_rim(pixels), axis=0)], axis=0) * (not zero_is_background)
    contrast = np.zeros(pixels.shape[:2], dtype=np.float32)
    for channel, level in zip(np.moveaxis(pixels, 2, 0), background, strict=True):
        contrast += np.square(channel - np.float32(level), dtype=np.float32)
    np.sqrt(contrast, out=contrast)

    inside = contrast > threshold_otsu(contrast)
    if inside.any():
        core = ndimage.minimum_filter(inside, 5)
        clear = ~ndimage.maximum_filter(inside, 5)
        if core.any() and clear.any() and (core | clear).mean() > 0.3:
            low, high = np.median(contrast[clear]), np.median(contrast[core])
            coverage = (contrast - low) / (high - low)
            uneven = max((np.abs(coverage[clear]) > 0.15).mean(), (np.abs(coverage[core] - 1) > 0.15).mean())
            if uneven < 0.15:
                return coverage
    raise InputError(
        f"{path}: it looks like a photograph, not a mask of plain objects on a plain background. "
        "Threshold it first, or make masks of it with `bayes-contour segment`."
    )


def _pieces(numbered: np.ndarray, classes: np.ndarray) -> tuple[list[_Piece], int]:
    """The pieces that are not specks, by class and then from the top, and the area of the largest speck."""
    areas = np.bincount(numbered.ravel())[1:]
    kinds = np.zeros(len(areas) + 1, dtype=int)
    kinds[numbered] = classes
    kinds = kinds[1:]
    largest = np.zeros(kinds.max(initial=0) + 1)
    np.maximum.at(largest, kinds, areas)
    keep = (areas >= SPECK_PIXELS) & (areas >= SPECK_SHARE * largest[kinds])
    boxes = ndimage.find_objects(numbered)
    order = [n for n in np.argsort(kinds, kind="stable") if keep[n]]
    return [_Piece(int(n) + 1, boxes[n], areas[n]) for n in order], int(areas[~keep].max(initial=0))


def _trace(name: str, piece: _Piece, numbered: np.ndarray, coverage: np.ndarray | None, note: str) -> Specimen:
    """Trace anticlockwise from the top, by marching squares. Pixel centres have whole coordinates."""
    rows, columns = (slice(max(side.start - 1, 0), side.stop + 1) for side in piece.box)
    inside = numbered[rows, columns] == piece.number
    field = inside.astype(float)
    if coverage is not None:  # soft edges place the outline between pixels; holes and neighbours do not count
        soft = coverage[rows, columns].clip(0, 1)
        field = np.where(inside == (soft > 0.5), np.minimum(soft, 0.499, where=~inside, out=soft), field)
    contours = find_contours(np.pad(field, 1), 0.5, fully_connected="high")
    outer = min(contours, key=lambda contour: contour[:, 0].min())[:-1]
    points = np.column_stack([outer[:, 1] + columns.start - 1, -(outer[:, 0] + rows.start - 1)])
    x, y = points.T
    if x @ np.roll(y, -1) < y @ np.roll(x, -1):
        points = points[::-1]
    points = np.roll(points, -np.lexsort((points[:, 0], -points[:, 1]))[0], axis=0)
    if coverage is None:  # a hard edge is a staircase, about 5% longer than the edge that it stands for
        points = ndimage.convolve1d(points, np.array([1, 4, 6, 4, 1]) / 16, axis=0, mode="wrap")

    notes = [note]
    if any(side.start == 0 or side.stop == size for side, size in zip(piece.box, numbered.shape, strict=True)):
        notes.append("touches the border of the picture, so it may be cut off")
    elif piece.area > 0.9 * numbered.size:
        notes.append("nearly fills the picture, so it may be a frame and not the object")
    return Specimen(name, points, flipped=True, closed=True, note="; ".join(filter(None, notes)))
