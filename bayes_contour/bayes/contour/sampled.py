"""The model that NUTS samples, over offsets in which the posterior is nearly a standard normal.

The noise has its marginal posterior, by Laplace's approximation. The curves' scales and each outline's scores, warp
and pose are sampled at the noise's mode, with the curves integrated out. The curves are then drawn exactly.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from bayes_contour import parallel, progress
from bayes_contour.arrays import Floats
from bayes_contour.bayes import compiled
from bayes_contour.bayes import priors as shared
from bayes_contour.bayes.contour import priors
from bayes_contour.bayes.contour.data import coordinates
from bayes_contour.bayes.contour.ops import NoiseDensity, SampledLikelihood, Unfold
from bayes_contour.bayes.registration import over_method
from bayes_contour.contour.model import noise, simulate
from bayes_contour.contour.model.density import POSE, Fit
from bayes_contour.contour.model.priors import SHARES, Constrained
from bayes_contour.contour.posterior import preparation
from bayes_contour.contour.posterior.noise_table import NoiseTable
from bayes_contour.contour.posterior.population import STATIONS
from bayes_contour.contour.posterior.reporting import DIMENSIONS, Reporter
from bayes_contour.contour.posterior.search_error import search_errors
from bayes_contour.contour.record import ContourRecord

PLACES: dict[str, Any] = {"warps": np.s_[:, :-POSE], "shifts": np.s_[:, -POSE], "translations": np.s_[:, -2:]}


@dataclass(frozen=True)
class Sampler:
    """A study made ready for sampling under some priors."""

    reporter: Reporter
    table: NoiseTable
    priors: dict[str, Any]
    given: frozenset[str]
    scales: dict[str, Constrained]

    @property
    def start(self) -> dict[str, Floats]:
        prepared = self.reporter.prepared
        return {"scale_offsets": np.zeros(len(prepared.scale_sd)), "offsets": np.zeros(prepared.chart.origin.size)}


def ready(record: ContourRecord, given: Mapping[str, Any] | None) -> Sampler:
    resolved, given, observed = priors.resolve(record, priors.of_sampler(record), given), given or {}, record.observed
    preparation.check_size(record)
    with parallel.single_threaded_blas(), progress.step("Finding the posterior's shape"):
        model, fit = priors.following(preparation.sampled_model(record.model), given), record.fit
        scales, splines = priors.scales(model, given), np.array_equal(model.curve_table, record.model.curve_table)
        if given or not splines or not isinstance(fit.noise, noise.Smooth):
            fit = preparation.refit(record, model, scales, noise.Smooth)
        table = preparation.noise_posterior(model, observed, fit, scales)
        prepared = preparation.prepare(model, observed, fit, np.ones((len(fit.own), 1)), scales["curve_sd"])
    return Sampler(Reporter(record, prepared), table, resolved, frozenset(given), scales)


def _variable(name: str, density: Callable[[Any], Any], size: Any) -> Any:
    """Its entries share the density equally. With a Potential, PyMC would warn against predictive draws."""
    return pm.CustomDist(name, logp=lambda value: pt.full_like(value, density(value) / value.size), shape=(size,))


def _likelihood(
    sampler: Sampler, held: Callable[[Any], Any], coords: dict[str, Any] | None = None
) -> tuple[pm.Model, Any, Any]:
    """A model of the offsets' priors; their likelihood; and the curves' scales. `held` makes a tensor of an array."""
    prepared = sampler.reporter.prepared
    origin, spread = held(prepared.scale_origin), held(prepared.scale_sd)
    chart = [held(array) for array in prepared.chart]

    def scales(offsets: Any) -> tuple[Any, Any]:
        return shared.constrain(sampler.priors["curve_sd"], origin + spread * offsets)

    def outline_prior(offsets: Any) -> Any:
        _, own, total, *_ = Unfold()(offsets, *chart)
        for name in sorted(sampler.given & set(priors.OWN)):  # the chart has the normal prior that stood in for it
            values, precision = own[PLACES[name]], prepared.centre.model.own_precision[None][PLACES[name]]
            total += (shared.logp(sampler.priors[name], values) + held(precision) * values**2 / 2).sum()
        return total

    def variable(name: str, density: Callable[[Any], Any]) -> Any:
        return _variable(name, density, held(len(sampler.start[name])))

    with pm.Model(coords=coords) as model:
        curve_sd = scales(variable("scale_offsets", lambda offsets: scales(offsets)[1].sum()))[0]
        features, own, *_ = Unfold()(variable("offsets", outline_prior), *chart)
    curve_sd = curve_sd[held(prepared.centre.groups)]
    return model, SampledLikelihood()(features, curve_sd**-2, own, *map(held, prepared.fixed))[0], curve_sd


def bare_model(sampler: Sampler) -> pm.Model:
    """All that is sampled but the noise. Nothing in its graph depends on the study's sizes."""
    model, likelihood, _ = _likelihood(sampler, lambda array: pytensor.shared(np.array(array, order="C")))
    pm.Potential("outlines", likelihood, model=model)
    return model


