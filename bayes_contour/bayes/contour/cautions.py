"""The warnings that come with a contour posterior."""

import numpy as np
import xarray as xr

from bayes_contour.bayes import nuts
from bayes_contour.bayes.mixing import r_hat_of
from bayes_contour.contour.model.noise import WhiteNoise
from bayes_contour.contour.model.observed import LEFT_OUT
from bayes_contour.contour.posterior.shared_frame import stations
from bayes_contour.contour.record import ContourRecord
from bayes_contour.io.names import some

CHECKED = ("mean_outline", "modes", "scores", "noise_sd", "misfit_sd", "tracing_sd", "offsets")
MOST_SPECIMEN_R_HAT = 1.1
NAMED = 10


def warn(record: ContourRecord, posterior: xr.DataTree) -> None:
    draws = posterior["posterior"]
    names = np.array(record.alignment.names)
    checked = [name for name in CHECKED if name in draws.data_vars]
    of_specimens = slice(len(names) * (record.model.latent.dimensions + record.model.layout.size))
    # The curves are checked as they are reported, where neighbouring points say the same.
    chain = posterior.isel(offset=of_specimens, point=stations(record.model, landmarks=True), missing_dims="ignore")
    nuts.warn_of_poor_sampling(chain, checked, "If that does not help, fit fewer components.")
    posterior.attrs |= chain.attrs
    r_hat = r_hat_of(np.nan_to_num(draws["correspondence"].to_numpy()[..., ::2])).max(axis=1)
    left_out = record.observed.looseness > LEFT_OUT
    covered = "The posterior covers only the one chosen."
    if "runner_up" in draws.data_vars:
        covered = "The posterior covers the runner-up in proportion."
    doubts = {
        f"The correspondence of {{}} is ambiguous: the chains disagree on it (R-hat above {MOST_SPECIMEN_R_HAT}). Do "
        "not use those outlines' intervals; sample longer, or leave them out.": r_hat > MOST_SPECIMEN_R_HAT,
        f"The correspondence of {{}} is ambiguous: another start or direction fits almost as well. {covered} Look at "
        "those outlines, and sample again without them to see whether it matters.": record.alignment.ambiguous,
        "The fit left out {} as outliers, and so does the posterior: it is of the population without them, and "
        "their own scores and correspondences are draws from the prior.": left_out,
    }
    for message, chosen in doubts.items():
        if chosen.any():
            nuts.record_warning(posterior, message.format(some(list(names[chosen]), NAMED)))
    if all(isinstance(noise, WhiteNoise) for noise in record.fit.noises):
        nuts.record_warning(
            posterior,
            "The paper's independent residuals would give false confidence, so this posterior has correlated "
            "ones, and proper priors. The point fit may lie outside it; fit the default model to compare the two.",
        )
