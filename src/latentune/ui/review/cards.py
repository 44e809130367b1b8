"""An item as the page shows it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from latentune.data import Dataset
from latentune.labelling.duplicates import NearDuplicates
from latentune.ui.review.columns import Columns
from latentune.ui.review.disputes import Disputes
from latentune.ui.review.standing import Standing
from latentune.ui.shared.pictures import has_pictures
from latentune.ui.shared.rows import Rows, shortened

Card = dict[str, Any]


class Cards:
    def __init__(self, data: Dataset, columns: Columns) -> None:
        self._data = data
        self._columns = columns
        self._rows = None if has_pictures(data) else Rows(data)

    def of(self, standing: Standing, positions: Sequence[int], cells: int, is_blind: bool) -> list[Card]:
        """With up to so many `cells`. Blind ones give no hint of a guess."""
        work = standing.work
        rows = standing.items.iloc[list(positions)].to_dict("records")
        cards = []
        for at, row, columns in zip(positions, rows, self._columns.describing(positions), strict=True):
            card: Card = {"item": at, "id": shortened(self._data.ids[at]), "revision": work.revision}
            card |= {"label": row["label"], "note": work[at].note, "isFlagged": work[at].is_flagged, "columns": columns}
            card["isOpen"] = work[at].is_open and work[at].is_in_check == is_blind
            if not is_blind:
                card |= {"status": row["status"]} | (
                    {"guess": row["guess"]} | work.target.hint(row) if row["guess"] else {}
                )
            cards.append(card)
        if self._rows:
            self._add_values(cards, self._rows, standing, cells, is_blind)
        return cards

    @staticmethod
    def _add_values(cards: list[Card], rows: Rows, standing: Standing, cells: int, is_blind: bool) -> None:
        """Each row's are set beside the usual ones of its class."""
        by_class: dict[str, list[Card]] = {}
        for card in cards:
            names = () if is_blind else standing.work.target.classes_in(card["label"] or card.get("guess", ""))
            by_class.setdefault(next(iter(names), ""), []).append(card)
        for name, own in by_class.items():
            members = standing.ordinary(name) if name else np.empty(0, int)
            looks = rows.describe(np.array([card["item"] for card in own]), members, cells)
            for card, look in zip(own, looks, strict=True):
                card |= look | {"usualFor": name if len(members) else ""}


def add_codings(cards: list[Card], standing: Standing, disputes: Disputes) -> None:
    """What the coders said. Such a card is open until she has settled it, and has our guess whatever its label."""
    work = standing.work
    waiting = set(work.unsettled)
    for card in cards:
        at = card["item"]
        card |= {"codings": disputes.on(at, work), "isOpen": at in waiting}
        if card["label"] and (guess := standing.guess_against(at)):
            card |= {"guess": guess} | work.target.hint(standing.items.iloc[at].to_dict())


def add_duplicates(cards: list[Card], standing: Standing, duplicates: NearDuplicates) -> None:
    """Those of each item that have no label, and that the check has not drawn."""
    is_free = ~(standing.work.where("label") | standing.work.where("is_in_check"))
    for card, near in zip(cards, duplicates.of([card["item"] for card in cards]), strict=True):
        card["duplicates"] = near[is_free[near]].tolist()
