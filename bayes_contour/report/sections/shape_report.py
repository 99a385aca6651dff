"""The sections of a shape model's report."""

import numpy as np
import pandas as pd

from bayes_contour import __version__
from bayes_contour.estimators.contour import ContourEstimator
from bayes_contour.estimators.pcm import PCM
from bayes_contour.report.figures import shape_figures
from bayes_contour.report.figures.shape_figures import MOST_OUTLINES
from bayes_contour.report.page import Page
from bayes_contour.report.sections import alignment_report, findings_report
from bayes_contour.report.sections.findings_report import Findings
from bayes_contour.report.sections.turnable import add_turnable
from bayes_contour.report.words import count, sampling_references, sampling_sentence, weights_sentence


def add_model(page: Page, model: ContourEstimator, findings: Findings) -> None:
    total = len(model.outlines_)
    shown = "the specimens" if total <= MOST_OUTLINES else f"{MOST_OUTLINES} of the {total:,} specimens"
    page.section("Mean and variation")
    in_space = model.mean_outline_.shape[1] == 3
    caption = f"The mean outline over {shown}, aligned and at one size. The dot is reference time 0."
    caption += (
        " It is seen along each of its principal axes. Smaller drawings show it from the front, or front and side."
    ) * in_space
    page.figure("mean", shape_figures.mean(model), caption)
    if len(model.parts_) > 1:
        table = parts_table(model).set_axis(["Part", "View", "Kind", "Specimens", "Variance, %", "Residual, %"], axis=1)
        page.table(
            table if table["View"].any() else table.drop(columns="View"),
            "Each part, with the specimens that have it, its share of the variance of the aligned points, and the "
            "standard deviation of what the model leaves over, as a share of size.",
        )
    _add_variation(page, model)
    if in_space:
        add_turnable(page, model)

    page.section("Scores")
    caption = "Each specimen drawn at its scores."
    if total > MOST_OUTLINES:
        caption = "Each dot is a specimen, and a well-spread few are drawn at their scores."
    if isinstance(model, PCM):
        caption += " Every mode's scores are scaled to unit variance, whatever its share."
    page.figure("scores", shape_figures.scores(model, groups=findings.groups), caption)
    if model.n_components_ >= 3:
        pair = (2, 3) if model.n_components_ > 3 else (0, 2)
        ax = shape_figures.scores(model, groups=findings.groups, components=pair)
        page.figure("scores_next", ax, f"The same for modes {pair[0] + 1} and {pair[1] + 1}.")

    findings_report.add_findings(page, model, findings)

    page.section("Correspondence")
    page.figure(
        "correspondences",
        shape_figures.correspondences(model),
        "Points of one colour are matched to each other. Check that each dot lies on the same feature throughout.",
    )
    page.figure(
        "warps",
        shape_figures.warps(model),
        f"The learnt matching of {shown}. The dashed diagonal is what equal spacing along the outline would give."
        + " In each square, reference time runs across, and the share of the curve's length up."
        * (len(model.parts_) > 1),
    )
    page.figure("trace", shape_figures.trace(model), "The objective after each round of the fit.")


def parts_table(model: ContourEstimator) -> pd.DataFrame:
    parts = model.parts_.values()
    variances = np.array([part.weight * part.alignment_.points.var(axis=0).sum() for part in parts])
    return pd.DataFrame(
        {
            "part": list(model.parts_),
            "view": [part.view for part in parts],
            "kind": ["landmarks" if not part.is_curve else "closed" if part.closed_ else "open" for part in parts],
            "n_specimens": [int(part.present.sum()) for part in parts],
            "variance_percent": 100 * variances / variances.sum(),
            "noise_percent": [100 * part.noise_sd_ for part in parts],
        }
    )


def _add_variation(page: Page, model: ContourEstimator) -> None:
    if not isinstance(model, PCM):
        caption = "Outlines that the model generates across the range of the scores, over the mean in grey."
        page.figure("modes", shape_figures.modes(model), caption)
        return
    which = "Each mode" if model.n_components_ <= 5 else f"The first 5 of the {model.n_components_} modes"
    caption = f"{which}, from −2 to +2 standard deviations, over the mean in grey."
    page.figure("modes", shape_figures.modes(model), caption)
    caption = "The variance by mode. The rest is residual: noise, and variation that these modes do not hold."
    page.figure("variance", shape_figures.variance(model), caption)


def add_methods(
    page: Page, model: ContourEstimator, paper: bool, findings: Findings, sampling: tuple[int, int] | None, total: int
) -> None:
    page.section("Methods")
    page.text(" ".join(_methods(model, paper, findings, sampling, total)))
    cited = ["McNeill"] + ["Srivastava"] * (not paper) + findings_report.cited(findings)
    page.references(cited + sampling_references(model) * bool(sampling))


def _what(model: ContourEstimator) -> str:
    in_space = " in three dimensions" * (model.mean_outline_.shape[1] == 3)
    if len(model.parts_) == 1:
        return f"{'closed' if model.closed_ else 'open'} outlines{in_space}"
    return f"specimens of {count(len(model.parts_), 'part')}{in_space} ({', '.join(model.parts_)})"


def _methods(
    model: ContourEstimator, paper: bool, findings: Findings, sampling: tuple[int, int] | None, total: int
) -> list[str]:
    linear = isinstance(model, PCM)
    name = "probabilistic contour model (PCM" if linear else "nonlinear probabilistic contour model (NPCM"
    sentences = [
        f"We analysed {total:,} {_what(model)} with the "
        f"{name}; McNeill and Vijayakumar 2007) in bayes_contour {__version__} (seed {model.random_state}), "
        "which estimates the mean outline and its variation together with each specimen's position, "
        "rotation and correspondence to the mean, after scaling each to unit size."
    ]
    if len(model.parts_) > 1:
        sentences.append(
            f"The parts had one set of scores, and each its own correspondence and residuals. {weights_sentence(model)}"
        )
    if model.max_samples and total > model.max_samples:
        sentences.append(f"The model was learnt from {model.max_samples:,} of them, drawn at random.")
    if paper:
        sentences.append(
            f"The published model was used, with {model.n_basis} von Mises basis functions for curves and "
            f"{model.n_warp_basis} for warps, after a search for each outline's start point and direction."
        )
    else:
        sentences.append(
            "Correspondences were started by elastic matching (after Srivastava et al. 2011) of tangents, "
            "curvature and position, in which each stretch showed only the detail that stood out in the mean of a "
            f"coarser match. They were refined by warps of {model.n_warp_basis} B-splines under a "
            "Gaussian prior. Residuals were smooth misfit (a Matérn 3/2 process) plus independent tracing noise, "
            "estimated by Laplace's approximation to their marginal likelihood."
        )
    sentences += alignment_report.methods(model)
    if linear:
        chosen = ", a number chosen from the data," if model.n_components == "auto" else ""
        share = model.explained_variance_ratio_.sum()
        sentences.append(f"Its {count(model.n_components_, 'mode')}{chosen} held {share:.1%} of the shape variance.")
    else:
        sentences.append(f"It had {count(model.n_components_, 'latent dimension')}.")
    sentences.append(
        f"The fit {'converged in' if model.converged_ else 'had not converged after'} "
        f"{count(model.n_iter_, 'round')}, with {'an in-sample' if paper else 'a'} residual standard deviation of "
        f"{model.noise_sd_:.2%} of size (the root mean square distance from the centroid)."
    )
    sentences += findings_report.methods(findings)
    if sampling:
        sentences.append(sampling_sentence(model, *sampling))
    return sentences
