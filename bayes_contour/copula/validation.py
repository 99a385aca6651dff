"""Checks on the tables that the copula is given."""

from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bayes_contour.copula.ranks import cells_of, sorted_columns
from bayes_contour.errors import InputError

MOST_COLUMNS = 100
MOST_CELLS = 100_000_000
MOST_COMPONENTS = 100


def checked_count(name: str, value: Any, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)


def as_rows(table: Any, wanted: list[str] | None = None) -> tuple[np.ndarray, list[str] | None]:
    """A table as floats with NaN for missing cells, and its column names if it has any.

    A DataFrame with names gives up the `wanted` columns, in that order.
    """
    names = None
    if isinstance(table, pd.DataFrame):
        if not isinstance(table.columns, pd.RangeIndex):
            table = table.rename(columns=str)
            if wanted is not None:
                if absent := [name for name in wanted if name not in table.columns]:
                    raise InputError(f"The table lacks columns that the model was fitted to: {absent}.")
                table = table[wanted]
            names = list(table.columns)
            if table.columns.has_duplicates:
                raise InputError(f"Two columns are both named {table.columns[table.columns.duplicated()][0]!r}.")
        for name, column in table.infer_objects().items():
            if column.dtype.kind not in "biuf" and column.notna().any():
                raise InputError(f"Column {name!r} is not numeric. Leave it out, or convert it.")
        table = table.to_numpy(dtype=float, na_value=np.nan)
    try:
        if np.iscomplexobj(table):
            raise TypeError("it is complex")
        rows = np.ma.filled(table.astype(float), np.nan) if np.ma.isMaskedArray(table) else table
        rows = np.asarray(rows, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The table must hold real numbers only: {error}") from error
    if rows.ndim != 2:
        raise InputError(f"The table must have shape (rows, columns), not {rows.shape}.")
    if np.isinf(rows).any():
        row, column = np.argwhere(np.isinf(rows))[0]
        raise InputError(f"Row {row}, column {names[column] if names else int(column)!r} is infinite.")
    return rows, names


def check_size(rows: int, columns: int, components: int) -> None:
    """Refuse a table too small or too large for the model."""
    if columns < 2:
        raise InputError("A copula describes how columns depend on each other, so it needs at least two.")
    if columns > MOST_COLUMNS:
        raise InputError(f"The table has {columns} columns; the limit is {MOST_COLUMNS}. Choose or reduce them.")
    if rows * (columns + components) > MOST_CELLS:
        raise InputError(
            f"Rows times (columns + components) is {rows * (columns + components):,}; the limit is "
            f"{MOST_CELLS:,}. Fit a random sample of the rows, and label the rest with the fitted model."
        )
    if rows < components * (columns + 2):
        raise InputError(
            f"{rows} complete rows are too few for the parameters of {components} component(s) in {columns} "
            f"columns: at least {components * (columns + 2)} are needed. Use fewer components or columns."
        )


def redundant_columns(rows: np.ndarray) -> dict[int, int | None]:
    """Columns that say nothing new: constant ones (None), and those ranked as, or against, an earlier one."""
    found: dict[int, int | None] = {int(j): None for j in np.flatnonzero((rows == rows[0]).all(axis=0))}
    ranks = (cells_of(rows, sorted_columns(rows)).centres.T - 0.5) * (len(rows) + 1)
    for a, b in combinations(range(rows.shape[1]), 2):
        if a not in found and b not in found:
            for sign in (1, -1):
                if all(np.abs(ranks[a, :n] - sign * ranks[b, :n]).max() < 0.25 for n in (100, None)):
                    found[b] = a
    return found


def check_columns(rows: np.ndarray, names: list[str]) -> None:
    """Refuse columns for which no copula density exists."""
    for column, twin in redundant_columns(rows).items():
        if twin is None:
            raise InputError(f"Column {names[column]!r} is constant, so it has no ranks. Leave it out.")
        raise InputError(
            f"Columns {names[twin]!r} and {names[column]!r} put the rows in the same or the opposite order, "
            "so to a copula one duplicates the other. Leave one out."
        )
