"""A target says what is predicted, and how the answers are calibrated, judged and written down."""

from collections.abc import Mapping

import numpy as np

from latentune.data import Dataset
from latentune.data.coders import are_disputed
from latentune.labelling.targets.target import Target
from latentune.store.contents import table_of

#: Unless the user names one, the first that suits the labels is taken.
TARGETS: dict[str, type[Target]] = table_of(
    __name__,
    {
        "multilabel": "multilabel:Multilabel",
        "number": "number:Numbers",
        "class": "classes:Classes",
    },
)


def with_target(data: Dataset, name: str | None, descriptions: Mapping[str, str] | None) -> tuple[Dataset, str]:
    """The data as its target reads it, and that target's name."""
    said = _with_any_coding(data.with_checks_as_labels())
    usable = (each for each, kind in TARGETS.items() if not (descriptions and "classes" in kind.unusable))
    name = name or next(each for each in usable if TARGETS[each].suits(said, descriptions or ()))
    TARGETS[name].refuse(classes=bool(descriptions))
    return TARGETS[name].prepared(_settled(data, TARGETS[name]), descriptions or {}), name


def _with_any_coding(data: Dataset) -> Dataset:
    """Coders who never give the same text, as with measurements, still show what kind of label it is."""
    if data.codings is None:
        return data
    first = data.codings[np.arange(len(data)), (data.codings != "").argmax(1)]
    return data.with_labels(np.where(data.labels < 0, first, data.label_names))


def _settled(data: Dataset, kind: type[Target]) -> Dataset:
    """Only a target can tell that two coders' texts, such as `a;b` and `b;a`, mean the same."""
    if data.codings is None:
        return data
    agreed = kind.of(data.every_coding()).agreed(data.codings)
    return data.with_labels(np.where(data.is_open & are_disputed(data.codings), agreed, data.label_names))


def name_of(target: Target) -> str:
    return next(name for name, kind in TARGETS.items() if kind is type(target))
