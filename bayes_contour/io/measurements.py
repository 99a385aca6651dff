"""A table of measurements for the copula: which columns are data, and which one names the rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_contour.errors import InputError
from bayes_contour.io.table import Table, read_table

_IDENTIFYING = re.compile(
    r"(?i:(.*[ _.])?id|specimen|sample|subject|patient|name|index|row|no\.?|unnamed: 0)|.*[a-z]I[Dd]"
)
_CLASSIFYING = re.compile(r"(?i)(.*[ _.])?(label|class|target|cluster|group|category|type|species|sex)")
_GROUPED = re.compile(r"[-+]?\d{1,3}([,.'\s]\d{3})+([.,]\d+)?")


@dataclass
class Measurements:
    values: pd.DataFrame  # every row, with NaN in the missing cells
    identifiers: pd.Series | None
    left_out: dict[str, str]  # the reason for each column that was not chosen

    @property
    def complete(self) -> np.ndarray:
        return self.values.notna().all(axis=1).to_numpy()


def read_measurements(path: Path, columns: Sequence[str] | None = None) -> Measurements:
    """Read the named columns, or else those that hold measurements. Unnamed columns are called 1, 2, ..."""
    table = read_table(path, header_has=columns or ())
    unnamed = [not name for name in table.columns]
    table.columns = [name or str(j + 1) for j, name in enumerate(table.columns)]
    table.refuse_totals()
    row_names = unnamed[0] and not all(unnamed)

    if columns is None:
        reasons = [_why_not(table, j, row_names and j == 0) for j in range(len(table.columns))]
        scores = [bool(re.fullmatch(r"z\d+", name.casefold())) for name in table.columns]
        if any(scores) and table.find("centroid_size") is not None:
            if sum(scores) == 1:
                raise InputError(
                    f"{path}: it holds one score, and a copula needs at least two. Run fit again with "
                    "--components 2, or add size with --columns z1,centroid_size."
                )
            reasons = ["" if score else reason or "not a score" for score, reason in zip(scores, reasons, strict=True)]
        columns = [name for name, reason in zip(table.columns, reasons, strict=True) if not reason]
        left_out = {name: reason for name, reason in zip(table.columns, reasons, strict=True) if reason}
    else:
        left_out = {}
    chosen = [table.require(name) for name in columns]
    if len(set(chosen)) < len(chosen):
        raise InputError(f"{path}: a column was asked for twice.")
    if len(chosen) < 2:
        found = ", ".join(columns) or "none"
        skipped = "".join(f" {name}: {reason}." for name, reason in list(left_out.items())[:20])
        raise InputError(
            f"{path}: a copula needs at least two columns of numbers, and found {found}.{skipped} "
            "Name them with --columns."
        )
    values = pd.DataFrame({table.columns[j]: _numbers(table, j) for j in chosen})
    return Measurements(values, _identifiers(table, chosen, row_names), left_out)


def _why_not(table: Table, j: int, row_names: bool) -> str:
    name = table.columns[j]
    if row_names or _IDENTIFYING.fullmatch(name) and not _is_fractional(table, j):
        return "an identifier"
    values, is_text = table.numbers(j)
    values = values[~np.isnan(values)]
    if is_text.any() and all(_GROUPED.fullmatch(cell.strip()) for cell in table.cells[is_text, j]):
        return ""  # numbers with thousands separators, which are refused by line and not dropped as text
    if len(values) <= is_text.sum():
        return "text" if is_text.any() else "empty"
    if values.min() == values.max():
        return "constant"
    if len(values) > 5 and values[0] in (0, 1) and (np.diff(values) == 1).all():
        return "a row number"
    if _CLASSIFYING.fullmatch(name) and (values % 1 == 0).all() and len(np.unique(values)) <= 50:
        return "a class label"
    return ""


def _is_fractional(table: Table, j: int) -> bool:
    values = table.numbers(j)[0]
    return bool((values[np.isfinite(values)] % 1 != 0).mean() > 0.5) if np.isfinite(values).all() else False


def _numbers(table: Table, j: int) -> np.ndarray:
    values, is_text = table.numbers(j)
    if (wrong := is_text | np.isinf(values)).any():
        raise InputError(
            f"{table.path}, {table.not_a_number(int(wrong.argmax()), j)}. "
            "Mend or empty the cell, or choose other columns with --columns."
        )
    return values


def _identifiers(table: Table, chosen: list[int], row_names: bool) -> pd.Series | None:
    """A column that is named like an identifier, or else text that differs in every row."""
    others = [j for j in range(len(table.columns)) if j not in chosen]
    named = [j for j in others if _IDENTIFYING.fullmatch(table.columns[j]) and not _is_fractional(table, j)]
    distinct = [j for j in others if len(set(table.cells[:, j])) == len(table.cells)]
    worded = [j for j in distinct if table.numbers(j)[1].any()]
    choices = sorted(named, key=lambda j: j not in distinct) + worded + [j for j in distinct if row_names and j == 0]
    if not choices:
        return None
    j = choices[0]
    return pd.Series(table.text(j), name="id" if row_names and j == 0 else table.columns[j], dtype=object)
