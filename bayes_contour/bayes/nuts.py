"""Running NUTS, and saying when its draws cannot be trusted."""

import sys
import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import arviz as az
import numpy as np
import nutpie
import pymc as pm
import xarray as xr

from bayes_contour import parallel
from bayes_contour.errors import InputError, ResultWarning

MOST_R_HAT = 1.02
LEAST_EFFECTIVE_DRAWS_PER_CHAIN = 100


def check_run(draws: int, tune: int, chains: int) -> None:
    """Refuse lengths that NUTS cannot run with, before anything is compiled."""
    for name, value, least in (("draws", draws, 4), ("tune", tune, 10), ("chains", chains, 1)):
        if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def compile_model(model: pm.Model, start: Mapping[str, np.ndarray] | None = None) -> Any:
    """Compile a model whose chains all begin at `start`, by variable name, with no jitter.

    The result's `with_data(name=array)` swaps a `pm.Data` without compiling again.
    """
    return nutpie.compile_pymc_model(model, initial_points=dict(start or {}), jitter_rvs=set())


def run_nuts(
    model: Any,
    start: Mapping[str, np.ndarray] | None = None,
    *,
    draws: int,
    tune: int,
    chains: int,
    random_seed: int | None,
    **settings: Any,
) -> xr.DataTree:
    """Sample a `pm.Model` from `start`, or a model from `compile_model`. `settings` go to `nutpie.sample`.

    nutpie takes its first step sizes from the gradient, so start near a mode and not exactly on it.
    """
    check_run(draws, tune, chains)
    compiled = compile_model(model, start) if isinstance(model, pm.Model) else model
    seed = int(np.random.default_rng(random_seed).integers(2**31))
    with parallel.single_threaded_blas():
        trace = nutpie.sample(
            compiled,
            draws=int(draws),
            tune=int(tune),
            chains=int(chains),
            seed=seed,
            save_warmup=False,
            progress_bar=sys.stderr.isatty(),
            **settings,
        )
    if trace["posterior"].sizes.get("draw", 0) < draws:  # nutpie swallows Ctrl-C and returns what it has
        raise KeyboardInterrupt
    return trace


def record_warning(posterior: xr.DataTree, message: str) -> None:
    """Raise a `ResultWarning`, and keep it as a line of `posterior.attrs["warnings"]`."""
    posterior.attrs["warnings"] = "\n".join([*posterior.attrs.get("warnings", "").splitlines(), message])
    warnings.warn(message, ResultWarning, skip_file_prefixes=(str(Path(__file__).parents[1]),))


def worst_diagnostics(posterior: xr.DataTree, name: str) -> tuple[float, float]:
    """A variable's highest R-hat, and its fewest effective draws in the bulk or the tails.

    Entries that are constant by construction are left out. One chain is split in two.
    """
    values = posterior["posterior"][name].transpose("chain", "draw", ...).to_numpy()
    values = values.reshape(*values.shape[:2], -1)
    if not np.isfinite(values).all():
        return np.inf, 0.0
    varies = np.ptp(values, axis=(0, 1)) > 1e-11 * np.abs(values).max(initial=0)
    if not varies.any():
        return 1.0, np.inf
    if len(values) == 1:
        values = values[0, : values.shape[1] // 2 * 2].reshape(2, -1, values.shape[2])
    draws = xr.Dataset({"x": (("chain", "draw", "entry"), values[..., varies])})
    with np.errstate(all="ignore"):
        r_hat = az.rhat(draws)["x"].fillna(np.inf).max()
        effective = min(az.ess(draws, method=method)["x"].fillna(0).min() for method in ("bulk", "tail"))
    return float(r_hat), float(effective)


def warn_of_poor_sampling(posterior: xr.DataTree, names: Iterable[str], advice: str = "") -> None:
    """Warn of divergences, and of poor R-hat or few effective draws in the named variables.

    `advice` is the model's own remedy, to follow the general one. `posterior.attrs["warnings"]` is
    set even when it is empty.
    """
    posterior.attrs.setdefault("warnings", "")
    found = {name: worst_diagnostics(posterior, name) for name in names}
    enough = LEAST_EFFECTIVE_DRAWS_PER_CHAIN * max(posterior["posterior"].sizes["chain"], 2)
    messages = []
    if unmixed := [f"{name} ({r_hat:.3f})" for name, (r_hat, _) in found.items() if r_hat > MOST_R_HAT]:
        messages.append(
            f"The chains disagree: R-hat is above {MOST_R_HAT} for {', '.join(unmixed)}. Do not publish "
            f"these intervals; sample again with more draws. {advice}"
        )
    if few := [f"{name} ({effective:.0f})" for name, (_, effective) in found.items() if effective < enough]:
        messages.append(
            f"There are fewer than {enough} effective draws of {', '.join(few)}, so the ends of their "
            "intervals are imprecise. Sample again with more draws."
        )
    if divergences := int(posterior["sample_stats"]["diverging"].sum()):
        messages.append(
            f"{divergences} of {posterior['sample_stats']['diverging'].size} draws ended in a divergence, so "
            f"part of the posterior may have been missed. Sample again with a longer tune. {advice}"
        )
    for message in messages:
        record_warning(posterior, message.strip())
