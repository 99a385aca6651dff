"""A folder of results, which changes all at once or not at all."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bayes_contour.errors import InputError

SUMMARY = "summary.json"  # its "files" are a run's own, which the next run may remove


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of the run that last wrote to a folder, or an empty one."""
    try:
        summary = json.loads((folder / SUMMARY).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and isinstance(summary.get("files"), list) else {}


@contextmanager
def replacing(folder: Path, inputs: Iterable[Path], keep: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder whose files, if all goes well, take the place of the last run's in `folder`.

    The files in `keep` stay. No file that the last run did not write is removed, and no input is overwritten.
    """
    inputs = {path.resolve() for path in inputs}
    earlier = {name for name in read_summary(folder).get("files", []) if _is_inside(name, folder)} - set(keep)
    _protect(inputs, folder, earlier)
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".partial-", dir=folder)
    except OSError as error:
        raise InputError(f"{folder}: results cannot be written there: {error.strerror}. -o takes a folder.") from None
    try:
        with scratch as root:
            new, old = Path(root, "new"), Path(root, "old")
            new.mkdir()
            yield new
            written = list_files(new)
            _protect(inputs, folder, written)
            # The summary leaves first and arrives last, so that it never describes a mixture of two runs.
            leaving = sorted({*earlier, *written}, key=lambda name: name != SUMMARY)
            moves = [(folder / name, old / name) for name in leaving if (folder / name).is_file()]
            moves += [(new / name, folder / name) for name in sorted(written, key=lambda name: name == SUMMARY)]
            _move_all(moves)
    finally:
        emptied = {(folder / name).parent for name in earlier} - {folder} | ({folder} if is_new else set())
        for directory in emptied:
            with suppress(OSError):
                directory.rmdir()


def list_files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _is_inside(name: object, folder: Path) -> bool:
    return isinstance(name, str) and (folder / name).resolve().is_relative_to(folder.resolve())


def _protect(inputs: set[Path], folder: Path, names: Iterable[str]) -> None:
    for name in sorted(names):
        if (folder / name).resolve() in inputs:
            raise InputError(f"{folder / name}: this input would be replaced by the results. Give -o another folder.")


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
