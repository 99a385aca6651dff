"""Pictures as arrays, and the pictures that a segmentation writes."""

import warnings
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo

from bayes_contour.errors import InputError

MAX_PIXELS = 150_000_000
_BACKGROUND = "bayes_contour background"  # a PNG comment, since a segment may well cover the corners


def read_image(path: Path, *, palette_indices: bool = False) -> tuple[np.ndarray, bool]:
    """Return the pixels as a viewer shows them, and whether the file says that 0 is its background.

    The array is (rows, columns) for grey, and has 3 or, with transparency, 4 channels for colour.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path) as file,
        ):  # we state our own size limit
            _check_size(path, file.width * file.height, 1 if file.format == "MPO" else getattr(file, "n_frames", 1))
            image = ImageOps.exif_transpose(file)
            if image.has_transparency_data and not image.mode.startswith("I"):
                image = image.convert("RGBA")
            elif image.mode == "1":
                image = image.convert("L")
            elif len(image.getbands()) > 1 or (image.mode == "P" and not palette_indices):
                image = image.convert("RGB")
            pixels = np.asarray(image)
            return pixels.astype(pixels.dtype.newbyteorder("="), copy=False), file.info.get(_BACKGROUND) == "0"
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{path}: it has more pixels than the limit of {MAX_PIXELS:,}.") from None
    except UnidentifiedImageError:
        return _read_wide_tiff(path), False
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: the picture cannot be read, and may be damaged: {error}") from None


def _read_wide_tiff(path: Path) -> np.ndarray:
    """Pillow has no mode for the 64-bit label images that NumPy users save."""
    try:
        with tifffile.TiffFile(path) as file:
            shape = file.series[0].shape
            _check_size(path, int(np.prod(shape[-2:])), int(np.prod(shape[:-2])))
            return np.squeeze(file.asarray())
    except InputError:
        raise
    except Exception:  # tifffile raises whatever struct and NumPy do on a short buffer
        raise InputError(f"{path}: it is not a picture (PNG, TIFF, JPEG or BMP), or is damaged.") from None


def _check_size(path: Path, pixels: int, pages: int) -> None:
    if pixels > MAX_PIXELS:
        raise InputError(f"{path}: it has {pixels:,} pixels, more than the limit of {MAX_PIXELS:,}.")
    if pages > 1:
        raise InputError(f"{path}: it is a stack of {pages} pictures (3D). Save each as a file of its own.")


def write_mask(path: Path, mask: np.ndarray) -> None:
    """Write a mask white on black, marked so that it reads back that way even if white fills the corners."""
    comment = PngInfo()
    comment.add_text(_BACKGROUND, "0")
    Image.fromarray(mask.astype(np.uint8) * 255).save(path, pnginfo=comment, compress_level=1)


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """Write an 8-bit array as a PNG."""
    Image.fromarray(pixels).save(path, compress_level=1)
