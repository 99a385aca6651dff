"""`sample_posterior` for PCM and NPCM: NUTS with the curves integrated out, then exact draws of the curves."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from sklearn.utils.validation import check_is_fitted

from bayes_contour import parallel
from bayes_contour.arrays import Floats
from bayes_contour.bayes import nuts
from bayes_contour.bayes.contour.data import coordinates
from bayes_contour.bayes.contour.latents import latents, prepare, score_features
from bayes_contour.bayes.contour.model import NOISE_PRIORS
from bayes_contour.bayes.contour.ops import CollapsedLikelihood
from bayes_contour.contour.curves import as_complex
from bayes_contour.contour.model import bases
from bayes_contour.contour.model.density import MOST_CORRELATION, POSE, Fit, Observed, batches
from bayes_contour.contour.posterior import collapsed
from bayes_contour.contour.posterior.geometry import CURVE_SD_PRIOR, Centre, noise_from, noise_shape
from bayes_contour.contour.posterior.population import STATIONS, Reporter, dense_times
from bayes_contour.contour.posterior.search_error import RESAMPLES, search_errors
from bayes_contour.errors import InputError

DIMENSIONS = {
    "mean_outline": ("point", "xy"),
    "modes": ("component", "point", "xy"),
    "scores": ("specimen", "component"),
    "noise_sd": (),
    "noise_correlation": (),
    "correspondence": ("specimen", "station"),
    "curve_sd": ("curve",),
    "mean_coefficients": ("xy", "basis"),
    "mode_coefficients": ("feature", "xy", "basis"),
    "warps": ("specimen", "warp_basis"),
    "shifts": ("specimen",),
    "rotations": ("specimen",),
    "translations": ("specimen", "xy"),
}
CHECKED = ("mean_outline", "modes", "scores", "noise_sd")
MOST_SPECIMEN_R_HAT = 1.1
MOST_STORED = 10_000_000  # about 6 GB; a draw's curves take as much room as 50 outlines' parameters
NAMED = 10
FIELDS = ("points", "times", "gaps", "counts")


def model_arrays(centre: Centre, observed: Observed) -> dict[str, np.ndarray]:
    """With those from `prepare`, all that `collapsed_model` knows of a study."""
    model = centre.model
    return dict(zip(FIELDS, observed.arrays, strict=False)) | {
        "closed": np.array(int(model.closed)),
        "penalty": collapsed.penalty_band(model.penalty, model.closed),
        "noise_shape": noise_shape(observed, model.closed),
        "warp_table": model.warp_table,
        "pose_used": model.free[-POSE:].astype(float),
        "centres": model.latent.centres,
        "width": np.array(model.latent.width, dtype=float),
        "groups": np.eye(centre.groups[-1] + 1)[centre.groups],
    }


def collapsed_model(arrays: Mapping[str, np.ndarray], size: int) -> pm.Model:
    """The model over `size` whitened offsets: of the noise and the curves' scales, of the outlines, and spare."""
    with pm.Model() as model:
        data = {name: pm.Data(name, value) for name, value in arrays.items()}
        offsets, split = pm.Flat("offsets", shape=size), data["hyper_origin"].shape[0]
        hyper = data["hyper_origin"] + data["hyper_axes"] @ offsets[:split]
        noise_sd, share = noise_from(hyper, data["noise_shape"])
        noise = pt.stack([noise_sd, MOST_CORRELATION * share])
        priors = sum(pm.logp(prior(), value) for prior, value in zip(NOISE_PRIORS, (noise_sd, share), strict=True))
        pm.Potential("noise_prior", priors + pt.log(noise_sd * share * (1 - share)))
        pm.Potential("curve_sd_prior", pm.logp(pm.Normal.dist(*CURVE_SD_PRIOR), hyper[2:]).sum())
        end = split + data["directions"].shape[0]
        pm.Potential("spare", -(offsets[end:] ** 2).sum() / 2)
        scores, own, log_prior = latents(offsets[split:end], data)
        pm.Potential("outline_prior", log_prior)
        features = [pt.ones((scores.shape[0], 1)), score_features(scores, data["centres"], data["width"])]
        value = CollapsedLikelihood()(
            *(data[name] for name in (*FIELDS, "closed", "penalty")),
            pt.concatenate(features, axis=1),
            pt.exp(-2 * data["groups"] @ hyper[2:]),
            own[:, :-POSE] @ data["warp_table"].T,
            own[:, -POSE:] * data["pose_used"],
            noise,
        )[0]
        pm.Potential("outlines", value)
    return model


