"""ImageJ's regions of interest, alone or in the ROI manager's zip. Their y points down."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from roifile import ROI_TYPE, ImagejRoi

from bayes_contour.errors import InputError
from bayes_contour.io.outlines import check_count
from bayes_contour.io.specimen import Specimen

MAX_ROI_BYTES = 20_000_000
_OPEN = {ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE}
_CLOSED = {ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED, ROI_TYPE.RECT, ROI_TYPE.OVAL}


def read_roi(path: Path) -> Iterator[Specimen]:
    """Yield the one outline of a .roi file."""
    with path.open("rb") as file:
        yield _specimen(path.stem, file.read(MAX_ROI_BYTES + 1))


def read_roi_zip(path: Path) -> Iterator[Specimen]:
    """Yield an outline for each .roi file in a zip."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [PurePosixPath(name) for name in archive.namelist() if name.lower().endswith(".roi")]
            members = [member for member in members if not member.name.startswith(".")]
            check_count(len(members))
            if not members:
                raise InputError(f"{path}: it holds no ImageJ .roi files. Unpack any other archive first.")
            for member in members:
                with archive.open(str(member)) as file:
                    yield _specimen(member.stem, file.read(MAX_ROI_BYTES + 1))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, KeyError) as error:
        raise InputError(f"{path}: the zip file cannot be read: {error}") from None


def _specimen(name: str, data: bytes) -> Specimen:
    if len(data) > MAX_ROI_BYTES:
        return Specimen(name, fault=f"it is larger than the limit of {MAX_ROI_BYTES // 10**6} MB for a ROI")
    try:
        roi = ImagejRoi.frombytes(data)
    except Exception:  # roifile raises whatever struct and NumPy do on a short buffer
        return Specimen(name, fault="it is not an ImageJ ROI, or is truncated")
    if roi.roitype not in _OPEN | _CLOSED:
        return Specimen(name, fault=f"it is a selection of type {roi.roitype.name.lower()}, which is no outline")
    try:
        parts = roi.coordinates(multi=True)
    except (NotImplementedError, RuntimeError, IndexError):
        parts = []
    if len(parts) != 1:
        return Specimen(name, fault="it is a composite selection; part it with More > Split in the ROI manager")
    return Specimen(name, parts[0] * [1.0, -1.0], flipped=True, closed=roi.roitype in _CLOSED)
