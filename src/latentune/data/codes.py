"""Labels that hold any number of codes: joined in one cell, as `price;delivery` is, or as a list."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from latentune.data.dataset import Dataset
from latentune.data.labels import MOST_CLASSES, are_intervals, check_flat, listed_in
from latentune.data.tables.cells import category_key, in_plain_characters, looks_numeric, visible
from latentune.messages import LatentuneError

#: The label of an item to which no code applies.
NO_CODE = "none"
#: Names seldom hold the first kind. They often hold the second, and `#` is one annotation tool's.
_STRONG, _WEAK = r"[;|\uff1b]", r"[,\uff0c\u3001]|(?<=\w)#(?=\w)"
_SEPARATOR = re.compile(f"({_STRONG}|{_WEAK})")
_BRACKETED = re.compile(r"\[([^\[\]]*)\]|\{([^{}]*)\}")


class Joining(NamedTuple):
    """An `example` of the labels that may join codes, and whether they plainly do."""

    example: str
    is_plain: bool


def code_key(name: str) -> str:
    """Equal for two spellings of one code. In a codebook 1.1 and 1.10 are two."""
    parts = (in_plain_characters(part).replace("_", " ").strip() for part in _SEPARATOR.split(name))
    return "".join(part if re.fullmatch(r"\d+\.\d*[1-9]\d*", part) else category_key(part) for part in parts)


def joined(codes: Iterable[str]) -> str:
    return ";".join(sorted(codes)) or NO_CODE


def means_no_code(label: str) -> bool:
    return not sets_in([label])[0]


def sets_in(labels: Sequence[str], known: Collection[str] = ()) -> list[frozenset[str]]:
    """The codes of each label. A `known` one is never split or respelt. Any other is spelt as most labels have it."""
    uses = Counter(labels)
    whole = {code_key(name) for name in (*known, *_never_split(uses, known))}
    longest = max((len(_SEPARATOR.split(key)) for key in whole), default=1)
    split = {label: _split(label, whole, longest) for label in uses}
    spellings = Counter(name for label in labels for name in split[label])
    usual = {code_key(name): name for name in (*sorted(spellings, key=lambda name: (spellings[name], name)), *known)}
    spelt = {name: usual[key] for name in spellings if (key := code_key(name)) not in ("", NO_CODE)}
    sets = {label: frozenset(spelt[name] for name in names if name in spelt) for label, names in split.items()}
    return [sets[label] for label in labels]


def _never_split(labels: Collection[str], known: Collection[str]) -> list[str]:
    """Where other labels are joined by `;`, a comma is part of a name, unless it too stands between known codes."""
    items = [item for label in labels for item in listed_in(label) or ()]
    texts = [label for label in labels if listed_in(label) is None]
    if not (items or any(re.search(_STRONG, label) for label in texts)):
        return []
    pieces = [piece for label in texts for piece in re.split(_STRONG, _unbracketed(label))]
    codes = set(map(code_key, (*known, *items, *pieces)))
    return [*items, *(piece for piece in pieces if len(parts := _parts(piece)) > 1 and not codes.issuperset(parts))]


def _unbracketed(label: str) -> str:
    found = _BRACKETED.fullmatch(label)
    return re.sub("['\"]", "", found[1] or found[2] or "") if found else label


def _parts(label: str) -> list[str]:
    """As keys."""
    return [key for part in _SEPARATOR.split(_unbracketed(label))[::2] if (key := code_key(part))]


def _split(label: str, whole: Collection[str], longest: int) -> list[str]:
    """At each separator, but not within names whose keys are `whole`. Those have up to `longest` tokens."""
    if (items := listed_in(label)) is not None:
        return list(map(visible, items))
    tokens, names = _SEPARATOR.split(_unbracketed(label)), []
    while tokens:
        ends = range(min(len(tokens), longest), 1, -2)
        end = next((end for end in ends if code_key("".join(tokens[:end])) in whole), 1)
        names.append("".join(tokens[:end]).strip())
        tokens = tokens[end + 1 :]
    return names


def joining_in(labels: Collection[str], known: Collection[str] = ()) -> Joining | None:
    """Whether these distinct `labels` hold several codes. A `known` name is one, whatever it holds.

    A code shows by turning up in other company. A hierarchy, or a name such as "Yes, often", keeps its order.
    """
    if are_intervals(labels) or not any(_SEPARATOR.search(each) or each[:1] == "[" for each in labels):
        return None
    if lists := [label for label in labels if len(listed_in(label) or ()) > 1]:
        return Joining(lists[0], True)
    listed = set(map(code_key, known))
    parts = {label: _parts(label) for label in labels if not looks_numeric(label) and code_key(label) not in listed}
    several = {label: own for label, own in parts.items() if len(own) > 1}
    if not several:
        return None
    alone = listed | {code_key(label) for label in labels if label not in several}
    firsts = alone | {own[0] for own in several.values()}
    moved = firsts & {part for own in several.values() for part in own[1:]}
    doubtful = None
    for label, own in several.items():
        is_strong, has_moved = bool(re.search(_STRONG, label)), not moved.isdisjoint(own[1:])
        if alone.issuperset(own) or (has_moved and len(moved) > 1) or (is_strong and (has_moved or own[0] in alone)):
            return Joining(label, True)
        if is_strong or has_moved:
            doubtful = doubtful or Joining(label, False)
    return doubtful


def refuse_codes(data: Dataset, use: str) -> None:
    """For a `use` of labels that takes one class an item."""
    if (joining := joining_in(data.classes, data.codes)) and joining.is_plain:
        raise LatentuneError(
            f"{data.name}: labels such as {joining.example[:80]!r} hold several codes, and {use} needs one class an "
            "item. `label` learns several. Or keep one for each, or give the combination a name, such as 'a+b'."
        )


def check_codes(data: Dataset, codes: Sequence[str]) -> None:
    """Refuses labels that cannot be learned as these `codes`."""
    check_flat(data)
    if len(codes) > MOST_CLASSES:
        raise LatentuneError(
            f"{data.name} has {len(codes):,} different codes, such as {codes[0][:40]!r}, and the limit is "
            f"{MOST_CLASSES:,}. If they are ids or texts, name the column of codes with --label-column."
        )
    lists = [listed_in(label) or [] for label in data.classes]
    if set(codes) <= {"0", "1"} and any(len(own) > len(set(own)) for own in lists):
        raise LatentuneError(
            f"{data.name}: labels such as {data.classes[0][:40]!r} mark codes by their places, and name none. List "
            "each item's codes by name, or give each code a tick column."
        )
