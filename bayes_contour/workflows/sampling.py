"""The `sample` command, and `--sample`."""

from pathlib import Path
from typing import Any

import pandas as pd

from bayes_contour.analysis.loading import load
from bayes_contour.errors import InputError
from bayes_contour.estimators.contour import ContourEstimator
from bayes_contour.estimators.gmcm import GMCM
from bayes_contour.io.netcdf import write_netcdf
from bayes_contour.io.write import write_table
from bayes_contour.report.sections import posterior_report
from bayes_contour.report.words import count, sampling_references, sampling_sentence
from bayes_contour.workflows.run import Options, Run, name_of, running


def sample_saved(path: Path, options: Options, target_accept: float | None = None) -> None:
    """In the model's own folder, the posterior joins the fit's results."""
    beside_fit = path.resolve() == (options.out / "model.nc").resolve()
    if not (beside_fit or path.is_file()):
        raise InputError(f"{path}: there is no such file. A fit writes its model as model.nc.")
    with running("sample", f"The posterior of {name_of([path])}", [path], options, adding=beside_fit) as run:
        model = load(path)  # only now, when no other run can replace it
        if not isinstance(model, ContourEstimator | GMCM):
            kind = type(model).__name__
            raise InputError(f"{path}: it holds a {kind}. Sample that in Python, with sample_posterior().")
        model.set_params(n_jobs=options.jobs)
        describe_saved(run, model, path)
        if isinstance(model, GMCM):
            run.summary.setdefault("n_rows", len(model.training_data_))
        else:
            run.summary.setdefault("n_specimens", len(model.outlines_))
        add_posterior(run, model, target_accept)
        if run.page and run.sampled:
            run.page.section("Methods")
            run.page.text(sampling_sentence(model, *run.sampled))
            run.page.references(sampling_references(model))


def describe_saved(run: Run, model: Any, path: Path) -> None:
    kind = type(model).__name__
    run.tell(f"Loaded {path}: {kind} with {count(model.n_components_, 'component')}.")
    if not model.converged_:
        run.warn("The saved model's fit had not converged.")
    described = {
        "settings": model.get_params(),
        "n_components": model.n_components_,
        "converged": model.converged_,
    }
    measure = "copula_log_likelihood" if isinstance(model, GMCM) else "noise_sd"
    described[measure] = getattr(model, f"{measure}_")
    run.summary = {"model": kind.lower(), **described} | run.summary


def add_posterior(run: Run, model: Any, target_accept: float | None = None) -> None:
    """Sample, if that was asked for, and write the draws, their summary and their section of the report."""
    if run.options.sampling is None:
        return
    draws, chains = run.options.sampling
    run.options.say(f"Sampling {count(chains, 'chain')}.")
    from bayes_contour.analysis.compare import compare_map
    from bayes_contour.bayes.nuts import worst_diagnostics

    before = len(run.cautions)
    chosen = {} if target_accept is None else {"target_accept": target_accept}
    posterior = model.sample_posterior(draws=draws, chains=chains, random_seed=run.options.seed, **chosen)
    draws = posterior["posterior"].sizes["draw"]
    run.sampled = draws, chains
    for caution in posterior.attrs.get("warnings", "").splitlines():
        run.warn(caution)
    write_netcdf(run.folder / "posterior.nc", posterior)
    comparison = compare_map(model, posterior)
    write_table(run.folder / "compare_map.csv", comparison.reset_index(names="quantity"))
    names = list(comparison["variable"].unique())
    worst = {name: worst_diagnostics(posterior, name) for name in names}
    diagnostics = pd.DataFrame(worst, index=["r_hat", "effective_draws"]).T

    doubts = run.cautions[before:]
    verdict = "Do not use it before reading the warnings." if doubts else "Its diagnostics raised no warning."
    run.tell(f"Sampled the posterior in {count(chains, 'chain')} of {draws:,} draws. {verdict}")
    run.summary["posterior"] = {
        "draws": draws,
        "chains": chains,
        "seed": run.options.seed,
        "diagnostics": diagnostics.to_dict("index"),
        "divergences": int(posterior["sample_stats"]["diverging"].sum()),
        "warnings": doubts,
    }
    if run.page:
        posterior_report.add_posterior(run.page, model, posterior, comparison, diagnostics)
