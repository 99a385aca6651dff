"""Outlines from files, folders and patterns, in every format that we read."""

import glob
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from os import PathLike
from pathlib import Path

import numpy as np

from bayes_contour.errors import InputError, ResultWarning
from bayes_contour.io.chain_code import read_chain_codes
from bayes_contour.io.imagej import read_roi, read_roi_zip
from bayes_contour.io.landmarks import checked_landmarks, empty_landmarks, in_order, read_landmark_table
from bayes_contour.io.mask import read_mask
from bayes_contour.io.names import match_names, some
from bayes_contour.io.nts import read_nts
from bayes_contour.io.outline_table import NoCoordinates, read_outline_table
from bayes_contour.io.outlines import (
    FEWEST_POINTS_TO_REFUSE_DISORDER,
    Outlines,
    check_count,
    checked_points,
    in_no_order,
    list_faults,
)
from bayes_contour.io.specimen import Specimen
from bayes_contour.io.tps import has_scale, read_tps

type Source = str | PathLike[str]

MIXED_UNITS = "Sizes are in mixed units, and cannot be compared"
_PICTURES = {".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".gif"}
_READERS = {".nts": read_nts, ".chc": read_chain_codes, ".roi": read_roi, ".zip": read_roi_zip}
_SUFFIXES = {".tps", ".csv", ".tsv", ".txt", ".xy", ".dat", *_PICTURES, *_READERS}


def read_outlines(
    source: Source | Iterable[Source],
    *,
    curve: int | None = None,
    all_objects: bool = False,
    skip_bad: bool = False,
    landmarks: Source | None = None,
) -> Outlines:
    """Read outlines from masks, TPS, NTS, chain codes, ImageJ ROIs or tables.

    Parameters
    ----------
    source
        A file, a folder or a pattern such as "leaves/**/*.png", or a list of them.
    curve
        Which curve of each TPS record to read, from 1; 0 reads the landmarks.
    all_objects
        Read every object in a picture, and not the largest alone.
    skip_bad
        Leave out the specimens that cannot be used, and warn of them.
    landmarks
        "file" for the landmarks in the input files, or the path of a table with the columns specimen, landmark,
        x and y, in the input files' own coordinates.

    Raises
    ------
    InputError
        Listing every specimen that cannot be used, with its file and the cause.
    """
    files = find_files(source)
    specimens = collect(read_specimens(files, curve=curve, all_objects=all_objects, skip_bad=skip_bad))
    if landmarks is not None:
        add_landmarks(specimens, landmarks, skip_bad)
    return gather(specimens)


def add_landmarks(specimens: Sequence[Specimen], source: Source, skip_bad: bool) -> None:
    """Give the specimens the landmarks of their own files, for "file", or those of a table."""
    if source == "file":
        if not any(specimen.marked for specimen in specimens):
            raise InputError(
                "The input files hold no landmarks beside their outlines. Give the landmarks as a table with the "
                "columns specimen, landmark, x and y."
            )
        for specimen in specimens:
            specimen.landmarks = specimen.marked
        return
    if not isinstance(source, str | PathLike):
        raise InputError('landmarks is "file" or the path of a table. Give an array or a DataFrame to Outlines.')
    table, names = read_landmark_table(Path(source)), [specimen.name for specimen in specimens]
    known = np.array([name is not None for name in match_names(list(table["specimen"]), names)])
    if skip_bad and known.any() and not known.all():
        unknown = some(list(table["specimen"][~known].unique()), 10)
        warnings.warn(
            f"{source} has landmarks for outlines that were not read: {unknown}.", ResultWarning, stacklevel=3
        )
        table = table[known]
    try:
        array, labels = checked_landmarks(table, names)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    for specimen, points in zip(specimens, array, strict=True):
        specimen.landmarks = dict(zip(labels, specimen.from_file(points), strict=True))


def collect(stream: Iterable[Specimen]) -> list[Specimen]:
    """Hold all the specimens, within the stated limits, and warn of their notes."""
    specimens, points = [], 0
    for specimen in stream:
        specimens.append(specimen)
        points += 0 if specimen.points is None else len(specimen.points)
        check_count(len(specimens), points)
    if noted := [f"{specimen.name}: {specimen.note}" for specimen in specimens if specimen.note]:
        shown = noted[:10] + ([f"and {len(noted) - 10} more"] if len(noted) > 10 else [])
        message = "\n  ".join([f"Check {len(noted)} of the {len(specimens)} outlines read:", *shown])
        warnings.warn(message, ResultWarning, stacklevel=3)
    return specimens


def gather(specimens: Sequence[Specimen]) -> Outlines:
    """Put usable specimens together."""
    closed = {specimen.closed for specimen in specimens if not specimen.partial}
    labels = in_order(label for specimen in specimens for label in specimen.landmarks)
    landmarks, place = empty_landmarks(len(specimens), len(labels)), {label: k for k, label in enumerate(labels)}
    for row, specimen in zip(landmarks, specimens, strict=True):
        for label, point in specimen.landmarks.items():
            row[place[label]] = point
    outlines = Outlines(
        [specimen.points for specimen in specimens if specimen.points is not None],
        [specimen.name for specimen in specimens],
        flipped=[specimen.flipped for specimen in specimens],
        closed=closed.pop() if len(closed) == 1 else None,
        notes=[specimen.note for specimen in specimens],
        landmarks=landmarks,
        reflect=[specimen.reflect for specimen in specimens],
        partial=[specimen.partial for specimen in specimens],
        labels=[specimen.label for specimen in specimens],
    )
    outlines.landmark_names = labels
    return outlines


def find_files(source: Source | Iterable[Source]) -> list[Path]:
    """The files that `source` names, once each. Those of a folder or pattern are sorted, 2 before 10."""
    files: dict[Path, Path] = {}
    for item in [source] if isinstance(source, str | PathLike) else source:
        if not isinstance(item, str | PathLike):
            raise InputError("read_outlines takes file names. Give arrays straight to the model, or to Outlines.")
        path = Path(item).expanduser()
        found = [path]
        if not path.is_file():
            listed = path.iterdir() if path.is_dir() else map(Path, glob.iglob(str(path), recursive=True))
            found = [f for f in listed if f.suffix.lower() in _SUFFIXES and f.name[0] != "." and f.is_file()]
            found.sort(key=_natural_order)
        if not found and path.is_dir():
            raise InputError(
                f"{path}: the folder holds no file of a kind that is read ({', '.join(sorted(_SUFFIXES))}). "
                f"To search the folders inside it, give the pattern '{path / '**' / '*'}'."
            )
        if not found:
            raise InputError(f"{path}: there is no such file or folder, and no file matches it as a pattern.")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def read_specimens(
    files: Sequence[Path], *, curve: int | None, all_objects: bool, skip_bad: bool
) -> Iterator[Specimen]:
    """Yield the usable specimens, a file at a time. After the last, raise or warn of all the others."""
    if curve is not None and curve < 0:
        raise InputError("Curves are numbered from 1, and 0 means the landmarks.")
    need_scale = any(has_scale(file) for file in files if file.suffix.lower() == ".tps")
    names: set[str] = set()
    faults: list[str] = []
    passed_over: list[str] = []
    by_units: dict[bool, Path] = {}
    for file, prefix in zip(files, _prefixes(files), strict=True):
        try:
            for specimen in _read_file(file, curve, all_objects, need_scale):
                _check(specimen)
                if specimen.fault:
                    faults.append(f"{file}, specimen {specimen.name}: {specimen.fault}")
                    continue
                _name_uniquely(specimen, file, prefix, names)
                by_units.setdefault(bool(specimen.scale), file)
                if skip_bad or not faults:  # otherwise the run is lost, and only the list of faults matters
                    yield specimen
        except (InputError, OSError) as error:
            message = str(error) if str(error).startswith(str(file)) else f"{file}: {error}"
            if len(files) == 1:
                raise InputError(message) from None
            (passed_over if isinstance(error, NoCoordinates) else faults).append(message)

    total = len(names) + len(faults)
    if not names:
        raise InputError(list_faults(faults + passed_over, total + len(passed_over)))
    if faults and not skip_bad:
        advice = "Mend them, or leave them out with --skip-bad (skip_bad=True in Python)."
        raise InputError(f"{list_faults(faults, total)}\n{advice}")
    for heading, items in [
        (f"Skipped {len(faults)} of {total} specimens:", faults),
        ("Passed over:", passed_over),
    ]:
        if items:
            warnings.warn("\n  ".join([heading, *items]), ResultWarning, stacklevel=3)
    if len(by_units) > 1:
        message = f"{MIXED_UNITS}: {by_units[True]} has a scale and {by_units[False]} has none."
        warnings.warn(message, ResultWarning, stacklevel=3)


def _read_file(path: Path, curve: int | None, all_objects: bool, need_scale: bool) -> Iterator[Specimen]:
    suffix = path.suffix.lower()
    if suffix == ".tps":
        return read_tps(path, curve, need_scale)
    if suffix in _PICTURES:
        return read_mask(path, all_objects)
    return _READERS.get(suffix, read_outline_table)(path)


def _check(specimen: Specimen) -> None:
    if specimen.fault or specimen.points is None:
        return
    try:
        specimen.points = checked_points(specimen.points)
    except InputError as error:
        specimen.fault = str(error)
        return
    if len(specimen.points) < FEWEST_POINTS_TO_REFUSE_DISORDER and in_no_order(specimen.points):
        _add_note(specimen, "its path crosses itself, so these may be landmarks and not an outline")


def _prefixes(files: Sequence[Path]) -> list[str]:
    """For files that share a name, the folders that tell them apart."""
    stems = Counter(file.stem for file in files)
    folders = {file: file.absolute().parent for file in files if stems[file.stem] > 1}
    root = Path(os.path.commonpath(list(folders.values()))) if folders else Path()
    return ["".join(f"{part}/" for part in folders.get(file, root).relative_to(root).parts) for file in files]


def _name_uniquely(specimen: Specimen, file: Path, prefix: str, taken: set[str]) -> None:
    name = prefix + specimen.name if specimen.name.startswith(file.stem) else specimen.name
    if name in taken:
        _add_note(specimen, f"renamed, since an earlier specimen is also called {name}; this one is in {file.name}")
        name = next(other for n in count(2) if (other := f"{name} ({n})") not in taken)
    specimen.name = name
    taken.add(name)


def _add_note(specimen: Specimen, note: str) -> None:
    specimen.note = f"{specimen.note}; {note}" if specimen.note else note


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", str(path).casefold()))], str(path)
