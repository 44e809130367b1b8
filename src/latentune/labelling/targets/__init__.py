"""A target says what is predicted, and how the answers are calibrated, judged and written down."""

from collections.abc import Mapping

from latentune.data import Dataset
from latentune.labelling.targets.target import Target
from latentune.store.contents import table_of

#: Unless the user names one, the first that suits the labels is taken.
TARGETS: dict[str, type[Target]] = table_of(
    __name__,
    {
        "class": "classes:Classes",
    },
)


def with_target(data: Dataset, name: str | None, descriptions: Mapping[str, str] | None) -> tuple[Dataset, str]:
    """The data as its target reads it, and that target's name."""
    name = name or next(each for each, kind in TARGETS.items() if kind.suits(data.with_checks_as_labels()))
    return TARGETS[name].prepared(data, descriptions or {}), name


def name_of(target: Target) -> str:
    return next(name for name, kind in TARGETS.items() if kind is type(target))
