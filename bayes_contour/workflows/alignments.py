"""What a run says and writes about a shape model, and about each outline under it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_contour.io.specimen import Specimen
from bayes_contour.io.write import correspondence_table, point_table, write_table, write_tps
from bayes_contour.report.words import count, some
from bayes_contour.workflows.run import Run


def describe_model(run: Run, model: Any, paper: bool) -> None:
    kind, shape = type(model).__name__, "closed" if model.closed_ else "open"
    other = "--open" if model.closed_ else "--closed"
    run.tell(f"Treated them as {shape}" + (f" ({other} overrides this)." if model.closed == "auto" else "."))
    shares = getattr(model, "explained_variance_ratio_", None)
    settled = "converged after" if model.converged_ else "stopped, not converged, after"
    run.tell(f"{kind}{' with the published settings' if paper else ''} {settled} {count(model.n_iter_, 'round')}.")
    if shares is None:
        run.tell(f"It has {count(model.n_components_, 'latent dimension')}.")
    else:
        first = ", ".join(f"{share:.1%}" for share in shares[:3]) + (", ..." if len(shares) > 3 else "")
        each = f" ({first})" if len(shares) > 1 else ""
        verb = "chose" if model.n_components == "auto" else "has"
        run.tell(f"It {verb} {count(model.n_components_, 'mode')}, with {shares.sum():.1%} of the variance{each}.")
    run.tell(
        f"What is left over has a standard deviation of {model.noise_sd_:.2%} of an outline's size. That is "
        "in-sample, so too low in a small study; --sample corrects it."
    )
    if shares is not None and shares.sum() < 0.5:
        run.warn(
            "The modes hold less than half of the variance, so the scores leave out most of what differs "
            "between these outlines. More --components may help."
        )
    if mirrored := int(model.alignment_.mirrored.sum()):
        run.tell(f"{count(mirrored, 'outline')} matched as mirror images; see the notes in scores.csv.")
    run.summary |= {
        "model": kind.lower(),
        "paper": paper,
        "settings": model.get_params(),
        "n_specimens": len(model.outlines_),
        "n_components": model.n_components_,
        "closed": model.closed_,
        "converged": model.converged_,
        "n_iter": model.n_iter_,
        "noise_sd": model.noise_sd_,
        "noise_correlation": model.noise_correlation_,
    }
    if shares is not None:
        run.summary["explained_variance_ratio"] = shares


def write_alignment(folder: Path, specimens: Sequence[Specimen], alignment: Any) -> list[str]:
    """Add these specimens to the tables of scores, correspondences and points, and return their notes."""
    names = alignment.names
    notes = ["; ".join(filter(None, (flags, one.note))) for flags, one in zip(alignment.notes, specimens, strict=True)]
    scores = {f"z{k + 1}": column for k, column in enumerate(alignment.scores.T)}
    rest = {"centroid_size": alignment.centroid_size, "misfit": alignment.misfit, "notes": notes}
    write_table(folder / "scores.csv", pd.DataFrame({"specimen": names, **scores, **rest}))
    for start in range(0, len(names), 1000):
        part = slice(start, start + 1000)
        write_table(folder / "correspondence.csv", correspondence_table(specimens[part], alignment.times[part]))
        write_table(folder / "points.csv", point_table(names[part], alignment.points[part].round(8)))
    write_tps(folder / "points.tps", names, alignment.points)
    return notes


def flagged_names(alignment: Any) -> dict[str, list[str]]:
    names = np.array(alignment.names, dtype=object)
    return {flag: list(names[getattr(alignment, flag)]) for flag in ("outlier", "ambiguous", "maybe_mirrored")}


def warn_of_flags(run: Run, flagged: dict[str, list[str]], total: int) -> None:
    headings = {
        "outlier": "Outliers, which the model fits poorly",
        "ambiguous": "May be turned, since another start point or direction fits nearly as well",
        "maybe_mirrored": "May be mirror images of the rest (fit --mirror lets them match)",
    }
    for flag, names in flagged.items():
        if names:
            run.warn(f"{headings[flag]}: {some(names, 8)}.")
    if len(flagged["ambiguous"]) > total / 3:
        run.warn(
            "So many may be turned that these outlines seem to be symmetric, or to lack features in common. "
            "Their correspondences, and the direction of each mode, are then partly arbitrary."
        )
    run.summary["flagged"] = flagged
