"""A study's posterior and predictive distributions. NUTS samples the variances, and the effects follow from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from scipy import special

from bayes_contour import progress
from bayes_contour.arrays import Floats, Indices
from bayes_contour.bayes import compiled, nuts, tree
from bayes_contour.bayes import priors as user_priors
from bayes_contour.bayes.regression import model as models
from bayes_contour.contour.design.study import Study
from bayes_contour.errors import InputError

MAX_NUMBERS = 500_000_000  # in one array of draws
ADVICE = (
    "A level with only a few groups says little about its variance; give group_sd a prior, or make it a fixed term."
)


def sample_posterior(study: Study, given: Mapping[str, Any] | None, run: nuts.Sampling) -> xr.DataTree:
    priors = models.resolve(study, given)
    shape = run.chains, run.draws
    _check_size(np.prod(shape) * (len(study.readout) * study.directions.mean.size + len(study.names)))
    values, log_prior, statistics = _sample_variances(study, priors, run)
    sds = models.sds_of(values, study.units, study.weights)
    effects, log_likelihood = draw_effects(study, sds.reshape(-1, *sds.shape[2:]), run.rng)
    effects = effects.reshape(*shape, *effects.shape[1:])
    values |= {"mean_outline": effects[:, :, 0]} | models.shares(study, sds, run.rng)
    values |= {"effects": effects[:, :, 1:]} if study.effects else {}
    groups = {"posterior": values, "log_prior": log_prior, "observed_data": {"shapes": study.scores}}
    groups["log_likelihood"] = {"shapes": log_likelihood.reshape(*shape, -1)}
    result = tree.assemble(groups, models.DIMS, models.coordinates(study), statistics)
    nuts.warn_of_poor_sampling(result, models.shapes(study), ADVICE * any(level.size < 5 for level in study.levels))
    return result


def _sample_variances(
    study: Study, priors: Mapping[str, Any], run: nuts.Sampling, train: Indices | None = None
) -> tuple[dict[str, Floats], dict[str, Floats], xr.Dataset]:
    model = models.for_sampling(study, priors, train)
    start = {model.rvs_to_values[model[name]].name: np.zeros(shape) for name, shape in models.shapes(study).items()}
    flat = compiled.Flattened(model, start)
    vectors, statistics = nuts.sample(flat.log_density(), flat.start, run)
    outputs = {name: model[name] for name in models.shapes(study)}
    found = flat.evaluate(outputs | {f"log {name}": pm.logp(priors[name], model[name]) for name in priors}, vectors)
    return {name: found[name] for name in outputs}, {name: found[f"log {name}"] for name in priors}, statistics


def draw_effects(study: Study, sds: Floats, rng: np.random.Generator) -> tuple[np.ndarray, Floats]:
    """For each draw of the sds: the mean and the effects as outlines, and each specimen's log-likelihood."""
    directions = study.directions
    count = len(study.names)
    effects = np.empty((len(sds), len(study.readout), *directions.mean.shape), np.float32)
    log_likelihood = np.empty((len(sds), count))
    done = 0
    with progress.step("Drawing the effects", len(sds)) as advance:
        for wide, parts in study.draw_parts(sds, rng):
            batch = slice(done, done + len(wide))
            done = done + len(wide)
            scores = study.readout @ np.concatenate(parts[-2:], axis=1)
            effects[batch] = directions.displacements(scores) + study.remainder
            expected = _fitted(study, [part[..., : directions.leading] for part in parts])
            sd = wide[:, -1:, : directions.leading]
            squares = np.square((study.scores - expected) / sd).sum(axis=2)
            log_likelihood[batch] = -0.5 * (squares + np.log(2 * np.pi * sd**2).sum(axis=2))
            advance(len(wide))
    return effects, log_likelihood


