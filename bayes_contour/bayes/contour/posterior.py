"""`sample_posterior` for PCM and NPCM: the model of `sampled`, with its curves integrated out and drawn afterwards."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayes_contour import parallel, progress
from bayes_contour.arrays import Floats, batches
from bayes_contour.bayes import hamiltonian, nuts, tree
from bayes_contour.bayes import priors as shared
from bayes_contour.bayes.contour import cautions, priors
from bayes_contour.bayes.contour.prepared import Prepared, prepare
from bayes_contour.contour.posterior import variables
from bayes_contour.contour.posterior.density import JointDensity, State
from bayes_contour.contour.posterior.pointwise import Pointwise
from bayes_contour.contour.posterior.reporting import Reporter
from bayes_contour.contour.posterior.scales import MISFIT_LENGTH, noise_entries
from bayes_contour.contour.posterior.unbending import Unbent
from bayes_contour.contour.record import ContourRecord
from bayes_contour.errors import InputError

MOST_STORED = 10_000_000  # about 8 GB; a draw's curves take as much room as 50 outlines' parameters
TOGETHER = 50  # draws in a task


def sample_posterior(record: ContourRecord, given: Mapping[str, Any] | None, run: nuts.Sampling) -> xr.DataTree:
    if (stored := (len(record.observed) + 50) * len(record.model.parts) * run.draws * run.chains) > MOST_STORED:
        raise InputError(
            f"(Outlines + 50) times parts times draws times chains is {stored:,}; the limit is {MOST_STORED:,}. "
            "Take fewer draws."
        )
    prepared = prepare(record, given, run.n_jobs)
    density = replace(prepared.density, own_prior=priors.own_prior(prepared.reporter.model, prepared.given))
    unbent = Unbent(density)
    vectors, statistics = hamiltonian.sample(unbent, density.size, run)
    values = _draws(prepared, np.apply_along_axis(unbent.bent, 2, vectors), run)
    groups: dict[str, Any] = {
        "log_likelihood": {"outlines": values.pop("log_likelihood")},
        "log_prior": _log_prior(prepared, values),
        "posterior": values,
        "observed_data": {"outlines": variables.side_by_side(record.observed, "points")},
        "constant_data": {
            "times": variables.side_by_side(record.observed, "times"),
            "n_points": np.column_stack([working.counts for working in record.observed.parts]).squeeze(),
        },
    }
    posterior = assemble(record, groups, statistics)
    posterior.attrs["times"] = fingerprint(record)
    with progress.step("Checking the chains"):
        cautions.warn(record, posterior)
    tree.compact(posterior)
    return posterior


def assemble(
    record: ContourRecord, groups: dict[str, Any], statistics: xr.Dataset | None = None, **labels: Any
) -> xr.DataTree:
    coords = variables.coordinates(record) | labels
    found = tree.assemble(groups, variables.dimensions(record.model), coords, statistics)
    if "part" in coords:
        parts = np.repeat(coords["part"], [working.times.shape[1] for working in record.observed.parts])
        for group in found.children.values():
            if "working_point" in group.dims:
                group.coords["working_part"] = "working_point", parts
    return found


def fingerprint(record: ContourRecord) -> str:
    """Equal for fits that share their working points and times."""
    arrays = (variables.side_by_side(record.observed, name) for name in ("times", "points"))
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def _draws(prepared: Prepared, vectors: Floats, run: nuts.Sampling) -> dict[str, Floats]:
    """Every variable's (chain, draw, ...) draws, and the pointwise log-likelihood."""
    states = [prepared.density.state(vector) for vector in vectors.reshape(run.chains * run.draws, -1)]
    density = replace(prepared.density, scales=replace(prepared.density.scales, priors={}))  # workers need no priors
    pointwise = Pointwise(density, prepared.reporter.record.observed)
    slices = batches(len(states), TOGETHER)
    seeds = run.rng.integers(2**63, size=len(slices))
    tasks = [
        (density, prepared.reporter, pointwise, states[batch], seed) for batch, seed in zip(slices, seeds, strict=True)
    ]
    results = parallel.run(_describe, tasks, run.n_jobs, "Drawing the curves")
    values = {name: np.concatenate([result.pop(name) for result in results]) for name in list(results[0])}
    return {name: value.reshape(run.chains, run.draws, *value.shape[1:]) for name, value in values.items()}


def _describe(
    density: JointDensity, reporter: Reporter, pointwise: Pointwise, states: list[State], seed: int
) -> dict[str, Floats]:
    rng = np.random.default_rng(seed)
    scales = np.array([state.scales for state in states])
    offsets = np.array([state.offsets for state in states])
    features = np.array([state.specimens.features for state in states])
    own = np.array([state.specimens.own for state in states])
    curves = np.array([density.draw_curves(state, rng) for state in states])
    errors = {name: rng.normal(size=(len(states), size)) for name, size in reporter.error_sizes.items()}
    reported = reporter.report(curves, features, own, **errors)
    noises = [noise_entries(density.scales.noises(row)) for row in scales]
    units = curves / scales[:, None, None, density.scales.of_curves]
    return (
        reported.entries
        | variables.own_variables(reporter.model, own)
        | {name: np.array([one[name] for one in noises]) for name in noises[0]}
        | {name: values for name, values in errors.items() if values.size}
        | {
            "curve_sd": scales[:, density.scales.places["curve_sd"]],
            "offsets": np.hstack([offsets, units.reshape(len(states), -1)]),
            "log_likelihood": pointwise(offsets, scales, reported.curves),
        }
    )


def _log_prior(prepared: Prepared, values: dict[str, Floats]) -> dict[str, Floats]:
    """Of each variable that has a prior, summed over its entries."""
    own = prepared.reporter.model.priors
    densities = {}
    for name, prior in prepared.priors.items():
        if name in prepared.given:
            densities[name] = shared.log_density(prior, values[name])
        elif name == "misfit_length":
            densities[name] = np.full(values[name].shape, -np.log(np.ptp(MISFIT_LENGTH)))
        else:
            densities[name] = own.log_density(name, values[name])
    return {name: density.reshape(*density.shape[:2], -1).sum(axis=-1) for name, density in densities.items()}
