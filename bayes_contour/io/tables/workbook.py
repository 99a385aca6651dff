"""Spreadsheets and Parquet files, as rows of text for the one table reader."""

import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bayes_contour.errors import InputError
from bayes_contour.io.choices import chose
from bayes_contour.io.text import MAX_TEXT_BYTES

MAX_WORKBOOK_BYTES = 200_000_000  # unpacked
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>]*(?<!/)>""")


def workbook_rows(path: Path, header_has: Collection[str], most_cells: int) -> list[list[str]]:
    """The rows of the first visible sheet that has these headings, or else of the first that has any cells."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    try:
        _check_size(path, most_cells)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        every = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in visible}
        sheets = {name: sheet for name, sheet in every.items() if sheet.height}
        wanted = {name.casefold() for name in header_has}
        tops = {name: sheet.to_python(nrows=50) for name, sheet in sheets.items()}
        having = [name for name, top in tops.items() if any(wanted <= {_text(c).casefold() for c in r} for r in top)]
        name = next(iter(having or sheets), None)
        rows = [] if name is None else sheets[name].to_python(skip_empty_area=False)
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        raise InputError(f"{path}: it cannot be read as a workbook, and may be damaged: {error}") from None
    if len(sheets) > 1:
        chose(f"Read the sheet '{name}' of {path.name}, and not its {len(sheets) - 1} other(s).")
    return [[_text(cell) for cell in row] for row in rows]


def _check_size(path: Path, most_cells: int) -> None:
    """A sheet is held as a full rectangle, so one stray cell in a far corner would take all the memory."""
    too_large = InputError(f"{path}: it is larger than the limit of {MAX_WORKBOOK_BYTES // 10**6} MB for a workbook.")
    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise too_large
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
        if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
            raise too_large
        for part in parts:
            if places := _FILLED_CELL.findall(archive.read(part)):
                last = max({letters for letters, _ in places}, key=lambda letters: (len(letters), letters))
                columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last)))
                if columns * (rows := max(int(row) for _, row in places)) > most_cells:
                    raise InputError(
                        f"{path}: a sheet reaches column {last.decode()} and row {rows}, which is more than the "
                        f"limit of {most_cells:,} cells. Clear any stray cells."
                    )


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:  # a workbook has only floats
        return str(int(cell))
    return re.sub(r"[\r\n]+", " ", str(cell)).strip()


def parquet_cells(path: Path, most_cells: int) -> tuple[list[str], np.ndarray]:
    """The headings, and the (rows, columns) cells as text."""
    import pyarrow.parquet

    with _as_parquet(path):
        with path.open("rb") as stream, pyarrow.parquet.ParquetFile(stream) as file:
            groups = [file.metadata.row_group(k) for k in range(file.metadata.num_row_groups)]
            values = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
            if values > most_cells or sum(group.total_byte_size for group in groups) > MAX_TEXT_BYTES:
                limits = f"{most_cells:,} cells or {MAX_TEXT_BYTES // 10**6} MB"
                raise InputError(f"{path}: unpacked, it is larger than the limit of {limits}.")
            table = file.read(use_threads=False)
        return _headed_cells(table)


def parquet_blocks(path: Path, block_bytes: int) -> Iterator[tuple[list[str], np.ndarray]]:
    """The same, for about so many bytes of rows at a time."""
    import pyarrow.parquet

    with _as_parquet(path), path.open("rb") as stream, pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20) as file:
        groups = [file.metadata.row_group(k) for k in range(file.metadata.num_row_groups)]
        values = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
        size = max(8 * values, sum(group.total_byte_size for group in groups), 1)
        if not file.metadata.num_rows:
            raise InputError(f"{path}: it has a header but no rows.")
        if size > MAX_TEXT_BYTES * file.metadata.num_rows:
            raise InputError(f"{path}: unpacked, a row is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB.")
        for batch in file.iter_batches(1 + file.metadata.num_rows * block_bytes // size, use_threads=False):
            yield _headed_cells(pyarrow.Table.from_batches([batch]))


def _headed_cells(table: Any) -> tuple[list[str], np.ndarray]:
    headings = [re.sub(r"^__index_level_\d+__$", "", name) for name in table.column_names]
    return headings, np.column_stack([_texts(column) for column in table.columns])


@contextmanager
def _as_parquet(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Arrow and GEOS have many errors of their own
        raise InputError(f"{path}: it cannot be read as Parquet, and may be damaged: {error}") from None


def _texts(column: Any) -> np.ndarray:
    import pyarrow

    if pyarrow.types.is_nested(column.type):
        return np.array(["" if cell is None else str(cell) for cell in column.to_pylist()], dtype=object)
    if column.type in (pyarrow.binary(), pyarrow.large_binary()):
        return np.array([_from_binary(cell or b"") for cell in column.to_pylist()], dtype=object)
    return column.cast(pyarrow.large_string()).fill_null("").to_numpy()


def _from_binary(cell: bytes) -> str:
    """Text, or GeoParquet's lines and polygons as WKT. Its collections, which can nest without end, are left out."""
    if cell[:1] not in (b"\0", b"\1"):
        return cell.decode(errors="replace")
    import shapely

    kind = int.from_bytes(cell[1:5], "little" if cell[0] else "big") % 2**16 % 1000
    return shapely.to_wkt(shapely.from_wkb(cell), rounding_precision=-1) if kind < 7 else "GEOMETRYCOLLECTION EMPTY"
