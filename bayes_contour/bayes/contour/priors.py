"""The contour model's priors as PyMC distributions, with the user's in their places."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy import special

from bayes_contour.arrays import Floats
from bayes_contour.bayes import compiled
from bayes_contour.bayes import priors as shared
from bayes_contour.contour.model import priors
from bayes_contour.contour.model.structure import Model
from bayes_contour.contour.posterior import scales
from bayes_contour.contour.posterior.density import OwnPrior
from bayes_contour.contour.posterior.preparation import with_held_errors
from bayes_contour.contour.posterior.variables import own_columns
from bayes_contour.contour.posterior.whitening import scale_groups
from bayes_contour.contour.record import ContourRecord
from bayes_contour.errors import InputError

OWN = ("warps", "shifts", "translations")


def built_in(model: Model, names: tuple[str, ...]) -> dict[str, Any]:
    """The priors of the named scales, and of those of `OWN` that the model has."""
    found = {}
    for name in names:
        median, sd = model.priors.spread(name)
        share = name in priors.SHARES
        found[name] = pm.LogitNormal.dist(special.logit(median), sd) if share else pm.LogNormal.dist(np.log(median), sd)
    sds = {name: sd for name, sd in model.priors.own_sds.items() if name in own_columns(model)}
    return found | {
        name: pm.Flat.dist() if np.isinf(sd) else pm.Normal.dist(0, np.float64(sd)) for name, sd in sds.items()
    }


def of_sampler(record: ContourRecord) -> dict[str, Any]:
    bounded = pm.Uniform.dist(*scales.MISFIT_LENGTH)
    return built_in(with_held_errors(record), scales.NAMES) | {"misfit_length": bounded}


def own_shapes(record: ContourRecord) -> dict[str, tuple[int, ...]]:
    columns = own_columns(record.model)
    return {name: (len(record.observed), *columns[name].shape) for name in OWN if name in columns}


def resolve(record: ContourRecord, defaults: dict[str, Any], given: Mapping[str, Any] | None) -> dict[str, Any]:
    """One prior of the noise serves every part."""
    variables: dict[str, Any] = {
        name: (shared.SHARE if name in priors.SHARES else shared.POSITIVE, ()) for name in defaults
    }
    variables["curve_sd"] = shared.POSITIVE, (scale_groups(record.model.latent, 1)[-1] + 1,)
    variables |= {name: (shared.REAL, shape) for name, shape in own_shapes(record).items()}
    found = shared.resolve(defaults, given, variables)
    for name, prior in (given or {}).items():
        if prior.owner.op.ndim_supp:
            raise InputError(f"The prior of {name} must be a distribution of single numbers.")
        if name in OWN and not all(np.isfinite(shared.log_density(prior, np.array(x))).all() for x in (-1.0, 1.0)):
            raise InputError(f"The prior of {name} has the wrong support: it must allow every real number.")
    return found


def following(model: Model, given: Mapping[str, Any]) -> Model:
    """The model with normal priors as wide as those given for `OWN`, from which to find the sampler's geometry.

    A prior that is given for noise_sd sets a held one free.
    """
    if "noise_sd" in given:
        model = model.with_priors(held_noise=(), held_errors=())
    rng = np.random.default_rng(0)
    sds = model.priors.own_sds
    sds |= {name: np.quantile(abs(shared.draw(given[name], 4000, rng)), 0.6827) for name in OWN if name in given}
    return model.with_priors(
        warp_sd=sds["warps"], shift_scale=sds["shifts"] / sds["warps"], translation_sd=sds["translations"]
    )


def beyond_normal(model: Model, given: Mapping[str, Any], own: Any) -> Any:
    """What the priors given for `OWN` add to the log-density of the normal ones that are `following` them."""
    total = pt.zeros(())
    for name, columns in own_columns(model).items():
        if name in given:
            values = own[:, columns]
            total += (shared.logp(given[name], values) + model.own_precision[columns] * values**2 / 2).sum()
    return total


def own_prior(model: Model, given: Mapping[str, Any]) -> OwnPrior | None:
    """`beyond_normal` and its gradient, compiled."""
    if not set(given) & set(OWN):
        return None
    own = pt.dmatrix()
    total = pm.pytensorf.rewrite_pregrad(beyond_normal(model, given, own))
    function = compiled.function([own], [total, pytensor.grad(total, own)])

    def value_and_gradient(values: Floats) -> tuple[float, Floats]:
        value, gradient = function(values)
        return float(value), gradient

    return value_and_gradient


class _Given:
    """A user's prior, as `priors.Constrained`."""

    def __init__(self, prior: Any, share: bool) -> None:
        self.prior = prior
        self.share = share
        free = pt.dmatrix()
        self._constrain = pytensor.function([free], shared.constrain(prior, free, share), mode="FAST_COMPILE")
        self._turn = threading.Lock()  # the function keeps its values in place, and chains run on threads

    def unconstrain(self, values: Any) -> Floats:
        with np.errstate(all="ignore"):
            free = shared.Bound(self.prior, self.share).forward(pt.as_tensor(values, dtype="float64"))
            return np.nan_to_num(free.eval(mode="FAST_COMPILE"), posinf=0, neginf=0)

    def constrain(self, free: Floats) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"), self._turn:
            values, density = self._constrain(np.atleast_2d(free))
        return values.reshape(np.shape(free)), density.reshape(np.shape(free))


def of_scales(model: Model, given: Mapping[str, Any]) -> dict[str, priors.Constrained]:
    own = scales.default_priors(model)
    return own | {name: _Given(given[name], name in priors.SHARES) for name in own if name in given}
