"""The search over a whole study: a template from its whole outlines, and then every outline placed against it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_contour import parallel, progress
from bayes_contour.arrays import Flags, Indices
from bayes_contour.contour.align import broken, given, landmarks, outliers
from bayes_contour.contour.align.broken import Placement, Placer
from bayes_contour.contour.align.features import Search
from bayes_contour.contour.align.outliers import Screen
from bayes_contour.contour.align.placing import Placed, corresponded, place_all
from bayes_contour.contour.align.shapes import learn_shapes
from bayes_contour.contour.align.template import Template, learn_template, representatives
from bayes_contour.contour.align.tracing import Trace
from bayes_contour.contour.curves import carry
from bayes_contour.contour.model.density import batches
from bayes_contour.errors import InputError
from bayes_contour.io.outlines import Outlines

FEWEST_WHOLE = 3
SURELY_WHOLE, FOLDS = 0.6, 3  # the share of the outlines that first stand for the whole ones, when some are chipped


class Rules(NamedTuple):
    search: Search
    wanted: tuple[bool | str, bool | str]  # the options `oriented` and `same_start`
    damaged: bool
    seed: int
    n_jobs: int | None


class Searched(NamedTuple):
    template: Template
    placed: list[Placed]
    screen: Screen | None
    outlier: Flags


def _place(traces: list[Trace], template: Template, n_jobs: int | None) -> list[Placed]:
    tasks = [(traces[part], template) for part in batches(len(traces))]
    return [one for part in parallel.run(place_all, tasks, n_jobs, "Matching outlines") for one in part]


def placements(trace: Trace, partial: bool, using: Placer) -> list[Placement]:
    """Of a fragment, or of an outline that may be chipped."""
    if partial:
        return broken.place_fragment(trace, using)
    return broken.place_chipped(place_all([trace], using.template)[0], using)


def _place_broken(trace: Trace, partial: bool, using: Placer) -> Placed | None:
    """None if the outline proves to be whole."""
    found = placements(trace, partial, using)
    return broken.as_placed(found, using) if partial or not found[0].fitted.kept.all() else None


def _find_broken(traces: list[Trace], partial: Flags, using: Placer, n_jobs: int | None) -> list[Placed | None]:
    tasks = [(trace, flag, using) for trace, flag in zip(traces, partial, strict=True)]
    return parallel.run(_place_broken, tasks, n_jobs, "Placing broken outlines")


def place_new(
    traces: list[Trace], partial: Flags, suspect: Flags, template: Template, using: Placer | None, n_jobs: int | None
) -> list[Placed]:
    """Against a finished template, looking for damage in the `suspect` ones. `using` is needed if any is broken."""
    placed: dict[int, Placed] = {}
    if len(asked := np.flatnonzero(partial | suspect)):
        found = _find_broken([traces[n] for n in asked], partial[asked], using or broken.placer(template), n_jobs)
        placed = {int(n): one for n, one in zip(asked, found, strict=True) if one}
    whole = [n for n in range(len(traces)) if n not in placed]
    placed |= zip(whole, _place([traces[n] for n in whole], template, n_jobs), strict=True)
    return [placed[n] for n in range(len(traces))]


def _search_whole(traces: list[Trace], mark_names: list[str], rules: Rules) -> tuple[Template, list[Placed]]:
    if len(traces) < FEWEST_WHOLE:
        raise InputError(f"Broken outlines are placed against at least {FEWEST_WHOLE} whole ones, not {len(traces)}.")
    chosen = [traces[n] for n in representatives(traces, np.random.default_rng(rules.seed))]
    with progress.step("Learning a template"):
        template = learn_template(chosen, rules.search, rules.wanted)
    found = np.empty((0, len(mark_names)))
    if marked := [one for one in chosen if np.isfinite(one.marks).any()]:
        free = place_all(marked, template)
        found = np.array([carry(one.trace.marks, one.trace.arc, one.times, template.closed) for one in free])
    marks = landmarks.learn_marks(mark_names, 1 - found if template.reverse else found, template.closed)
    template = replace(template, marks=marks)
    return template, _place(traces, template, rules.n_jobs)


def _seem_chipped(traces: list[Trace], template: Template, placed: list[Placed], n_jobs: int | None) -> Flags:
    """Each outline is judged by the most typical of the others. Those vary too little, so this errs towards yes."""
    points, chipped = corresponded(placed, template.closed), np.zeros(len(traces), bool)
    typical = outliers.most_typical(points, SURELY_WHOLE)
    folds = np.zeros(len(traces), int)
    folds[np.argsort(~typical, kind="stable")] = np.arange(len(traces)) % FOLDS
    for fold in range(FOLDS):
        judges, own = typical & (folds != fold), np.flatnonzero(folds == fold)
        shapes = learn_shapes(points[judges if judges.sum() >= FEWEST_WHOLE else typical], template.closed)
        using = broken.placer(replace(template, shapes=shapes))
        found = _find_broken([traces[n] for n in own], np.zeros(len(own), bool), using, n_jobs)
        chipped[own] = [one is not None for one in found]
    return chipped if (~chipped).sum() >= FEWEST_WHOLE else chipped & ~typical


def screened(placed: list[Placed], closed: bool) -> tuple[Screen | None, Flags]:
    outlier = np.array([bool(one.remains and one.remains.poor) for one in placed])
    whole = [n for n, one in enumerate(placed) if one.remains is None]
    screen, outlier[whole] = outliers.find_outliers(corresponded([placed[n] for n in whole], closed))
    return screen, outlier


def search_study(outlines: Outlines, rules: Rules, template: Template | None = None) -> Searched:
    """With a `template`, that of another fit, none is learnt."""
    closed, suspect = rules.search.closed, ~outlines.partial & rules.damaged
    traces = given.traces(outlines, closed)

    def learn(whole: Indices) -> tuple[Template, list[Placed]]:
        return _search_whole([traces[n] for n in whole], outlines.landmark_names, rules)

    if template is not None:
        placed = place_new(traces, outlines.partial, suspect, template, None, rules.n_jobs)
        screen, outlier = screened(placed, closed)
    else:
        whole = np.flatnonzero(~outlines.partial)
        template, placed = learn(whole)
        if (
            rules.damaged
            and (chipped := _seem_chipped([traces[n] for n in whole], template, placed, rules.n_jobs)).any()
        ):
            template, placed = learn(whole := whole[~chipped])
        points = corresponded(placed, closed)
        screen, outlier = outliers.find_outliers(points)
        template = replace(template, shapes=learn_shapes(points[~outlier], closed))
        if len(rest := np.setdiff1d(np.arange(len(traces)), whole)):
            placed += place_new(
                [traces[n] for n in rest], outlines.partial[rest], suspect[rest], template, None, rules.n_jobs
            )
            placed = [placed[k] for k in np.argsort(np.concatenate([whole, rest]))]
            screen, outlier = screened(placed, closed)
    given.check_order(placed, template, outlines.names)
    return Searched(template, placed, screen, outlier)
