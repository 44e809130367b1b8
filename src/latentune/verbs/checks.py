"""Checks of the data that several verbs share."""

from latentune.data.dataset import Dataset
from latentune.errors import LatentuneError, counted
from latentune.io.readers.labels import how_to_add_labels


def check_two_classes(data: Dataset) -> None:
    if len(data.classes) > 1:
        return
    found = counted(len(data.classes), "labelled class", "labelled classes")
    raise LatentuneError(
        f"{data.name} has {found}, but at least 2 classes need labels. {how_to_add_labels(data)}, or give "
        "--labels FILE."
    )
