"""The PyMC model of a study: its variances, with every effect integrated out.

Standard deviations are in units of each direction's own. A level has a typical one, and each direction departs from
it by a factor whose spread is learnt, since a level's few groups say little about any one direction.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_contour.arrays import Floats, Indices
from bayes_contour.bayes import priors as user_priors
from bayes_contour.bayes.regression.distributions import scores_given_blocks
from bayes_contour.bayes.regression.ops import DesignLikelihood, structure
from bayes_contour.contour.design.study import WIDE, Study

DIMS = {
    "residual_sd": ("direction",),
    "effect_sd": (),
    "group_sd": ("grouping",),
    "group_sd_spread": ("grouping",),
    "group_sd_offsets": ("grouping", "direction"),
    "variance_share": ("level",),
    "shapes": ("specimen", "direction"),
    "outlines": ("specimen", "point", "xy"),
    "mean_outline": ("point", "xy"),
    "effects": ("effect", "point", "xy"),
}


def coordinates(study: Study) -> dict[str, Any]:
    groupings = [level.name for level in study.levels]
    labels = {"specimen": study.names, "direction": np.arange(1, study.directions.leading + 1), "xy": ["x", "y"]}
    return labels | {"grouping": groupings, "level": [*groupings, "residual"], "effect": study.effects}


def shapes(study: Study) -> dict[str, tuple[int, ...]]:
    """The shape of each variable that is sampled."""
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


def block_sds(values: Mapping[str, Any], xp: Any = np) -> list[Any]:
    """The (..., blocks, directions) sds of the levels, the mean, the fixed effects and the residual, in pieces."""
    residual = values["residual_sd"][..., None, :]
    pieces = [xp.ones_like(residual) * WIDE, xp.ones_like(residual) * values["effect_sd"][..., None, None], residual]
    if "group_sd" not in values:
        return pieces
    offsets = values["group_sd_offsets"] - values["group_sd_offsets"].mean(axis=-1, keepdims=True)
    return [values["group_sd"][..., None] * xp.exp(values["group_sd_spread"][..., None] * offsets), *pieces]


def sds_of(values: Mapping[str, Any], xp: Any = np) -> Any:
    return xp.concatenate(block_sds(values, xp), axis=-2)


def variance_shares(study: Study, sds: Any) -> Any:
    leading = study.directions.variances[: study.directions.leading]
    variances = (sds[..., [*range(len(study.levels)), -1], :] ** 2 * leading).sum(axis=-1) + study.small_variances
    return variances / variances.sum(axis=-1, keepdims=True)


def _variables(model: pm.Model, priors: Mapping[str, Any]) -> dict[str, Any]:
    every = {**priors, **({"group_sd_offsets": pm.Normal.dist()} if "group_sd" in priors else {})}
    return {
        name: model.register_rv(
            user_priors.resized(prior, tuple(model.dim_lengths[dim] for dim in DIMS[name])), name, dims=DIMS[name]
        )
        for name, prior in every.items()
    }


def to_pymc(study: Study, priors: Mapping[str, Any]) -> pm.Model:
    """The model of the whole specimens' leading scores."""
    count, levels = len(study.names), study.whole.strata.levels
    with pm.Model(coords=coordinates(study)) as model:
        sds = sds_of(_variables(model, priors), pt)
        pm.Deterministic("variance_share", variance_shares(study, sds), dims=DIMS["variance_share"])
        rows = [sds[k] for k in range(len(levels) + 3)]
        scores_given_blocks("shapes", study.fixed[:count], levels, 0.0, rows, study.scores, DIMS["shapes"])
    return model


def for_sampling(study: Study, priors: Mapping[str, Any], train: Indices | None = None) -> pm.Model:
    """The same density, for all the whole specimens or some, with no size or datum compiled into it."""
    blocks = study.whole if train is None else study.blocks_of(train)
    scores: Floats = study.scores if train is None else study.scores[train]
    data = {"rows": blocks.strata.rotate(scores), "leftover": np.square(blocks.strata.leftover(scores)).sum(axis=0)}
    with pm.Model(coords={dim: coordinates(study)[dim] for dim in ("direction", "grouping")}) as model:
        rows, leftover, *rest = (pm.Data(name, value) for name, value in (data | structure(blocks)).items())
        pm.Potential("shapes", DesignLikelihood()(rows, leftover, sds_of(_variables(model, priors), pt), *rest)[0])
    return model
