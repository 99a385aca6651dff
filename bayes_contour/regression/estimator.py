"""ShapeRegression: shape against a formula, with nesting, covariates and a tree."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from bayes_contour import progress
from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.design.layout import Layout
from bayes_contour.contour.design.pieces import pieces
from bayes_contour.contour.design.shapes import NamedPoints, Shapes, as_shapes, listed, principal_coordinates
from bayes_contour.errors import InputError, ResultWarning
from bayes_contour.io.model_file import saveable_settings, write_model
from bayes_contour.io.tables.columns import declared
from bayes_contour.io.tables.sheet import NAME, Sheet, warn_of_spelling
from bayes_contour.io.tree import read_tree
from bayes_contour.regression import sheet, storage, tables
from bayes_contour.regression.adjusting import adjusted, warn_if_adjusted
from bayes_contour.regression.ambiguity import unturned
from bayes_contour.regression.copies import counted_once
from bayes_contour.regression.design import Design
from bayes_contour.regression.engine.testing import Engine, holm
from bayes_contour.regression.formula import parse
from bayes_contour.regression.record import RegressionRecord
from bayes_contour.regression.resolution import evenly_traced
from bayes_contour.regression.workflow import RegressionWorkflow


class ShapeRegression(RegressionWorkflow, BaseEstimator):
    """A linear mixed model of corresponded outlines.

    Parameters
    ----------
    formula : str
        In the syntax of R and lme4, without the response: `log(centroid_size) + sex * site + (1|site:plant)`.
        Text columns are factors, dates are trends in days, and
        `C(column)` makes one of numbers. Random intercepts may be nested or crossed.
        The formula is never run as code, and knows only the usual transforms, `poly` and `bs`.
    tree : path or str, optional
        A phylogeny in Newick or NEXUS, whose tips are named by the table's `species` column, or by any other.
    missing : number, str or list, optional
        Marks of a missing value in the table, such as -99. "" says that such numbers are real.
    n_permutations : int
        For the tests of a design with no random level, and of the tree.
    random_state : int, optional
        Their seed.
    n_jobs : int, optional
        The chains that run at once.

    Attributes
    ----------
    anova_ : DataFrame
        A row for each fixed term: `df`, `sum_of_squares`, `r_squared`, `statistic` (F), `welch_statistic` (F without
        taking the spreads to be equal) and its `p_value`, the `level` at which the term varies, the `error_df` that it
        was tested on, and which `sums_of_squares` these are.
    variance_ : DataFrame
        A row for each random level and the residual: its number of `groups`, its `variance` and `share` of what the
        fixed terms leave, and the `p_value` of its having none. With repeated tracings, the residual's share is
        the measurement error and the rest is the repeatability.
    pairs_ : DataFrame
        Each pair of groups of each factor, other terms held equal: their `distance`, test, and Holm's `p_holm`.
    disparity_ : DataFrame
        Each group's Procrustes variance about what the fixed terms predict, the `lower` and `upper` ends of its 95%
        interval, and the `p_value` of that term's groups all varying alike.
    parts_ : DataFrame
        For specimens of several parts, each term's test in each part's own shape and in how the parts lie, from all
        the specimens that have that part. `p_holm` allows for the number of parts.
    effects_ : dict
        For each coefficient, the displacement of every point: for one unit of a number, or from the first group.
    mean_outline_ : (points, D)
    phylogenetic_signal_ : float or None
        Pagel's λ: how far the differences among species follow the tree.
    table_ : DataFrame
        The specimens in the tables, with the columns used. Those that are broken or lack a part are not among them.

    Notes
    -----
    `sample_posterior` draws each level's variance by NUTS, and the effects given those. By default it tunes for 300
    draws, to an acceptance of 0.9. The result has `effects` (effect, point, xy), `mean_outline`, and the variables of
    `priors_`. A broken specimen informs the effects by the part that it has, and not the variances. `to_pymc` is the
    model of the variances whatever `sampling` is, and `bands` and `predict` draw the effects from its samples. The
    predictive groups have `shapes`, the leading scores, and `outlines`; the posterior's has a new specimen for each
    whole one, from the same groups.

    Of `priors_`, `residual_sd` has an entry for each leading direction, in units of its sd about the fixed effects. In
    the same units `group_sd` is each random level's sd over all directions, and `group_sd_spread` is how far its
    logarithm varies between them. `effect_sd` is the scale of the fixed effects, in units of the shapes' whole sd.
    `variance_share`, each level's share of the variance, follows from these.
    """

    def __init__(
        self,
        formula: str = "1",
        tree: str | PathLike[str] | None = None,
        *,
        missing: Any = None,
        n_permutations: int = 999,
        random_state: int | None = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.formula = formula
        self.tree = tree
        self.missing = missing
        self.n_permutations = n_permutations
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, shapes: Any, table: Any = None) -> Self:
        """Estimate the variances by restricted maximum likelihood, and test every term.

        Parameters
        ----------
        shapes
            A fitted PCM or NPCM, one of its `parts_`, an alignment, or an array with a specimen in each row.
        table : DataFrame, optional
            A row for each specimen: matched by name if it has a `specimen` column or an index of names, or else in
            order. A specimen with no row is left out with a warning. `centroid_size` is added if it is absent.

        Raises
        ------
        InputError
            Naming a column that is absent, a missing value, a term that the design cannot separate, or a species
            that is not in the tree.
        """
        if not isinstance(self.n_permutations, Integral) or self.n_permutations < 1:
            raise InputError("n_permutations must be a whole number of at least 1.")
        written = parse(self.formula)
        tree = None if self.tree is None else read_tree(self.tree)
        given, typed = sheet.match(as_shapes(shapes).taken(slice(None)), table, declared(self.missing))
        formula = sheet.resolve(written, typed)
        species = None if tree is None else sheet.species_column(typed, tree)
        rows = sheet.tidy(sheet.cells(formula, typed, [species] if species else []))
        for name in rows.select_dtypes("category").columns.drop(NAME, errors="ignore"):
            warn_of_spelling(rows[name].cat.categories)
        counted = counted_once(given, np.ones(len(given), bool), rows.drop(columns=[NAME, sheet.SIZE], errors="ignore"))
        given = given[counted]
        rows = sheet.tidy(rows, counted)
        typed = typed.take(np.flatnonzero(counted))
        whole = given.without_broken(np.ones(len(given), bool), "the design's tables (a posterior does use them)")
        if whole.sum() < 3:
            raise InputError(f"A design needs three or more whole specimens, and this has {whole.sum()}.")
        design = Design(formula, sheet.tidy(rows, whole), tree, species)
        groupings = [list(sheet.labels(design.table, name)) for name in design.factors]
        given = unturned(evenly_traced(given, whole, groupings), whole, groupings)
        warn_if_adjusted(given[whole], design)

        values = principal_coordinates(given[whole].flat)[0]
        if np.square(values - design.basis @ (design.basis.T @ values)).sum() <= 1e-16 * np.square(values).sum():
            raise InputError("The shapes do not vary beyond the fixed terms, so there is nothing to test against.")
        scale = given[whole].squared_size
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        with progress.step("Testing the design"):
            engine = Engine(design.strata, values)
            anova = tables.anova(design, engine, self.n_permutations, rng)
            found = {
                "anova": anova,
                "variance": tables.variance(design, engine, scale, self.n_permutations, rng),
                "pairs": tables.pairs(design, engine, scale, anova),
                "disparity": tables.disparity(design, values / np.sqrt(scale), self.n_permutations, rng),
                "parts": self._by_part(given, typed),
            }
            signal = None if tree is None else tables.pagels_lambda(design, values)
        broken = _usable_fragments(given, rows, design)
        self.record_ = RegressionRecord(
            design, given[whole], given[broken], rows.iloc[broken], engine.full.ratios, found, signal
        )
        return self

    def _by_part(self, shapes: Shapes, table: Sheet) -> pd.DataFrame:
        columns = ["part", "term", "specimens", "df", "r_squared", "statistic", "welch_statistic", "p_value"]
        found = []
        for piece in pieces(shapes):
            own = replace(piece.shapes, model=None, originals=None, provenance=None, seen=None)
            own = replace(own, values=own.flat.reshape(own.values.shape), parts=Layout.single(own.values.shape[1]))
            with warnings.catch_warnings(action="ignore", category=ResultWarning), suppress(InputError):
                anova = clone(self).fit(own, table.take(piece.rows)).anova_  # a part may lack the groups to compare
                found.append(anova.reset_index().assign(part=piece.name, specimens=len(own))[columns])
        parts = pd.concat(found, ignore_index=True) if found else pd.DataFrame(columns=columns)
        return parts.assign(p_holm=parts.groupby("term")["p_value"].transform(holm))

    def adjusted(self, terms: str) -> NamedPoints:
        """The specimens' points with the effects of some terms taken out, to plot, classify, test or export.

        Parameters
        ----------
        terms
            Some of the formula's, as in "log(centroid_size)" or "age + (1|observer)". Each specimen keeps its own
            residual, and is moved to the study's mean of those terms.

        Returns
        -------
        ndarray
            (specimens, points, D), in the order of `table_`. It keeps their `names`, and every analysis takes it.
        """
        check_is_fitted(self)
        return NamedPoints.of(adjusted(self.record_, terms))

    def predict(
        self, rows: Any, posterior: xr.DataTree | None = None, *, draws: int = 200, random_seed: Any = 0
    ) -> Floats:
        """The expected outline for each row of a table.

        A row of a known group, such as a plant, gets that group's own departure too. A new group, or none, gets
        the population's outline, and a new species of the tree what its relatives suggest.

        Parameters
        ----------
        rows : DataFrame or dict
            With the columns of the fixed terms.
        posterior : DataTree, optional
            With it the result is `draws` draws, which for a new group include how much groups vary.

        Returns
        -------
        ndarray
            (rows, points, D), or with a posterior (draws, rows, points, D), at unit size.
        """
        check_is_fitted(self)
        tidy = sheet.new_rows(rows, self.record_.design.formula, self.table_, declared(self.missing))
        if posterior is None:
            return self.record_.expected(tidy)
        return self._predict_draws(tidy, posterior, draws, random_seed)

    @property
    def anova_(self) -> pd.DataFrame:
        return self.record_.tables["anova"]

    @property
    def variance_(self) -> pd.DataFrame:
        return self.record_.tables["variance"]

    @property
    def pairs_(self) -> pd.DataFrame:
        return self.record_.tables["pairs"]

    @property
    def disparity_(self) -> pd.DataFrame:
        return self.record_.tables["disparity"]

    @property
    def parts_(self) -> pd.DataFrame:
        return self.record_.tables["parts"]

    @property
    def table_(self) -> pd.DataFrame:
        return self.record_.design.table

    @property
    def mean_outline_(self) -> Floats:
        return self.record_.estimates[0]

    @property
    def effects_(self) -> dict[str, Floats]:
        return dict(zip(self.record_.design.effects, self.record_.estimates[1:], strict=True))

    @property
    def phylogenetic_signal_(self) -> float | None:
        return self.record_.signal

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted design, with its specimens and its tree, as a netCDF file that `bc.load` opens."""
        check_is_fitted(self)
        settings = saveable_settings(self.get_params(deep=False)) | {"tree": self.tree and str(self.tree)}
        write_model(path, "shape_regression", settings, storage.to_arrays(self.record_))

    @classmethod
    def _from_saved(cls, settings: dict[str, Any], arrays: xr.Dataset) -> Self:
        study = cls(**settings)
        with warnings.catch_warnings(action="ignore", category=ResultWarning):  # the fit gave them
            study.record_ = storage.from_arrays(study.formula, arrays)
        return study

    def _held_out(self, shapes: Any, table: Any, folds: Sequence[Indices]) -> Floats:
        """Each specimen's log-density given the other folds, or NaN for one that is left out or broken.

        It is the density of the leading scores, which are the same for every formula.
        """
        from bayes_contour.bayes.regression.posterior import held_out

        given = as_shapes(shapes)
        study = clone(self).set_params(n_permutations=1).fit(given, table).record_.study
        places = pd.Index(study.names).get_indexer(given.labels)
        own = [places[fold][places[fold] >= 0] for fold in folds]
        found = held_out(study, [fold for fold in own if len(fold)], self.random_state)
        return np.where(places >= 0, found[places], np.nan)


def _usable_fragments(shapes: Shapes, rows: pd.DataFrame, design: Design) -> Indices:
    """The broken specimens that a posterior can use, with a warning that names the others."""
    unknown = np.array([not (whole or design.can_predict(rows.iloc[[n]])) for n, whole in enumerate(shapes.whole)])
    reasons = {
        "no whole specimen is of the same groups": unknown,
        "the fit may have placed them wrongly": shapes.ill_placed,
    }
    for reason, left in reasons.items():
        if left.any():
            message = f"A posterior cannot use these broken specimens, as {reason}: {listed(shapes[left].labels)}."
            warnings.warn(message, ResultWarning, stacklevel=3)
    return np.flatnonzero(~(shapes.whole | unknown | shapes.ill_placed))
