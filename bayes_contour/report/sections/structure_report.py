"""The sections of a shape report that need no groups: covariation, symmetry, morphotypes and measurements."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayes_contour.analysis.bilateral.symmetry import Symmetry
from bayes_contour.analysis.kinds.morphotypes import Morphotypes
from bayes_contour.contour.design.shapes import listed
from bayes_contour.regression.engine.testing import least_p
from bayes_contour.report.figures import structure_figures as figures
from bayes_contour.report.figures.morphospace import morphospace, spans_a_plane
from bayes_contour.report.page import Page
from bayes_contour.report.words import count, headed, p_words

_SHOWN = ["length", "width", "thickness", "area", "perimeter", "aspect_ratio", "circularity", "solidity", "sinuosity"]


@dataclass
class Structure:
    measurements: pd.DataFrame
    covariation: pd.DataFrame = field(default_factory=pd.DataFrame)
    symmetry: Symmetry | None = None
    symmetry_by_group: pd.DataFrame = field(default_factory=pd.DataFrame)
    kinds: Morphotypes | None = None


def covariation_sentence(table: pd.DataFrame) -> str:
    found = table[table["p_holm"] <= 0.05].sort_values("adjusted_rv", ascending=False)
    pairs = listed((f"{one.first} and {one.second} ({one.adjusted_rv:.2f})" for one in found.itertuples()), 6)
    if not len(found):
        return "No two parts clearly vary together in shape (Holm's p at 0.05)."
    return f"These parts vary together in shape (adjusted RV, from 0 to 1; Holm's p at 0.05): {pairs}."


def symmetry_sentences(found: Symmetry) -> list[str]:
    table = found.anova
    people = count(len(found.fluctuating), "individual")
    if found.sides:
        how = "one side was mirrored" if found.reflected else "the sides were more alike unmirrored"
        opening = f"The sides {found.sides[0]} and {found.sides[1]} of {people} were matched; {how}."
    else:
        pairs = listed(f"{a} with {b}" for a, b in found.pairs.items() if a < b)
        opening = f"Each of {people} was matched with its own mirror image" + f", pairing {pairs}" * bool(pairs) + "."

    def verdict(term: str, error: str) -> str:
        row = table.loc[term]
        p_value = "" if np.isnan(row["p_value"]) else f"; {p_words(row['p_value'], least_p(table['df'][error]))}"
        return f"{row['r_squared']:.1%} of shape variance (F = {row['statistic']:.2f}{p_value})"

    if np.isnan(table["p_value"]["individual:side"]):
        fluctuating = (
            f"Fluctuating asymmetry and the error of tracing together hold {table['r_squared'].iloc[2:].sum():.1%}; "
            "to part them, trace each twice and give --individual."
        )
    else:
        fluctuating = f"Fluctuating asymmetry holds {verdict('individual:side', 'error')}."
    return [opening, f"Directional asymmetry holds {verdict('side', 'individual:side')}. {fluctuating}"]


def kinds_sentence(found: Morphotypes) -> str:
    if found.n_kinds == 1:
        return "No gap parts the shapes, so they are of one kind."
    counts = listed(np.bincount(found.labels[found.labels >= 0]), 30)
    doubtful = listed(np.flatnonzero(found.stability < 0.75), 30)
    return (
        f"The shapes fall into {found.n_kinds} kinds, of {counts} specimens."
        + f" These kinds, counted from 0, are unstable: {doubtful}." * bool(doubtful)
        + " They are too unlike to share a template, so fit each on its own for its modes." * found.matched_apart
    )


def add_sections(page: Page, found: Structure, groups: list[str | None] | None, column: str) -> None:
    if len(found.covariation):
        page.section("How the parts vary together")
        page.text(covariation_sentence(found.covariation))
        page.table(
            headed(found.covariation),
            "Each pair of parts, each superimposed on its own. The adjusted RV is 0 for unrelated parts. The test "
            "takes specimens to be independent. Size or groups that change both count, unless --adjust takes them out.",
        )
    if found.symmetry:
        _add_symmetry(page, found.symmetry, found.symmetry_by_group, column)
    if found.kinds:
        _add_kinds(page, found.kinds)
    _add_measurements(page, found.measurements, groups, column)


def _add_symmetry(page: Page, found: Symmetry, by_group: pd.DataFrame, column: str) -> None:
    page.section("Symmetry")
    page.text(" ".join(symmetry_sentences(found)))
    page.table(
        headed(found.anova.reset_index()),
        "Procrustes analysis of variance. Side is directional asymmetry, and individual:side is fluctuating asymmetry. "
        "The p of side is the multivariate test's. No p is given below 0.001, or 0.01 with under 10 error df.",
    )
    page.figure(
        "directional_asymmetry",
        figures.asymmetry(found),
        "The mean asymmetry, over the symmetric mean in grey. Its 90% band holds the whole of it at once, and the "
        "outline is red where that excludes symmetry.",
    )
    page.table(
        headed(found.fluctuating.nlargest(5).reset_index()),
        "The individuals that depart furthest from the mean asymmetry, as a fraction of size. The median is "
        f"{found.fluctuating.median():.2g}, and fluctuating_asymmetry.csv has all.",
    )
    if len(by_group):
        caption = f"The groups of {column}, compared in each component, with the individuals taken as independent."
        page.table(headed(by_group.reset_index()), caption)


def _add_kinds(page: Page, found: Morphotypes) -> None:
    page.section("Morphotypes")
    page.text(kinds_sentence(found))
    caption = "Each kind's mean, over some of its specimens. Stability runs from 0 to 1, and is doubtful below 0.75."
    page.figure("kind_means", figures.kind_means(found), caption)
    caption = "Ward's tree. Each leaf has its most typical specimen, in the colour of its kind."
    page.figure("dendrogram", figures.dendrogram(found), caption)
    if found.n_kinds > 1 and not found.matched_apart and spans_a_plane(found._shapes):
        ax = morphospace(found._shapes, groups=found.labels[found.labels >= 0])
        page.figure("kind_morphospace", ax, "The kinds on the first two principal components.")


def _add_measurements(page: Page, table: pd.DataFrame, groups: list[str | None] | None, column: str) -> None:
    if not len(table.columns):
        return
    page.section("Measurements")
    specimens = table.index.get_level_values(0)
    keys = {"Part": table.index.get_level_values("part")} if table.index.nlevels > 1 else {}
    if groups is not None:
        keys[f"Group ({column})"] = pd.Series(groups, specimens.unique())[specimens]
    by = [np.array(key, object) for key in keys.values()] or [np.full(len(table), "all")]
    medians = headed(table.filter(_SHOWN).groupby(by).median()).rename_axis(list(keys) or ["Specimens"])
    page.table(medians.reset_index(), "Medians, in the unit of the input. measurements.csv has every specimen's.")
    if table.index.nlevels == 1:
        page.figure("measurements", figures.measurements(table, groups=groups), "Each specimen's length and width.")


def methods(found: Structure) -> list[str]:
    sentences = ["Lengths and widths were the extents along each traced outline's principal axes."]
    if len(found.covariation):
        sentences.append(
            "Covariation between separately superimposed parts was measured by Escoufier's (1973) RV coefficient, and "
            "tested by 999 permutations."
        )
    if found.symmetry:
        mirrored = (
            "Specimens were matched with their mirror images, through the model or by length from their own axis, "
            "whichever left less asymmetry"
        )
        matched = "The two sides were matched" if found.symmetry.sides else mirrored
        sentences.append(
            f"{matched}, and shape was parted by Procrustes analysis of variance (Klingenberg, Barluenga and Meyer "
            "2002), with displacements measured across the curves."
        )
    if found.kinds:
        sentences.append(
            "Morphotypes were the branches of Ward's (1963) tree that were parted more cleanly than a uniform "
            "population would be, and their stability was Jaccard's index in subsamples (Hennig 2007)."
            + " Each kind's mean was matched to a template of its own."
            * found.kinds.matched_apart
        )
    return sentences


def cited(found: Structure) -> list[str]:
    authors = ["Escoufier"] * bool(len(found.covariation)) + ["Klingenberg"] * bool(found.symmetry)
    return authors + ["Hennig", "Ward"] * bool(found.kinds)
