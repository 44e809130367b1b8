"""A measurement for each item. It is saved in the others' unit and decimal mark, so it never changes how they read."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.data.measurements import Notation, counts_in
from latentune.data.tables.cells import Mark, decimal_mark
from latentune.data.tables.parser import PERCENT, TIMES, digits_of, quantity
from latentune.labelling.targets.number import Numbers
from latentune.ui.review.answers.answering import Answering, BadLabel

#: So many of the commonest labels show how they are all written.
MOST_LOOKED_AT = 200
OTHER_MARK: dict[Mark, Mark] = {".": ",", ",": "."}


class Number(Answering):
    name = "number"
    scripts = "number"
    guessed = ("estimated", "novel")
    needs = "two items have different values"
    score = ("rmse", "rmse_interval")
    figures = ("mae", "r2", "baseline_rmse", "unit")

    def own_labels(self, data: Dataset, known: Collection[str]) -> list[str]:
        """As they are, unless only their file shows that 1,234 has decimals. The file of her labels would not."""
        is_plain = Notation.fit(counts_in(data)).parser.mark == Numbers.of(data).notation.parser.mark
        return data.label_names.tolist() if is_plain else self.choices(data, known)

    def choices(self, codings: Dataset, known: Collection[str]) -> list[str]:
        notation = Numbers.of(codings).notation
        texts = [_written(notation.value(label), notation, label, is_alone=True) for label in codings.classes]
        return np.array([*texts, ""], object)[codings.labels].tolist()

    def read(self, typed: str, labels: Collection[str], known: Collection[str]) -> str:
        others = dict(Counter(labels).most_common(MOST_LOOKED_AT))
        notation = Notation.fit(others or {typed.replace(",", "."): 1})
        mark = notation.parser.mark or "."
        found = quantity(typed, decimal_mark([digits_of(typed)]) or mark)
        if not (found and math.isfinite(found.value)):
            raise BadLabel(f"“{typed}” is not a number. Type one, such as {next(iter(others), '12.5')}, or skip.")
        if found.is_limit:
            raise BadLabel(f"“{typed}” is a limit, and not a measurement. Type the number to use, such as half of it.")
        if not decimal_mark([digits_of(typed)]) and str(OTHER_MARK[mark]) in digits_of(typed):
            whole, parted = (digits_of(typed).replace(str(OTHER_MARK[mark]), each) for each in ("", mark))
            raise BadLabel(f"“{typed}” could be {whole} or {parted}. Type the one that you mean.")
        value = notation.value(typed) if found.form else found.value
        if math.isnan(value):
            theirs = f"in {notation.unit}" if notation.unit else "plain numbers"
            raise BadLabel(f"“{typed}” cannot be compared with your other labels, which are {theirs}.")
        label = _written(value, notation, typed)
        if not math.isclose(Notation.fit(Counter(others) + Counter([label])).value(label), value):
            raise BadLabel(f"“{typed}” would be misread. Write it as your other labels are.")
        return label

    def read_name(self, typed: str, known: Collection[str]) -> str:
        raise BadLabel("The labels are numbers, so there are no classes.")

    def classes_in(self, label: str) -> tuple[str, ...]:
        return ()

    def as_texts(self, guesses: pd.Series, summary: Mapping[str, Any]) -> pd.Series:
        places, distinct = pd.factorize(guesses)
        texts = [_with_unit(_digits(value), summary["unit"]) for value in distinct]
        return pd.Series(np.array([*texts, ""], object)[places], guesses.index, object)

    def for_the_page(self, assessed: pd.DataFrame, summary: Mapping[str, Any]) -> pd.DataFrame:
        """A guess is the less certain the wider its interval is, and a label the farther it lies outside that."""
        guesses = self.as_texts(assessed["predicted"], summary)
        width, miss = assessed["high"] - assessed["low"], (assessed["label"] - assessed["predicted"]).abs()
        is_given = ~assessed["status"].isin(self.guessed)
        doubt = width.mask(is_given, miss / width)
        return assessed.assign(
            value=assessed["label"], label=guesses, runner_up=guesses.where(is_given, ""), confidence=-doubt
        )

    def hint(self, row: Mapping[Any, Any]) -> dict[str, Any]:
        return {"interval": f"{_digits(row['low'])} to {_digits(row['high'])}"}

    def on_map(self, rows: pd.DataFrame) -> dict[str, Any]:
        """An item that is waiting in the check has no value."""
        values = rows.reindex(columns=["value"])["value"].mask(rows["status"] == "drawn")
        return {"values": [None if math.isnan(value) else value for value in values]}


def _digits(value: float) -> str:
    return np.format_float_positional(value + 0.0, 12, fractional=False, trim="-")


def _with_unit(digits: str, unit: str) -> str:
    return f"{digits}{unit}" if unit in ("", PERCENT) else f"{digits} {unit}"


def _written(value: float, notation: Notation, typed: str, is_alone: bool = False) -> str:
    """A time stays as it was `typed`. A label that `is_alone` must show its decimal mark by itself, as 1.2340 does."""
    if (found := quantity(typed, ".")) and found.form in TIMES:
        return typed
    mark = notation.parser.mark or "."
    digits = _digits(value).replace(".", mark)
    if is_alone and mark in digits and not decimal_mark([digits]):
        digits += "0"
    if digits == "-1" and not notation.unit:  # which a table of labels may take for none
        digits += f"{mark}00"
    return _with_unit(digits, "" if notation.unit == "hours" else notation.unit)
