"""A study made ready for sampling under some priors. `sample_posterior` and `to_pymc` both start here."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayes_contour import parallel, progress
from bayes_contour.bayes.contour import priors
from bayes_contour.contour.posterior import preparation, search_error
from bayes_contour.contour.posterior.density import JointDensity
from bayes_contour.contour.posterior.reporting import Reporter, shared_frame
from bayes_contour.contour.record import ContourRecord


class Prepared(NamedTuple):
    density: JointDensity
    reporter: Reporter
    priors: dict[str, Any]
    given: Mapping[str, Any]  # those that are the user's


def prepare(record: ContourRecord, given: Mapping[str, Any] | None, n_jobs: int | None) -> Prepared:
    resolved = priors.resolve(record, priors.of_sampler(record), given)
    given = given or {}
    observed = preparation.sampled_data(record)
    preparation.check_size(record.model, observed)
    with parallel.single_threaded_blas(), progress.step("Finding the posterior's shape"):
        model = priors.following(preparation.with_held_errors(record), given)
        scales = priors.of_scales(model, given)
        fit = preparation.refit(record.model, observed, record.fit, model, scales)
        density = preparation.prepare(model, observed, fit, np.ones((len(observed), 1)), scales)
    frame = shared_frame(record)
    reporter = Reporter(record, model, frame, search_error.measure(record, frame, n_jobs))
    return Prepared(density, reporter, resolved, given)
