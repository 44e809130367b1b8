"""A table as the user has it, kept so that it can be handed back."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from latentune.data.tables.pages import Page
from latentune.deferred import pd


class Header(NamedTuple):
    names: list[str]
    row: int | None  # its own, or the lower of two, from 0
    first: int  # the row at which the data begins


@dataclass(frozen=True)
class OnPage:
    page: Page
    header: Header


Original: TypeAlias = "OnPage | pd.DataFrame"
