"""The pictures and items that a page shows, each held once however often it appears."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from latentune.events import in_chunks
from latentune.ui.report.findings import Findings
from latentune.ui.shared.pictures import picture_url
from latentune.ui.shared.rows import prose_columns, shortened, standing_out

BYTES_OF_PICTURES = 9_000_000
PICTURE_SIDES = (96, 72, 56, 44, 32, 24, 16)
PICTURES_WEIGHED = 150
CELLS_IN_A_TIP = 5
LONGEST_PROSE = 300


class Album:
    def __init__(self, models: Sequence[Findings]) -> None:
        self._models = models
        self._pictures: list[np.ndarray] = []
        self._items: dict[int, int] = {}

    def picture(self, pixels: np.ndarray) -> int:
        self._pictures.append(pixels)
        return len(self._pictures) - 1

    def item(self, position: int) -> int:
        """The number on the page of the item at `position` in the whole data."""
        return self._items.setdefault(int(position), len(self._items))

    def contents(self) -> dict[str, Any]:
        positions = np.array(list(self._items))
        whole = self._models[0].selection.whole
        described = zip(whole.ids[positions], whole.label_names[positions], self._looks(positions), strict=True)
        items = [{"id": shortened(name), "label": shortened(label), **look} for name, label, look in described]
        answers = [_answers(found, positions) for found in self._models]
        return {"items": items, "answers": answers, "pictures": self._urls()}

    def _looks(self, positions: np.ndarray) -> list[dict[str, Any]]:
        """A picture, or a text and a few cells, for each item."""
        first = self._models[0]
        if first.rows is None:
            return [{"picture": self.picture(pixels)} for pixels in first.selection.images_in_whole(positions)]
        rows = first.model.given_rows(first.selection.whole.subset(positions))
        prose = prose_columns(first.model)
        cells = standing_out(rows.drop(columns=prose), first.rows.drop(columns=prose), CELLS_IN_A_TIP)
        texts = [shortened(" · ".join(filter(None, row)), LONGEST_PROSE) for row in rows[prose].to_numpy(object)]
        return [{"text": text, "cells": own} for text, own in zip(texts, cells, strict=True)]

    def _urls(self) -> list[str]:
        """As large as the page's size allows."""
        every = math.ceil(len(self._pictures) / PICTURES_WEIGHED) or 1
        fits = (
            side
            for side in PICTURE_SIDES
            if every * sum(len(picture_url(each, side)) for each in self._pictures[::every]) < BYTES_OF_PICTURES
        )
        side = next(fits, PICTURE_SIDES[-1])
        chunks = in_chunks(len(self._pictures), 64, "Packing pictures")
        return [picture_url(each, side) for chunk in chunks for each in self._pictures[chunk]]


def _answers(found: Findings, positions: np.ndarray) -> list[list[Any]]:
    """The guess, its confidence and the status of each item."""
    own = found.answers.reindex(positions).fillna({"predicted": "", "confidence": 0, "status": ""})
    columns = (own["predicted"].map(shortened), own["confidence"].round(3), own["status"])
    return [list(row) for row in zip(*columns, strict=True)]
