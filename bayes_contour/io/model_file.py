"""The model file: netCDF holding a format version, the kind of model, its settings and its arrays."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

from bayes_contour.errors import InputError

FORMAT_VERSION = 1


def write_model(path: str | PathLike[str], kind: str, settings: dict[str, Any], arrays: xr.Dataset) -> None:
    """Write a model."""
    header = {"format_version": FORMAT_VERSION, "kind": kind, "settings": json.dumps(settings)}
    arrays.assign_attrs(header).to_netcdf(path, engine="h5netcdf")


def read_model(path: str | PathLike[str]) -> tuple[str, dict[str, Any], xr.Dataset]:
    """Return a model file's kind, settings and arrays."""
    arrays = xr.load_dataset(Path(path), engine="h5netcdf")
    if arrays.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was saved by a newer version of bayes_contour. Upgrade to open it.")
    return arrays.attrs["kind"], json.loads(arrays.attrs["settings"]), arrays