def read_sds(study: Study, posterior: Any, draws: int | None = None) -> Floats:
    """(draws, blocks + 1, leading): all of a posterior's, or some that are evenly spread."""
    values = tree.read_draws(posterior, models.shapes(study))
    if "group_sd" in values and "total_sd" in posterior["posterior"]:  # in format 2, group_sd was a geometric mean
        values["group_sd"] = values["group_sd"] * models.departures(values, study.weights)[1]
    sds = models.sds_of(values, study.units, study.weights)
    for dim in {"grouping", "specimen", "effect"} & {str(d) for node in posterior.subtree for d in node.dims}:
        labels = next(node[dim] for node in posterior.subtree if dim in node.dims)
        if list(labels.to_numpy()) != list(models.coordinates(study)[dim]):
            raise InputError(f"The posterior's {dim} labels are not this study's, so it is another model's.")
    sds = sds.reshape(-1, *sds.shape[2:])
    return (
        sds
        if draws is None
        else sds[np.linspace(0, len(sds) - 1, nuts.whole_number("draws", draws, 1)).round().astype(int)]
    )


def sample_prior_predictive(
    study: Study, given: Mapping[str, Any] | None, draws: int, rng: np.random.Generator
) -> xr.DataTree:
    priors = models.with_offsets(models.resolve(study, given), study.weights)
    values = {}
    _check_size(draws * len(study.names) * study.directions.mean.size)
    for name, shape in models.shapes(study).items():
        values[name] = user_priors.draw(user_priors.resized(priors[name], shape), draws, rng)
    sds = models.sds_of(values, study.units, study.weights)
    sizes = [*(block.shape[1] for block in study.whole.loadings), len(study.names)]
    *parts, noise = (rng.normal(size=(draws, size, sds.shape[2])) * sds[:, None, k] for k, size in enumerate(sizes))
    prior = {name: value[None] for name, value in (values | models.shares(study, sds, rng)).items()}
    return _predictive(study, {"prior": prior}, "prior_predictive", _fitted(study, parts) + noise)


def sample_posterior_predictive(
    study: Study, posterior: xr.DataTree, draws: int, rng: np.random.Generator, n_jobs: int | None
) -> xr.DataTree:
    _check_size(draws * len(study.names) * study.directions.mean.size)
    scores = [
        _fitted(study, parts) + study.noise(-1, wide, len(study.names), rng)
        for wide, parts in study.draw_parts(read_sds(study, posterior, draws), rng)
    ]
    return _predictive(study, {}, "posterior_predictive", np.concatenate(scores))


def held_out(study: Study, folds: Sequence[Indices], random_seed: Any) -> Floats:
    """Each whole specimen's log-density under the posterior of the other folds."""
    found = np.full(len(study.names), np.nan)
    run = nuts.Sampling(100, 150, 1, 0.85, random_seed, False, 1)  # the effects are integrated out, so few draws serve
    for test in folds:
        train = np.setdiff1d(np.arange(len(found)), test)
        values = _sample_variances(study, models.default_priors(study), run, train)[0]
        sds = models.sds_of(values, study.units, study.weights)[0]
        found[test] = special.logsumexp(study.predictive_log_density(sds, train, test), axis=0) - np.log(len(sds))
    return found


def _fitted(study: Study, parts: list[Floats]) -> Floats:
    count = len(study.names)
    return study.expected(parts, study.fixed[:count], [level.codes[:count] for level in study.levels])


def _predictive(study: Study, groups: dict[str, Any], name: str, scores: Floats) -> xr.DataTree:
    directions = study.directions

    def both(scores: Floats) -> dict[str, np.ndarray]:
        outlines = (directions.mean + directions.displacements(scores)).astype(np.float32)
        return {"shapes": scores[..., : directions.leading], "outlines": outlines}

    groups = groups | {name: both(scores[None]), "observed_data": both(directions.scores)}
    return tree.assemble(groups, models.DIMS, models.coordinates(study))


def _check_size(numbers: Any) -> None:
    if numbers > MAX_NUMBERS:
        raise InputError(f"The draws would hold {numbers:,} numbers, over the limit of {MAX_NUMBERS:,}. Ask for fewer.")
