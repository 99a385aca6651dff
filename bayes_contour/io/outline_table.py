"""Outlines in tables: a row for each point, a row for each specimen, or a file for each specimen."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_contour.errors import InputError
from bayes_contour.io.outlines import check_count
from bayes_contour.io.specimen import Specimen
from bayes_contour.io.table import Table, read_table

_AXIS = re.compile(
    r"(?:(?:coord|pos|point)\w*[ _.])?([xyz])(?:[ _.-]?(?:coord\w*|pos\w*|px|pixels?|[mcuµ]m)| *[(\[].*)?"
)
_NUMBERED_AXIS = re.compile(r"([xyz])[ _.]?(\d+)|[a-z]*[ _.]?(\d+)[ _.]?([xyz])")
_NAMING = re.compile(
    r"(specimen|outline|contour|shape|object|individual|sample|image|file|roi|cell|)[ _.]?(id|name|no)?"
)
_ORDERING = re.compile(r"(point|vertex)[ _.]?(id|no|number|index)?|order")
_IS_3D = "it holds 3D coordinates, and only 2D outlines can be modelled."


class NoCoordinates(InputError):
    """A text file that is no table of outlines at all, such as the labels or notes kept beside them."""


def read_outline_table(path: Path) -> Iterator[Specimen]:
    """Yield the outlines of a table, whose y is taken to point up."""
    table = read_table(path, header_has=("x", "y"))
    _refuse_other_formats(table)
    if axes := _named_axes(table):
        return _long(table, *axes)
    if columns := _numbered_axes(table):
        return _wide(table, *columns)

    stems = [re.sub(r"\d+$", "", column) for column in table.columns]
    unnamed = len(set(stems[1:] if len(stems) > 2 else stems)) == 1  # no header, or V1, V2, ...
    numeric = [j for j in range(len(table.columns)) if _mostly_numbers(table, j)] if unnamed else []
    if len(numeric) % 2 and numeric[0] == 0 and _counts_or_groups(table.numbers(0)[0]):
        numeric = numeric[1:]
    if len(numeric) == 2:
        return _long(table, *numeric)
    if len(numeric) == 3:
        raise InputError(f"{path}: {_IS_3D} If the third column is something else, name the others x and y.")
    if len(numeric) >= 6 and len(numeric) % 2 == 0:
        return _wide(table, *_unnamed_axes(table, numeric))
    raise NoCoordinates(
        f"{path}: found no coordinates. Expected columns specimen, x, y, or x1, y1, x2, y2 and so on, "
        f"or two numbers a line. {table.describe_columns()}"
    )


def _refuse_other_formats(table: Table) -> None:
    with table.path.open("rb") as file:
        opening = file.read(2000).lower()
    if b"[individuals]" in opening:
        cause = _IS_3D if re.search(rb"\[dimensions\]\s+3", opening) else "export it as TPS."
        raise InputError(f"{table.path}: it is a Morphologika file, which is not read; {cause}")
    if b"<shapes" in opening:
        raise InputError(f"{table.path}: it is a StereoMorph file, which is not read. Export its curves as TPS.")
    if re.search(rb"(?m)^lm3? *= *\d", opening):
        raise InputError(f"{table.path}: it looks like a TPS file. Give it the extension .tps.")


def _named_axes(table: Table) -> tuple[int, int] | None:
    found: dict[str, list[int]] = {"x": [], "y": [], "z": []}
    for j, column in enumerate(table.columns):
        if match := _AXIS.fullmatch(column.casefold()):
            found[match[1]].append(j)
    if not (found["x"] and found["y"]):
        return None
    if any(len(set(table.text(j))) > 1 for j in found["z"]):
        raise InputError(f"{table.path}: it has a column z: {_IS_3D}")
    x, y = (found[axis][0] if len(found[axis]) == 1 else table.require(axis) for axis in "xy")
    return x, y


def _numbered_axes(table: Table) -> tuple[list[int], list[int]] | None:
    found: dict[str, dict[int, int]] = {"x": {}, "y": {}, "z": {}}
    for j, column in enumerate(table.columns):
        if match := _NUMBERED_AXIS.fullmatch(column.casefold()):
            axis, number = found[match[1] or match[4]], int(match[2] or match[3])
            if axis.setdefault(number, j) != j:
                raise InputError(f"{table.path}: two columns are named {column!r}.")
    if not (found["x"] and found["y"]):
        return None
    if found["z"]:
        raise InputError(f"{table.path}: {_IS_3D}")
    if lone := found["x"].keys() ^ found["y"].keys():
        raise InputError(f"{table.path}: point {min(lone)} needs both an x and a y column.")
    return [found["x"][k] for k in sorted(found["x"])], [found["y"][k] for k in sorted(found["x"])]


def _unnamed_axes(table: Table, numeric: list[int]) -> tuple[list[int], list[int]]:
    """Unnamed columns alternate x and y, unless a row runs smoothly, as all x and then all y do."""
    row = np.array([table.numbers(j)[0][0] for j in numeric[:200]])
    row = row[np.isfinite(row)]
    if len(row) >= 40 and np.abs(np.diff(row)).mean() < 0.75 * np.abs(row[2:] - row[:-2]).mean():
        return numeric[: len(numeric) // 2], numeric[len(numeric) // 2 :]
    return numeric[::2], numeric[1::2]


def _mostly_numbers(table: Table, j: int) -> bool:
    values, is_text = table.numbers(j)
    return bool(np.isfinite(values).sum() > is_text.sum())


def _counts_or_groups(values: np.ndarray) -> bool:
    """Whether a column of numbers looks like names, and not like a coordinate."""
    steps = np.diff(values)
    return bool((values % 1 == 0).all() and (steps >= 0).all())


def _long(table: Table, x: int, y: int) -> Iterator[Specimen]:
    others = [j for j in range(len(table.columns)) if j not in (x, y)]
    ordering = [j for j in others if _ORDERING.fullmatch(table.columns[j].casefold()) and _mostly_numbers(table, j)]
    codes, names = pd.factorize(_specimen_of_each_row(table, [j for j in others if j not in ordering]))
    check_count(len(names), len(codes))
    (xs, x_is_text), (ys, y_is_text) = table.numbers(x), table.numbers(y)
    points = np.column_stack([xs, ys])
    order = table.numbers(ordering[0])[0] if ordering else np.arange(len(codes))

    groups = np.split(np.lexsort((order, codes)), np.cumsum(np.bincount(codes))[:-1])
    for name, rows in zip(names, groups, strict=True):
        unusable = rows[~np.isfinite(points[rows]).all(axis=1)]
        breaks = np.flatnonzero(np.diff(order[rows]) == 0 if ordering else np.diff(rows) > 1)
        if len(unusable):
            row = unusable[0]
            fault = f"line {table.lines[row]}: a coordinate is missing (empty or NaN) or infinite"
            if x_is_text[row] or y_is_text[row]:
                fault = table.not_a_number(row, x if x_is_text[row] else y)
            yield Specimen(name, fault=fault)
        elif len(breaks) and (ordering or len(breaks) < len(rows) / 2):  # fully interleaved rows are in order
            line = table.lines[rows[breaks[0] + 1]]
            yield Specimen(name, fault=f"it starts again at line {line}; two specimens may share this name")
        else:
            yield Specimen(name, points[rows])


def _specimen_of_each_row(table: Table, candidates: list[int]) -> np.ndarray:
    """The column named specimen; failing that, the one that best divides the rows into outlines."""
    rows = len(table.cells)
    j = table.find("specimen")
    if j is None:
        counts = {k: len(set(table.text(k))) for k in candidates}
        runs = {k: 1 + (table.cells[1:, k] != table.cells[:-1, k]).sum() for k in candidates}
        naming = {k for k in candidates if table.columns[k] and _NAMING.fullmatch(table.columns[k].casefold())}
        dividing = [k for k in candidates if counts[k] <= rows / 2 and (k in naming or runs[k] <= rows / 3)]
        dividing = [k for k in dividing if counts[k] > 1]
        if not dividing:
            return np.full(rows, table.path.stem, dtype=object)
        j = max(dividing, key=lambda k: (k in naming, counts[k]))

    names = table.text(j)
    named = np.flatnonzero(names != "")
    if len(named) == rows:
        return names
    if names[0] and len(set(names[named])) == len(named):  # written once, as in merged cells
        return np.repeat(names[named], np.diff(named, append=rows))
    raise InputError(f"{table.path}, line {table.lines[np.argmax(names == '')]}: the specimen's name is missing.")


def _wide(table: Table, xs: list[int], ys: list[int]) -> Iterator[Specimen]:
    check_count(len(table.cells))
    table.refuse_totals()
    columns = [j for pair in zip(xs, ys, strict=True) for j in pair]
    values, is_text = (np.column_stack(part) for part in zip(*map(table.numbers, columns), strict=True))
    for row, name in enumerate(_name_of_each_row(table, sorted(set(range(len(table.columns))) - set(columns)))):
        points = values[row].reshape(-1, 2)
        present = np.flatnonzero(~np.isnan(points).all(axis=1))
        if is_text[row].any():
            yield Specimen(name, fault=table.not_a_number(row, columns[is_text[row].argmax()]))
        else:  # a shorter outline leaves the end of its row empty
            yield Specimen(name, points[: present.max(initial=-1) + 1])


def _name_of_each_row(table: Table, candidates: list[int]) -> list[str]:
    naming = [j for j in candidates if _NAMING.fullmatch(table.columns[j].casefold())]
    distinct = [j for j in candidates if len(set(table.text(j))) == len(table.cells)]
    choices = sorted(naming, key=lambda j: not table.columns[j]) + [
        j for j in distinct if not _mostly_numbers(table, j)
    ]
    names = table.text(choices[0]) if choices else [""] * len(table.cells)
    return [name or f"{table.path.stem}_{row + 1}" for row, name in enumerate(names)]
