"""The analyses that `fit` runs on its model. One that the data cannot support is skipped, with the reason."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_contour.analysis import groups as analysis
from bayes_contour.errors import InputError
from bayes_contour.io.read import MIXED_UNITS
from bayes_contour.io.write import point_table, write_table
from bayes_contour.report.findings_report import Findings
from bayes_contour.report.words import classification_sentence, group_sentence, size_sentence
from bayes_contour.workflows.run import Run

_FIGURES = ("statistic", "p_value", "r_squared", "adjusted_r_squared", "n_permutations")


def ask(
    run: Run, model: Any, sheet: pd.DataFrame | None, *, group: str | None, formula: str | None, tree: Path | None
) -> Findings:
    """Run every analysis that was asked for. `sheet` has a row for each specimen, in order, indexed by name."""
    findings = Findings(None, group or "")
    if sheet is not None and group is not None:
        findings.groups = [None if pd.isna(label) or label == "" else str(label) for label in sheet[group]]
        ask_groups(run, model, findings)
    ask_size(run, model, findings)
    return findings


def name_new(run: Run, model: Any, alignment: Any) -> None:
    """Name a batch of new specimens, if the model was saved with a classifier."""


def ask_groups(run: Run, model: Any, findings: Findings) -> None:
    groups = findings.groups or []
    unlabelled = [name for name, group in zip(model.outlines_.names, groups, strict=True) if group is None]
    run.summary |= {"group": findings.column, "unlabelled": unlabelled}
    try:
        test = findings.test = analysis.group_test(model, groups, **_permutations(run, model))
        run.tell(group_sentence(test, findings.column))
        run.summary["group_test"] = {name: getattr(test, name) for name in _FIGURES} | {"counts": test.counts.to_dict()}
        write_table(run.folder / "group_means.csv", point_table(list(test.means), list(test.means.values()), "group"))
        if len(test.pairs):
            write_table(run.folder / "group_pairs.csv", test.pairs)

        result = findings.classification = analysis.classify(model, groups, random_state=run.options.seed)
    except InputError as error:
        run.warn(
            f"The groups in the column '{findings.column}' were not "
            f"{'classified' if findings.test else 'compared'}. {error}"
        )
        return
    run.tell(classification_sentence(result))
    figures = ("accuracy", "interval", "balanced_accuracy", "baseline", "n_folds")
    run.summary["classification"] = {name: getattr(result, name) for name in figures}
    write_table(run.folder / "confusion.csv", result.confusion.reset_index(allow_duplicates=True))
    predictions = {"specimen": model.outlines_.names, "group": groups, "predicted": result.predicted}
    write_table(run.folder / "classification.csv", pd.DataFrame(predictions))


def ask_size(run: Run, model: Any, findings: Findings) -> None:
    if any(caution.startswith(MIXED_UNITS) for caution in run.cautions):
        return
    try:
        test = findings.size = analysis.shape_against_size(model, **_permutations(run, model))
    except InputError as error:
        run.tell(f"Shape was not tested against size. {error}")
        return
    rescaled = _seem_rescaled(model)
    figures = {name: getattr(test, name) for name in _FIGURES}
    run.summary["shape_against_size"] = figures | {"sizes_seem_rescaled": rescaled}
    if rescaled:
        findings.size_doubt = (
            "The outlines are so alike in area, length or width that they seem to have been scaled to a "
            "common size. If so, centroid size is only a by-product of shape, and shape against size says "
            "nothing of growth."
        )
        run.warn(findings.size_doubt)
    else:
        run.tell(size_sentence(test))


def _seem_rescaled(model: Any) -> bool:
    """Whether most outlines agree within 3% in a usual measure of size: area, length, extent or spread."""
    measures = []
    for points in model.outlines_[:: 1 + len(model.outlines_) // 200]:
        x, y = (points - points.mean(axis=0)).T
        area, radii = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)), np.hypot(x, y)
        length, sides = np.hypot(np.diff(x), np.diff(y)).sum(), np.ptp(points, axis=0)
        spreads = radii.mean(), np.linalg.norm(radii), np.sqrt(np.square(radii).mean())
        measures.append((np.sqrt(area), length, *sides, sides.max(), *spreads))
    typical = np.median(measures, axis=0)
    return bool((np.quantile(np.abs(measures - typical), 0.9, axis=0) < 0.03 * typical).any())


def _permutations(run: Run, model: Any) -> dict[str, int]:
    return {"n_permutations": 9999 if len(model.outlines_) <= 2000 else 999, "random_state": run.options.seed}
