"""Items that are files, on disk or in a zip."""

import zipfile
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from latentune.data.items import Items
from latentune.store.cache import identity_of


@dataclass(frozen=True, slots=True)
class File:
    """A file on disk, or a member of a zip."""

    path: str
    archive: zipfile.ZipFile | None = None

    def __str__(self) -> str:
        return f"{self.path} in {self.archive.filename}" if self.archive else self.path

    def identity(self) -> tuple[object, ...]:
        if not self.archive:
            return identity_of(self.path)
        member = self.archive.getinfo(self.path)
        return self.path, member.CRC, member.file_size

    def content(self) -> bytes:
        return self.archive.read(self.path) if self.archive else Path(self.path).read_bytes()


class Files(Items):
    """The files of `listing` that `names` (N,) gives, in that order. `source` tells collections apart in the cache."""

    are_files = True
    #: What a message calls one of them, without and with its article.
    noun: ClassVar[str]
    one: ClassVar[str]

    def __init__(self, source: str, listing: Mapping[str, Any], names: np.ndarray) -> None:
        self.source, self.listing, self.names = source, listing, names

    def __len__(self) -> int:
        return len(self.names)

    def file(self, row: int) -> Any:
        return self.listing[str(self.names[row])]

    def only(self, rows: np.ndarray) -> Self:
        return type(self)(self.source, self.listing, self.names[rows])

    @abstractmethod
    def check(self, row: int) -> None:
        """Raises `UnreadableError` if that file cannot be decoded."""
