"""CSV and its like, read as people save and paste them."""

import codecs
import csv
import gzip
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count, dropwhile, islice
from pathlib import Path
from typing import Literal, NamedTuple

import charset_normalizer
import pandas as pd

from latentune.data.tables.cells import Mark, looks_numeric, trimmed
from latentune.data.tables.pages import ROWS_SURVEYED, Page, Rows, check_width
from latentune.io.readers.archives import check_expansion
from latentune.messages import LatentuneError, notice, some_of

DELIMITERS = ",;\t|"
#: Semicolons go with either decimal mark, and tabs usually with a point.
USUAL_MARKS: dict[str, Mark] = {",": ".", ";": None, "\t": "", "|": ".", " ": ""}
MOST_BYTES = 2**32
#: A table has too few letters to choose among all encodings: with more to choose from, "café" comes out wrong.
LIKELY_ENCODINGS = ["utf_16", "cp1252"]

# Blanked and not removed, so that the rows keep their numbers.
_ABOVE = re.compile(rb"\A(\s*)sep=.[ \t]*(?=[\r\n])")
_FENCE = re.compile(rb'\A((?:[^\n"]*\n){0,9}?)```\w*[ \t]*(?=[\r\n])')
_MARKDOWN_RULE = re.compile(rb"^ *\|?( *:?-{3,}:? *\|)+( *:?-{3,}:?)? *(?=[\r\n])", re.MULTILINE)
# Between tabs, a quote that opens a cell, and does not close that same cell.
_LOOSE_QUOTE = re.compile(rb'"(?<![^\t\r\n]")(?![^"\t\r\n]*(?:""[^"\t\r\n]*)*" *(?![^\t\r\n]))')
_QUOTED_WORDS = re.compile(rb'"[^",;\t|\n]*"( "[^"\n]*")+\r?\n')


class Text(NamedTuple):
    content: bytes  # in UTF-8, with no byte order mark
    encoding: str  # the file's
    has_bom: bool
    is_as_stored: bool  # but for such a mark, the file holds just these bytes


def read_text(path: Path, encoding: str | None) -> Text:
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise LatentuneError(f"--encoding {encoding} is not known. Give one such as utf-8, cp1252 or cp932.") from None
    if path.stat().st_size > MOST_BYTES:
        raise LatentuneError(f"{path} is past the limit of {MOST_BYTES / 2**30:.0f} GB. Split it, or give an .npy.")
    is_packed = path.suffix.lower() == ".gz"
    if is_packed:
        check_expansion(path)
    raw = gzip.decompress(path.read_bytes()) if is_packed else path.read_bytes()
    codec = codecs.lookup(encoding or _guessed_encoding(path, raw)).name.removesuffix("-sig")
    if codec == "utf-16":  # which would hide the file's byte order and its mark
        codec = "utf-16-be" if raw.startswith(codecs.BOM_UTF16_BE) else "utf-16-le"
    try:
        content = raw if codec == "utf-8" and not encoding else raw.decode(codec).encode()
    except UnicodeError as error:
        raise LatentuneError(f"{path} is not text in {encoding or codec}. Give its true --encoding.") from error
    is_as_stored = codec == "utf-8" and not is_packed and b"\0" not in content
    has_bom = content.startswith(codecs.BOM_UTF8)
    return Text(content.removeprefix(codecs.BOM_UTF8).replace(b"\0", b""), codec, has_bom, is_as_stored)


def _guessed_encoding(path: Path, raw: bytes) -> str:
    with suppress(UnicodeDecodeError):  # never left to a guess, which takes "Île" or "α" for cp1252
        if not raw.isascii():
            raw.decode()
        return "utf-8"
    best = charset_normalizer.from_bytes(raw, cp_isolation=LIKELY_ENCODINGS).best()
    if best is None:
        raise LatentuneError(
            f"Cannot tell the encoding of {path}. Save it as UTF-8, or give its --encoding, such as cp1252 (Western "
            "European), cp1251 (Cyrillic), cp932 (Japanese) or gb18030 (Chinese)."
        )
    if not best.encoding.startswith("utf"):
        words = [word for word in re.findall(r'[^\s,;|"]+', str(best)[:100_000]) if not word.isascii()]
        sample = f", as in {some_of(list(dict.fromkeys(words))[:3])}" if words else ""
        notice(f"{path} is read as {best.encoding}{sample}. If its text looks wrong, give its --encoding.")
    return best.encoding


