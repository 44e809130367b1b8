"""`--classes`: the names of the classes, and what each means."""

import csv
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from latentune.data.labels import MOST_CLASSES
from latentune.data.tables.cells import as_text, category_key, column_key, visible
from latentune.files import PathLike, as_path
from latentune.io.readers.delimited import read_text
from latentune.io.readers.headers import header_row
from latentune.io.readers.table_files import TEXT_SUFFIXES, read_frame_file, read_pages, read_sheet, suffix_of
from latentune.messages import LatentuneError, counted

Codebook = PathLike | Iterable[Any] | Mapping[Any, Any]
Entries = list[tuple[Any, Any]]
LABEL, DESCRIPTION = "label", "description"
#: At the top of a plain list, such a word is its heading.
HEADINGS = {LABEL, "labels", "class", "classes", "name", "names", "category", "categories"}
FORM = "Give a table with the columns 'label' and 'description', or a list with one name on each line."


def read_codebook(classes: Codebook, encoding: str | None = None) -> dict[str, str]:
    """Each class's description by its name. It is empty text where there is none."""
    source = "`classes`"
    if isinstance(classes, str | os.PathLike):
        source, entries = str(classes), _in_file(as_path(classes), encoding)
    elif isinstance(classes, pd.DataFrame):
        entries = _in_columns(dict(classes.items()), source)
    elif isinstance(classes, Mapping):
        entries = list(classes.items())
    elif isinstance(classes, Iterable):
        entries = [(name, "") for name in classes]
    else:
        raise LatentuneError("`classes` must be a file's path, a list of names, or descriptions by name.")
    return _checked([(visible(as_text(name)), visible(as_text(text))) for name, text in entries], source)


def _checked(entries: Entries, source: str) -> dict[str, str]:
    known: dict[str, tuple[str, str]] = {}
    for name, description in filter(any, entries):
        if not name:
            raise LatentuneError(f"{source} gives no label to the description {description[:60]!r}. Add one.")
        if known.setdefault(category_key(name), (name, description))[1] != description:
            raise LatentuneError(f"{source} describes '{name}' twice. Join the two descriptions in one row.")
    if not 2 <= len(known) <= MOST_CLASSES:
        found = counted(len(known), "class", "classes")
        raise LatentuneError(f"{source} names {found}, but it must name from 2 to {MOST_CLASSES:,}. {FORM}")
    return dict(known.values())


def _in_file(path: Path, encoding: str | None) -> Entries:
    if not path.is_file():
        raise LatentuneError(f"--classes {path} is not a file. {FORM}")
    if (frame := read_frame_file(path, encoding)) is not None:
        return _in_columns(dict(frame.items()), str(path))
    pages = read_pages(path, encoding)
    if any(header_row(page.head, [{LABEL}], {DESCRIPTION}) is not None for page in pages):
        sheet = read_sheet(path, required=[[LABEL]], expected=[DESCRIPTION], encoding=encoding)
        return _in_columns({name: sheet.texts(name) for name in sheet.columns}, str(path))
    rows = _lines(path, encoding) if suffix_of(path) in TEXT_SUFFIXES else [row for at in pages for row in at.rows()]
    filled = [cells for row in rows if (cells := [text for text in map(as_text, row) if text.strip()])]
    if any(len(cells) > 1 for cells in filled):
        raise LatentuneError(f"{path} has several columns, and none is called 'label'. {FORM}")
    names = [cells[0] for cells in filled]
    return [(name, "") for name in names[bool(names) and column_key(names[0]) in HEADINGS :]]


def _lines(path: Path, encoding: str | None) -> list[list[str]]:
    """In a .txt, a comma is a part of the name."""
    lines = read_text(path, encoding).content.decode().splitlines()
    delimiters = "\t" if suffix_of(path) != ".csv" else ";" if all(";" in line for line in lines) else ","
    return list(csv.reader(lines, delimiter=delimiters))


def _in_columns(columns: Mapping[Any, Any], source: str) -> Entries:
    by_key = {column_key(str(name)): cells for name, cells in columns.items()}
    if LABEL not in by_key:
        raise LatentuneError(f"{source} has no column 'label'. {FORM}")
    if "id" in by_key and DESCRIPTION not in by_key and pd.Series(by_key[LABEL]).duplicated().any():
        raise LatentuneError(f"{source} holds the labels of items, so give it as --labels. For --classes: {FORM}")
    return list(zip(by_key[LABEL], by_key.get(DESCRIPTION, [""] * len(by_key[LABEL])), strict=True))
