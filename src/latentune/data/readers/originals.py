"""A table as the user has it, kept so that it can be handed back."""

from dataclasses import dataclass
from typing import TypeAlias

from latentune.data.readers.headers import Header
from latentune.data.readers.pages import Page
from latentune.deferred import pd


@dataclass(frozen=True)
class OnPage:
    page: Page
    header: Header


Original: TypeAlias = "OnPage | pd.DataFrame"
