"""The items, pictures and sounds that a page holds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentune.messages import Task, in_chunks
from latentune.ui.report.findings import Findings
from latentune.ui.shared.columns import SheetColumns
from latentune.ui.shared.pictures import data_url, picture_url
from latentune.ui.shared.rows import Rows, shortened
from latentune.ui.shared.sounds import COMPACT, mp3_of

BYTES_OF_PICTURES = 9_000_000
BYTES_OF_SOUNDS, SECONDS_A_SOUND = 6_000_000, 5
PICTURE_SIDES = (96, 72, 56, 44, 32, 24, 16)
PICTURES_WEIGHED = 150
CELLS_IN_A_TIP = 5
LONGEST_PROSE = 300


def _answers(found: Findings, positions: np.ndarray) -> list[list[Any]]:
    """A frame of a timeline may lie outside the sample of items that were answered for."""
    known = positions[np.isin(positions, found.answers.index)]
    tips = dict(zip(known.tolist(), found.view.in_tips(found.answers.loc[known]), strict=True))
    return [tips.get(position, []) for position in positions.tolist()]


class Album:
    """The pictures and items that a page shows, each held once however often it appears."""

    def __init__(self, models: Sequence[Findings]) -> None:
        self._models = models
        self._pictures: list[np.ndarray] = []
        self._items: dict[int, int] = {}
        self._ranks: dict[int, float] = {}

    def picture(self, pixels: np.ndarray) -> int:
        self._pictures.append(pixels)
        return len(self._pictures) - 1

    def item(self, position: int, rank: float = 0) -> int:
        """The number on the page of the item at `position` in the whole data. A low `rank` is heard first."""
        self._ranks[int(position)] = min(rank, self._ranks.get(int(position), rank))
        return self._items.setdefault(int(position), len(self._items))

    def contents(self) -> dict[str, Any]:
        positions = np.array(list(self._items))
        whole = self._models[0].selection.whole
        described = zip(
            whole.ids[positions], self._looks(positions), SheetColumns(whole).describing(list(positions)), strict=True
        )
        items = [{"id": shortened(name), **look, "columns": own[:CELLS_IN_A_TIP]} for name, look, own in described]
        answers = [_answers(found, positions) for found in self._models]
        return {"items": items, "answers": answers, "pictures": self._urls(), "sounds": self._sounds()}

    def _sounds(self) -> dict[int, str]:
        """By their items' numbers, as many as the page's size allows."""
        selection, urls, size = self._models[0].selection, dict[int, str](), 0
        if not selection.sounds:
            return urls
        with Task("Packing sounds") as task:
            for position in sorted(self._ranks, key=self._ranks.__getitem__):
                file = selection.sounds.file(selection.whole.rows[position])
                url = data_url(mp3_of(file, SECONDS_A_SOUND, COMPACT), "audio/mpeg")
                if (size := size + len(url)) > BYTES_OF_SOUNDS:
                    break
                urls[self._items[position]] = url
                task.update(max(size / BYTES_OF_SOUNDS, len(urls) / len(self._ranks)))
        return urls

    def _looks(self, positions: np.ndarray) -> list[dict[str, Any]]:
        """A picture, or a text and a few cells, for each item."""
        first = self._models[0]
        whole = first.selection.whole
        if first.selection.has_images:
            return [{"picture": self.picture(pixels)} for pixels in first.selection.images_in_whole(positions)]
        # A column that the model was kept from may be private.
        is_table = first.rows is not None and first.model.config.preprocessing.kind == "table"
        rows = Rows(whole, list(first.rows) if is_table else None)  # type: ignore[arg-type]
        classes, looks = first.classes_of_items, {}
        is_ordinary = ~np.isin(
            np.arange(len(whole)), first.answers.index[first.answers["status"].isin(["novel", "suspect"])]
        )
        for name, own in pd.Series(positions).groupby(classes[positions]):
            members = np.flatnonzero((classes == name) & is_ordinary & bool(name))
            for position, look in zip(own, rows.describe(own.to_numpy(), members, CELLS_IN_A_TIP), strict=True):
                cells = [{key: value for key, value in each.items() if key != "scale"} for each in look["cells"]]
                looks[position] = {
                    "text": shortened(look["text"], LONGEST_PROSE),
                    "cells": cells,
                    "usualFor": shortened(name, 40) if len(members) else "",
                }
        return [looks[position] for position in positions]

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
