"""What a run says of a shape model that it has fitted."""

from typing import Any

import numpy as np

from bayes_contour.contour.fit import hints
from bayes_contour.contour.joint.placing import FrameTemplate
from bayes_contour.contour.search.detail import finest_waves
from bayes_contour.contour.search.orientation_prior import OPPOSITE
from bayes_contour.contour.search.template import Template
from bayes_contour.io.names import some
from bayes_contour.report.sections.shape_report import parts_table
from bayes_contour.report.words import count, weights_sentence
from bayes_contour.workflows.run import Run


def describe_model(run: Run, model: Any, paper: bool) -> None:
    kind = type(model).__name__
    _tell_closure(run, model)
    views = model.record_.specimens.views
    for view, template in zip(views, model.record_.templates, strict=True):
        where = f"View {view}: " * (len(views) > 1)
        if isinstance(template, Template):
            _tell_what_was_used(run, model, template, where)
        else:
            _tell_what_a_frame_used(run, model, template, where)
    if model.max_samples and len(model.outlines_) > model.max_samples:
        run.tell(
            f"The model was learnt from {model.max_samples:,} of them, drawn at random, and the rest aligned to it."
        )
    if model.record_.is_planar_outline:
        _tell_detail(run, model.record_.template)
    if len(model.parts_) > 1:
        run.tell(weights_sentence(model))
    shares = model.explained_variance_ratio_ if model.record_.model.latent.linear else None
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
        f"What is left over has a standard deviation of {model.noise_sd_:.2%} of an outline's size"
        + (
            ". That is in-sample, so too low in a small study; --sample corrects it."
            if paper
            else f": {model.misfit_sd_:.2%} is shape that the model does not hold, and {model.tracing_sd_:.2%} is "
            "jitter of the tracing."
        )
    )
    if shares is not None and shares.sum() < 0.5:
        run.warn(
            "The modes hold less than half of the variance, so the scores leave out most of what differs "
            "between these outlines. More --components may help."
        )
    if model.record_.is_planar_outline:
        _hint_at_breaks(run, model)
    run.summary |= {
        "model": kind.lower(),
        "paper": paper,
        "settings": model.get_params(),
        "n_specimens": len(model.outlines_),
        "n_components": model.n_components_,
        "closed": model.closed_,
        "oriented": model.oriented_,
        "same_start": model.same_start_,
        "converged": model.converged_,
        "n_iter": model.n_iter_,
        "noise_sd": model.noise_sd_,
        "misfit_sd": model.misfit_sd_,
        "tracing_sd": model.tracing_sd_,
        "noise_correlation": model.noise_correlation_,
    }
    if shares is not None:
        run.summary["explained_variance_ratio"] = shares
    if len(model.parts_) > 1:
        run.summary["parts"] = parts_table(model).set_index("part").to_dict("index")


def _tell_closure(run: Run, model: Any) -> None:
    curves = [part for part in model.parts_.values() if part.is_curve]
    if len({part.closed_ for part in curves}) > 1:
        closed, opened = (some([part.name for part in curves if part.closed_ == one], 20) for one in (True, False))
        run.tell(f"Treated {closed} as closed, and {opened} as open (--open-part and --closed-part override this).")
        return
    shape, other = ("closed", "--open") if model.closed_ else ("open", "--closed")
    run.tell(f"Treated them as {shape}" + (f" ({other} overrides this)." if model.closed == "auto" else "."))


def _tell_what_a_frame_used(run: Run, model: Any, template: FrameTemplate, where: str) -> None:
    lying, starting = template.used
    if lying:
        run.tell(f"{where}Most lie in one orientation, so that was used as evidence (--no-oriented ignores it).")
    elif model.oriented == "auto":
        run.tell(f"{where}They share no orientation, so how they lie was ignored.")
    if starting:
        run.tell(f"{where}Most start at one place, so that was used as evidence (--no-same-start ignores it).")


def _tell_what_was_used(run: Run, model: Any, template: Template, where: str) -> None:
    prior = template.orientation_prior
    spreads = 2 / np.sqrt(np.maximum(prior.concentrations, 1e-9))
    if prior.used[0]:
        opposite = prior.shares[OPPOSITE].sum()
        run.tell(
            f"{where}About {prior.usual_share(0):.0%} lie within {np.degrees(spreads[0]):.0f}° of one orientation"
            + (f", and {opposite:.0%} the other way round" if opposite > 0.05 else "")
            + ", so that was used as evidence (--no-oriented ignores it)."
        )
    elif model.oriented == "auto":
        run.tell(f"{where}They share no orientation, so how they lie was ignored.")
    if prior.used[1]:
        place = (
            f"within {spreads[1] / (2 * np.pi):.0%} of the length from one place"
            if template.closed
            else "at the same end"
        )
        run.tell(
            f"{where}About {prior.usual_share(1):.0%} start {place}, so that was used as evidence "
            "(--no-same-start ignores it)."
        )
    elif model.same_start == "auto":
        run.tell(f"{where}They share no first point, so where they start was ignored.")


def _tell_detail(run: Run, template: Template) -> None:
    if not len(template.detail):
        return
    run.summary["matched_detail"] = shares = finest_waves(template.detail, template.search)
    parts = [
        f"along {share:.0%} of the mean, {f'waves longer than {wave:.0%} of its length' if wave else 'every wave'}"
        for wave, share in reversed(shares.items())
        if share
    ]
    run.tell(f"Only the detail that the outlines share was matched: {'; '.join(parts)}.")


def _hint_at_breaks(run: Run, model: Any) -> None:
    if names := hints.seem_fragments(model.record_):
        run.warn(
            f"These have ends that do not meet, and may be fragments: {some(names, 8)}. They were closed with a "
            "straight line. If they are broken, name them with --partial."
        )
    elif not model.damaged and (names := hints.seem_chipped(model.record_)):
        run.warn(
            f"Some outlines seem to be broken, since one stretch of each is unlike the rest: {some(names, 8)}. If "
            "so, --damaged finds such stretches in all, and leaves them out; --partial names fragments."
        )
