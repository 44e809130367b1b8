"""A data set and its items, and ways to draw from them and to augment them."""

from latentune.data.dataset import Dataset, wrong_shape
from latentune.data.files import File, Files
from latentune.data.images.files import ImageFile, ImageFiles
from latentune.data.images.pixels import as_picture
from latentune.data.items import Shape
from latentune.data.sounds.files import SoundFiles
from latentune.data.tables.parser import Parser
from latentune.data.tables.table import Column, TableItems

__all__ = [
    "Column",
    "Dataset",
    "File",
    "Files",
    "ImageFile",
    "ImageFiles",
    "Parser",
    "Shape",
    "SoundFiles",
    "TableItems",
    "as_picture",
    "wrong_shape",
]
