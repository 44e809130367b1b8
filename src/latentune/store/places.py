"""The folders that a model's settings name. An absolute path tells who made a model and where, so none is stored."""

import os
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

Settings = dict[str, Any]


def with_places(preprocessing: Settings, change: Callable[[str], str]) -> Settings:
    """A copy in which the place of each frozen model, a folder or a name on the Hub, has gone through `change`."""
    preprocessing = deepcopy(preprocessing)
    if preprocessing.get("name"):
        preprocessing["name"] = change(preprocessing["name"])
    for column in preprocessing.get("features", ()):
        if "encoder" in column:
            column["encoder"] = change(column["encoder"])
    return preprocessing


def relative(place: str, folder: Path) -> str:
    with suppress(ValueError):  # on Windows, there is no way from one drive to another
        return Path(os.path.relpath(place, folder)).as_posix() if Path(place).is_absolute() else place
    return place


def absolute(place: str, folder: Path) -> str:
    return os.path.normpath(folder / place) if place.startswith("..") else place


def last_name(place: str) -> str:
    return Path(place).name if Path(place).is_absolute() else place