def log_density(sampler: Sampler) -> Callable[[Floats], tuple[float, Floats]]:
    """That of `bare_model`, with its gradient. Only a user's prior needs the graph, which is slow to compile."""
    if sampler.given & {"curve_sd", *priors.OWN}:
        return compiled.Flattened(bare_model(sampler), sampler.start).log_density()
    return partial(preparation.log_density, sampler.reporter.prepared, sampler.scales["curve_sd"])


@over_method
class _Drawn(Op):
    """What a draw says of the population. The random part is seeded by the offsets, and so is a function of them."""

    def __init__(self, reporter: Reporter, errors: dict[str, Floats]) -> None:
        self.reporter, self.errors, centre = reporter, errors, reporter.prepared.centre
        first = self.draw(np.zeros(reporter.prepared.chart.origin.size), centre.model.curve_sd, centre.fit.noise)[1]
        self.shapes = {name: value.shape for name, value in first.items()}

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.tensor(dtype="float64", shape=shape) for shape in self.shapes.values()])

    def draw(self, offsets: Floats, curve_sd: Floats, values: Any) -> tuple[Fit, dict[str, Floats]]:
        rng = np.random.default_rng(int.from_bytes(hashlib.sha256(offsets.tobytes()).digest()))
        fit, found = self.reporter.draw(offsets, curve_sd, noise.Smooth._make(values), rng)
        for name, errors in self.errors.items():
            found[name] = found[name] + np.tensordot(rng.normal(size=len(errors)), np.nan_to_num(errors), 1)
        return fit, found

    def run(self, *inputs: Floats) -> list[Floats]:
        return [np.ascontiguousarray(value) for value in self.draw(*inputs)[1].values()]


def to_pymc(record: ContourRecord, given: Mapping[str, Any] | None, n_jobs: int | None) -> pm.Model:
    """`bare_model` with the noise, the outlines observed, and the population's quantities as Deterministics."""
    sampler, observed = ready(record, given), record.observed
    drawn = _Drawn(sampler.reporter, search_errors(record, sampler.reporter.mean, n_jobs))
    sizes = {"point": len(record.mean_outline), "curve": record.fit.curves.shape[2]}
    coords = coordinates(record) | {name: np.arange(size) for name, size in sizes.items()} | {"station": STATIONS}
    model, likelihood, curve_sd = _likelihood(sampler, pt.as_tensor, coords)

    def replicate(offsets: Floats, curve_sd: Floats, values: Floats, *_: Any, rng: Any, size: Any) -> Floats:
        fit, fixed = (
            drawn.draw(np.array(offsets), np.array(curve_sd), values)[0],
            sampler.reporter.prepared.centre.model,
        )
        return simulate.draw_points(fixed, observed, fit, simulate.draw_features(fixed.latent, len(fit.own), rng), rng)

    with model:
        moves = _variable("noise_offsets", lambda at: NoiseDensity()(at, sampler.table.coefficients)[0], 3)
        free = sampler.table.origin + sampler.table.axes @ moves
        residual = noise.Smooth._make(
            shared.constrain(sampler.priors[name], free[k], name in SHARES)[0]
            for k, name in enumerate(noise.Smooth._fields)
        )
        for name in dict.fromkeys(residual._fields + noise.REPORTED):
            pm.Deterministic(name, getattr(residual, name))
        pm.Deterministic("curve_sd", curve_sd, dims="curve")
        inputs = model["offsets"], curve_sd, pt.stack(list(residual))
        for name, value in zip(drawn.shapes, drawn(*inputs), strict=True):
            pm.Deterministic(name, value, dims=DIMENSIONS[name])
        pm.CustomDist(
            "outlines", *inputs, likelihood, observed.points, logp=lambda *arguments: arguments[-2], random=replicate,
            signature="(d),(u),(s),(),(n,j,x)->(n,j,x)", observed=observed.points,
            dims=("specimen", "working_point", "xy"),
        )  # fmt: skip
    return model
