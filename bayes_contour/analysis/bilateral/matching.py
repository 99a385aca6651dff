"""Outlines matched with their own mirror images, and left specimens with right ones.

Mirror images are never matched to a template of the specimens as they lie, since that template's chance asymmetry
would come back as every specimen's. The model is fitted again, to the specimens and their images together.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from bayes_contour.analysis.bilateral import mirrors, pairing
from bayes_contour.analysis.bilateral.mirrors import Plane
from bayes_contour.arrays import Flags, Floats, Indices
from bayes_contour.contour.design.layout import Layout, generalised_procrustes
from bayes_contour.contour.design.shapes import Shapes, listed
from bayes_contour.contour.geometry.domain import Domain
from bayes_contour.contour.geometry.polygon import arc_fractions
from bayes_contour.contour.geometry.procrustes import procrustes
from bayes_contour.errors import InputError
from bayes_contour.io.outlines import Outlines
from bayes_contour.io.specimens import FreePoints, Specimens
from bayes_contour.regression.refitting import each_curve, inputs_of, refitted, reflected_by_user


class Paired(NamedTuple):
    points: Floats  # (N, points, D)
    layout: Layout
    mates: Indices  # of each point
    parts: dict[str, str]  # each part's mate


def with_own_image(shapes: Shapes, pairs: Mapping[str, str]) -> Paired:
    """A model's whole specimens, at points that a mirror exchanges in pairs."""
    layout = shapes.layout
    mean = shapes.values.mean(axis=0)
    if unknown := set(pairs) - {part.name for part in layout}:
        known = listed(part.name for part in layout)
        raise InputError(f"For a model, pairs are of the names of its parts ({known}), not {listed(sorted(unknown))}.")
    planes = {}
    for view, rows in layout.views.items():
        name = f"The mean of the view '{view}'" if len(layout.views) > 1 else "The mean shape"
        planes[view] = mirrors.find_plane(mean[rows], layout.weights[rows], name)
    mates = mirrors.mirror_parts(mean, layout, planes, pairs)
    doubled = refitted(
        shapes.model, _doubled(shapes, planes, mates), mirror=False, damaged=False, oriented=True, same_start=False
    )

    layout = doubled.layout
    values = layout.superimpose(doubled.values, doubled.model.alignment_.fitted.mean(axis=0))  # where the planes are
    values, times = _evenly_spaced(values, layout)
    mean = values.mean(axis=0)
    points = _mirror_points(mean, mirrors.reflected(mean, layout, planes), layout, mates)
    own, images = np.split(values, 2)
    again = layout.superimpose(mirrors.reflected(images, layout, planes)[:, points], mean)
    names = {part.name: shapes.layout[mate].name for part, mate in zip(shapes.layout, mates, strict=True)}
    named = Layout(new._replace(name=old.name) for new, old in zip(layout, shapes.layout, strict=True))
    through_template = (layout.superimpose(own, mean) + again) / 2
    directly = np.array([pairing.by_length(doubled.model, n, times, points) for n in range(len(own))])
    options = np.array([through_template, layout.superimpose(directly, mean)])
    return Paired(pairing.least_asymmetric(options, layout, points), named, points, names)


def _doubled(shapes: Shapes, planes: Mapping[str, Plane], mates: Indices) -> Outlines | Specimens:
    """The specimens as traced, laid on the mean, and then their mirror images with each part as its mate."""
    layout = shapes.layout
    mean = shapes.values.mean(axis=0)
    curves = _laid_on_mean(shapes)
    images = []
    for part, mate in zip(layout, mates, strict=True):
        plane = planes[part.view]
        order = (
            slice(None) if part.is_curve else mirrors.paired_off(cdist(plane.reflect(mean[part.rows]), mean[part.rows]))
        )
        images.append([plane.reflect(one[order]) for one in curves[mate]])
    # What the fit chose to mirror may be the very asymmetry. It is put back, unless named parts show the side.
    assert shapes.mirrored is not None
    unnamed = (mates == np.arange(len(mates))).all() and all(part.is_curve for part in layout)
    put_back = shapes.mirrored & ~reflected_by_user(inputs_of(shapes)) & unnamed
    order = np.r_[np.arange(len(shapes)) + len(shapes) * put_back, np.arange(len(shapes)) + len(shapes) * ~put_back]

    found = Specimens.empty([str(n) for n in range(2 * len(shapes))])
    for part, own, image in zip(layout, curves, images, strict=True):
        both = [*own, *image]
        both = [both[n] for n in order]
        if part.is_curve:
            found.parts[part.name] = Outlines(both, closed=part.closed_)
            found.view_of[part.name] = part.view
        else:
            found.points[part.view] = FreePoints([str(k) for k in range(part.size)], np.array(both))
    return found if len(layout) > 1 else found.parts[layout[0].name]


