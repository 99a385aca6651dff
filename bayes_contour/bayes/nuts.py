"""Running NUTS, and saying when its draws cannot be trusted."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import nutpie
import xarray as xr
from joblib import effective_n_jobs
from nutpie.compiled_pyfunc import from_pyfunc

from bayes_contour import parallel, progress
from bayes_contour.arrays import Floats
from bayes_contour.bayes.mixing import mixing
from bayes_contour.errors import InputError, ResultWarning

ARVIZ_NAMES = {
    "depth": "tree_depth",
    "logp": "lp",
    "mean_tree_accept": "acceptance_rate",
}
MOST_DEPTH = 10  # of a tree
MOST_R_HAT = 1.02
LEAST_EFFECTIVE_DRAWS_PER_CHAIN = 100


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_run(draws: int, tune: int, chains: int) -> None:
    """Refuse lengths that a sampler cannot run with, before anything is compiled."""
    whole_number("draws", draws, 4)
    whole_number("tune", tune, 10)
    whole_number("chains", chains, 1)


def generator(random_seed: Any) -> np.random.Generator:
    """A generator from any seed that PyMC or NumPy takes."""
    if isinstance(random_seed, np.random.RandomState):
        random_seed = random_seed.randint(2**31)
    try:
        return np.random.default_rng(random_seed)
    except (TypeError, ValueError) as error:
        raise InputError(f"random_seed must be a whole number from 0, or a generator, not {random_seed!r}.") from error


class Sampling:
    """How to sample, checked before anything is compiled. `rng` serves the chains and all that follows them."""

    draws: int
    tune: int
    chains: int
    target_accept: float
    rng: np.random.Generator
    progressbar: bool
    n_jobs: int | None

    def __init__(
        self, draws: int, tune: int, chains: int, target_accept: float, random_seed: Any, progressbar: bool,
        n_jobs: int | None,
    ) -> None:  # fmt: skip
        check_run(draws, tune, chains)
        if not isinstance(target_accept, Real) or not 0 < float(target_accept) < 1:
            raise InputError(f"target_accept must be between 0 and 1, not {target_accept!r}.")
        self.draws = int(draws)
        self.tune = int(tune)
        self.chains = int(chains)
        self.target_accept = target_accept
        self.rng = generator(random_seed)
        self.progressbar = bool(progressbar)
        self.n_jobs = n_jobs

    def shown(self) -> AbstractContextManager:
        """Wrap the whole of a posterior's work in this, so that `progressbar=False` silences every step."""
        return progress.step("Sampling the posterior") if self.progressbar else progress.hidden()


def sample(
    log_density: Callable[[Floats], tuple[float, Floats]], start: Floats, run: Sampling
) -> tuple[Floats, xr.Dataset]:
    """NUTS on a function that returns a log-density and its gradient, such as `Flattened.log_density()`.

    Returns (chain, draw, size) vectors, and the sampler's statistics under the names that ArviZ reads. Chains begin
    at `start` plus a normal step of sd 0.5 on each axis, so the axes should be about a posterior sd long.
    """
    compiled = from_pyfunc(
        len(start),
        lambda: log_density,
        lambda *_: lambda vector: {"vector": vector.copy()},
        [np.dtype(float)],
        [start.shape],
        ["vector"],
        make_initial_point_fn=lambda seed: start + np.random.default_rng(seed).normal(0, 0.5, start.shape),
    )
    with parallel.single_threaded_blas(), progress.step("NUTS", run.chains * (run.tune + run.draws)) as advance:
        done = 0

        def report(chains: list[Any]) -> None:
            nonlocal done
            advance(-done + (done := sum(chain.finished_draws for chain in chains)))

        trace = nutpie.sample(
            compiled,
            draws=run.draws,
            tune=run.tune,
            chains=run.chains,
            cores=min(effective_n_jobs(run.n_jobs), run.chains),
            seed=int(run.rng.integers(2**31)),
            target_accept=float(run.target_accept),
            maxdepth=MOST_DEPTH,
            save_warmup=False,
            progress_bar=False,
            progress_callback=report,
        )
    if trace["posterior"].sizes.get("draw", 0) < run.draws:  # nutpie swallows Ctrl-C and returns what it has
        raise KeyboardInterrupt
    statistics = trace["sample_stats"].to_dataset()
    statistics = statistics.assign({new: statistics[old] for old, new in ARVIZ_NAMES.items()})
    statistics["reached_max_treedepth"] = statistics["depth"] >= MOST_DEPTH
    return trace["posterior"]["vector"].to_numpy(), statistics


def record_warning(posterior: xr.DataTree, message: str) -> None:
    """Raise a `ResultWarning`, and keep it as a line of `posterior.attrs["warnings"]`."""
    posterior.attrs["warnings"] = "\n".join([*posterior.attrs.get("warnings", "").splitlines(), message])
    warnings.warn(message, ResultWarning, skip_file_prefixes=(str(Path(__file__).parents[1]),))


def worst_diagnostics(posterior: xr.DataTree, name: str) -> tuple[float, float]:
    """A variable's highest R-hat, and its fewest effective draws in the bulk or the tails.

    Entries that are constant by construction are left out.
    """
    values = posterior["posterior"][name].transpose("chain", "draw", ...).to_numpy()
    values = values.reshape(*values.shape[:2], -1)
    if not np.isfinite(values).all():
        return np.inf, 0.0
    values = values[..., np.ptp(values, axis=(0, 1)) > 1e-11 * np.abs(values).max(initial=0)]
    found = [mixing(values[..., k : k + 256]) for k in range(0, values.shape[2], 256)]
    return float(max((r.max() for r, _ in found), default=1)), float(min((n.min() for _, n in found), default=np.inf))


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
            f"part of the posterior may have been missed. Sample again with a higher target_accept. {advice}"
        )
    deep = posterior["sample_stats"].data_vars.get("reached_max_treedepth")
    if deep is not None and deep.mean() > 0.05:
        messages.append(f"{float(deep.mean()):.0%} of the draws took the most steps allowed. Tune for longer. {advice}")
    for message in messages:
        record_warning(posterior, message.strip())
