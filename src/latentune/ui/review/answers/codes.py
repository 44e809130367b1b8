"""Any number of codes for each item. The work keeps them sorted and joined by `;`, or as `none`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from latentune.data.codes import NO_CODE, joined, means_no_code, sets_in
from latentune.labelling.targets.multilabel import PROBABILITY
from latentune.messages import LatentuneError
from latentune.ui.review.answers.answering import Answering, BadLabel

#: A card leaves out any smaller probability.
LEAST_SHOWN = 0.005


class Codes(Answering):
    name = "multilabel"
    scripts = "codes"
    needs = "two items have different codes"
    right = "wholly right"
    score = ("micro_f1", "micro_f1_interval")
    figures = ("macro_f1", "estimated_accuracy")

    def tidied(self, labels: Sequence[str], known: Collection[str]) -> list[str]:
        sets = sets_in(labels, known)
        for name in frozenset(known).union(*sets):
            if ";" in name:
                raise LatentuneError(f"The code {name!r} holds a ';', which joins codes in your labels. Rename it.")
        return [label and joined(own) for label, own in zip(labels, sets, strict=True)]

    def offered(self, classes: Mapping[str, str]) -> dict[str, str]:
        return {name: text for name, text in classes.items() if not means_no_code(name)}

    def read(self, typed: str, labels: Collection[str], known: Collection[str]) -> str:
        return joined({self.read_name(name, known) for name in self.classes_in(typed)})

    def read_name(self, typed: str, known: Collection[str]) -> str:
        """One that differs from a known code only in its case or spelling is that code, as it is for `label`."""
        if typed in known:
            return typed
        (names,) = sets_in([typed], known)
        if not names:
            raise BadLabel(f"A code cannot be called {typed!r}, which means that no code applies.")
        if len(names) > 1 or ";" in typed:
            raise BadLabel(f"{typed!r} would be read as several codes. Name one at a time, without ; | , or #.")
        return super().read_name(next(iter(names)), known)

    def classes_in(self, label: str) -> tuple[str, ...]:
        return () if label in ("", NO_CODE) else tuple(label.split(";"))

    def label_of(self, names: Collection[str]) -> str:
        return joined(names)

    def kept_whole(self, names: Collection[str]) -> tuple[str, ...]:
        return tuple(name for name in sorted(names) if len(sets_in([name])[0]) > 1)

    def hint(self, row: Mapping[Any, Any]) -> dict[str, Any]:
        chances = {name.removeprefix(PROBABILITY): row[name] for name in row if name.startswith(PROBABILITY)}
        shown = {name: chance for name, chance in chances.items() if chance >= LEAST_SHOWN}
        return super().hint(row) | {"chances": shown}