def _laid_on_mean(shapes: Shapes) -> list[list[Floats]]:
    """For each part, every specimen's input points, moved as the fit moved them."""
    found: list[list[Floats]] = []
    model = shapes.model
    rows = pd.Index(model.alignment_.names).get_indexer(shapes.labels)
    fitted = np.concatenate([model.alignment_.fitted[rows, model.parts_[part.name].rows] for part in shapes.layout], 1)
    flips = np.ones((len(shapes), 1, fitted.shape[2]))
    flips[shapes.mirrored, :, 0] = -1
    for part in shapes.layout:
        if not part.is_curve:
            found.append(list(shapes.values[:, part.rows]))
            continue
        view = shapes.layout.views[part.view]
        scales = np.sqrt(shapes.values[:, view].var(axis=1).sum(axis=1) / fitted[:, view].var(axis=1).sum(axis=1))
        factors = flips * scales[:, None, None]
        poses = procrustes(fitted[:, view] * factors, shapes.values[:, view])
        traced = model.parts_[part.name].outlines_[shapes.labels]
        found.append([one * f @ r.T + t for one, f, r, t in zip(traced, factors, *poses, strict=True)])
    return found


def _evenly_spaced(values: Floats, layout: Layout) -> tuple[Floats, Floats]:
    """At equal steps along the mean's curves, so that a mirror takes steps to steps, and each step's model time."""
    found = values.copy()
    times = np.zeros(values.shape[1])
    for part in layout:
        if part.is_curve:
            domain = Domain(part.closed_)
            arcs = arc_fractions(values[:, part.rows].mean(axis=0), domain)
            steps = domain.even(part.size)
            found[:, part.rows] = domain.interpolate(steps, arcs, values[:, part.rows])
            times[part.rows] = domain.retime(steps, arcs, steps)
    return found, times


def _mirror_points(mean: Floats, image: Floats, layout: Layout, mates: Indices) -> Indices:
    """Each point's mate. Along a curve they follow one another, from whichever start and direction fit best."""
    found = np.empty(len(mean), np.intp)
    for k, part in enumerate(layout):
        if mates[k] < k:
            continue
        other = layout[mates[k]]
        gaps = cdist(image[part.rows], mean[other.rows], "sqeuclidean")
        steps = np.arange(part.size)
        if part.is_curve:
            starts = steps[:, None] if part.closed_ else np.zeros((1, 1), int)
            onward = (starts + steps) % part.size
            orders = np.vstack([onward[:, ::-1], onward[:1] if mates[k] == k else onward])
            order = orders[gaps[steps, orders].sum(axis=1).argmin()]
        else:
            order = mirrors.paired_off(gaps)
        found[part.rows] = other.rows.start + order
        found[other.rows.start + order] = part.rows.start + steps
    return found


class Sides(NamedTuple):
    shapes: Shapes  # all of one hand
    reflected: bool  # whether a side had to be mirrored for that


def of_one_hand(shapes: Shapes, second: Flags) -> Sides:
    """With the `second` side mirrored, unless the sides are more alike as they are, having been mirrored before."""
    if shapes.model is None:
        flipped = shapes.values.copy()
        flipped[second, :, 0] *= -1
        both = [generalised_procrustes(values, shapes.layout) for values in (shapes.values, flipped)]
        options = [Sides(replace(shapes, values=values), bool(k)) for k, values in enumerate(both)]
    else:
        assert shapes.mirrored is not None
        given = inputs_of(shapes)
        by_side = not np.ptp((shapes.mirrored ^ second).astype(int))
        if by_side or (shapes.mirrored.any() and np.array_equal(shapes.mirrored, reflected_by_user(given))):
            return Sides(shapes, True)
        as_given = _with_reflection(shapes, given, np.zeros(len(shapes), bool)) if shapes.mirrored.any() else shapes
        options = [Sides(as_given, False), Sides(_with_reflection(shapes, given, second), True)]

    def apart(option: Sides) -> float:
        flat = option.shapes.flat
        return float(
            np.square(flat[second].mean(axis=0) - flat[~second].mean(axis=0)).sum() / option.shapes.squared_size
        )

    return min(options, key=apart)


def _with_reflection(shapes: Shapes, given: Outlines | Specimens, reflect: Flags) -> Shapes:
    flags = pd.Series(reflect, shapes.labels)
    changed = each_curve(given, lambda _, one: Outlines(one, reflect=flags[one.names].to_numpy()))
    return replace(refitted(shapes.model, changed, mirror=False), provenance=shapes.provenance)
