"""What the page may send."""

import sys
import unicodedata
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, ValidationInfo

from latentune.data.tables.cells import visible
from latentune.ui.review.finishing import Result
from latentune.ui.review.saving.work import Work

LONGEST_LABEL = 200
LONGEST_TEXT = 2000
MOST_DRAWN = 10_000


def _within_data(positions: list[int], info: ValidationInfo) -> list[int]:
    assert info.context
    if absent := [at for at in positions if not 0 <= at < info.context["items"]]:
        raise ValueError(f"there is no item {absent[0]}")
    return positions


def _as_read_back(text: str) -> str:
    """A text must come back from a file as it went in."""
    if any(unicodedata.category(each) in ("Cc", "Cs") for each in text):
        raise ValueError("a name or a note cannot hold control characters")
    return visible(text)


def _filled(name: str) -> str:
    if not name:
        raise ValueError("a class needs a name")
    return name


Items = Annotated[list[int], AfterValidator(_within_data)]
Label = Annotated[str, Field(max_length=LONGEST_LABEL), AfterValidator(_as_read_back)]
Name = Annotated[Label, AfterValidator(_filled)]
Text = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(visible), AfterValidator(_as_read_back)]


class Nothing(BaseModel):
    pass


class Some(BaseModel):
    items: Annotated[Items, Field(min_length=1)]


class Cards(BaseModel):
    items: Annotated[Items, Field(max_length=500)]
    cells: Annotated[int, Field(ge=0, le=500)] = 8
    blind: bool = False
    duplicates: bool = False


class Grouping(BaseModel):
    by: str = ""


class Finishing(Grouping):
    result: Result


class Change(BaseModel):
    """Its names are those of the `revision` that she was looking at. Changes with one `tag` are undone together."""

    revision: int = sys.maxsize
    tag: str = ""


class Labels(Change):
    """Pairs of a label and its items. Only the items to `replace` may lose one. `blind` ones answer the check."""

    labels: list[tuple[Label, Items]]
    replace: Items = []
    blind: bool = False

    def by_position(self, work: Work) -> dict[int, str]:
        current = [(work.current(label, self.revision), positions) for label, positions in self.labels]
        return {at: label for label, positions in current for at in positions}


class Skipping(Change, Some):
    blind: bool = False


class Flagging(Change, Some):
    is_flagged: bool


class Noting(Change, Some):
    note: Text


class OfClass(Change):
    name: Name

    def name_in(self, work: Work) -> str:
        return work.current(self.name, self.revision)


class Renaming(OfClass):
    new: Name


class Describing(OfClass):
    description: Text


class Drawing(Change):
    count: Annotated[int, Field(ge=1, le=MOST_DRAWN)]
