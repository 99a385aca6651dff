"""The PyMC model of a study: its variances, with every effect integrated out.

Standard deviations are in units of each direction's own, about the fixed effects. A level has one for its whole
variance, and each direction departs from it by a factor whose spread is learnt, since a level's few groups say little
about any one direction. The levels' shares are sums over the directions.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_contour.arrays import Floats, Indices
from bayes_contour.bayes import priors as user_priors
from bayes_contour.bayes.regression.effects import scores_given_blocks
from bayes_contour.bayes.regression.ops import DesignLikelihood, structure
from bayes_contour.contour.design.study import WIDE, Study

# A direction is large because one level is large in it, so it departs further than the small ones. Pooled like them,
# a slight level's share comes out too high. This one value was tried, on simulated plants.
LARGE_DEPARTS = 36.0
DIMS = {
    "residual_sd": ("direction",),
    "effect_sd": (),
    "group_sd": ("grouping",),
    "group_sd_spread": ("grouping",),
    "group_sd_offsets": ("grouping", "direction"),
    "variance_share": ("level",),
    "share_error": ("level",),
    "shapes": ("specimen", "direction"),
    "outlines": ("specimen", "point", "xy"),
    "mean_outline": ("point", "xy"),
    "effects": ("effect", "point", "xy"),
}


def coordinates(study: Study) -> dict[str, Any]:
    groupings = [level.name for level in study.levels]
    axes = list("xyz"[: study.directions.mean.shape[1]])
    labels = {"specimen": study.names, "direction": np.arange(1, study.directions.leading + 1), "xy": axes}
    return labels | {"grouping": groupings, "level": [*groupings, "residual"], "effect": study.effects}


def shapes(study: Study) -> dict[str, tuple[int, ...]]:
    """The shape of each variable that the sds depend on."""
    names = [*default_priors(study), *["group_sd_offsets"] * bool(study.levels)]
    return {name: tuple(len(coordinates(study)[dim]) for dim in DIMS[name]) for name in names}


def default_priors(study: Study) -> dict[str, Any]:
    found = {
        "residual_sd": pm.LogNormal.dist(np.log(0.7), 1),
        # All but fixed: a learnt scale would shrink a real effect with the idle ones, and its band would miss.
        "effect_sd": pm.Uniform.dist(WIDE - 0.5, WIDE + 0.5),
    }
    if study.levels:
        found |= {"group_sd": pm.HalfNormal.dist(1), "group_sd_spread": pm.HalfNormal.dist(0.75)}
    return found


def resolve(study: Study, given: Mapping[str, Any] | None) -> dict[str, Any]:
    variables = {name: (user_priors.POSITIVE, shape) for name, shape in shapes(study).items()}
    return user_priors.resolve(default_priors(study), given, variables)


def offset_sds(weights: Any) -> Any:
    return (1 + LARGE_DEPARTS * weights) ** 0.5


def departures(values: Mapping[str, Any], weights: Any, xp: Any = np) -> tuple[Any, Any]:
    """Each level's factor in each direction, and their root mean square under the directions' weights."""
    offsets = values["group_sd_offsets"] - values["group_sd_offsets"].mean(axis=-1, keepdims=True)
    factors = xp.exp(values["group_sd_spread"][..., None] * offsets)
    return factors, xp.sqrt((weights * factors**2).sum(axis=-1))


def sds_of(values: Mapping[str, Any], units: Any, weights: Any, xp: Any = np) -> Any:
    """The (..., blocks + 1, directions) sds of the levels, the mean, the fixed effects and the residual."""
    residual = values["residual_sd"][..., None, :] * units
    pieces = [xp.ones_like(residual) * WIDE, xp.ones_like(residual) * values["effect_sd"][..., None, None], residual]
    if "group_sd" in values:
        factors, size = departures(values, weights, xp)
        pieces.insert(0, units * factors * (values["group_sd"] / size)[..., None])
    return xp.concatenate(pieces, axis=-2)


def with_offsets(priors: Mapping[str, Any], weights: Any) -> dict[str, Any]:
    """The prior of every variable that the sds depend on."""
    offsets = {"group_sd_offsets": pm.Normal.dist(0, offset_sds(weights))} if "group_sd" in priors else {}
    return {**priors, **offsets}


def _variables(model: pm.Model, priors: Mapping[str, Any], weights: Any) -> dict[str, Any]:
    return {
        name: model.register_rv(
            user_priors.resized(prior, tuple(model.dim_lengths[dim] for dim in DIMS[name])), name, dims=DIMS[name]
        )
        for name, prior in with_offsets(priors, weights).items()
    }


def shares(study: Study, sds: Floats, rng: np.random.Generator) -> dict[str, Floats]:
    """For draws of the sds. The data do not inform `share_error`, so its posterior is its prior."""
    if not study.levels:
        return {}
    errors = rng.normal(size=(*sds.shape[:-2], len(study.levels) + 1))
    return {"share_error": errors, "variance_share": study.shares.given(sds, errors)}


def to_pymc(study: Study, priors: Mapping[str, Any]) -> pm.Model:
    """The model of the whole specimens' leading scores."""
    count = len(study.names)
    levels = study.whole.strata.levels
    with pm.Model(coords=coordinates(study)) as model:
        values = _variables(model, priors, study.weights)
        sds = sds_of(values, study.units, study.weights, pt)
        by_block = [sds[k] for k in range(len(levels) + 3)]
        scores_given_blocks("shapes", study.fixed[:count], levels, 0.0, by_block, study.scores, DIMS["shapes"])
        if levels:
            errors = pm.Normal("share_error", dims=DIMS["share_error"])
            pm.Deterministic("variance_share", study.shares.given(sds, errors, pt), dims=DIMS["variance_share"])
    return model


def for_sampling(study: Study, priors: Mapping[str, Any], train: Indices | None = None) -> pm.Model:
    """The same density, for all the whole specimens or some, with no size or datum compiled into it."""
    blocks = study.whole if train is None else study.blocks_of(train)
    scores: Floats = study.scores if train is None else study.scores[train]
    data = {"rows": blocks.strata.rotate(scores), "leftover": np.square(blocks.strata.leftover(scores)).sum(axis=0)}
    with pm.Model(coords={dim: coordinates(study)[dim] for dim in ("direction", "grouping")}) as model:
        rows, leftover, *rest = (pm.Data(name, value) for name, value in (data | structure(blocks)).items())
        weights = pm.Data("direction_weights", study.weights)
        sds = sds_of(_variables(model, priors, weights), pm.Data("units", study.units), weights, pt)
        pm.Potential("shapes", DesignLikelihood()(rows, leftover, sds, *rest)[0])
    return model
