"""Sentences that the command prints and the report repeats."""

from collections.abc import Iterable

import pandas as pd

from bayes_contour.analysis.classification import Classification
from bayes_contour.analysis.groups import GroupTest, SizeTest
from bayes_contour.estimators.contour import ContourEstimator
from bayes_contour.io.names import some
from bayes_contour.io.tables.columns import Column
from bayes_contour.regression.design import RESIDUAL
from bayes_contour.regression.engine.testing import least_p

BY_PART = (
    "A part is superimposed on its own and measured across its curve. A placement is where the parts of a view "
    "lie, and how large they are, whatever their own shapes. Holm's p allows for the number of parts."
)
_HEADINGS = {
    "sum_of_squares": "SS",
    "r_squared": "R²",
    "statistic": "F",
    "welch_statistic": "Welch's F",
    "p_value": "p",
    "p_holm": "p (Holm)",
    "df": "df",
    "adjusted_r_squared": "Adjusted R²",
    "rv": "RV",
    "adjusted_rv": "Adjusted RV",
}


def headed(table: pd.DataFrame, **own: str) -> pd.DataFrame:
    """With headings for a reader."""
    return table.rename(columns=lambda name: (_HEADINGS | own).get(name, name.replace("_", " ").capitalize()))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def kinds_sentence(columns: Iterable[Column]) -> str:
    kinds = [f"{column.name} ({column.kind})" for column in columns]
    return f"The columns were read as: {some(kinds, 50)}."


def weights_sentence(model: ContourEstimator) -> str:
    """How the parts of a specimen are weighed."""
    specimens = model.record_.specimens
    sentence = "In the aligned points and their variance, every curve counts alike, however finely it was traced"
    sentence += ", and a view's free landmarks count together as one curve." if specimens.points else "."
    if len(specimens.views) > 1:
        sizes = "their relative size is shape" if specimens.same_unit else "each is scaled to unit size"
        sentence += f" The views have a pose each, and {sizes}."
    return sentence


def group_sentence(test: GroupTest, column: str, among: pd.Series | None = None) -> str:
    """`among` is the test's row of a design's table, if it allows for random levels or a tree."""
    verdict = _permuted(test) if among is None else term_verdict(among, None)
    sentence = f"The {len(test.counts)} groups in the column '{column}' account for {_effect(test, verdict)}."
    shares = some([f"{share:.0%} of {group}" for group, share in test.mirrored.items()], 12)
    return sentence + f" The fit mirrored {shares}." * bool(test.mirrored.any())


def p_words(p_value: float, least: float = 0.001) -> str:
    """Of a test that gives no p below `least`."""
    return f"p ≤ {least:g}" if p_value <= least else f"p = {p_value:.2g}"


def multivariate_sentence(test: GroupTest) -> str:
    if pd.isna(test.multivariate_p_value):
        return ""
    verdict = p_words(test.multivariate_p_value, least_p(test._grouped.multivariate.error_df))
    if levels := test._grouped.levels:
        verdict += f" from the mean of each {min(levels, key=lambda level: level.size).name}"
    return f"A multivariate test, which weighs small modes as it does large ones, gives {verdict}."


def disparity_sentence(test: GroupTest) -> str:
    if pd.isna(test.disparity_p_value):
        return ""
    spreads = test.disparity.dropna()["disparity"]
    return (
        f"{spreads.idxmax()} varies most, with {spreads.max() / spreads.min():.2f} times the disparity of "
        f"{spreads.idxmin()} ({p_words(test.disparity_p_value)} for all being equal)."
    )


def parts_sentence(p_holm: pd.Series, opening: str) -> str:
    """Which parts carry an effect, from each one's corrected p."""
    found = list(p_holm.index[p_holm <= 0.05])
    rest = list(p_holm.index[p_holm > 0.05])
    where = f"in {some(found, 20)}" + f", and not clearly in {some(rest, 20)}" * bool(rest)
    return f"{opening} {where if found else 'clearly in no single part'} (Holm's p at 0.05)."


def size_sentence(test: SizeTest) -> str:
    return f"Log centroid size accounts for {_effect(test, _permuted(test))}."


def term_verdict(row: pd.Series, n_permutations: int | None) -> str:
    """A term's F and p, from permutations if their number is given."""
    if n_permutations is None:
        p_value = p_words(row["p_value"], least_p(row["error_df"]))
    else:
        p_value = f"p = {row['p_value']:.2g}{_if_least(row['p_value'], n_permutations)}"
    level = "" if row["level"] == RESIDUAL else f", tested at the level of {row['level']}"
    return f"{_statistics(row['statistic'], row.get('welch_statistic', row['statistic']))}; {p_value}{level}"


def classification_sentence(result: Classification, together: str | None = None) -> str:
    low, high = result.interval
    repeated = f", repeated {result.n_repeats} times," if result.n_repeats > 1 else ""
    return (
        f"In {result.n_folds}-fold cross-validation{repeated} shape names the group of {result.accuracy:.1%} of "
        f"{result.confusion.to_numpy().sum():,} specimens in {len(result.confusion)} groups (about {low:.0%} to "
        f"{high:.0%}); always naming the largest group would give {result.baseline:.1%}."
    ) + f" The specimens of each {together} stayed in one fold." * (together is not None)


def sampling_sentence(model: object, draws: int, chains: int) -> str:
    is_contour = isinstance(model, ContourEstimator)
    sampler = "Hamiltonian Monte Carlo (Shahbaba et al. 2014)" if is_contour else "NUTS"
    bootstrap = (
        " A bootstrap estimate of the error of the initial matching was added to the draws of the mean "
        "outline and the correspondences."
    )
    return (
        f"The posterior of a PyMC model (Abril-Pla et al. 2023) was sampled by {sampler}, starting from the "
        f"point fit, in {count(chains, 'chain')} of {draws:,} draws."
    ) + bootstrap * is_contour


def sampling_references(model: object) -> list[str]:
    return ["Abril-Pla"] + ["Shahbaba"] * isinstance(model, ContourEstimator)


def _effect(test: GroupTest | SizeTest, verdict: str) -> str:
    return f"{test.r_squared:.1%} of shape variance ({test.adjusted_r_squared:.1%} adjusted for chance; {verdict})"


def _permuted(test: GroupTest | SizeTest) -> str:
    p_value = f"p = {test.p_value:.3g}{_if_least(test.p_value, test.n_permutations)}"
    return f"{_statistics(test.statistic, test.welch_statistic)}; {p_value} with {test.n_permutations:,} permutations"


def _if_least(p_value: float, n_permutations: int) -> str:
    return ", the least possible" * (p_value * (n_permutations + 1) < 1.5)


def _statistics(pooled: float, welch: float) -> str:
    return f"F = {pooled:.2f}" + f", Welch's F = {welch:.2f}" * (f"{pooled:.2f}" != f"{welch:.2f}")