@lru_cache(maxsize=4)
def _compiled(size: int, kinds: tuple[tuple[str, int, str], ...]) -> Any:
    """The size is part of what is compiled, and nothing else about a study is."""
    arrays = {name: np.ones((2,) * ndim, dtype) for name, ndim, dtype in kinds}
    return nuts.compile_model(collapsed_model(arrays, size), {"offsets": np.resize([0.5, -0.5], size)})


def _describe(
    reporter: Reporter, arrays: dict[str, np.ndarray], offsets: Floats, seed: np.random.SeedSequence
) -> dict[str, Floats]:
    rng, split, draws = np.random.default_rng(seed), len(arrays["hyper_origin"]), []
    for row in offsets:
        hyper = arrays["hyper_origin"] + arrays["hyper_axes"] @ row[:split]
        scores, own, _ = latents(row[split:], arrays)
        noise_sd, share = noise_from(hyper, arrays["noise_shape"])
        fit = Fit(reporter.centre.fit.curves, own * reporter.centre.model.free, noise_sd, MOST_CORRELATION * share)
        draws.append(reporter.describe(scores, np.exp(arrays["groups"] @ hyper[2:]), fit, rng))
    return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}


def point_fit_mean(estimator: Any) -> np.ndarray:
    """The estimator's mean outline at `dense_times`: the frame in which draws are reported."""
    model = estimator.record_.model
    design = bases.evaluate(model.curve_table, dense_times(model.closed), model.closed)
    return as_complex(design @ (estimator.record_.fit.curves @ estimator.record_.typical))


def sample_posterior(estimator: Any, draws: int, chains: int, tune: int, random_seed: int | None) -> xr.DataTree:
    check_is_fitted(estimator)
    nuts.check_run(draws, tune, chains)
    if (stored := (len(estimator.scores_) + 50) * draws * chains) > MOST_STORED:
        raise InputError(
            f"(Outlines + 50) times draws times chains is {stored:,}; the limit is {MOST_STORED:,}. Take fewer draws."
        )
    centre, arrays = prepare(estimator, np.ones((len(estimator.scores_), 1)))
    observed, linear = estimator.record_.observed, centre.model.latent.linear
    arrays = {name: np.array(a, order="C") for name, a in (arrays | model_arrays(centre, observed)).items()}
    size = len(arrays["hyper_origin"]) + arrays["origin"].size
    padded = int(np.ceil(2 ** (np.ceil(2 * np.log2(size)) / 2)))  # so that similar studies need no new compile
    compiled = _compiled(padded, tuple((name, a.ndim, a.dtype.name) for name, a in arrays.items()))
    trace = nuts.run_nuts(compiled.with_data(**arrays), draws=draws, tune=tune, chains=chains, random_seed=random_seed)
    offsets = trace["posterior"]["offsets"].to_numpy()[..., :size].reshape(chains * draws, size)
    modes = estimator._point_estimates().get("modes", np.empty(0))
    reporter = Reporter(centre, observed, estimator.record_.arcs, point_fit_mean(estimator), modes)
    parts = batches(len(offsets), 100)
    seeds = np.random.SeedSequence(random_seed).spawn(len(parts) + 1)
    tasks = [(reporter, arrays, offsets[part], seed) for part, seed in zip(parts, seeds[:-1], strict=True)]
    results = parallel.run(_describe, tasks, estimator.n_jobs)
    values = {
        name: np.concatenate([result.pop(name) for result in results]).reshape(chains, draws, *first.shape[1:])
        for name, first in list(results[0].items())
    }
    posterior = _as_tree(estimator, centre, values, trace["sample_stats"].to_dataset())
    _warn(estimator, posterior, [name for name in CHECKED if linear or name != "modes"])
    # Only now, since this independent error would hide poor mixing from the diagnostics.
    rng = np.random.default_rng(seeds[-1])
    errors = search_errors(estimator.record_, reporter.mean, rng, estimator.n_jobs)
    weights = rng.normal(size=(chains, draws, RESAMPLES))
    for name, error in errors.items():
        posterior[f"posterior/{name}"] += np.tensordot(weights, error, 1)
    return posterior


