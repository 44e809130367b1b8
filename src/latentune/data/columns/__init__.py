"""A class for each kind of column."""

from typing import Annotated

from pydantic import Field

from latentune.data.columns.binary import Binary
from latentune.data.columns.category import Category
from latentune.data.columns.count import Counts
from latentune.data.columns.date import Date
from latentune.data.columns.number import Number
from latentune.data.columns.text import Text

AnyFeature = Annotated[Number | Date | Text | Binary | Category | Counts, Field(discriminator="kind")]

#: In the order that a network reads them, which keeps those with one likelihood together.
KINDS = (Number, Date, Text, Binary, Category, Counts)
