"""The search over a whole study: a template from its whole outlines, and then every outline placed against it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_contour import parallel, progress
from bayes_contour.arrays import Flags, Indices, batches
from bayes_contour.contour.planar import carry
from bayes_contour.contour.search import broken, given, landmarks, outliers
from bayes_contour.contour.search.broken import Placement, Placer
from bayes_contour.contour.search.features import SearchSettings
from bayes_contour.contour.search.orienting.deciding import Posteriors
from bayes_contour.contour.search.outliers import Screen
from bayes_contour.contour.search.placing import Placed, corresponded, place_all
from bayes_contour.contour.search.shapes import learn_shapes
from bayes_contour.contour.search.template import Template, learn_template, representatives
from bayes_contour.contour.search.tracing import Trace
from bayes_contour.errors import InputError
from bayes_contour.io.outlines import Outlines

FEWEST_WHOLE = 3
FEW_OUTLIERS = 0.02  # a larger share of them would leave its mark on the template
TOGETHER = 128  # outlines in a task. With fewer, threads spend their time handing over the GIL
FOLDS = 3
SURELY_WHOLE = 0.6  # the share of the outlines that first stand for the whole ones, when some are chipped


class Rules(NamedTuple):
    search: SearchSettings
    wanted: tuple[bool | str, bool | str]  # the options `oriented` and `same_start`
    damaged: bool
    drop_outliers: bool
    seed: int
    n_jobs: int | None


class Searched(NamedTuple):
    template: Template
    placed: list[Placed]
    screen: Screen | None
    outlier: Flags


def _place(traces: list[Trace], template: Template, posteriors: Posteriors, n_jobs: int | None) -> list[Placed]:
    tasks = [(traces[part], template, posteriors[part]) for part in batches(len(traces), TOGETHER)]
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
    placed |= zip(whole, _place([traces[n] for n in whole], template, [None] * len(whole), n_jobs), strict=True)
    return [placed[n] for n in range(len(traces))]


def _search_whole(traces: list[Trace], mark_names: list[str], rules: Rules) -> tuple[Template, list[Placed]]:
    if len(traces) < FEWEST_WHOLE:
        raise InputError(f"Broken outlines are placed against at least {FEWEST_WHOLE} whole ones, not {len(traces)}.")
    teachers = representatives(traces, np.random.default_rng(rules.seed)).tolist()
    chosen = [traces[n] for n in teachers]
    with progress.step("Learning a template"):
        template, posterior = learn_template(chosen, rules.search, rules.wanted)
    found = np.empty((0, len(mark_names)))
    if marked := [one for one in chosen if np.isfinite(one.marks).any()]:
        free = place_all(marked, template)
        found = np.array([carry(one.trace.marks, one.trace.arc, one.times, template.closed) for one in free])
    marks = landmarks.learn_marks(mark_names, 1 - found if template.reverse else found, template.closed)
    template = replace(template, marks=marks)
    posteriors = dict(zip(teachers, posterior, strict=True))
    return template, _place(traces, template, [posteriors.get(n) for n in range(len(traces))], rules.n_jobs)


def _seem_chipped(traces: list[Trace], template: Template, placed: list[Placed], n_jobs: int | None) -> Flags:
    """Each outline is judged by the most typical of the others. Those vary too little, so this errs towards yes."""
    points = corresponded(placed, template.closed)
    chipped = np.zeros(len(traces), bool)
    typical = outliers.most_typical(points, SURELY_WHOLE)
    folds = np.zeros(len(traces), int)
    folds[np.argsort(~typical, kind="stable")] = np.arange(len(traces)) % FOLDS
    for fold in range(FOLDS):
        judges = typical & (folds != fold)
        own = np.flatnonzero(folds == fold)
        shapes = learn_shapes(points[judges if judges.sum() >= FEWEST_WHOLE else typical], template.closed)
        using = broken.placer(replace(template, shapes=shapes))
        found = _find_broken([traces[n] for n in own], np.zeros(len(own), bool), using, n_jobs)
        chipped[own] = [one is not None for one in found]
    return chipped if (~chipped).sum() >= FEWEST_WHOLE else chipped & ~typical


def _prove_whole(suspects: list[Trace], template: Template, whole: list[Placed], n_jobs: int | None) -> Flags:
    """Judged by all that are `whole`. Without these, the template would be of the typical outlines alone."""
    using = broken.placer(replace(template, shapes=learn_shapes(corresponded(whole, template.closed), template.closed)))
    return np.array([one is None for one in _find_broken(suspects, np.zeros(len(suspects), bool), using, n_jobs)])


def flag_outliers(placed: list[Placed], screen: Screen | None, closed: bool) -> Flags:
    """Of outlines that the screen has not seen. A broken one is judged by how well it could be placed."""
    outlier = np.array([bool(one.remains and one.remains.poor) for one in placed], bool)
    if screen and (whole := [n for n, one in enumerate(placed) if one.remains is None]):
        outlier[whole] = screen.distances(corresponded([placed[n] for n in whole], closed)) > screen.limit
    return outlier


def _learn(
    outlines: Outlines, traces: list[Trace], rules: Rules
) -> tuple[Template, dict[int, Placed], Screen | None, Indices]:
    """A template from the outlines that are whole and belong; those, placed; the screen; and the outliers."""

    def search(chosen: Indices) -> tuple[Template, list[Placed]]:
        return _search_whole([traces[n] for n in chosen], outlines.landmark_names, rules)

    whole = np.flatnonzero(~outlines.partial)
    template, placed = search(whole)
    if rules.damaged and (chipped := _seem_chipped([traces[n] for n in whole], template, placed, rules.n_jobs)).any():
        suspect = whole[chipped]
        template, placed = search(whole := whole[~chipped])
        if len(cleared := suspect[_prove_whole([traces[n] for n in suspect], template, placed, rules.n_jobs)]):
            template, placed = search(whole := np.union1d(whole, cleared))
    points = corresponded(placed, template.closed)
    screen, outlier = outliers.find_outliers(points)
    odd = whole[outlier]
    points = points[~outlier]
    if outlier.sum() > max(2, FEW_OUTLIERS * len(outlier)) and rules.drop_outliers:
        template, placed = search(whole := whole[~outlier])
        points = corresponded(placed, template.closed)
        screen = outliers.find_outliers(points)[0]
    template = replace(template, shapes=learn_shapes(points, template.closed))
    return template, dict(zip(whole.tolist(), placed, strict=True)), screen, odd


def _place_rest(
    outlines: Outlines, traces: list[Trace], placed: dict[int, Placed], template: Template, rules: Rules
) -> list[Placed]:
    """Every outline, given some that are `placed` already."""
    rest = np.setdiff1d(np.arange(len(traces)), list(placed))
    partial = outlines.partial[rest]
    found = place_new([traces[n] for n in rest], partial, ~partial & rules.damaged, template, None, rules.n_jobs)
    placed = placed | dict(zip(rest.tolist(), found, strict=True))
    every = [placed[n] for n in range(len(traces))]
    given.check_order(every, template, outlines.names)
    return every


def search_study(outlines: Outlines, rules: Rules) -> Searched:
    traces = given.traces(outlines, rules.search.closed)
    template, placed, screen, odd = _learn(outlines, traces, rules)
    every = _place_rest(outlines, traces, placed, template, rules)
    rest = [n for n in range(len(every)) if n not in placed]
    outlier = np.zeros(len(every), bool)
    outlier[rest] = flag_outliers([every[n] for n in rest], screen, template.closed)
    outlier[[n for n in odd if every[n].remains is None]] = True
    return Searched(template, every, screen, outlier)


def search_with(template: Template, outlines: Outlines, rules: Rules) -> Searched:
    """Against the template of another fit. Only the outliers are learnt anew."""
    every = _place_rest(outlines, given.traces(outlines, template.closed), {}, template, rules)
    outlier = flag_outliers(every, None, template.closed)
    whole = [n for n, one in enumerate(every) if one.remains is None]
    screen, outlier[whole] = outliers.find_outliers(corresponded([every[n] for n in whole], template.closed))
    return Searched(template, every, screen, outlier)
