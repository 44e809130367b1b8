"""What several coders said. It is read once, so nothing that she settles changes their agreement."""

from typing import Any

from latentune.data import Dataset
from latentune.labelling.coders import agreement_of
from latentune.labelling.targets import TARGETS
from latentune.ui.review.saving.work import Work
from latentune.ui.shared.rows import shortened


class Disputes:
    def __init__(self, data: Dataset, work: Work) -> None:
        #: As `info` gives it, or None without coders.
        self.agreement: dict[str, Any] | None = None
        self._said: dict[int, list[tuple[str, str]]] = {}
        self._revision = work.revision
        if data.codings is None:
            return
        codings = data.every_coding()
        self.agreement = agreement_of(data, TARGETS[work.target.name].of(codings))
        choices = work.target.choices(codings, work.codebook.descriptions)
        for at, coder, label in zip(*(data.codings != "").nonzero(), choices, strict=True):
            if at in work.disputed:
                self._said.setdefault(int(at), []).append((shortened(data.coders[coder], 40), work.as_renamed(label)))

    def on(self, position: int, work: Work) -> list[dict[str, Any]]:
        """Each `label` that the item was given, under today's names, with its `coders`."""
        by_label: dict[str, list[str]] = {}
        for coder, label in self._said.get(position, ()):
            by_label.setdefault(work.current(label, self._revision), []).append(coder)
        return [{"label": label, "coders": coders} for label, coders in by_label.items()]
