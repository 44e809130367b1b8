"""Codes that are written back into the user's tick columns, in the way that the user ticks."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.data.codes import NO_CODE, code_key, sets_in
from latentune.data.tables.cells import as_text, category_key
from latentune.io.readers.ticks import BLANK, TICK, ZERO, holds_ticks, marks_in
from latentune.io.writers.layout import Cells, Labels

Marks = Mapping[str, np.ndarray]


def as_ticks(labels: Labels, data: Dataset, typed: pd.DataFrame) -> dict[str, Cells]:
    """By heading. `typed` has the items' cells as they are in the file. A code that has no column gets one."""
    texts = np.where(labels.is_written, labels.given, labels.own)
    marks = _marks(data, texts, typed)
    is_said = texts != ""
    sets = sets_in(texts.tolist(), (*data.codes, *marks))
    is_ticked = {code: np.array([code in own for own in sets]) for code in (*marks, *sorted(frozenset().union(*sets)))}
    every = np.reshape(list(marks.values()), (len(marks), len(data))).T
    unticked = np.where(is_said, _beside_a_tick(every), BLANK)
    # An empty row was not looked at, so one that has no code needs a tick under `none`, or else zeros.
    has_no_code = is_said & ~np.array(list(map(bool, sets)))
    none = next((name for name in marks if code_key(name) == NO_CODE), None)
    if none or (every.any() and ZERO not in every and has_no_code.any()):
        is_ticked[none or NO_CODE] = has_no_code
    else:
        unticked[has_no_code] = ZERO
    columns = {}
    for code, own in is_ticked.items():
        wanted = np.where(own, TICK, unticked)
        heading = f"{code} (code)" if code in typed and code not in marks else code
        cells = {BLANK: ""} | {mark: _as_typed(mark, heading, marks, typed) for mark in (ZERO, TICK)}
        is_written = labels.is_written & (wanted != marks[code]) if code in marks else wanted != BLANK
        columns[heading] = Cells(np.array([cells[mark] for mark in wanted], object), is_written)
    return columns


def _marks(data: Dataset, texts: np.ndarray, typed: pd.DataFrame) -> Marks:
    """(N,) for each tick column. One that an earlier run added is known by its heading, which is a code in `texts`."""
    sheet = data.sheet
    assert sheet
    keys = set(map(code_key, frozenset([NO_CODE]).union(*sets_in(pd.unique(texts).tolist(), data.codes))))
    return {
        name: marks_in(column)[data.sheet_rows]
        for name, column in {**sheet.set_aside, **sheet.table.columns}.items()
        if name in typed and (name in sheet.tick_columns or (code_key(name) in keys and holds_ticks(column)))
    }


def _beside_a_tick(marks: np.ndarray) -> int:
    """ZERO or BLANK, whichever the `marks` (N, K) have more often for a code that does not apply."""
    of_ticked_rows = marks[(marks == TICK).any(1)]
    return BLANK if np.sum(of_ticked_rows == BLANK) > np.sum(of_ticked_rows == ZERO) else ZERO


def _as_typed(mark: int, heading: str, marks: Marks, typed: pd.DataFrame) -> Any:
    """The commonest cell with that `mark` under the `heading`, or else under the others."""
    uses = Counter(typed[heading][marks[heading] == mark]) if heading in marks else Counter()
    for name in () if uses else marks:
        for cell, count in Counter(typed[name][marks[name] == mark]).items():
            is_heading = category_key(as_text(cell)) == category_key(name)  # as a survey tool ticks
            uses[heading if is_heading else cell] += count
    return uses.most_common(1)[0][0] if uses else int(mark == TICK)