class Delimited(Page):
    """The first rows are split in Python, to find the header. pandas reads the body, many times more quickly."""

    #: A quote is a character like any other, as in the TSV files that databases and scripts write.
    has_plain_quotes = False

    def __init__(self, path: Path, text: Text) -> None:
        self.path = path
        self.encoding = text.encoding
        self.has_bom = text.has_bom
        #: In UTF-8, with a record for each of `rows`.
        self.as_typed = text.content
        self._content = _without_wrapping(text.content)
        self._has_quotes = b'"' in self._content
        self.delimiter, head = self._split()
        if _is_spaced_out(self._content, head):
            self.as_typed = self._content = _without_margins(self._content).replace(b'\\"', b'""')
            self.delimiter, head = self._split(" ")
        elif _is_quoted_whole(head):
            self.as_typed = self._content = "\n".join(row[0] if row else "" for row in self._rows(",")).encode()
            self.delimiter, head = self._split()
        self._may_span_lines = self._has_quotes and (self.delimiter != "\t" or bool(_LOOSE_QUOTE.search(self._content)))
        if self.delimiter == "\t" and self._may_span_lines and _has_a_row_a_line(self._content):
            self.has_plain_quotes = True
            self._has_quotes = self._may_span_lines = False
            self.delimiter, head = self._split("\t")
        self._width = max(map(len, head), default=0)
        check_width(path, self._width)
        self.head = [list(map(trimmed, row)) for row in head]
        self._is_as_stored = text.is_as_stored and self._content is text.content
        self.usual_mark = USUAL_MARKS[self.delimiter] if self._width > 1 else ""

    def rows(self) -> Rows:
        return list(self._rows(self.delimiter, self.is_padded))

    @property
    def delimiter_to_extend(self) -> str:
        """For more columns. A table of one shows no delimiter, so it gets commas unless its cells hold bare ones."""
        is_one_column = self._width == 1 and self.delimiter == ";"
        return "," if is_one_column and all(len(row) <= 1 for row in self._rows(",")) else self.delimiter

    @property
    def _quoting(self) -> Literal[0, 3]:
        return csv.QUOTE_NONE if self.has_plain_quotes else csv.QUOTE_MINIMAL

    def _rows(self, delimiter: str, is_padded: bool = True) -> Iterator[list[str]]:
        lines = io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")
        csv.field_size_limit(max(csv.field_size_limit(), min(len(self._content), 2**31 - 1)))
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=is_padded, quoting=self._quoting)

    def _split(self, delimiters: str = DELIMITERS) -> tuple[str, Rows]:
        """Splits by the delimiter that gives most rows one width. A comma loses a tie, as it may be a decimal mark."""
        heads = {delimiter: list(islice(self._rows(delimiter), ROWS_SURVEYED)) for delimiter in delimiters}
        delimiter = max(delimiters, key=lambda each: (_evenness(heads[each]), each != ","))
        return delimiter, heads[delimiter]

    def body(self, first: int, numeric: Collection[int] = (), mark: str = ".") -> pd.DataFrame:
        spare = self._width  # with no column to spare, pandas would take a longer row's first cell for its name
        # pandas reads a path on every core, but bytes in memory on one.
        source = self.path.absolute() if self._is_as_stored else io.BytesIO(self._content)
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
                    skipinitialspace=self.is_padded,
                    quoting=self._quoting,
                )
        except pd.errors.ParserError as error:
            if (widest := max(map(len, self._rows(self.delimiter)))) > self._width:
                check_width(self.path, widest)
                self._width = widest
                return self.body(first, numeric, mark)
            if unclosed := re.search(r"string starting at row (\d+)", str(error)):
                raise self._stray_quote(int(unclosed[1]) + 1) from error
            cause = str(error).strip()
            raise LatentuneError(f"Cannot read the table {self.path} ({cause}). Save it again as CSV.") from error
        body.index += first + 1
        if self._may_span_lines:
            self._check_quotes(body)
        return body

    @cached_property
    def is_padded(self) -> bool:
        """Whether spaces after a delimiter are no part of the cell, as in `a, "b"`."""
        if self.delimiter == " ":
            return True
        if not (self._has_quotes and f'{self.delimiter} "'.encode() in self._content):
            return False
        return any(cell.startswith(' "') for row in self._rows(self.delimiter, is_padded=False) for cell in row)

    def _check_quotes(self, body: pd.DataFrame) -> None:
        """Refuses two stray quotes, which are valid CSV but would turn the rows between them into one cell."""
        width = Counter(map(len, filter(None, self.head))).most_common(1)[0][0]
        for place, column in body.select_dtypes(exclude="number").items():
            for cell in (cell for cell in dict.fromkeys(column.tolist()) if isinstance(cell, str) and "\n" in cell):
                if _holds_rows(cell, self.delimiter, place, width):
                    raise self._stray_quote((column == cell).idxmax())
                if self._ill_closed_row:
                    raise self._stray_quote(self._ill_closed_row)

    @cached_property
    def _ill_closed_row(self) -> int | None:
        """The first with a cell of several lines whose closing quote stands within a cell, as in `a 5" disk`."""
        lines = io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.is_padded, strict=True)
        for row in count(1):
            start = reader.line_num
            try:
                if next(reader, None) is None:
                    break
            except csv.Error:
                if reader.line_num > start + 1:
                    return row
        return None

    def _stray_quote(self, line: int) -> LatentuneError:
        return LatentuneError(
            f'{self.path}, row {line}: a quote (") is opened, and takes in the rows after it. Close it, or remove it.'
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
    return len(inner) * (width - 1) >= 6 or (is_aligned and (is_ditto or width > 4 or delimiter == "\t"))


def _has_a_row_a_line(text: bytes) -> bool:
    """Whether all the lines below a title have the same number of tabs, so that no cell spans two of them."""
    tabs = (line.count(b"\t") for line in text.splitlines() if line)
    return len(set(dropwhile(lambda each: not each, tabs))) == 1


def _is_spaced_out(text: bytes, head: Rows) -> bool:
    """Whether only spaces part the cells: quoted headings, as R's write.table has them, or numbers, as NumPy's savetxt.

    R's header is one cell short.
    """
    if _QUOTED_WORDS.match(text):
        return True
    rows = [row[0].lstrip("# ").split() for row in head if len(row) == 1]
    if len(rows) < 2 or any(len(row) > 1 for row in head) or len({len(row) for row in rows[1:]}) > 1:
        return False
    has_header = len(rows[0]) > 1 and len(rows[1]) - len(rows[0]) in (0, 1)
    return has_header and sum(map(looks_numeric, rows[-1])) > max(len(rows[-1]) / 2, 1)


def _without_margins(text: bytes) -> bytes:
    """Removes the spaces round each line, and the # before NumPy's header."""
    return re.sub(rb"(?m)^[ #]+| +(?=\r?$)", b"", text)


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
