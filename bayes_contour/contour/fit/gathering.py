"""Gathering what is known of a study's outlines, a batch at a time, so that no result is held twice."""

from typing import Any

import numpy as np

from bayes_contour.arrays import Indices

type Rows = dict[str, Any]  # arrays and lists with an entry for each outline


class Gathered:
    def __init__(self, count: int) -> None:
        self.count = count
        self.rows: Rows = {}

    def put(self, places: Indices, batch: Rows) -> None:
        """Copy a batch's rows to their places. Ragged arrays are padded with zeros."""
        for name, piece in batch.items():
            if name not in self.rows:
                listed = isinstance(piece, list)
                self.rows[name] = [None] * self.count if listed else np.zeros(self._shape(piece), piece.dtype)
            column = self.rows[name]
            if isinstance(piece, list):
                for place, value in zip(places, piece, strict=True):
                    column[place] = value
                continue
            if (short := np.subtract(self._shape(piece), column.shape).clip(0)).any():
                column = self.rows[name] = np.pad(column, [(0, more) for more in short])
            column[places, *map(slice, piece.shape[1:])] = piece

    def _shape(self, piece: np.ndarray) -> tuple[int, ...]:
        return self.count, *piece.shape[1:]
