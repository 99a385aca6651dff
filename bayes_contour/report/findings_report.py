"""The sections of a shape report that answer the study's questions."""

from dataclasses import dataclass
from typing import Any

from bayes_contour.analysis.classification import Classification
from bayes_contour.analysis.groups import GroupTest, SizeTest
from bayes_contour.report import analysis_figures
from bayes_contour.report.page import Page
from bayes_contour.report.words import classification_sentence, group_sentence, size_sentence


@dataclass
class Findings:
    """The analyses that were run beside the fit."""

    groups: list[str | None] | None
    column: str
    test: GroupTest | None = None
    classification: Classification | None = None
    size: SizeTest | None = None
    size_doubt: str = ""


def _add_groups(page: Page, model: Any, findings: Findings) -> None:
    if findings.test is None:
        return
    page.section("Groups")
    page.text(
        f"{group_sentence(findings.test, findings.column)} The test takes specimens to be independent, so "
        "give it one outline of each individual. Its p is too small if a small group varies more than the "
        "large ones."
    )
    ax = analysis_figures.group_means(findings.test, closed=model.closed_)
    page.figure("group_means", ax, "The mean outline of each group, with its number of specimens.")
    if len(findings.test.pairs) > 1:
        names = ["Group", "Against", "Distance", "R²", "p", "p (Holm)"]
        page.table(
            findings.test.pairs.set_axis(names, axis=1),
            "Each pair of groups. The distance is the root mean square between their means, as a fraction "
            "of size. Holm's p allows for the number of pairs.",
        )
    if findings.classification:
        result = findings.classification
        page.text(
            f"{classification_sentence(result)} The mean of the groups' own rates is {result.balanced_accuracy:.1%}."
        )
        page.figure("confusion", analysis_figures.confusion(result), "Cross-validated predictions, in specimens.")


def add_findings(page: Page, model: Any, findings: Findings) -> None:
    _add_groups(page, model, findings)
    if findings.size:
        page.section("Shape against size")
        doubt = findings.size_doubt or "This means something only if all sizes are in one real unit."
        page.text(f"{size_sentence(findings.size)} {doubt}")
        page.figure(
            "shape_against_size",
            analysis_figures.shape_against_size(findings.size, groups=findings.groups),
            "Each shape's position along the direction that changes most with size. That direction is "
            "chosen to follow size, so the points slope upward even by chance: judge by R² and p.",
        )


def methods(findings: Findings) -> list[str]:
    sentences = []
    if findings.test:
        sentences.append(
            f"Groups were compared by Goodall's (1991) F on the aligned, corresponded points, with "
            f"{findings.test.n_permutations:,} permutations of the labels, which played no part in the fit."
        )
    if findings.classification:
        sentences.append(
            "Specimens were classified by linear discriminant analysis of their scores, in stratified "
            f"{findings.classification.n_folds}-fold cross-validation; the shape model was fitted once, to "
            "all of them."
        )
    if findings.size:
        sentences.append(
            f"Shape was regressed on log centroid size, with {findings.size.n_permutations:,} permutations, "
            "and drawn as regression scores (Drake and Klingenberg 2008)."
        )
    return sentences


def cited(findings: Findings) -> list[str]:
    return ["Goodall"] * bool(findings.test) + ["Drake"] * bool(findings.size)
