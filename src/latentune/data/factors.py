"""Ground-truth factors: drawing items by factor, and reading a few factor labels from a table."""

import re
from pathlib import Path

import numpy as np

from latentune.data.dataset import Dataset
from latentune.data.sheets import read_sheet
from latentune.errors import LatentuneError

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?", "--", "—"}


class FactorSampler:
    """Draws rows by factor from any table of discrete `factors` (N, K), whether or not it is a full grid."""

    def __init__(self, factors: np.ndarray, random: np.random.Generator) -> None:
        self._random = random
        self._order = np.argsort(factors, axis=0, kind="stable")
        self._sorted = np.take_along_axis(factors, self._order, axis=0)

    def sharing(self, factor: int, groups: int, size: int) -> np.ndarray:
        """Rows (groups, size). The rows of a group have one value of `factor`; the rest varies freely."""
        column = self._sorted[:, factor]
        values = self._random.choice(column, groups)
        first, end = np.searchsorted(column, values), np.searchsorted(column, values, side="right")
        return self._order[self._random.integers(first[:, None], end[:, None], (groups, size)), factor]


def read_factor_labels(path: Path, data: Dataset) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The labelled items' positions (n,), and each factor as numbers (n, 1) or one-hot categories (n, c).

    A row is NaN where the factor is not known.
    """
    sheet = read_sheet(path, required=("id",))
    positions = data.positions_of(sheet.columns.pop("id"), str(path))
    return positions, {name: _as_numbers(path, name, cells, sheet.lines) for name, cells in sheet.columns.items()}


def _as_numbers(path: Path, name: str, cells: list[str], lines: list[int]) -> np.ndarray:
    known = [row for row, cell in enumerate(cells) if cell.lower() not in MISSING]
    decimal_comma = any(re.fullmatch(r"[+-]?(0,\d+|\d*,(\d{1,2}|\d{4,}))([eE].*)?", cells[row]) for row in known)
    numbers = {row: _number(cells[row], decimal_comma) for row in known}
    words = [row for row in known if numbers[row] is None]
    if not words:
        return np.array([numbers.get(row, np.nan) for row in range(len(cells))], dtype=float)[:, None]
    categories = sorted({cells[row] for row in known})
    if len(words) < len(known) or 2 * len(categories) > len(known):
        raise LatentuneError(
            f"{path}, row {lines[words[0]]}, column '{name}': '{cells[words[0]]}' is not a plain number. A factor "
            "is all numbers, such as 1234.5, or a few categories that each come up more than once."
        )
    one_hot = np.full((len(cells), len(categories)), np.nan)
    one_hot[known] = np.array(cells)[known, None] == categories
    return one_hot


def _number(cell: str, decimal_comma: bool) -> float | None:
    try:
        number = float((cell.replace(",", ".") if decimal_comma else cell).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return number if np.isfinite(number) else None
