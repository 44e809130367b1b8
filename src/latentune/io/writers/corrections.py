"""Finding the labels that the user has typed over ours in an earlier output, so that a new run does not drop them.

Nothing else in a sheet tells a corrected guess from an untouched one, so each row carries check digits of its label.
They follow the four decimals of its novelty, where they outlast sorting, and saving in any format.
"""

import zlib

import numpy as np
import pandas as pd

from latentune.data.tables.cells import OUR_PREFIX, as_text, number, spelling_key, trimmed
from latentune.io.writers.layout import Labels
from latentune.messages import LatentuneError, counted

DECIMALS = 7
ROWS_NAMED = 20


def with_check_digits(novelty: pd.Series, labels: pd.Series) -> np.ndarray:
    """`novelty` (N,), which has four decimals, with three more that depend on the `labels` (N,)."""
    known = np.rint(novelty.abs().to_numpy() * 10**4)
    return np.copysign((1000 * known + _check_digits(known, labels)) / 10**DECIMALS, novelty.to_numpy())


def _check_digits(known: np.ndarray, labels: pd.Series) -> np.ndarray:
    """(N,) numbers below 1000. None ends in 0, which shows a cell that has since been rounded."""
    codes, distinct = pd.factorize(labels, use_na_sentinel=False)
    keys = (spelling_key(as_text(label)).encode(errors="replace") for label in distinct)
    hashes = np.array(list(map(zlib.crc32, keys)), np.int64)
    mixed = hashes[codes] % (1_000_003 + np.nan_to_num(known)) % 900
    return 10 * (mixed // 9) + mixed % 9 + 1


def check_no_corrections(earlier: pd.DataFrame, labels: Labels, place: str) -> None:
    """`earlier` has the items' cells, under the numbers of their rows."""
    is_lost = _is_typed(earlier) & ~_agrees(_texts(earlier, "label"), labels.given)
    is_lost &= ~_agrees(_texts(earlier, "label"), labels.own)
    if not is_lost.any():
        return
    rows = ", ".join(map(str, earlier.index[is_lost][:ROWS_NAMED])) + (", ..." if is_lost.sum() > ROWS_NAMED else "")
    raise LatentuneError(
        f"{place}: '{OUR_PREFIX}label' was changed in {counted(int(is_lost.sum()), 'row')} ({rows}). That column is "
        f"never read, so the corrections would be lost. Type them into {labels.place}. To drop them, "
        f"delete the column '{OUR_PREFIX}label'."
    )


def _is_typed(earlier: pd.DataFrame) -> np.ndarray:
    """(N,) whether the label is not the one that we wrote."""
    label, status, runner_up = (_texts(earlier, name) for name in ("label", "status", "runner_up"))
    novelty = np.array([number(text.replace(",", "."), ".") for text in _texts(earlier, "novelty")], float)
    known, digits = np.divmod(np.rint(abs(np.where(np.isfinite(novelty), novelty, 0)) * 10**DECIMALS), 1000)
    has_digits = digits % 10 > 0
    # A number may have been saved with a decimal comma.
    is_intact = (digits == _check_digits(known, label)) | (digits == _check_digits(known, label.str.replace(",", ".")))
    # A class or a code whose every row fails was renamed throughout, or is now read in another encoding.
    names, others, intact = (each.str.split(";").explode() for each in (label, runner_up, label[is_intact]))
    is_new = names.isin(others) & ~names.isin(intact)
    is_renamed = (is_new & names.duplicated(keep=False)).groupby(level=0).any()
    # With no digits to go by, a label that we cannot have written still shows.
    given = label[status.isin(["given", "suspect"])]
    is_strange = ~label.isin([*runner_up, *_texts(earlier, "predicted"), *given, *label[is_intact]]) & (len(given) > 0)
    is_typed = np.where(has_digits, ~is_renamed, is_strange) | (label == runner_up)
    return (is_typed & ~is_intact & (label != "")).to_numpy()


def _texts(earlier: pd.DataFrame, name: str) -> pd.Series:
    cells = earlier.get(OUR_PREFIX + name, [""] * len(earlier))
    return pd.Series([trimmed(as_text(cell)) for cell in cells], dtype=object)


def _agrees(ours: pd.Series, hers: np.ndarray) -> np.ndarray:
    keys = {text: spelling_key(text) for text in {*ours, *hers}}
    return np.array([keys[one] == keys[other] for one, other in zip(ours, hers, strict=True)])
