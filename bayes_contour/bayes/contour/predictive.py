"""Outlines drawn from the prior and from the posterior, at the study's own times."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from bayes_contour import parallel
from bayes_contour.arrays import Floats
from bayes_contour.bayes import nuts, tree
from bayes_contour.bayes import priors as shared
from bayes_contour.bayes.contour import priors
from bayes_contour.bayes.contour.data import coordinates
from bayes_contour.bayes.contour.posterior import DIMENSIONS, fingerprint
from bayes_contour.bayes.contour.sampled import PLACES
from bayes_contour.contour.fit import outline_fit
from bayes_contour.contour.model import frame, noise, simulate
from bayes_contour.contour.model.density import Fit, Model, Observed, batches, terms
from bayes_contour.contour.posterior import reporting
from bayes_contour.contour.posterior.geometry import scale_groups
from bayes_contour.contour.posterior.preparation import sampled_model
from bayes_contour.contour.record import ContourRecord
from bayes_contour.errors import InputError

MOST_POINTS = 100_000_000  # draws times working points, about 3 GB


def _check(draws: int, observed: Observed) -> None:
    if isinstance(draws, bool) or not isinstance(draws, Integral) or draws < 1:
        raise InputError(f"draws must be a whole number of at least 1, not {draws!r}.")
    if draws > (most := MOST_POINTS // observed.times.size):
        raise InputError(f"For this study the limit is {most:,} predictive draws, not {draws:,}.")


def _padded(observed: Observed, points: Floats) -> Floats:
    """NaN beyond each outline's last point, which plots of the values then leave out."""
    return np.where(observed.mask[..., None], points, np.nan)


def _stacked(draws: list[dict[str, Any]], chains: int) -> dict[str, Floats]:
    return {
        name: np.reshape([d[name] for d in draws], (chains, -1, *np.shape(first))) for name, first in draws[0].items()
    }


def sample_prior(record: ContourRecord, draws: int, given: Mapping[str, Any] | None, random_seed: Any) -> xr.DataTree:
    observed, rng = replace(record.observed, looseness=None), nuts.generator(random_seed)  # type: ignore[arg-type]
    _check(draws, observed)
    resolved, given = priors.resolve(record, priors.of_sampler(record), given), given or {}
    model = priors.following(sampled_model(record.model), given)
    groups = scale_groups(model.latent, 1)
    shapes = {"curve_sd": (groups[-1] + 1,)} | {name: getattr(record.fit, name).shape for name in priors.OWN}
    wanted = [name for name in resolved if name in given or name not in priors.OWN]
    values = {name: shared.draw(shared.resized(resolved[name], shapes.get(name, ())), draws, rng) for name in wanted}
    parameters, outlines = [], []
    for k in range(draws):
        own, curve_sd = simulate.draw_own(model, observed, rng), values["curve_sd"][k, groups]
        for name in set(values) & set(PLACES):
            own[PLACES[name]] = values[name][k]
        residual = noise.Smooth._make(values[name][k] for name in noise.Smooth._fields)
        fit = Fit(simulate.draw_curves(model, curve_sd, rng), own, residual)
        features, shape = simulate.draw_features(model.latent, len(own), rng), frame.drawn(model, fit.curves)
        typical = np.eye(len(shape))[0] if model.latent.linear else model.latent.grid.mean(axis=0)
        found = {name: getattr(residual, name) for name in noise.REPORTED + residual._fields}
        found |= {name: value for name, value in reporting.parameters(model, fit).items() if "coefficients" not in name}
        found |= {"scores": features[:, 1 : 1 + model.latent.dimensions], "curve_sd": curve_sd}
        parameters.append(found | {"mean_outline": np.tensordot(typical, shape, 1)})
        outlines.append({"outlines": _padded(observed, simulate.draw_points(model, observed, fit, features, rng))})
    result = {
        "prior": _stacked(parameters, 1),
        "prior_predictive": _stacked(outlines, 1),
        "observed_data": {"outlines": _padded(observed, observed.points)},
    }
    return tree.assemble(result, DIMENSIONS, coordinates(record))


def _residuals(model: Model, observed: Observed, fit: Fit) -> Floats:
    """What is left once each outline's scores, warp and pose are fitted: the same measure for real and replicated."""
    parts = []
    for part in batches(len(fit.own)):
        data = observed.take(part)
        fitted = outline_fit.levenberg_marquardt(model, data, fit.take(part), 4, 0.5)
        parts.append(outline_fit.residuals_at(model, data, fitted, terms(model, data, fitted).moments[:, 0]))
    return _padded(observed, np.concatenate(parts))


def _replicate(model: Model, observed: Observed, fit: Fit, seed: int) -> dict[str, Floats]:
    rng = np.random.default_rng(seed)
    points = simulate.draw_points(model, observed, fit, simulate.draw_features(model.latent, len(fit.own), rng), rng)
    return {
        "outlines": _padded(observed, points),
        "residuals": _residuals(model, replace(observed, points=points), fit),
    }


def sample_posterior(
    record: ContourRecord, posterior: Any, draws: int, random_seed: Any, n_jobs: int | None
) -> xr.DataTree:
    observed, rng = replace(record.observed, looseness=None), nuts.generator(random_seed)  # type: ignore[arg-type]
    _check(draws, observed)
    shapes = {name: value.shape for name, value in reporting.parameters(record.model, record.fit).items()}
    values = tree.read_draws(posterior, shapes)
    if posterior.attrs.get("times", fingerprint(record)) != fingerprint(record):
        raise InputError("The posterior is of other outlines, or other times, than this model's.")
    # A posterior of the first release has AR(1) residuals, and B-spline curves whatever the fit's basis.
    smooth, model = "tracing_share" in posterior["posterior"].data_vars, sampled_model(record.model)
    kind: Any = noise.Smooth if smooth else noise.Chain
    model = replace(model, curve_table=record.model.curve_table) if smooth else model
    values |= tree.read_draws(posterior, dict.fromkeys(kind._fields, ()))
    chains, length = values["noise_sd"].shape
    chosen = np.linspace(0, length - 1, min(length, -(-draws // chains))).round().astype(int)
    fits = [
        reporting.from_parameters({n: v[c, k] for n, v in values.items()}, kind) for c in range(chains) for k in chosen
    ]
    tasks = [(model, observed, fit, rng.integers(2**63)) for fit in fits]
    real = {"outlines": _padded(observed, observed.points), "residuals": _residuals(model, observed, fits[0])}
    groups = {"posterior_predictive": _stacked(parallel.run(_replicate, tasks, n_jobs), chains), "observed_data": real}
    labels = {dim: posterior["posterior"][dim].to_numpy()[at] for dim, at in (("chain", slice(None)), ("draw", chosen))}
    return tree.assemble(groups, DIMENSIONS, coordinates(record) | labels)
