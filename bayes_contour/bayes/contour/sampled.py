"""`to_pymc(sampling=True)`: the joint density of docs/mathematics/posterior.md, with nothing integrated out.

The curves and every specimen's scores, warps and pose are one variable, `offsets`, since they mix only in coordinates
that tie them together. It holds the specimens' offsets, and then each curve over its `curve_sd`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from bayes_contour.arrays import Floats
from bayes_contour.bayes import priors as shared
from bayes_contour.bayes.contour import pieces, priors
from bayes_contour.bayes.contour.ops import Unfold
from bayes_contour.bayes.contour.prepared import Prepared, prepare
from bayes_contour.bayes.registration import over_method
from bayes_contour.bayes.starting import starting_at
from bayes_contour.contour.model import simulate
from bayes_contour.contour.model.noise import REPORTED, MaternNoise
from bayes_contour.contour.model.priors import SHARES
from bayes_contour.contour.posterior import preparation, prior_offsets, variables
from bayes_contour.contour.posterior.reparameterisation import Unfolded
from bayes_contour.contour.posterior.reporting import Reporter
from bayes_contour.contour.posterior.unbending import lopsidedness
from bayes_contour.contour.record import ContourRecord


class _InPosteriorSds(shared.Bound):
    """So that PyMC's jitter, and the first steps of its samplers, stay within the posterior.

    A `skew` shortens the steps at a logit's steep side, where NUTS would diverge, and lengthens them in its long tail.
    """

    def __init__(self, prior: Any, share: bool, origin: Floats, sd: Floats, skew: Floats) -> None:
        super().__init__(prior, share)
        self.name = "scaled"
        self.origin = origin
        self.sd = sd
        self.skew = skew

    def _free(self, value: Any) -> Any:
        return self.origin + self.sd * (pt.sinh(pt.arcsinh(value) + self.skew) - np.sinh(self.skew))

    def forward(self, value: Any, *_: Any) -> Any:
        in_sds = (super().forward(value) - self.origin) / self.sd
        return pt.sinh(pt.arcsinh(in_sds + np.sinh(self.skew)) - self.skew)

    def backward(self, value: Any, *_: Any) -> Any:
        return super().backward(self._free(value))

    def log_jac_det(self, value: Any, *_: Any) -> Any:
        slope = self.sd * (np.cosh(self.skew) + np.sinh(self.skew) * value / pt.sqrt(1 + value**2))
        return super().log_jac_det(self._free(value)) + pt.log(slope)


class _Offsets(Transform):
    """The packed variable's parts and prior. Its transform is `Conditional`, of the curves alone."""

    name = "conditional"
    ndim_supp = 1

    def __init__(self, prepared: Prepared) -> None:
        density = prepared.density
        self.given = prepared.given
        self.observed = preparation.sampled_data(prepared.reporter.record)
        self.centre = density.centre
        self.count = density.n_offsets
        self.size = self.count + self.centre.fit.curves.size
        self.unfold = Unfold(density.coordinates)
        self.conditional = pieces.Conditional(self.centre.model, self.observed, self.centre.fit.noises)

    def specimens(self, value: Any) -> Unfolded:
        return Unfolded(*self.unfold(value[: self.count]))

    def units(self, value: Any) -> Any:
        return value[self.count :].reshape(self.centre.fit.curves.shape)

    def _with_tail(self, value: Any, tail: Any) -> Any:
        return pt.specify_shape(pt.concatenate([value[: self.count], tail.ravel()]), (self.size,))

    def _conditions(self, value: Any, inputs: tuple) -> tuple:
        at = self.specimens(value)
        return at.features, inputs[-2][self.centre.groups], at.own

    def forward(self, value: Any, *inputs: Any) -> Any:
        return self._with_tail(value, self.conditional.forward(self.units(value), *self._conditions(value, inputs)))

    def backward(self, value: Any, *inputs: Any) -> Any:
        units = self.conditional.backward(self.units(value), *self._conditions(value, inputs))
        return self._with_tail(value, units)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self.conditional.log_jac_det(self.units(value), *self._conditions(value, inputs))

    def logp(self, value: Any, *_: Any) -> Any:
        model = self.centre.model
        at = self.specimens(value)
        of_curves = pieces.unit_log_prior(model, self.units(value))
        return of_curves + at.log_prior + priors.beyond_normal(model, self.given, at.own)

    def random(self, *_: Floats, rng: np.random.Generator, size: Any) -> Floats:
        model = self.centre.model
        own = simulate.draw_own(model, self.observed, rng)
        for name, columns in variables.own_columns(model).items():
            if name in self.given:
                own[:, columns] = shared.draw(shared.resized(self.given[name], own[:, columns].shape), 1, rng)[0]
        units = simulate.draw_curves(model, np.ones(len(self.centre.groups)), rng)
        return np.append(prior_offsets.draw(self.unfold.known, own, rng), units)


