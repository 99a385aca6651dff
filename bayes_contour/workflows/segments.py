"""The `segment` command."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from bayes_contour.analysis.segmentation import segment
from bayes_contour.errors import InputError
from bayes_contour.io.image import in_eight_bits, read_picture, write_mask, write_picture
from bayes_contour.io.write import write_table
from bayes_contour.report import copula_report
from bayes_contour.report.words import count
from bayes_contour.workflows.run import Options, name_of, running

UNLABELLED = 255  # in labels.png, for transparent pixels


def segment_picture(path: Path, n_segments: int, options: Options) -> None:
    with running("segment", f"The segments of {name_of([path])}", [path], options) as run:
        pixels = read_picture(path).pixels
        height, width = pixels.shape[:2]
        run.tell(f"Read a {'colour' if pixels.ndim == 3 else 'grey'} picture of {width:,} by {height:,} pixels.")
        try:
            with run.busy("Segmenting"):
                labels = segment(pixels, n_segments, random_state=options.seed, n_jobs=options.jobs)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

        shown = in_eight_bits(pixels)
        table, colours = _describe(shown, labels)
        write_table(run.folder / "segments.csv", table)
        write_picture(run.folder / "labels.png", np.where(labels < 0, UNLABELLED, labels).astype(np.uint8))
        write_picture(run.folder / "segments.png", colours[labels])
        (run.folder / "masks").mkdir()
        for k, name in enumerate(table["mask"]):
            write_mask(run.folder / name, labels == k)

        shares = ", ".join(f"{share:.1%}" for share in table["share"])
        run.tell(f"Found {count(len(table), 'segment')}, which cover {shares} of it. Their masks are in masks/.")
        if len(table) < n_segments:
            run.warn(f"The picture's colours gave only {len(table)} of the {n_segments} segments asked for.")
        if _blurs_colours(shown, labels):
            run.warn(
                "Each segment mixes very different colours, so look at segments.png. The copula sees only "
                "ranks, and can miss a plain gap between light and dark: try more segments, or a grey copy "
                "of the picture."
            )
        run.summary |= {
            "settings": {"n_segments": n_segments, "random_state": options.seed},
            "n_rows": table["pixels"].sum(),
            "n_components": len(table),
        }
        if run.page:
            copula_report.add_segments(run.page, shown, labels, table)


def _blurs_colours(pixels: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the segments explain under half of the colour variance that as many k-means clusters do."""
    chosen = np.random.default_rng(0).choice(np.flatnonzero(labels >= 0), 10_000)
    colours = pd.DataFrame(pixels.reshape(labels.size, -1)[chosen, :3], dtype=float)
    segments = colours.groupby(labels.ravel()[chosen])
    if not 1 < segments.ngroups < len(colours.drop_duplicates()):
        return False
    left = np.square(colours - segments.transform("mean")).to_numpy().sum()
    least = KMeans(segments.ngroups, n_init=3, random_state=0).fit(colours).inertia_
    total = np.square(colours - colours.mean()).to_numpy().sum()
    return bool(total - left < 0.5 * (total - least))


def _describe(pixels: np.ndarray, labels: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each segment, and their mean colours, followed by a transparent one for label -1."""
    bins = labels.ravel() + 1
    areas = np.bincount(bins)[1:]
    means = [np.bincount(bins, pixels[..., channel].ravel())[1:] / areas for channel in range(3)]
    colours = np.vstack([np.column_stack([*means, np.full(len(areas), 255)]), np.zeros(4)]).round().astype(np.uint8)
    table = pd.DataFrame(
        {
            "segment": range(len(areas)),
            "pixels": areas,
            "share": areas / areas.sum(),
            "colour": [f"#{bytes(colour[:3]).hex()}" for colour in colours[:-1]],
            "mask": [f"masks/segment_{k}.png" for k in range(len(areas))],
        }
    )
    return table, colours[:, : pixels.shape[2]]
