"""A CSV or TSV file. Our cells are put among the text of the user's own, so that the rest stays as it was."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from latentune.data.tables.cells import as_text
from latentune.files import PathLike
from latentune.io.readers.delimited import Delimited
from latentune.io.readers.table_files import suffix_of
from latentune.io.writers.layout import Layout
from latentune.io.writers.tables import escaped
from latentune.messages import LatentuneError, in_chunks

ROWS_AT_ONCE = 10_000


class Record(NamedTuple):
    """A row as it is in the file, with the quotes and spaces round its cells."""

    cells: list[str]
    line_end: str


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    has_decimal_commas: bool = False
    quotes_text: bool = False
    quotes_numbers: bool = False
    has_plain_quotes: bool = False

    @cached_property
    def _special(self) -> re.Pattern[str]:
        return re.compile(f'[{self.delimiter}"\r\n]' + ("|^$" if self.delimiter == " " else ""))

    def spelt(self, cell: Any) -> str:
        """Any text is kept from running as a formula."""
        if isinstance(cell, str):
            return self.quoted(str(escaped(cell)), self.quotes_text)
        text = as_text(cell)
        return self.quoted(text.replace(".", ",") if self.has_decimal_commas else text, self.quotes_numbers)

    def quoted(self, text: str, always: bool = False) -> str:
        if self.has_plain_quotes:
            return re.sub("[\t\r\n]", " ", text)
        return '"' + text.replace('"', '""') + '"' if always or self._special.search(text) else text


def as_delimited(
    layout: Layout, path: PathLike, source: Delimited | None = None, has_decimal_commas: bool = False
) -> bytes:
    """In the encoding and dialect of the `source`, except for a separator that the name at `path` rules out."""
    suffix = Path(path).suffix.lower()
    delimiter = "\t" if suffix == ".tsv" else ","
    if source is None:
        dialect = Dialect(delimiter)
        lines: Iterator[str] = (delimiter.join(map(dialect.spelt, row)) + "\n" for row in layout.rows)
        return _joined(lines, len(layout.rows)).encode(errors="replace")
    if suffix == suffix_of(source.path) or (suffix == ".csv" and source.delimiter in ";|"):
        delimiter = source.delimiter_to_extend if suffix == ".csv" else source.delimiter
    text = _joined(_lines_of(source, layout, delimiter, has_decimal_commas), len(layout.rows))
    try:
        return ("\ufeff" * source.has_bom + text).encode(source.encoding)
    except UnicodeEncodeError as error:
        raise LatentuneError(
            f"Cannot write {path}: {source.path} is in {source.encoding}, which has no "
            f"{error.object[error.start : error.end]!r} for a label. Save it as UTF-8, or write an .xlsx."
        ) from error


def _joined(lines: Iterator[str], expected: int) -> str:
    parts = ["".join(islice(lines, ROWS_AT_ONCE)) for _ in in_chunks(expected, ROWS_AT_ONCE, "Writing")]
    return "".join([*parts, *lines])


def _lines_of(source: Delimited, layout: Layout, delimiter: str, has_decimal_commas: bool) -> Iterator[str]:
    top = layout.header_row
    records = _records(source)
    start = list(islice(records, layout.item_rows.min() + 1))
    is_kept = delimiter == source.delimiter
    quoting = (_is_quoted(start[top]), _is_quoted(start[-1]) and _is_quoted(start[top]), source.has_plain_quotes)
    dialect = Dialect(delimiter, has_decimal_commas, *(quoting if is_kept else ()))
    if layout.header_shift is None:
        start.insert(top, Record(list(map(dialect.spelt, layout.rows[top])), start[top].line_end or "\n"))
    shift = layout.header_shift or 0
    start[top].cells[:0] = [""] * shift
    # If the encoding was mistaken, what was tidied out of a label as a space may have been half of a character.
    spellings = {label: typed.strip(" '") for label, typed in layout.spellings.items() if not label.isascii()}
    spellings = spellings if source.encoding == "cp1252" else {}
    for number, (cells, line_end) in enumerate(record for part in (start, records) for record in part):
        row = layout.rows[number] if number < len(layout.rows) else []
        if not is_kept:
            cells = [dialect.quoted(cell) if isinstance(cell, str) else "" for cell in row]
        cells += [dialect.quoted("")] * (len(row) - len(cells))
        for place in layout.written.get(number, ()):
            cells[place] = dialect.spelt(spellings.get(row[place], row[place]))
        yield delimiter.join(cells[shift:] if is_kept and number == top else cells) + line_end


def _records(source: Delimited) -> Iterator[Record]:
    """Splits where the csv module does, which has no way to give a cell with its quotes."""
    delimiter = re.escape(source.delimiter)
    quoted = "" if source.has_plain_quotes else '(?:"[^"]*(?:""[^"]*)*")?'
    cell = f"{' *' * source.is_padded}{quoted}[^{delimiter}\r\n]*"
    cells = re.compile(f"{delimiter}({cell})")
    for found in re.finditer(rf"(?!\Z)({cell}(?:{delimiter}{cell})*)(\r\n|\r|\n|\Z)", source.as_typed.decode()):
        text, line_end = found.groups()
        is_simple = '"' not in text and not source.is_padded
        yield Record(text.split(source.delimiter) if is_simple else cells.findall(source.delimiter + text), line_end)


def _is_quoted(record: Record) -> bool:
    return any(record.cells) and all(cell.lstrip(" ").startswith('"') for cell in record.cells if cell)