def _as_tree(estimator: Any, centre: Centre, values: dict[str, Floats], statistics: xr.Dataset) -> xr.DataTree:
    observed, working = estimator.record_.observed, ("specimen", "working_point")
    if centre.model.closed:
        values["correspondence"] -= np.floor(values["correspondence"].mean(axis=(0, 1)))
    if not centre.model.free[-POSE]:
        del values["shifts"]
    drawn = {name: (("chain", "draw", *dims), values[name]) for name, dims in DIMENSIONS.items() if name in values}
    groups: dict[str, dict[str, Any]] = {
        "posterior": {name: entry for name, entry in drawn.items() if entry[1].size},
        "log_likelihood": {"outlines": (("chain", "draw", "specimen"), values["log_likelihood"])},
        "observed_data": {"outlines": ((*working, "xy"), observed.points)},
        "constant_data": {"times": (working, observed.times), "n_points": ("specimen", observed.counts)},
    }
    labels = coordinates(estimator) | {"station": STATIONS}
    datasets = {name: xr.Dataset(group) for name, group in groups.items()}
    datasets = {
        name: data.assign_coords({dim: labels.get(str(dim), np.arange(n)) for dim, n in data.sizes.items()})
        for name, data in datasets.items()
    }
    posterior = xr.DataTree.from_dict(datasets | {"sample_stats": statistics})
    posterior.attrs["times"] = hashlib.sha256(observed.times.tobytes() + observed.points.tobytes()).hexdigest()[:16]
    return posterior


def _listed(names: np.ndarray) -> str:
    return ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED} more" if len(names) > NAMED else "")


def _warn(estimator: Any, posterior: xr.DataTree, checked: list[str]) -> None:
    nuts.warn_of_poor_sampling(posterior, checked, "If that does not help, fit fewer components.")
    names, along = np.array(estimator.alignment_.names), posterior["posterior"]["correspondence"]
    r_hat = np.array(
        [
            nuts.worst_diagnostics(xr.DataTree.from_dict({"posterior": one.to_dataset()}), "correspondence")[0]
            for one in along.isel(station=slice(None, None, 2)).transpose("specimen", ...)
        ]
    )
    if (split := r_hat > MOST_SPECIMEN_R_HAT).any():
        nuts.record_warning(
            posterior,
            f"The correspondence of {_listed(names[split])} is ambiguous: the chains disagree on it (R-hat above "
            f"{MOST_SPECIMEN_R_HAT}). Do not use those outlines' intervals; sample longer, or leave them out.",
        )
    if estimator.alignment_.ambiguous.any():
        nuts.record_warning(
            posterior,
            f"The correspondence of {_listed(names[estimator.alignment_.ambiguous])} is ambiguous: another start "
            "or direction fits almost as well, and the posterior covers only the one chosen. Look at those "
            "outlines, and sample again without them to see whether it matters.",
        )
    if estimator.record_.model.published:
        nuts.record_warning(
            posterior,
            "The paper's independent residuals would give false confidence, so this posterior has correlated "
            "ones, and proper priors. The point fit may lie outside it; fit the default model to compare the two.",
        )
