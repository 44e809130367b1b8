"""A class for each kind of column."""

from typing import Annotated

from pydantic import Field

from latentune.preprocessing.columns.category import Binary, Category
from latentune.preprocessing.columns.count import Counts
from latentune.preprocessing.columns.date import Date
from latentune.preprocessing.columns.number import Number
from latentune.preprocessing.columns.text import Text

AnyFeature = Annotated[Number | Date | Text | Binary | Category | Counts, Field(discriminator="kind")]

#: In the order that a network reads them, which keeps those with one likelihood together.
KINDS = (Number, Date, Text, Binary, Category, Counts)
