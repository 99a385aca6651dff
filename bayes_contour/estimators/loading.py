"""Saved models."""

from importlib import import_module
from os import PathLike
from typing import Any

from bayes_contour.errors import InputError
from bayes_contour.io.model_file import read_model

_CLASSES = {"pcm": "PCM", "npcm": "NPCM", "gmcm": "GMCM", "shape_regression": "ShapeRegression"}


def estimator_class(kind: str) -> Any:
    return getattr(import_module("bayes_contour"), _CLASSES[kind])


def load(path: str | PathLike[str]) -> Any:
    """Return the fitted PCM, NPCM, GMCM or ShapeRegression that its `save` wrote. Nothing in the file is run as code.

    Raises
    ------
    InputError
        If the file is no model, is damaged, or comes from a newer version.
    """
    kind, settings, arrays = read_model(path)
    if kind not in _CLASSES:
        raise InputError(f"{path}: it holds a model of the unknown kind {kind!r}, perhaps from a newer version.")
    estimator = estimator_class(kind)
    try:
        return estimator._from_saved(settings, arrays)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the model file is damaged or incomplete ({str(error).split('. ')[0]}).") from error