@over_method
class _Reported(Op):
    """`Reporter.report`. The errors are one vector, since either may be empty."""

    def __init__(self, reporter: Reporter, *example: Floats) -> None:
        self.reporter = reporter
        self.shapes = {name: value.shape for name, value in self._entries(*example).items()}

    def _entries(self, curves: Floats, features: Floats, own: Floats, errors: Floats) -> dict[str, Floats]:
        first = self.reporter.error_sizes["sampling_error"]
        found = self.reporter.report(
            curves[None], features[None], own[None], errors[None, :first], errors[None, first:]
        )
        return {name: values[0] for name, values in found.entries.items()}

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.tensor(dtype="float64", shape=shape) for shape in self.shapes.values()])

    def run(self, *inputs: Floats) -> list[Floats]:
        return [np.ascontiguousarray(value) for value in self._entries(*inputs).values()]


def _scales(prepared: Prepared, dims: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
    density = prepared.density
    starts = density.scales.constrain(density.origin)[0]
    sds = np.linalg.norm(density.axes, axis=1)
    found = {}
    for name, place in density.scales.places.items():
        prior = prepared.priors[name]
        own = place if dims[name] else place.start
        skew = lopsidedness(density.origin[own], sds[own]) * (name in ("tracing_share", "misfit_length"))
        transform = _InPosteriorSds(prior, name in SHARES, density.origin[own], sds[own], skew)
        found[name] = starting_at(starts[own], name, dims[name] or None, shared.of_shape(prior), transform)
    return found


def to_pymc(record: ContourRecord, given: Mapping[str, Any] | None, n_jobs: int | None) -> pm.Model:
    prepared = prepare(record, given, n_jobs)
    centre = prepared.density.centre
    contour = centre.model
    dims = variables.dimensions(contour)
    packed = _Offsets(prepared)
    sizes = {name: size for name, size in prepared.reporter.error_sizes.items() if size}
    example = centre.fit.curves, centre.features(centre.scores), centre.fit.own, np.zeros(sum(sizes.values()))
    reported = _Reported(prepared.reporter, *example)
    lengths = {"offset": packed.size, "curve": centre.groups[-1] + 1, "term": len(centre.groups)}
    lengths |= {dims[name][0]: size for name, size in sizes.items()}

    with pm.Model(coords=variables.coordinates(record) | {dim: np.arange(n) for dim, n in lengths.items()}) as model:
        scales = _scales(prepared, dims)
        offsets = pm.CustomDist(
            "offsets",
            scales["curve_sd"],
            np.append(np.zeros(packed.count), centre.fit.curves / contour.curve_sd),  # the centre, at which it starts
            logp=packed.logp,
            random=packed.random,
            support_point=lambda *arguments: arguments[-1],
            signature="(g),(d)->(d)",
            class_name="CurvesScoresWarpsPoses",
            default_transform=packed,
            dims="offset",
        )
        at = packed.specimens(offsets)
        curves = pm.Deterministic(
            "curves", packed.units(offsets) * scales["curve_sd"][centre.groups], dims=("basis", "xy", "term")
        )
        features = pm.Deterministic(
            "features", pt.specify_shape(at.features, example[1].shape), dims=("specimen", "term")
        )
        columns = variables.own_columns(contour)
        own = pieces.joined(
            contour, {k: pm.Deterministic(k, at.own[:, place], dims=dims[k]) for k, place in columns.items()}
        )
        rows = pieces.noise_rows(contour, {name: scales[name] for name in MaternNoise._fields})
        points = variables.side_by_side(record.observed, "points")
        weighing = rows[:, 0].set(contour.priors.held_noise) if contour.priors.held_errors else rows
        pieces.outlines_given(
            "outlines", contour, record, curves, features, own, weighing, observed=points, dims=dims["outlines"]
        )

        noise = MaternNoise(*(rows[:, k] for k in range(3)))
        is_curve = np.array(prepared.density.scales.is_curve)
        for name in REPORTED[1:]:
            value = pt.where(is_curve, getattr(noise, name), noise.noise_sd * float(name == "tracing_sd"))
            pm.Deterministic(name, value if dims[name] else value[0], dims=dims[name] or None)
        errors = pt.concatenate([pm.Normal(name, dims=dims[name]) for name in sizes])
        for name, value in zip(reported.shapes, reported(curves, features, own, errors), strict=True):
            pm.Deterministic(name, value, dims=dims[name])
    return model
