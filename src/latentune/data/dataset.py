"""A data set: items, their ids, and whatever else is known about them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from latentune.data.images.pixels import Decoding
from latentune.data.items import Items, Shape, describe_shape
from latentune.data.tables.cells import category_key, visible
from latentune.data.tables.own_sheet import OwnSheet
from latentune.deferred import pd
from latentune.messages import LatentuneError, notice, some_of

UNLABELLED = -1
LONGEST_PADDED = 100
#: More different labels than so many hardly repeat if the usual one occurs only so often.
MANY_LABELS, RARELY = 20, 2


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """N items, and what is known about them. Make one with `latentune.load_data`.

    Attributes:
        ids: (N,) texts that name the items.
        labels: (N,) positions in `classes`, with -1 for an unlabelled item.
        classes: The names of the classes, sorted.
        factors: (N, K) ground-truth factors, or None.
        factor_names: The K factors' names.
        sequence: (N,) the sequence that each item is in, or None.
        groups: (N,) the group of replicates that each item is in, or None.
        metadata: A frame (N rows) of columns that describe the items and are never predicted from, or None.
        checked: (N,) the labels of items that were drawn at random, which score a head and never train it, or None.
            The other items have empty text.
        is_skipped: (N,) whether each item was drawn for that check, and left unanswered, or None.
        is_chosen: (N,) whether active learning picked each item, so that its label is no random sample, or None.
        is_withdrawn: (N,) whether the label that each item came with was taken away in `review`, or None.
        has_decimal_commas: Whether the labels came from a text file in which 1,234 is less than 2.
        has_class_numbers: Whether the labels came from an array of small integers.
        coders: The names of the R tables of labels, if there were several.
        codings: (N, R) the labels that each of those gave, with empty text for none, or None.
        is_inherited: (N,) whether each item's label is from an earlier batch, and not from this data, or None.
        roles: The columns that were named for the `id`, the `label` or the `group`, which a predictor remembers.
        codes: Those that have a tick column, if the labels were read from such columns.
        sheet: The table that the items were read from, or None.
        sheet_rows: (N,) each item's position among the rows of that table.

    Example:
        >>> data = lt.load_data(np.eye(3), labels=["dog", None, "cat"])
        >>> data.labels.tolist(), data.label_names.tolist(), data.labelled.tolist()
        ([1, -1, 0], ['dog', '', 'cat'], [0, 2])
    """

    name: str
    items: Items
    rows: np.ndarray  # (N,) positions in `items`, so that a subset copies nothing
    ids: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...] = ()
    factors: np.ndarray | None = None
    factor_names: tuple[str, ...] = ()
    sequence: np.ndarray | None = None
    groups: np.ndarray | None = None
    metadata: "pd.DataFrame | None" = None
    checked: np.ndarray | None = None
    is_skipped: np.ndarray | None = None
    is_chosen: np.ndarray | None = None
    is_withdrawn: np.ndarray | None = None
    has_decimal_commas: bool = False
    has_class_numbers: bool = False
    coders: tuple[str, ...] = ()
    codings: np.ndarray | None = None
    is_inherited: np.ndarray | None = None
    roles: dict[str, str] = field(default_factory=dict)
    codes: tuple[str, ...] = ()
    sheet: OwnSheet | None = None
    sheet_rows: np.ndarray = None  # type: ignore[assignment]  # never read without a sheet

    @classmethod
    def of(cls, name: str, items: Items, ids: Sequence[str] | np.ndarray | None = None, **known: Any) -> Self:
        """All of `items`, unlabelled, and numbered from 0 unless `ids` are given."""
        rows = np.arange(len(items))
        names = rows.astype(f"U{len(str(len(rows)))}") if ids is None else np.asarray(ids, dtype=str)
        return cls(name, items, rows, names, np.full(len(rows), UNLABELLED), **known)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Dataset({self.describe()})"

    @property
    def labelled(self) -> np.ndarray:
        """Positions of the items that have a label."""
        return np.flatnonzero(self.labels != UNLABELLED)

    @property
    def label_names(self) -> np.ndarray:
        """(N,) labels as text, empty where there is none."""
        return text_array([*self.classes, ""])[self.labels]

    @property
    def is_from_folders(self) -> bool:
        """Whether the items are files that no sheet lists, so that their paths give their ids, labels and order."""
        return self.items.are_files and self.sheet is None

    @property
    def lines(self) -> np.ndarray:
        """(N,) each item's row in the sheet, as a spreadsheet numbers them."""
        assert self.sheet
        return self.sheet.lines[self.sheet_rows]

    @property
    def is_checked(self) -> np.ndarray:
        """(N,)."""
        return np.zeros(len(self), bool) if self.checked is None else self.checked != ""

    @property
    def skipped(self) -> np.ndarray:
        """Positions of the items that were drawn for a check, and still have no answer."""
        return np.flatnonzero(False if self.is_skipped is None else self.is_skipped & self.is_open)

    @property
    def is_open(self) -> np.ndarray:
        """(N,): the item has neither a label nor a check."""
        return (self.labels == UNLABELLED) & ~self.is_checked

    @property
    def is_asked(self) -> np.ndarray:
        """(N,): the item is open, or came so and has an earlier batch's label."""
        return self.is_open if self.is_inherited is None else self.is_open | self.is_inherited

    def with_checks_as_labels(self) -> Self:
        """With all that the user has said of the items."""
        if self.checked is None:
            return self
        return replace(self.with_labels(np.where(self.is_checked, self.checked, self.label_names)), checked=None)

    def with_checks_spelt_as(self, classes: Sequence[str]) -> Self:
        """A check that differs from one of the `classes` only in its case or spelling is of that class."""
        if self.checked is None:
            return self
        return replace(self, checked=respelt(self.checked, classes))

    def every_coding(self, positions: Any = slice(None)) -> Self:
        """The items at `positions`, each once for every coder who labelled it, and under that coder's label."""
        assert self.codings is not None
        part = self.subset(positions)
        items, coders = np.nonzero(self.codings[positions] != "")
        return part.subset(items).with_labels(self.codings[positions][items, coders])

    def read(self, positions: Any, shape: Shape) -> np.ndarray:
        return self.items.read(self.rows[positions], shape)

    def decoded_by(self, decoding: Decoding) -> Self:
        """The same items, with the pixels of image files converted to bytes by `decoding`."""
        return replace(self, items=self.items.decoded_by(decoding))

    def decoded(self, shape: Shape) -> Self:
        """The same items, quick to read at `shape`."""
        items, rows = self.items.decoded(self.rows, shape)
        return replace(self, items=items, rows=rows)

    def find(self, ids: Sequence[str]) -> np.ndarray:
        """The position of each of `ids`, or -1. Backslashes and macOS's spelling of accents also match."""
        known = dict(zip(self.ids.tolist(), range(len(self)), strict=True))
        if not all(name in known for name in ids):
            known = {_composed(name): position for name, position in known.items()} | known
        return np.array([known.get(name, known.get(_composed(name).replace("\\", "/"), -1)) for name in ids], dtype=int)

    def positions_of(self, ids: Sequence[str], source: str) -> np.ndarray:
        """As `find`, but an unknown id is an error, whose message says that it came from `source`."""
        found = self.find(ids)
        if (found < 0).any():
            raise LatentuneError(
                f"{source} names ids that {self.name} does not have: {some_of(np.array(ids)[found < 0])}. "
                f"Its ids look like {some_of(self.ids[:2])}."
            )
        return found

    def with_labels(self, names: Sequence[str] | np.ndarray) -> Self:
        """The same items under new labels.

        Args:
            names: (N,) one label an item. Empty text, None and NaN mean no label. Names that differ only in their
                spaces, or in characters that cannot be seen, are one class.

        Example:
            >>> lt.load_data(np.eye(3)).with_labels(["dog", "", "cat"]).classes
            ('cat', 'dog')
        """
        names = np.asarray(names, dtype=object)
        if names.shape != (len(self),):
            raise LatentuneError(f"The labels have shape {names.shape}, but {self.name} has {len(self):,} items.")
        places, typed = pd.factorize(names)
        texts = _with_numbers_merged([visible(str(name)) for name in typed])
        classes, labels = np.unique(np.array([*texts, ""], dtype=object), return_inverse=True)
        return replace(self, labels=labels[places] - 1, classes=tuple(classes[1:].tolist()))

    def subset(self, positions: Any) -> Self:
        """Some of the items, with their ids and labels. The items themselves are not copied.

        Args:
            positions: Indices, a slice, or a mask (N,).

        Example:
            >>> lt.load_data(np.eye(3)).subset([2, 0]).ids.tolist()
            ['2', '0']
        """
        known = {name: each[positions] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        metadata = None if self.metadata is None else self.metadata.iloc[np.arange(len(self))[positions]]
        part = replace(self, **known, metadata=metadata)
        present, labels = np.unique(np.append(part.labels, UNLABELLED), return_inverse=True)
        return replace(part, labels=labels[:-1] - 1, classes=tuple(self.classes[each] for each in present[1:]))

    def keep_labels(self, fraction: float, seed: int = 0) -> Self:
        """Hides all but a random `fraction` of each class's labels. A class keeps at least one.

        Where labels hardly repeat, as measurements and sets of codes do not, they are drawn as if of one class.
        """
        if not 0 <= fraction <= 1:
            raise LatentuneError(f"--labelled-fraction is {fraction}, but it must be from 0 to 1.")
        random, names = np.random.default_rng(seed), self.label_names
        strata = self.members()
        if len(strata) > MANY_LABELS and np.median(list(map(len, strata))) <= RARELY:
            strata = [self.labelled]
        for members in strata:
            kept = max(int(fraction > 0), round(fraction * len(members)))
            names[random.permutation(members)[kept:]] = ""
        return self.with_labels(names)

    def members(self) -> list[np.ndarray]:
        """The positions of each class's items."""
        return group_by(self.labels, len(self.classes))

    def describe(self) -> dict[str, Any]:
        """The facts that `latentune info` prints.

        Example:
            >>> lt.load_data(np.eye(3)).describe()["holds"]
            'rows of 3 numbers'
        """
        sizes = [len(members) for members in self.members()]
        facts: dict[str, Any] = {
            "data": self.name,
            "items": len(self),
            **self.items.describe(),
            **(self.sheet.describe() if self.sheet else {}),
            "labelled": sum(sizes),
            "unlabelled": len(self) - sum(sizes),
            "classes": len(sizes),
        }
        if sizes:
            facts |= {"smallest_class": min(sizes), "largest_class": max(sizes)}
            facts["class_names"] = list(self.classes)
        if self.factors is not None:
            facts["factors"] = list(self.factor_names)
        if self.sequence is not None:
            facts["sequences"] = len(np.unique(self.sequence))
        return facts


def respelt(names: np.ndarray, known: Sequence[str]) -> np.ndarray:
    """Each of `names` (N,) as it is `known`, or else as it first occurs, if they differ only in case or spelling."""
    codes, distinct = pd.factorize(np.asarray(names, object))
    usual = {category_key(name): name for name in [*distinct[::-1], *known[::-1]]}
    return np.array([name if name in known else usual[category_key(name)] for name in distinct], object)[codes]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _with_numbers_merged(names: list[str]) -> list[str]:
    """Reads 1.0 as 1 if both occur, since programs write whole numbers that way in a column with empty cells."""
    known = set(names)
    whole = {name: re.sub(r"^(-?\d+)[.,]0$", r"\1", name) for name in names}
    if merged := {name: short for name, short in whole.items() if short != name and short in known}:
        notice(f"Reading the labels {some_of(merged)} as {some_of(merged.values())}.")
    return [merged.get(name, name) for name in names]


def text_array(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    """An array of texts. NumPy pads its own strings to the longest, so if one is long, Python's are used."""
    return np.array(texts, dtype=object if max(map(len, texts), default=0) > LONGEST_PADDED else str)


def group_by(labels: np.ndarray, count: int) -> list[np.ndarray]:
    """For each label from 0 to count - 1, the positions that have it."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.searchsorted(labels[order], np.arange(count)))[1:]


def wrong_shape(data: Dataset, expected: Shape, fix: str = "") -> LatentuneError:
    return LatentuneError(
        f"{data.name} holds {describe_shape(data.items.shape)}, but the model takes "
        f"{describe_shape(expected)}. Give data of that shape{fix}, or pretrain a model on this data."
    )
