"""A folder of results, which changes all at once or not at all."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bayes_contour.errors import InputError
from bayes_contour.io.interrupts import tidying, too_late_to_stop
from bayes_contour.io.names import some

SUMMARY = "summary.json"  # its "files" are a run's own, which the next run may remove


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of the run that last wrote to a folder, or an empty one. Another program's does not count."""
    try:
        summary = json.loads((folder / SUMMARY).read_text(encoding="utf-8"))
        return summary if isinstance(summary["files"], list) and "bayes-contour" in summary["versions"] else {}
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return {}


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that is removed afterwards. It is not private, as `mkdtemp`'s is, since on Windows the files
    that are moved out of it would stay so."""
    scratch = parent / f".partial-{os.urandom(6).hex()}"
    with tidying(lambda: shutil.rmtree(scratch, ignore_errors=True)):
        try:
            scratch.mkdir(parents=True)
        except OSError as error:
            raise InputError(f"{parent}: results cannot be written there: {error.strerror}.") from None
        yield scratch


@contextmanager
def replacing(
    folder: Path, inputs: Iterable[Path], keep: Iterable[str] = (), expected: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder whose files, if all goes well, take the place of the last run's in `folder`.

    The files in `keep` stay. No file that the last run did not write is removed or overwritten, and no input is.
    A file in the way of those `expected` is refused at once, and any other at the end.
    """
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder}: it is a file, and -o takes a folder.")
    inputs = {path.resolve() for path in inputs}
    ours = {name for name in read_summary(folder).get("files", []) if _is_inside(name, folder)}
    earlier = ours - set(keep)
    _protect(inputs, ours, folder, {*earlier, *expected, SUMMARY})
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    subfolders = {folder / parent for name in earlier for parent in Path(name).parents} - {folder}

    def remove_empty_folders() -> None:
        for directory in (*sorted(subfolders, reverse=True), *new_folders):
            with suppress(OSError):
                directory.rmdir()

    with tidying(remove_empty_folders), scratch_folder(folder) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        yield new
        written = list_files(new)
        _protect(inputs, ours, folder, written)
        # The summary leaves first and arrives last, so that it never describes a mixture of two runs.
        leaving = sorted({*earlier, *written}, key=lambda name: name != SUMMARY)
        moves = [(folder / name, old / name) for name in leaving if (folder / name).is_file()]
        moves += [(new / name, folder / name) for name in sorted(written, key=lambda name: name == SUMMARY)]
        too_late_to_stop()
        _move_all(moves)


def list_files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _is_inside(name: object, folder: Path) -> bool:
    return isinstance(name, str) and (folder / name).resolve().is_relative_to(folder.resolve())


def _protect(inputs: set[Path], ours: set[str], folder: Path, names: Iterable[str]) -> None:
    in_the_way = set()
    for name in sorted(names):
        if (folder / name).resolve() in inputs:
            raise InputError(f"{folder / name}: this input would be replaced by the results. Give -o another folder.")
        if name not in ours and os.path.lexists(folder / name):
            in_the_way.add(name)
        in_the_way |= {parent.as_posix() for parent in Path(name).parents if (folder / parent).is_file()}
    if in_the_way:
        raise InputError(
            f"{folder}: the results would overwrite {some(sorted(in_the_way), 10)}, which no earlier run there wrote. "
            "Give -o another folder, or move what is in the way."
        )


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise
