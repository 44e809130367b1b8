"""Bringing the notes that an earlier release's `review` kept beside its labels up to the current format."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from latentune.messages import LatentuneError
from latentune.store.cache import stamp_of

KEYS_IN_RELEASE_2 = "1234567890"
COLUMNS_STAMPED_IN_RELEASE_2 = 5


def migrated(notes: dict[str, Any], labels: Mapping[str, str], data: Any) -> dict[str, Any]:
    """`labels` go by id, and `data` is the `Dataset` that they are opened with."""
    if "format" in notes:
        return notes
    _check_order(notes.get("stamps", {}), data)
    check = notes.get("check") or {"guesses": {}}
    return {name: notes[name] for name in ("chosen", "skipped", "copied", "estimates") if name in notes} | {
        "format": 3,
        "codebook": {"classes": _with_keys(notes.get("classes", []))},
        "turns": {name: turn for turn, name in enumerate(check["guesses"])},
        "labels_at_draw": check.get("labels", 0),
        "earlier_check": _in_words(check["guesses"], labels),
    }


def _with_keys(names: list[str]) -> list[dict[str, Any]]:
    """Release 2 gave each class the key of its place in the list, and a class called 7 the key 7."""
    starts = {name[0] for name in names}
    classes = []
    for place, name in enumerate(names):
        by_place = KEYS_IN_RELEASE_2[place : place + 1]
        own = name if name in set(KEYS_IN_RELEASE_2) else "" if name[0].isdigit() or by_place in starts else by_place
        classes.append({"name": name, "key": own, "colour": place})
    return classes


def _in_words(guesses: Mapping[str, str], labels: Mapping[str, str]) -> str:
    """Release 2 scored a drawn item wherever it was labelled, so its answers cannot pass for blind ones."""
    are_right = [labels[name] == guess for name, guess in guesses.items() if labels.get(name)]
    if not are_right:
        return ""
    return (
        f"A check by an earlier version found {sum(are_right)} of {len(are_right)} guesses right. It did not record "
        "which answers were blind, so they now count as ordinary labels."
    )


def _check_order(stamps: Mapping[str, int], data: Any) -> None:
    """Of rows that go by their numbers, release 2 knew the content of only a few. So it cannot follow them."""
    found = {name: at for name, at in zip(stamps, data.find(list(stamps)).tolist(), strict=True) if at >= 0}
    if 3 * sum(stamp_of(_content(data, at)) != stamps[name] for name, at in found.items()) > len(found):
        raise LatentuneError(
            f"An earlier version named the labelled items by their numbers, and {data.name} now has other items there. "
            "Put them back in their order for one run, after which the labels follow them. Or choose another -o."
        )


def _content(data: Any, position: int) -> object:
    if not hasattr(data.items, "columns"):
        return data.read([position], data.items.shape).tobytes()
    columns = islice(data.items.columns.values(), COLUMNS_STAMPED_IN_RELEASE_2)
    return tuple(column.cells[data.rows[[position]]].tolist()[0] for column in columns)
