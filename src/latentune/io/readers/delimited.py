"""CSV and its like, read as people save and paste them."""

import codecs
import csv
import gzip
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import pandas as pd

from latentune.data.tables.cells import Mark, decimal_mark, looks_numeric, trimmed
from latentune.data.tables.pages import ROWS_SURVEYED, Page, Rows, check_width
from latentune.io.readers.archives import check_expansion
from latentune.messages import LatentuneError, notice

DELIMITERS = ",;\t|"
#: Semicolons go with either decimal mark, and tabs usually with a point.
USUAL_MARKS: dict[str, Mark] = {",": ".", ";": None, "\t": "", "|": "."}
MOST_BYTES = 2**32
#: A table has too few letters to choose among all encodings: with more to choose from, "café" comes out wrong.
LIKELY_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932", "gb18030"]

# Blanked and not removed, so that the rows keep their numbers.
_ABOVE = re.compile(rb"\A(\s*)sep=.[ \t]*(?=[\r\n])")
_FENCE = re.compile(rb'\A((?:[^\n"]*\n){0,9}?)```\w*[ \t]*(?=[\r\n])')
_MARKDOWN_RULE = re.compile(rb"^ *\|?( *:?-{3,}:? *\|)+( *:?-{3,}:?)? *(?=[\r\n])", re.MULTILINE)


class Text(NamedTuple):
    content: bytes  # in UTF-8
    is_plain: bool  # the file is UTF-8 with no byte order mark
    is_as_stored: bool  # but for such a mark, the file holds just these bytes


def read_text(path: Path, encoding: str | None) -> Text:
    if path.stat().st_size > MOST_BYTES:
        raise LatentuneError(f"{path} is past the limit of {MOST_BYTES / 2**30:.0f} GB. Split it, or give an .npy.")
    is_packed = path.suffix.lower() == ".gz"
    if is_packed:
        check_expansion(path)
    raw = gzip.decompress(path.read_bytes()) if is_packed else path.read_bytes()
    # To the library a table of numbers looks like noise, so none is turned down for that.
    found = charset_normalizer.from_bytes(raw, cp_isolation=[encoding] if encoding else LIKELY_ENCODINGS, threshold=99)
    usual = (match for name in ("utf_8", "cp1252") for match in found if name in match.could_be_from_charset)
    best = next(usual, found.best())
    if best is None:
        raise LatentuneError(f"{path} is not text in {encoding or 'a usual encoding'}. Give its --encoding.")
    if not encoding and not best.encoding.startswith("utf"):
        notice(f"{path} is not UTF-8, so it is read as {best.encoding}. If its text looks wrong, give its --encoding.")
    is_utf8 = "utf_8" in best.could_be_from_charset
    content = raw.removeprefix(codecs.BOM_UTF8) if is_utf8 else str(best).encode()
    is_as_stored = is_utf8 and not is_packed and b"\0" not in content
    return Text(content.replace(b"\0", b""), is_utf8 and not best.bom, is_as_stored)


