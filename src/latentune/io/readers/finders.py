"""Finding the file that a sheet's cell names, on disk or in the zip that holds the sheet."""

import os
import posixpath
import re
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from latentune.data import File
from latentune.io.readers.files import has_item_suffix, is_hidden, members_of
from latentune.messages import LatentuneError, some_of

#: A file is looked for so many folders down. The sheet may lie at the top of a whole disk.
DEEPEST = 3

_URL = re.compile(r"[a-z][a-z\d+.-]+://", re.IGNORECASE)


class NoFileError(LatentuneError):
    """Says why a cell leads to no single file."""


class Finder:
    """Finds files by their paths from the `sheet`'s folder, or by their names in the folders below that."""

    archive: zipfile.ZipFile | None = None

    def __init__(self, sheet: Path) -> None:
        self.place = str(sheet.absolute().parent)
        self._sheet = sheet

    def find(self, cell: str) -> str:
        """The file's path, or its name in the `archive`."""
        if not cell:
            raise NoFileError("the cell is empty")
        if _URL.match(cell):
            raise NoFileError(f"'{cell}' is a web address, and nothing is downloaded")
        if path := self._at(cell.replace("\\", "/")):
            return path
        found = self._by_ending.get(_key(cell), {})
        # train.csv speaks of train/, where test/ has a file of the same name.
        # So a file that is missing there is not taken from another batch, as cameras reuse their names.
        is_bare = "/" not in _key(cell)
        names = [name for name in found if self._is_in_own_folder(name)]
        names = names if names or (is_bare and self._has_own_folder) else list(found)
        if found and not names:
            raise NoFileError(f"'{cell}' is not in the folder of the sheet's name, and {some_of(found)} may be another")
        if not names:
            raise NoFileError(f"there is no file '{cell}' in {self.place}, or in the folders there")
        first, *others = (File(found[name], self.archive) for name in names)
        # Copies, such as those that --into makes, leave no doubt.
        if any(other.content() != first.content() for other in others):
            raise NoFileError(f"'{cell}' may be any of {some_of(names)}, so it needs its whole path")
        return first.path

    def has(self, cell: str) -> bool:
        """Whether it names a file, or several."""
        return bool(self._at(cell.replace("\\", "/"))) or _key(cell) in self._by_ending

    def _is_in_own_folder(self, name: str) -> bool:
        return self._sheet.name.partition(".")[0] in name.split("/")[:-1]

    @cached_property
    def _has_own_folder(self) -> bool:
        return any(self._is_in_own_folder(name) for names in self._by_ending.values() for name in names)

    @cached_property
    def _by_ending(self) -> dict[str, dict[str, str]]:
        """Paths by their relative names, the shallowest first, under each ending with and without its suffix."""
        paths: dict[str, dict[str, str]] = defaultdict(dict)
        for name in sorted(filter(has_item_suffix, self._names()), key=lambda name: (name.count("/"), name)):
            parts = _key(name).split("/")
            if not any(map(is_hidden, parts)) and (path := self._at(name)):
                for ending in ("/".join(parts[start:]) for start in range(len(parts))):
                    paths[ending][name] = paths[ending.rpartition(".")[0]][name] = path
        return paths

    def _at(self, name: str) -> str | None:
        # Path's own methods fail on an unknown user, and on too long a name.
        path = os.path.join(self.place, os.path.expanduser(name))  # noqa: PTH111, PTH118
        return os.path.normpath(path) if os.path.isfile(path) else None  # noqa: PTH113

    def _names(self) -> Iterator[str]:
        for place, folders, names in os.walk(self.place, followlinks=True):
            above = Path(place).relative_to(self.place).parts
            folders[:] = [name for name in folders if len(above) < DEEPEST and not is_hidden(name)]
            yield from ("/".join([*above, name]) for name in names)


class ZipFinder(Finder):
    """The `sheet` is a member of the `archive`."""

    def __init__(self, archive: zipfile.ZipFile, sheet: str) -> None:
        super().__init__(Path(sheet))
        self.archive = archive
        self.place = str(archive.filename)
        self._folder = posixpath.dirname(sheet)
        self._members = members_of(archive)

    def _at(self, name: str) -> str | None:
        return self._members.get(posixpath.normpath(posixpath.join(self._folder, name)))

    def _names(self) -> Iterator[str]:
        return (posixpath.relpath(name, self._folder or ".") for name in self._members)


def _key(path: str) -> str:
    """Windows and macOS tell no cases apart, and macOS spells accents in its own way."""
    return unicodedata.normalize("NFC", path).casefold().replace("\\", "/").removeprefix("./")
