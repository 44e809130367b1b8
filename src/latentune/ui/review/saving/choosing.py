"""Which target a review has. It stays the same from day to day, unless she names another."""

from collections.abc import Mapping

from latentune.data import Dataset
from latentune.labelling.batches.previous import with_target_of
from latentune.labelling.predictor import Predictor
from latentune.messages import each_notice_once, notice
from latentune.ui.review.answers import ANSWERS, Answering
from latentune.ui.review.saving.files import Files, Notes


@each_notice_once()
def with_answers(
    data: Dataset,
    files: Files,
    named: str | None,
    descriptions: Mapping[str, str] | None,
    previous: Predictor | None = None,
) -> tuple[Dataset, Answering]:
    """The data as its target reads it, and the way to answer. Labels that do not suit it are refused now."""
    entries, notes, _ = files.read(data)
    saved = {name: entry.label for name, entry in entries.items() if entry.label}
    # A review that had no labels took the default, which was no choice.
    is_remembered = files.notes.exists() and (saved or notes.target != Notes().target)
    remembered = notes.target if is_remembered else None
    name = named or remembered
    if saved and not (remembered and name == remembered):
        labels = data.label_names.astype(object)
        for at, label in zip(data.find(list(saved)), saved.values(), strict=True):
            if at >= 0:
                labels[at] = label
        _, name = with_target_of(previous, data.with_labels(labels), name, descriptions)
    data, name = with_target_of(previous, data, name, descriptions)
    if remembered not in (None, name):
        notice(f"{files.labels} was made with --target {remembered}. From now on it is read with --target {name}.")
    return data, ANSWERS[name]
