"""A table of labels, matched to specimens by name."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from bayes_contour.errors import InputError, ResultWarning
from bayes_contour.io.table import Table, read_table

_NO_LABEL = {"", "na", "n/a", "nan", "#n/a"}  # "none" may well be a treatment


def read_labels(path: Path, column: str, names: Sequence[str]) -> list[str | None]:
    """Each specimen's group, or None. Warns of every name, on either side, that has no match."""
    table = read_table(path, header_has=[column])
    j = table.require(column)
    specimen = table.find("specimen")
    others = [k for k in range(len(table.columns)) if k != j] if specimen is None else [specimen]
    if not others:
        raise InputError(f"{path}: it needs a column of specimen names beside {column!r}.")
    matches = {k: _match(list(table.text(k)), names) for k in others}
    key = max(others, key=lambda k: len(set(matches[k]) - {None}))
    if not any(matches[key]):
        raise InputError(
            f"{path}: none of its names ({_some(list(filter(None, table.text(key))), 3) or 'empty'}) "
            f"is a specimen's ({_some(names, 3)})."
        )

    groups = _groups(table, j, matches[key])
    if unlabelled := [name for name in names if name not in groups]:
        _warn(
            f"{path} has no {column} for these specimens, which are left out of the group analyses",
            unlabelled,
        )
    if spare := [cell for cell, name in zip(table.text(key), matches[key], strict=True) if cell and name is None]:
        _warn(f"These names in {path} match no specimen", spare)
    levels = sorted(set(groups.values()))
    spellings = Counter(level.casefold() for level in levels)
    if alike := [level for level in levels if spellings[level.casefold()] > 1]:
        _warn("These groups differ only in letter case, and are kept apart", alike)
    return [groups.get(name) for name in names]


def _match(cells: Sequence[str], names: Sequence[str]) -> list[str | None]:
    """The specimen that each cell names: exactly, or else as the only one that is loosely the same."""
    exact = set(names)
    counts = Counter(map(_loosely, names))
    loose = {_loosely(name): name for name in names if counts[_loosely(name)] == 1}
    listed = exact.intersection(cells)
    loose = {key: name for key, name in loose.items() if name not in listed}
    return [cell if cell in exact else loose.get(_loosely(cell)) for cell in cells]


def _loosely(name: str) -> str:
    """Without letter case, a folder, a file's extension, or the leading zeros that spreadsheets drop."""
    name = unicodedata.normalize("NFKC", name).casefold()
    name = re.sub(r"^.*[/\\]|\.(png|tiff?|jpe?g|bmp|gif|tps|roi|txt|csv)$", "", name)
    return name.lstrip("0") or "0" if name.isdigit() else name


def _groups(table: Table, j: int, specimens: list[str | None]) -> dict[str, str]:
    groups: dict[str, str] = {}
    for line, name, group in zip(table.lines, specimens, table.text(j), strict=True):
        if name is not None and group.casefold() not in _NO_LABEL and groups.setdefault(name, group) != group:
            raise InputError(f"{table.path}, line {line}: {name} is labelled both {groups[name]} and {group}.")
    return groups


def _some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _warn(heading: str, names: Sequence[str]) -> None:
    warnings.warn(f"{heading}: {_some(names, 200)}.", ResultWarning, stacklevel=3)
