"""Segmentation of pictures whose regions are known."""

from io import BytesIO

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import bayes_contour as bc

Y, X = np.mgrid[:60, :80]
REGIONS = np.where(np.hypot(X - 25, Y - 30) < 18, 1, np.where((X > 60) & (Y > 35), 2, 0))


def picture(colours, noise=6):
    values = np.array(colours)[REGIONS]
    return (values + noise * np.random.default_rng(0).normal(size=values.shape)).clip(0, 255).astype(np.uint8)


RGB = picture([[220, 215, 200], [40, 130, 50], [170, 40, 120]])


@pytest.mark.parametrize("image", [RGB, RGB / 255, RGB.astype(np.uint16) * 257], ids=["8", "float", "16"])
def test_regions_are_found_largest_first(image):
    assert (bc.segment(image[::2, ::2], 3, n_init=2) == REGIONS[::2, ::2]).mean() > 0.995


@pytest.mark.parametrize("channels", [None, 1, 3])
def test_grey_pictures(channels):
    grey = picture([200, 120, 40])
    image = np.repeat(grey[..., None], channels, axis=2) if channels else grey
    assert (bc.segment(image, 3, n_init=4) == REGIONS).mean() > 0.995


def test_transparent_pixels_are_left_out():
    image = np.dstack([RGB, np.where(REGIONS == 2, 0, 255).astype(np.uint8)])
    assert (bc.segment(image, 2, n_init=2) == np.where(REGIONS == 2, -1, REGIONS)).mean() > 0.995


def test_jpeg_artefacts_in_the_background_do_not_become_a_segment():
    light = 1 + 0.03 * np.random.default_rng(1).normal(size=(60, 80, 1))
    image = picture([[225, 220, 205], [60, 120, 50], [60, 120, 50]], noise=3) * light
    Image.fromarray(image.clip(0, 255).astype(np.uint8)).resize((320, 240), 0).save(file := BytesIO(), "JPEG")
    labels = bc.segment(np.asarray(Image.open(file)), 2, n_init=4)
    assert (labels[2::4, 2::4] == (REGIONS > 0)).mean() > 0.95


def test_flat_colours_get_a_segment_each():
    assert_array_equal(bc.segment(picture([[0, 0, 0], [9, 0, 0], [0, 0, 9]], noise=0), 5), REGIONS)


@pytest.mark.parametrize(
    ("image", "segments", "message"),
    [
        (np.zeros((4, 4, 5)), 2, "channels"),
        (np.zeros((4, 4, 4)), 2, "transparent"),
        (np.full((4, 4), np.nan), 2, "NaN"),
        (RGB, 0, "n_segments"),
    ],
)
def test_bad_pictures_are_named(image, segments, message):
    with pytest.raises(bc.InputError, match=message):
        bc.segment(image, segments)