class Delimited(Page):
    """The first rows are split in Python, to find the header. pandas reads the body, many times more quickly."""

    def __init__(self, path: Path, text: Text) -> None:
        self._path = path
        self._content = _without_wrapping(text.content)
        self._has_quotes = b'"' in self._content
        self.needs_mark = not text.is_plain
        self.line_end = "\r\n" if b"\r\n" in text.content[:4096] else "\n"
        self.delimiter, head = self._split()
        if _is_quoted_whole(head):
            self._content = "\n".join(row[0] if row else "" for row in self._rows(",")).encode()
            self.delimiter, head = self._split()
        if _is_spaced_out(head):
            self._content = re.sub(rb"(?m)^[ #]+| +(?=\r?$)", b"", self._content)
            self._content = re.sub(rb" +", b"\t", self._content)
            self.delimiter, head = self._split()
        self._width = max(map(len, head), default=0)
        check_width(path, self._width)
        self.head = [list(map(trimmed, row)) for row in head]
        self._is_as_stored = text.is_as_stored and self._content is text.content
        self.usual_mark = USUAL_MARKS[self.delimiter] if self._width > 1 else ""

    @cached_property
    def mark(self) -> str:
        """The decimal mark to write with."""
        return decimal_mark(cell for row in self.head for cell in row[:100]) or "."

    def rows(self) -> Rows:
        return list(self._rows(self.delimiter, is_padded=self._has_padded_quotes))

    def _rows(self, delimiter: str, is_padded: bool = True) -> Iterator[list[str]]:
        lines = io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")
        csv.field_size_limit(max(csv.field_size_limit(), min(len(self._content), 2**31 - 1)))
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=is_padded)

    def _split(self) -> tuple[str, Rows]:
        """Splits by the delimiter that gives most rows one width. A comma loses a tie, as it may be a decimal mark."""
        heads = {delimiter: list(islice(self._rows(delimiter), ROWS_SURVEYED)) for delimiter in DELIMITERS}
        delimiter = max(DELIMITERS, key=lambda each: (_evenness(heads[each]), each != ","))
        return delimiter, heads[delimiter]

    def body(self, first: int, numeric: Collection[int] = (), mark: str = ".") -> pd.DataFrame:
        spare = self._width  # with no column to spare, pandas would take a longer row's first cell for its name
        # pandas reads a path on every core, but bytes in memory on one.
        source = self._path.absolute() if self._is_as_stored else io.BytesIO(self._content)
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                body = pd.read_csv(
                    source,
                    compression=None,
                    sep=self.delimiter,
                    header=None,
                    names=range(spare + 1),
                    skiprows=first,
                    dtype={place: object for place in range(spare) if place not in numeric},
                    decimal=mark,
                    keep_default_na=False,
                    na_values={place: ["", "NA", "NaN", "nan"] for place in numeric} | {spare: [""]},
                    skip_blank_lines=False,
                    skipinitialspace=self._has_padded_quotes,
                )
        except pd.errors.ParserError as error:
            if (widest := max(map(len, self._rows(self.delimiter)))) > self._width:
                check_width(self._path, widest)
                self._width = widest
                return self.body(first, numeric, mark)
            if unclosed := re.search(r"string starting at row (\d+)", str(error)):
                raise self._stray_quote(int(unclosed[1]) + 1) from error
            cause = str(error).strip()
            raise LatentuneError(f"Cannot read the table {self._path} ({cause}). Save it again as CSV.") from error
        body.index += first + 1
        if self._has_quotes:
            self._check_quotes(body)
        return body

    @cached_property
    def _has_padded_quotes(self) -> bool:
        """Whether a space comes between a delimiter and a quote, as in `a, "b"`."""
        if not (self._has_quotes and f'{self.delimiter} "'.encode() in self._content):
            return False
        return any(cell.startswith(' "') for row in self._rows(self.delimiter, is_padded=False) for cell in row)

    def _check_quotes(self, body: pd.DataFrame) -> None:
        """Refuses two stray quotes, which are valid CSV but would turn the rows between them into one cell."""
        width = Counter(map(len, filter(None, self.head))).most_common(1)[0][0]
        for place, column in body.select_dtypes(object).items():
            for cell in dict.fromkeys(column.tolist()):
                if isinstance(cell, str) and "\n" in cell and _holds_rows(cell, self.delimiter, place, width):
                    raise self._stray_quote((column == cell).idxmax())

    def _stray_quote(self, line: int) -> LatentuneError:
        return LatentuneError(
            f'{self._path}, row {line}: a quote (") is opened, and takes in the rows after it. Close it, or remove it.'
        )


def _without_wrapping(text: bytes) -> bytes:
    """Removes a Markdown fence, a Markdown table's rule, and Excel's line that names the separator."""
    if b"\n" not in text[:4096]:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")  # pandas miscounts rows that end in a lone return
    start = text[:4096]
    if _FENCE.match(start):
        return _without_wrapping(_FENCE.sub(rb"\1", start) + text[len(start) :]).partition(b"\n```")[0]
    bare = _MARKDOWN_RULE.sub(b"", _ABOVE.sub(rb"\1", start), count=1)
    return text if bare == start else bare + text[len(start) :]


def _holds_rows(cell: str, delimiter: str, place: int, width: int) -> bool:
    """Whether the lines of a `cell` in the column at `place` have as many delimiters as rows of that `width` would."""
    first, *inner, last = (line.count(delimiter) for line in cell.split("\n"))
    inner = list(filter(None, inner))
    if set(inner) - {width - 1}:
        return False
    is_aligned = first == width - 1 - place and last == place
    is_ditto = cell.lstrip(" ").startswith((delimiter, "\r", "\n"))
    # In a narrow table, a few lines of prose may fit by chance.
    return len(inner) * (width - 1) >= 6 or (is_aligned and (is_ditto or width > 4))


def _is_spaced_out(head: Rows) -> bool:
    """Whether the rows are numbers with only spaces between them, as NumPy's savetxt writes."""
    rows = [row[0].lstrip("# ").split() for row in head if len(row) == 1]
    if len(rows) < 2 or any(len(row) > 1 for row in head) or len({len(row) for row in rows}) > 1:
        return False
    return sum(map(looks_numeric, rows[-1])) > max(len(rows[-1]) / 2, 1)


def _evenness(rows: Rows) -> int:
    """How many rows have the commonest width, or 0 if the delimiter seems to be punctuation in one column of text."""
    widths = Counter(map(len, rows))
    even = max((count for width, count in widths.items() if width > 1), default=0)
    return 0 if len(rows[0] if rows else ()) == 1 and widths[1] > max(even, 10) else even


def _is_quoted_whole(head: Rows) -> bool:
    """Whether each row is one quoted cell, as when Excel saves a CSV that it had opened with another separator."""
    rows = list(filter(None, head))
    if len(rows) < 2 or any(len(row) > 1 for row in rows):
        return False
    splits = ({len(row) for row in csv.reader((row[0] for row in rows), delimiter=each)} for each in DELIMITERS)
    return any(len(widths) == 1 and min(widths) > 1 for widths in splits)
