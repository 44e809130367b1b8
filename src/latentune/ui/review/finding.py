"""The items that pass some filters, in the order to look at them. Every list on the page is such a query."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from latentune.ui.review.columns import Columns, Test, containing
from latentune.ui.review.saving.store import Store
from latentune.ui.review.standing import Standing

#: Every item is somewhat like a phrase, so only the best so many are listed.
MOST_BY_PHRASE = 240
#: The filters that are not statuses, and the attribute of an entry that each goes by.
MARKS = {"labelled": "label", "skipped": "is_skipped", "flagged": "is_flagged", "noted": "note", "met": "was_checked"}


class Query(BaseModel):
    """An empty field filters nothing. `name` is a class's, and `group` the number of a possible new class."""

    text: str = Field("", max_length=500)
    phrase: str = Field("", max_length=500)
    column: str = ""
    test: Test = "is"
    value: str = Field("", max_length=500)
    name: str = ""
    status: str = ""
    group: int | None = None
    order: Literal["", "doubtful"] = ""


class Finder:
    """`scores_of` gives each item's likeness (N,) to a phrase."""

    def __init__(self, store: Store, columns: Columns, scores_of: Callable[[str], np.ndarray]) -> None:
        self._store = store
        self._columns = columns
        self._scores_of = scores_of

    def find(self, standing: Standing, query: Query) -> list[int]:
        is_found = self._with_status(standing, query.status)
        if query.text.strip():
            is_named = containing(self._store.data.ids, query.text) | containing(
                standing.work.texts("note"), query.text
            )
            is_found &= is_named | self._columns.mentioning(query.text)
        if query.column and (query.value.strip() or query.test == "is empty"):
            is_found &= self._columns.passing(query.column, query.test, query.value.strip())
        if query.name:
            is_found &= standing.work.target.have(standing.shown, query.name)
        order = self._order(standing, query)
        return order[is_found[order]][: MOST_BY_PHRASE if query.phrase.strip() else None].tolist()

    def _with_status(self, standing: Standing, status: str) -> np.ndarray:
        work = standing.work
        if status in MARKS:
            return work.where(MARKS[status])
        if status == "unlabelled":
            return ~work.where("label")
        if status == "new":
            return np.isin(np.arange(work.items), self._store.roster.new)
        return np.array(standing.items["status"] == status) if status else np.ones(work.items, bool)

    def _order(self, standing: Standing, query: Query) -> np.ndarray:
        items = standing.items
        if query.phrase.strip():
            return np.argsort(-self._scores_of(query.phrase.strip()), kind="stable")
        if query.group is not None:
            group = dict(enumerate(standing.known.new_classes)).get(query.group, np.empty(0, int))
            return group[items["status"].to_numpy()[group] != "drawn"]
        if query.name:
            return standing.members(query.name)[:: -1 if query.order == "doubtful" else 1]
        if query.status == "met":
            return np.array(standing.work.check, int)
        if query.status in ("unsure", "suspect", "novel"):
            return np.argsort((-items["novelty"] if query.status == "novel" else items["confidence"]).to_numpy())
        return np.arange(len(items))
