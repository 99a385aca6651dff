"""TPS files, as tpsDig and geomorph write them. Their y points up."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np

from bayes_contour.errors import InputError, ResultWarning
from bayes_contour.io.specimen import Specimen
from bayes_contour.io.text import NUMBER, read_lines, to_number

MAX_MISSING_SHARE = 0.1
_KEYWORD = re.compile(r"([A-Za-z]\w*)\s*=\s*(.*)")
_POINT = re.compile(rf"({NUMBER.pattern})\s+({NUMBER.pattern})")


@dataclass
class _Block:
    """The lines below one LM= or POINTS=."""

    line: int
    promised: str
    rows: list[tuple[int, str]] = field(default_factory=list)


@dataclass
class _Record:
    blocks: list[_Block]  # the landmarks, then each curve or outline
    fields: dict[str, str] = field(default_factory=dict)
    curves_promised: int = 0


def has_scale(path: Path) -> bool:
    """Whether any record of the file has a usable SCALE=."""
    try:
        matches = (_KEYWORD.fullmatch(line.strip()) for line in read_lines(path) if "=" in line)
    except InputError:
        return False  # reported when the file is read
    return any(match and match[1].upper() == "SCALE" and _scale(match[2]) for match in matches)


def read_tps(path: Path, curve: int | None, need_scale: bool) -> Iterator[Specimen]:
    """Yield one outline a record: curve number `curve`, from 1, or with 0 the landmarks.

    By default that is the first curve, or the landmarks if the file has no curves.
    """
    records = _records(path)
    if curve is None:
        most = max(len(record.blocks) - 1 for record in records)
        curve = min(most, 1)
        if most > 1:
            message = (
                f"The TPS records hold up to {most} curves, and the first was read. "
                "Choose one with --curve N (curve=N in Python)."
            )
            warnings.warn(message, ResultWarning, stacklevel=2)
    for name, record in zip(_names(records, path.stem), records, strict=True):
        try:
            yield _specimen(name, record, curve, need_scale)
        except InputError as error:
            yield Specimen(name, fault=str(error))


def _records(path: Path) -> list[_Record]:
    records: list[_Record] = []
    block = None
    for number, line in enumerate(map(str.strip, read_lines(path)), start=1):
        match = _KEYWORD.fullmatch(line) if "=" in line else None
        if match is None:
            if block and line and not line.startswith("#"):
                block.rows.append((number, line))
            continue
        key, value = match[1].upper(), match[2]
        if key in ("LM", "LM3"):
            block = _Block(number, value)
            records.append(_Record([block], {key: value}))
        elif not records:
            continue
        elif key == "POINTS":
            block = _Block(number, value)
            records[-1].blocks.append(block)
        else:
            block = None
            records[-1].fields[key] = value
            if key in ("CURVES", "OUTLINES") and value.isdecimal():
                records[-1].curves_promised += int(value)
    if not records:
        raise InputError(f"{path}: it has no LM= line, with which every TPS record begins.")
    return records


def _names(records: list[_Record], stem: str) -> list[str]:
    """ID= where it tells the records apart, unless it is tpsDig's own count from 0 and IMAGE= does too."""
    ids = [record.fields.get("ID", "") for record in records]
    files = [PureWindowsPath(record.fields.get("IMAGE", "")).name for record in records]
    images = [re.sub(r"(?i)\.(jpe?g|png|tiff?|bmp|gif)$", "", file) for file in files]

    def distinct(names: list[str]) -> bool:
        given = [name for name in names if name]
        return len(set(given)) == len(given)

    counted = all(name in ("", str(n)) for n, name in enumerate(ids))
    first, second = (images, ids) if distinct(images) and (counted or not distinct(ids)) else (ids, images)
    if len(records) == 1 and counted and not images[0]:
        return [stem]
    return [a or b or f"{stem}_{n}" for n, (a, b) in enumerate(zip(first, second, strict=True), start=1)]


def _specimen(name: str, record: _Record, curve: int, need_scale: bool) -> Specimen:
    curves = len(record.blocks) - 1
    if "LM3" in record.fields:
        raise InputError("it is 3D (LM3=), and only 2D outlines can be modelled")
    if curves < record.curves_promised:
        raise InputError(f"the record is truncated: it has {curves} of its {record.curves_promised} curves")
    if curve > curves:
        raise InputError(f"it has no curve {curve}, only {curves}")
    points = _points(record.blocks[curve])

    scale = _scale(record.fields.get("SCALE", ""))
    if need_scale and not scale:
        raise InputError(
            "its SCALE= is missing or empty while others have one, so its size would be in other units; "
            "add it, or remove every SCALE= line"
        )
    missing = (points == -1).all(axis=1) | np.isnan(points).all(axis=1)
    if missing.sum() > MAX_MISSING_SHARE * len(points):
        raise InputError(f"{missing.sum()} of its {len(points)} points are missing (-1 -1), too many to leave out")
    note = f"{missing.sum()} of its {len(points)} points missing (-1 -1) and left out" if missing.any() else ""
    numbers = np.flatnonzero(~missing) if missing.any() else None
    specimen = Specimen(name, points[~missing] * (scale or 1), scale=scale, numbers=numbers, note=note)
    if curve:
        with suppress(InputError):  # damaged landmarks do not spoil the curve
            marks = _points(record.blocks[0])
            marks[(marks == -1).all(axis=1)] = np.nan
            specimen.marked = {str(k): point for k, point in enumerate(specimen.from_file(marks), start=1)}
    return specimen


def _points(block: _Block) -> np.ndarray:
    if not block.promised.isdecimal():
        raise InputError(f"line {block.line}: {block.promised[:40]!r} is not a number of points")
    if len(block.rows) != int(block.promised):
        cause = "is truncated" if len(block.rows) < int(block.promised) else "has too many points"
        raise InputError(
            f"the record {cause}: line {block.line} promises {block.promised} and {len(block.rows)} follow"
        )
    points = []
    for number, line in block.rows:
        if match := _POINT.fullmatch(line):
            points.append((to_number(match[1]), to_number(match[2])))
        elif line.upper().split() == ["NA", "NA"]:
            points.append((np.nan, np.nan))
        elif len(line.split()) == 3 and all(map(NUMBER.fullmatch, line.split())):
            raise InputError(f"line {number}: it is 3D, and only 2D outlines can be modelled")
        else:
            raise InputError(f"line {number}: {line[:40]!r} is not a pair of numbers")
    return np.array(points).reshape(-1, 2)


def _scale(value: str) -> float:
    """A positive scale, or 0."""
    return max(to_number(value), 0.0) if NUMBER.fullmatch(value) else 0.0
