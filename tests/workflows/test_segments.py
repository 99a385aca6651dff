import numpy as np
import pandas as pd
import pytest
from PIL import Image

import bayes_contour as bc
from bayes_contour.workflows import segments

ROWS, COLUMNS = np.mgrid[:40, :50]
DISC = np.hypot(ROWS - 18, COLUMNS - 30) < 12
NOISE = np.random.default_rng(0).normal(0, 1, (40, 50, 3))
COLOUR = (np.where(DISC[..., None], (200, 60, 50), (50, 90, 200)) + 8 * NOISE).astype(np.uint8)
PICTURES = {
    "colour": COLOUR,
    "grey": COLOUR[..., 0],
    "16-bit grey": COLOUR[..., 0].astype(np.uint16) * 200,
    "transparent": np.dstack([COLOUR, np.where(COLUMNS < 5, 0, 255)]).astype(np.uint8),
}


@pytest.mark.parametrize("kind", PICTURES)
def test_a_disc_comes_out_as_a_mask_that_reads_back(command, kind):
    Image.fromarray(PICTURES[kind]).save("p.png")
    assert "mixes" not in command("segment p.png -o out --segments 2").out
    expected = np.where((COLUMNS < 5) & (kind == "transparent"), 255, DISC)
    labels = np.asarray(Image.open("out/labels.png"))
    assert (labels != expected).mean() < 0.005
    assert list(pd.read_csv("out/segments.csv").pixels) == [(labels == 0).sum(), (labels == 1).sum()]
    painted = np.asarray(Image.open("out/segments.png")).astype(int)
    assert painted[18, 30, 0] > painted[38, 10, 0] + 100
    outline = bc.read_outlines("out/masks/segment_1.png")[0]
    assert np.abs(np.hypot(*(outline - [30, -18]).T) - 12).max() < 1.2


def test_segments_that_miss_the_colours_are_warned_of(command, monkeypatch):
    monkeypatch.setattr(segments, "segment", lambda *arguments, **options: (ROWS > 25).astype(int))
    Image.fromarray(COLOUR).save("p.png")
    assert "mixes very different colours" in command("segment p.png -o out --segments 2 --no-report").out


def test_a_folder_of_pictures_gives_folders_of_masks_numbered_alike(command, tmp_path):
    (tmp_path / "in").mkdir()
    large = (abs(ROWS - 20) < 17) & (abs(COLUMNS - 25) < 22)
    for name, (red, green) in {"a": (DISC, DISC & (ROWS < 10)), "b": (large, large & (ROWS < 30))}.items():
        colours = np.array([(50, 90, 200), (200, 60, 50), (60, 200, 50)], dtype=np.uint8)
        Image.fromarray(colours[red.astype(int) + green]).save(f"in/{name}.png")
    (tmp_path / "in/c.png").write_text("no picture")
    assert "--skip-bad" in command("segment in -o out --segments 3", status=2)
    assert command("segment in -o out --segments 3 --skip-bad").summary["n_pictures"] == 2
    table = pd.read_csv("out/segments.csv")
    assert list(table.colour) == ["#325ac8", "#c83c32", "#3cc832"] * 2 and list(table.picture) == list("aaabbb")
    np.testing.assert_array_equal(np.asarray(Image.open("out/labels/b.png")), large.astype(int) + green)
    assert bc.read_outlines("out/masks/segment_2").names == ["a", "b"]
