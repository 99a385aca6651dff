"""What PCM and NPCM share as scikit-learn estimators."""

import warnings
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from bayes_contour import parallel
from bayes_contour.arrays import Floats
from bayes_contour.contour.align import search, tracing
from bayes_contour.contour.align.working import observe
from bayes_contour.contour.fit import describe as alignment
from bayes_contour.contour.fit import learning, outline_fit
from bayes_contour.contour.model import bases, frame
from bayes_contour.contour.model.density import Fit, Model, batches
from bayes_contour.contour.record import Alignment, ContourRecord
from bayes_contour.errors import InputError
from bayes_contour.estimators import contour_storage as storage
from bayes_contour.estimators.contour_workflow import ContourWorkflow
from bayes_contour.io.model_file import write_model
from bayes_contour.io.outlines import Outlines, as_outlines

if TYPE_CHECKING:
    import xarray as xr

FEWEST_OUTLINES = 3
WORKING_POINTS, PUBLISHED_WORKING_POINTS = 256, 1024
LIMIT_BASIS = 256
PUBLISHED: dict[str, Any] = {
    "method": "paper",
    "n_components": 1,
    "basis": "von_mises",
    "n_basis": 50,
    "n_warp_basis": 8,
    "max_iter": 40,
}


class ContourEstimator(ContourWorkflow, TransformerMixin, BaseEstimator):
    _kind: str

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        closed: bool | str = "auto",
        mirror: bool = False,
        warp: bool = True,
        basis: str = "bspline",
        n_basis: int | str = "auto",
        n_warp_basis: int = 16,
        method: str = "map",
        max_iter: int = 1000,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_components = n_components
        self.closed = closed
        self.mirror = mirror
        self.warp = warp
        self.basis = basis
        self.n_basis = n_basis
        self.n_warp_basis = n_warp_basis
        self.method = method
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def paper(cls, **options: Any) -> Self:
        """The model, sizes and 40 rounds of ECM of McNeill and Vijayakumar (2007). Options override them."""
        return cls(**(PUBLISHED | options))

    def fit(self, X: Any, y: Any = None, *, times_from: "ContourEstimator | None" = None) -> Self:
        """Learn the model from outlines: `Outlines`, or any sequence of (points, 2) arrays.

        `times_from` is a fitted PCM or NPCM whose search is to be reused, so that each outline gets the same
        fixed times in both. Only models that share their times have likelihoods that can be compared.
        """
        outlines = as_outlines(X)
        self._check_options(len(outlines))
        template, placed = self._search(outlines, times_from)
        observed, arcs = observe(placed, _working_points(template), template.closed)
        blur = float(np.median([one.trace.blur for one in placed]))
        noise = np.array([one.trace.noise for one in placed])
        options = learning.Options(
            self._kind == "pcm", self.n_components, self.warp, self.basis, self.n_basis, self.n_warp_basis,
            self.method == "paper", self.max_iter, self.n_jobs,
        )  # fmt: skip
        with parallel.single_threaded_blas():
            model, fit, trace, converged = learning.learn(
                learning.Study(observed, template.closed, blur, noise), options
            )
            fit = frame.in_input_orientation(fit)
            scores = outline_fit.posterior_scores(model, observed, fit)
            if model.latent.linear:
                fit = frame.on_principal_axes(model, fit, scores)
        arcs = np.array([alignment.input_arc(one, arc) for one, arc in zip(placed, arcs, strict=True)])
        typical = model.latent.features(0 * scores if model.latent.linear else scores).mean(axis=0)
        mean = np.tensordot(typical, frame.drawn(model, fit.curves), 1)
        tasks = [(model, placed[p], observed.take(p), fit.take(p), mean) for p in batches(len(placed))]
        described = alignment.join(parallel.run(alignment.describe, tasks, self.n_jobs))
        aligned = alignment.complete(outlines.names, described, alignment.outlier_limit(described["misfit"]))
        self.record_ = ContourRecord(
            outlines, template, model, fit, observed, arcs, typical, aligned, np.array(trace), bool(converged)
        )
        if not converged and self.method != "paper":
            message = f"The fit stopped after {len(trace)} iterations without converging."
            warnings.warn(f"{message} Raise max_iter, or ask for fewer components.", ConvergenceWarning, stacklevel=2)
        return self

    def _check_options(self, n_outlines: int) -> None:
        def whole(value: Any, low: int, high: float) -> bool:
            return isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high

        sizes = f"a whole number from 4 to {LIMIT_BASIS}"
        rules = {
            "n_components": (
                self.n_components == "auto" or whole(self.n_components, 1, np.inf),
                '"auto" or 1 or more',
            ),
            "closed": (self.closed in ("auto", True, False), '"auto", True or False'),
            "mirror": (self.mirror in (True, False), "True or False"),
            "warp": (self.warp in (True, False), "True or False"),
            "basis": (self.basis in bases.NAMES, f"one of {', '.join(bases.NAMES)}"),
            "n_basis": (self.n_basis == "auto" or whole(self.n_basis, 4, LIMIT_BASIS), f'"auto" or {sizes}'),
            "n_warp_basis": (whole(self.n_warp_basis, 4, LIMIT_BASIS), sizes),
            "method": (self.method in ("map", "paper"), '"map" or "paper"'),
            "max_iter": (whole(self.max_iter, 1, np.inf), "1 or more"),
        }
        for name, (valid, wanted) in rules.items():
            if not valid:
                raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}.")
        if n_outlines < FEWEST_OUTLINES:
            raise InputError(f"Too few outlines: a model needs at least {FEWEST_OUTLINES}, and there are {n_outlines}.")
        if self.n_components != "auto" and int(self.n_components) >= n_outlines:
            raise InputError(
                f"{n_outlines} outlines allow at most {n_outlines - 1} components, not {self.n_components}."
            )

    def _search(self, outlines: Outlines, times_from: "ContourEstimator | None") -> tuple[search.Template, list]:
        if times_from is not None:
            check_is_fitted(times_from)
            closed = times_from.closed_
            if self.closed not in ("auto", closed):
                raise InputError(f"closed={self.closed} contradicts the model given as times_from.")
        elif self.closed != "auto":
            closed = bool(self.closed)
        elif outlines.closed is not None:
            closed = outlines.closed
        else:
            closed = bool(np.mean([tracing.looks_closed(xy) for xy in outlines]) >= 0.5)
        traces = [tracing.trace(xy, closed) for xy in outlines]
        if times_from is None:
            published, unknown = self.method == "paper", np.empty((3, 0), dtype=complex)
            rules = search.Template(
                unknown, unknown, closed, bool(self.mirror), bool(self.warp and not published), published
            )
            seed = check_random_state(self.random_state).randint(2**31)
            with parallel.single_threaded_blas():
                template = search.learn_template(traces, rules, seed)
        else:
            template = times_from.record_.template
        tasks = [(traces[part], template) for part in batches(len(traces))]
        return template, [one for part in parallel.run(search.place_all, tasks, self.n_jobs) for one in part]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "record_")

    @property
    def outlines_(self) -> Outlines:
        return self.record_.outlines

    @property
    def alignment_(self) -> Alignment:
        return self.record_.alignment

    @property
    def trace_(self) -> Floats:
        return self.record_.trace

    @property
    def converged_(self) -> bool:
        return self.record_.converged

    @property
    def closed_(self) -> bool:
        return self.record_.model.closed

    @property
    def n_components_(self) -> int:
        return self.record_.model.latent.dimensions

    @property
    def n_iter_(self) -> int:
        return len(self.trace_)

    @property
    def noise_sd_(self) -> float:
        return float(self.record_.fit.noise_sd)

    @property
    def noise_correlation_(self) -> float:
        return float(self.record_.fit.correlation)

    @property
    def mean_outline_(self) -> Floats:
        return self.record_.mean_outline

    @property
    def scores_(self) -> Floats:
        return self.alignment_.scores

    @property
    def times_(self) -> list[Floats]:
        return self.alignment_.times

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the scores: z1, z2, ..."""
        return np.array([f"z{k + 1}" for k in range(self.n_components_)], dtype=object)

    def _apply(self, outlines: Outlines) -> dict[str, Any]:
        check_is_fitted(self)
        shared = (
            self.record_.template,
            self.record_.model,
            self.record_.fit.take(slice(0)),
            self.record_.typical,
            self.mean_outline_,
        )
        tasks = [(list(outlines[part]), *shared) for part in batches(len(outlines), 16)]
        return alignment.join(parallel.run(_fit_new, tasks, self.n_jobs))

    def align(self, X: Any) -> Alignment:
        """Fit each outline's start, warp, pose and scores to the model, which does not change."""
        outlines = as_outlines(X)
        described = self._apply(outlines)
        return alignment.complete(outlines.names, described, alignment.outlier_limit(self.alignment_.misfit))

    def transform(self, X: Any) -> Floats:
        """The posterior mean scores of outlines, (N, components)."""
        return self.align(X).scores

    def score_samples(self, X: Any) -> Floats:
        """The log-density of each outline's working points, with its scores, warp and pose integrated out.

        It is conditional on the outline's searched times, and grows with its number of working points.
        """
        return self._apply(as_outlines(X))["log_likelihood"]

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def inverse_transform(self, scores: ArrayLike) -> Floats:
        """The outlines, (N, points, 2), that the model generates at the given (N, components) scores."""
        check_is_fitted(self)
        values = np.atleast_2d(np.asarray(scores, dtype=float))
        if values.shape[1:] != (self.n_components_,) or not np.isfinite(values).all():
            raise InputError(f"Scores must be finite and of shape (N, {self.n_components_}); these are {values.shape}.")
        return np.tensordot(
            self.record_.model.latent.features(values), frame.drawn(self.record_.model, self.record_.fit.curves), 1
        )

    def sample(self, n_samples: int = 1, random_state: int | np.random.RandomState | None = None) -> Floats:
        """Noise-free outlines, (n_samples, points, 2), at scores drawn from their prior."""
        check_is_fitted(self)
        rng = check_random_state(self.random_state if random_state is None else random_state)
        shape = n_samples, self.n_components_
        return self.inverse_transform(
            rng.normal(size=shape) if self.record_.model.latent.linear else rng.uniform(-1, 1, shape)
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model and its training outlines as netCDF, for `bayes_contour.load`."""
        check_is_fitted(self)
        settings = {k: v.item() if isinstance(v, np.generic) else v for k, v in self.get_params().items()}
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = None
        write_model(path, self._kind, settings, storage.to_arrays(self.record_))

    @classmethod
    def _from_saved(cls, settings: dict[str, Any], arrays: "xr.Dataset") -> Self:
        estimator = cls(**settings)
        estimator.record_ = storage.from_arrays(arrays)
        return estimator


def _working_points(template: search.Template) -> int:
    return PUBLISHED_WORKING_POINTS if template.published else WORKING_POINTS


def _fit_new(
    outlines: list[Floats], template: search.Template, model: Model, fit: Fit, typical: Floats, mean: Floats
) -> dict[str, Any]:
    placed = search.place_all([tracing.trace(xy, model.closed) for xy in outlines], template)
    observed = observe(placed, _working_points(template), model.closed)[0]
    fit = outline_fit.fit_from_search(model, observed, fit, typical)
    likelihood = outline_fit.integrated_likelihood(model, observed, fit)
    return alignment.describe(model, placed, observed, fit, mean) | {"log_likelihood": likelihood}
