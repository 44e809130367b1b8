"""Putting the stored work on today's items, which may have been renumbered, moved, deleted or added to."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from latentune.data import Dataset
from latentune.messages import LatentuneError, some_of
from latentune.ui.review.one_class import OneClass
from latentune.ui.review.saving.content import Roster
from latentune.ui.review.saving.files import Estimate, Files
from latentune.ui.review.saving.work import BLANK, Entry, Missing, Work


@dataclass(frozen=True)
class Changes:
    """How many items have changed in each way since the last run."""

    moved: int = 0  # under another id
    edited: int = 0  # under the same id, with other cells
    relabelled: int = 0  # in the data itself
    gone: int = 0
    returned: int = 0
    new: int = 0
    drawn: int = 0  # of the new ones, for the check
    #: Labels that new items came with, such as a new folder's name, and that no other item has.
    new_labels: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class Opened:
    work: Work
    roster: Roster
    changes: Changes
    estimates: tuple[Estimate, ...]


def opened(
    files: Files, data: Dataset, offered: Mapping[str, str] | None, seed: int, roster: Roster | None = None
) -> Opened:
    """Within a run, its own `roster` is given, since the files may have changed under it."""
    by_id, notes, before = files.read(data)
    now = roster or Roster.of(data, before)
    listed = list(zip(before.ids, before.stamps, strict=True)) if before else []
    earlier = [Missing(name, stamp, by_id.pop(name, BLANK)) for name, stamp in listed]
    earlier += [*notes.missing, *(Missing(name, None, entry) for name, entry in by_id.items())]
    positions = _positions(earlier, before, now, data)
    if not (before and before.ids == now.ids):
        _check_same_data(files, data, earlier, positions)
    found = {at: each.entry for each, at in zip(earlier, positions, strict=True) if at >= 0}
    missing = tuple(each for each, at in zip(earlier, positions, strict=True) if at < 0 and each.entry != BLANK)
    codebook = notes.codebook.offering(offered) if offered else notes.codebook
    work = Work(len(data), OneClass(), {}, codebook, missing, notes.labels_at_draw, notes.earlier_check)
    work = _with_own_labels(work, found, data)
    if not before:
        return Opened(work, now, Changes(gone=len(missing)), notes.estimates)

    is_new = ~np.isin(np.arange(len(data)), positions)
    new = np.flatnonzero(is_new).tolist()
    stayed = [(name, stamp, at) for (name, stamp), at in zip(listed, positions, strict=False) if at >= 0]
    known = {entry.label for at, entry in work.entries.items() if not is_new[at]} | set(codebook.descriptions)
    with_draw = work.with_new_items_drawn(is_new, seed)
    changes = Changes(
        moved=sum(name != now.ids[at] for name, _, at in stayed),
        edited=sum(stamp != now.stamps[at] for _, stamp, at in stayed),
        relabelled=sum(found[at].label != work[at].label for _, _, at in stayed),
        gone=len(listed) - len(stayed),
        returned=sum(at >= 0 for at in positions[len(listed) : len(listed) + len(notes.missing)]),
        new=len(new),
        drawn=len(with_draw.check) - len(work.check),
        new_labels=tuple(Counter(work[at].label for at in new if work[at].label not in {*known, ""}).items()),
    )
    latest = new or [positions[at] for at in before.new if positions[at] >= 0]
    return Opened(with_draw, now.model_copy(update={"new": latest}), changes, notes.estimates)


def _positions(earlier: list[Missing], before: Roster | None, now: Roster, data: Dataset) -> list[int]:
    """Of each earlier item, or -1. One whose content is not known goes by its id."""
    ids, stamps = [each.id for each in earlier], [each.stamp for each in earlier]
    if before and (ids, stamps) == (now.ids, now.stamps):
        return list(range(len(ids)))
    is_alike = bool(before and before.has_names and (not before.columns or set(before.columns) & set(now.columns)))
    positions = now.matches(ids, stamps, trusts_ids=is_alike)
    taken = {at for each, at in zip(earlier, positions, strict=True) if each.entry.label}
    unknown = [place for place, stamp in enumerate(stamps) if stamp is None and positions[place] < 0]
    for place, at in zip(unknown, data.find([ids[place] for place in unknown]).tolist(), strict=True):
        positions[place] = -1 if at in taken else at
    return positions


def _check_same_data(files: Files, data: Dataset, earlier: list[Missing], positions: list[int]) -> None:
    hers = [each.id for each in earlier if each.entry.label not in ("", each.entry.copied)]
    if hers and max(positions) < 0:
        raise LatentuneError(
            f"{files.labels} has labels for other items, such as {some_of(hers, 3)}, and {data.name} has none of "
            "them. Choose another -o."
        )


def _with_own_labels(work: Work, entries: Mapping[int, Entry], data: Dataset) -> Work:
    """A label that was only copied from the data follows the data, since that may have been corrected."""

    def renamed(label: str) -> str:
        for old in work.target.classes_in(label):
            label = work.target.renamed(label, old, work.codebook.renamed.get(old, old))
        return label

    own = data.label_names.tolist()
    followed = {}
    for at in {*data.labelled.tolist(), *(at for at, entry in entries.items() if entry != BLANK)}:
        entry = entries.get(at, BLANK)
        is_hers = entry.is_blind or (entry.is_chosen and not own[at])
        if entry.label in (entry.copied, renamed(entry.copied)) and not is_hers:
            label = entry.label if own[at] == entry.copied else renamed(own[at])
            entry = entry._replace(label=label, is_skipped=entry.is_skipped and not label)
        followed[at] = entry._replace(copied=own[at])
    return work.with_entries(followed).settled()
