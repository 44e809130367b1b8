"""Labels that are measurements: how they are written, and telling them from classes that have numbers for names."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from latentune.data.dataset import RARELY, Dataset
from latentune.data.tables.cells import Mark, decimal_mark, is_filled, visible
from latentune.data.tables.parser import CURRENCIES, HOURS, PERCENT, TIMES, Parser, Quantity, digits_of, quantity
from latentune.data.tables.table import LARGEST_NUMBER
from latentune.messages import LatentuneError

MICRO = "\N{GREEK SMALL LETTER MU}"
#: The size of each unit, among those that it can be converted to.
UNITS = (
    {f"{MICRO}g": 1e-6, "ug": 1e-6, "mg": 1e-3, "g": 1.0, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237},
    {
        "nm": 1e-9,
        f"{MICRO}m": 1e-6,
        "um": 1e-6,
        "mm": 1e-3,
        "cm": 0.01,
        "m": 1.0,
        "km": 1e3,
        "in": 0.0254,
        "ft": 0.3048,
    },
    {f"{MICRO}l": 1e-6, "ul": 1e-6, "ml": 1e-3, "cl": 0.01, "dl": 0.1, "l": 1.0},
    {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0},
)
#: Labels count as numbers if this share of the items' are, so that a few such as `<0.05` are named and not learned.
MOSTLY = 0.8
FEWEST_DISTINCT = 8
#: Whole numbers are codes if they fill this share of a run from 0 or 1, or all of another run evenly;
#: or if they are few, and repeat or are small.
FULL, FEW_CODES, SMALL = 0.8, 20, 30
#: A -1 is a measurement if another is at most this, and if it is at most so many times as common as any other.
NEAR_MINUS_ONE, COMMONER = 2, 3

#: Its mark may be a decimal one, or stand between thousands.
_EITHER = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")

Verdict = Literal["names", "codes", "measurements", "unclear"]


def _quantity(cell: str, mark: Mark) -> Quantity | None:
    """By its own decimal mark, if it shows one."""
    found = quantity(cell, decimal_mark([digits_of(cell)]) or mark)
    return found if found and not found.is_limit and abs(found.value) < LARGEST_NUMBER else None


def counts_in(data: Dataset) -> dict[str, int]:
    """How many items have each label."""
    return dict(zip(data.classes, np.bincount(data.labels[data.labelled]).tolist(), strict=True))


@dataclass(frozen=True)
class Notation:
    """How a set of labels is written. Its `parser` reads each, and any later one, in their commonest unit."""

    parser: Parser
    #: That unit in its own case, since mM is not mm.
    spelling: str = ""

    @classmethod
    def fit(cls, counts: Mapping[str, int], usual_mark: Mark = ".") -> Self:
        mark = decimal_mark(map(digits_of, counts)) or usual_mark
        found = [_quantity(cell, mark) for cell in counts]
        factors = Parser().factors_of(list(counts), found, list(counts.values()))
        if units := [form for form in factors if Quantity(0, form).unit not in ("", PERCENT, HOURS)]:
            sizes = next((each for each in UNITS if units[0] in each), {units[0]: 1.0})
            bare = {"": 1.0} if len(units) == 1 else {}
            factors = {units[0]: 1.0} | {unit: size / sizes[units[0]] for unit, size in sizes.items()} | bare
        for currency in [form for form in factors if form in CURRENCIES][1:]:
            del factors[currency]
        largest = max((abs(each.value) * factors.get(each.form, 0) for each in found if each), default=0)
        ceiling = 2.0 ** math.ceil(math.log2(1.5 * largest or 1))  # so that it is no item's own value
        spellings = (cell[-len(each.form) :] for cell, each in zip(counts, found, strict=True) if each)
        spellings = (each for each in spellings if each.casefold() in units[:1])
        return cls(Parser(mark, factors=factors or {"": 1.0}, ceiling=ceiling), next(spellings, ""))

    @property
    def _forms(self) -> Mapping[str, float]:
        return self.parser.factors or {}

    @property
    def unit(self) -> str:
        form = next(filter(None, self._forms), "")
        return "hours" if form in TIMES else self.spelling or form

    def value(self, cell: str) -> float:
        """NaN if it is no number in this unit. A percentage stays one."""
        found = _quantity(cell, self.parser.mark)
        if not found:
            return math.nan
        factor = self.parser.factor(found) if found.form else self._bare(found)
        if factor is None and found.value:
            return math.nan
        factor = (factor or 1) * (100 if self._forms.get(PERCENT) == 1 else 1)
        return found.value if factor == 1 else float(f"{found.value * factor:.12g}")

    def text(self, value: float) -> str:
        """A label that has this value, however it is read."""
        digits = np.format_float_positional(value, 12, fractional=False, trim="-")
        digits += "0" * bool(_EITHER.fullmatch(digits))
        unit = "" if self.unit == "hours" else self.unit
        return f"{digits.replace('.', self.parser.mark or '.')}{'' if unit == PERCENT else ' '}{unit}".strip()

    def _bare(self, found: Quantity) -> float | None:
        """Beside times, a plain number is in hours, as the results are. Beside two units, it could be in either."""
        if "" not in self._forms and any(self.unit.casefold() in sizes for sizes in UNITS):
            return None
        return 1.0 if self.unit == "hours" else self.parser.factor(found)

    def values(self, data: Dataset) -> np.ndarray:
        """(N,), with NaN for an unlabelled item. A label that is no number is an error, which says where it is."""
        values = np.array([*map(self.value, data.classes), np.nan])[data.labels]
        for position in np.flatnonzero(np.isnan(values) & (data.labels >= 0))[:1]:
            cell = data.classes[data.labels[position]]
            is_own = data.sheet and data.sheet.labels[data.sheet_rows[position]] == cell
            place = f"row {data.lines[position]}" if is_own else f"item '{data.ids[position]}'"
            raise LatentuneError(f"{data.name}, {place}: the label {cell[:80]!r} {self._why_refused(cell)}.")
        return values

    def checked(self, data: Dataset) -> np.ndarray:
        """The values (n,) of the labels and checks. Refuses 1.234 from a file that has the other decimal mark."""
        codings = () if data.codings is None else data.codings.T
        for labels in (data.classes, () if data.checked is None else data.checked, *codings):
            digits = {cell: digits_of(cell) for cell in labels}
            if decimal_mark(digits.values()) not in (None, self.parser.mark):
                for cell in (cell for cell in digits if _EITHER.fullmatch(digits[cell])):
                    raise LatentuneError(
                        f"{data.name}: the label {cell!r} could be either of two numbers, since some labels have a "
                        "decimal point and others a decimal comma. Use the same mark in every file and batch."
                    )
        known = data.with_checks_as_labels()
        return self.values(known)[known.labelled]

    def _why_refused(self, cell: str) -> str:
        found = quantity(cell, ".") or quantity(cell, ",")
        ignoring = f"If it means no label, empty the cell or add --unlabelled {cell[:80]!r}"
        if found and found.is_limit:
            return f"is a limit, and not a measurement. Type the number to use, such as half of it. {ignoring}"
        if found and abs(found.value) < LARGEST_NUMBER:
            unit = f"in {self.unit}" if self.unit else "plain numbers"
            return f"cannot be converted to the unit of the other labels, which are {unit}. Write it as they are"
        return f"is not a number. Type one. {ignoring}"


def verdict_on(counts: Mapping[str, int]) -> Verdict:
    """What labels that occur so often are: `names` of classes, `codes` that only look like numbers, or measurements."""
    filled = {cell: count for cell, count in counts.items() if is_filled(cell) and not cell.startswith(("<", "≤"))}
    if sum(count for cell, count in filled.items() if any(map(str.isdigit, cell))) < MOSTLY * sum(filled.values()):
        return "names"
    notation = Notation.fit(filled)
    values = Counter[float]()
    for cell, count in filled.items():
        values[notation.value(cell)] += count
    values = Counter({value: count for value, count in values.items() if not math.isnan(value)})
    is_padded = any(re.fullmatch(r"0\d+", cell) for cell in filled)
    if not values or values.total() < MOSTLY * sum(filled.values()) or is_padded:
        return "names"
    are_whole = not notation.unit and all(value.is_integer() for value in values)
    if len(values) <= 2:
        return "names" if are_whole and max(map(abs, values)) <= SMALL else "codes"
    repeats = np.array(list(values.values()))
    are_even = repeats.min() > 1 and repeats.max() <= 2 * repeats.min()
    are_rare = np.median(repeats) <= RARELY
    if are_whole:
        filled_share = len(values) / (max(values) - min(values) + 1)
        is_run = filled_share >= FULL and (min(values) in (-1, 0, 1) or (filled_share == 1 and not np.ptp(repeats)))
        are_small = len(values) < FEWEST_DISTINCT and max(map(abs, values)) <= SMALL
        if is_run or are_even or are_small or (len(values) <= FEW_CODES and repeats.mean() > RARELY):
            return "codes"
    are_fine_grained = not are_whole and len(values) > FEW_CODES and repeats.min() <= RARELY
    are_plain = are_fine_grained or (are_rare and (notation.unit or len(values) >= FEWEST_DISTINCT))
    return "measurements" if are_plain else "unclear"


def are_folder_names(data: Dataset) -> bool:
    """Whether each label is the name of a folder that its item is in."""
    folders = (visible(name.rpartition("/")[0]) for name in data.ids[data.labelled])
    pairs = zip(folders, data.label_names[data.labelled], strict=True)
    return data.is_from_folders and all(f"/{label}/" in f"/{folder}/" for folder, label in pairs)


def verdict_for(data: Dataset) -> Verdict:
    verdict = "names" if are_folder_names(data) else verdict_on(counts_in(data))
    return "codes" if data.has_class_numbers and verdict != "names" else verdict


def is_minus_one_measured(labels: np.ndarray, is_minus_one: np.ndarray) -> bool | None:
    """Whether -1 is a measurement like the other `labels` (N,), and no mark for a missing one. None among classes."""
    others = Counter(labels[~is_minus_one & (labels != "")].tolist())
    if verdict_on(others) != "measurements":
        return None
    lowest = np.nanmin(list(map(Notation.fit(others).value, others)))
    return bool(lowest <= NEAR_MINUS_ONE and is_minus_one.sum() <= COMMONER * max(others.values()))
