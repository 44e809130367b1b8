"""The files of a review: her labels as `id,label`, notes for all else, and tables that other commands can read."""

import csv
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from latentune.data import Dataset
from latentune.data.tables.cells import trimmed, visible
from latentune.files import atomically
from latentune.io.readers.checks import notes_path
from latentune.io.writers.tables import escaped
from latentune.messages import LatentuneError
from latentune.options import TargetName
from latentune.store.migrations.reviews import migrated
from latentune.ui.review.saving.codebook import Codebook
from latentune.ui.review.saving.content import Roster
from latentune.ui.review.saving.work import BLANK, Entry, Missing, Work

#: Texts by path, in the order to write them. None removes a file.
Contents = Mapping[Path, str | None]


class Estimate(BaseModel, frozen=True):
    """The `accuracy` is in the target's own measure, such as an F1 or an RMSE."""

    labels: int
    accuracy: float
    interval: tuple[float, float]


class Notes(BaseModel, frozen=True):
    """What `id,label` has no room for, by id. `label --labels` reads `chosen`, `withdrawn` and `kept_whole`."""

    format: Literal[3] = 3
    target: TargetName = "class"
    chosen: list[str] = []
    withdrawn: list[str] = []
    kept_whole: tuple[str, ...] = ()  # codes such as "Yes, often"
    skipped: list[str] = []
    blind: list[str] = []
    flagged: list[str] = []
    settled: list[str] = []
    copied: dict[str, str] = {}
    turns: dict[str, int] = {}
    notes: dict[str, str] = {}
    codebook: Codebook = Codebook()
    missing: tuple[Missing, ...] = ()
    labels_at_draw: int = 0
    earlier_check: str = ""
    estimates: tuple[Estimate, ...] = ()

    def entries(self, labels: Mapping[str, str]) -> dict[str, Entry]:
        """By id. An item that the `labels` do not list has the data's own."""
        chosen, skipped, blind, flagged = map(set, (self.chosen, self.skipped, self.blind, self.flagged))
        settled = set(self.settled)

        def entry(name: str) -> Entry:
            copied = self.copied.get(name, "")
            label = labels.get(name, copied)
            return Entry(
                label=label,
                copied=copied,
                is_chosen=bool(label) and name in chosen,
                is_skipped=not label and name in skipped,
                turn=self.turns.get(name),
                is_blind=bool(label) and name in blind,
                is_flagged=name in flagged,
                note=self.notes.get(name, ""),
                is_settled=bool(label) and name in settled,
            )

        names = dict.fromkeys([*labels, *self.copied, *self.skipped, *self.turns, *self.flagged, *self.notes])
        return {name: found for name in names if (found := entry(name)) != BLANK or name in labels}


class Files:
    """Those that go with the `labels`."""

    def __init__(self, labels: Path) -> None:
        self.labels = labels
        self.notes = notes_path(labels)
        self.roster = labels.with_name(f"{labels.name}.review-items.json")
        self.check, self.classes, self.missing = (
            labels.with_name(f"{labels.stem}.review-{name}.csv") for name in ("check", "classes", "missing")
        )
        self._journal = labels.with_name(f"{labels.name}.review-unfinished.json")
        self._written: dict[Path, str | None] = {}
        self._stamp: tuple[int, int] | None = None

    @property
    def were_edited(self) -> bool:
        """Whether another program has written to the labels since this one did."""
        return self._stamp_on_disk() not in (self._stamp, None)

    def read(self, data: Dataset) -> tuple[dict[str, Entry], Notes, Roster | None]:
        """What a kill left half written is finished first."""
        self._written.clear()
        if self._journal.exists():
            self.write({self.labels.with_name(name): text for name, text in self._json(self._journal).items()})
            self._journal.unlink()
        labels = self._read_labels()
        stored = self._json(self.notes) if self.notes.exists() else {}
        try:
            notes = Notes.model_validate(migrated(stored, labels, data))
            roster = Roster.model_validate(self._json(self.roster)) if self.roster.exists() else None
        except LatentuneError:
            raise
        except (ValueError, TypeError, LookupError):
            raise self._damaged(f"{self.notes} or {self.roster}") from None
        return notes.entries(labels), notes, roster

    def contents(self, work: Work, ids: Sequence[str], estimates: Iterable[Estimate]) -> dict[Path, str | None]:
        """The labels come last, since notes on a label that never arrives do no harm."""
        entries = {ids[at]: entry for at, entry in sorted(work.entries.items())}
        notes = Notes(
            target=work.target.name,
            settled=[name for name, entry in entries.items() if entry.is_settled],
            chosen=[name for name, entry in entries.items() if entry.is_chosen],
            withdrawn=[name for name, entry in entries.items() if entry.copied and not entry.label],
            kept_whole=work.target.kept_whole(work.in_use),
            skipped=[name for name, entry in entries.items() if entry.is_skipped],
            blind=[name for name, entry in entries.items() if entry.is_blind],
            flagged=[name for name, entry in entries.items() if entry.is_flagged],
            copied={name: entry.copied for name, entry in entries.items() if entry.copied},
            turns={name: entry.turn for name, entry in entries.items() if entry.turn is not None},
            notes={name: entry.note for name, entry in entries.items() if entry.note},
            codebook=work.codebook,
            missing=work.missing,
            labels_at_draw=work.labels_at_draw,
            earlier_check=work.earlier_check,
            estimates=tuple(estimates),
        )
        check = [(ids[at], label) for at, label in work.answers.items()]
        is_described = any(each.description or each.is_offered for each in work.codebook.classes)
        missing = [(name, entry.label, entry.note) for name, _, entry in work.missing if entry.label or entry.note]
        # An empty label is listed only where it overrules one of the data's own.
        labels = [(name, entry.label) for name, entry in entries.items() if entry.label or entry.copied]
        return {
            self.notes: notes.model_dump_json(),
            self.check: _table(("id", "label"), check) if check else None,
            self.classes: _table(("label", "description"), work.codebook.descriptions.items())
            if is_described
            else None,
            self.missing: _table(("id", "label", "note"), missing) if missing else None,
            self.labels: _table(("id", "label"), labels),
        }

    def write(self, contents: Contents) -> None:
        """Those that have changed."""
        changed = {path: text for path, text in contents.items() if self._is_stale(path, text)}
        for path in changed:
            _check_closed(path)
        for path, text in changed.items():
            _replace(path, text)
            self._written[path] = text
        _flush_folder(self.labels.resolve().parent)
        self._stamp = self._stamp_on_disk()

    def write_together(self, contents: Contents) -> None:
        """For when ids change their meaning. After a kill, `read` finds either all the old files or all the new."""
        _check_closed(self.labels)
        _replace(self._journal, json.dumps({path.name: text for path, text in contents.items()}))
        try:
            self.write({self.labels: contents[self.labels]})
        except LatentuneError:  # nothing has changed yet, and she may go on editing the old labels
            self._journal.unlink()
            raise
        self.write(contents)
        self._journal.unlink()

    def _is_stale(self, path: Path, text: str | None) -> bool:
        return path.exists() if text is None else self._written.get(path) != text or not path.exists()

    def _stamp_on_disk(self) -> tuple[int, int] | None:
        return (self.labels.stat().st_mtime_ns, self.labels.stat().st_size) if self.labels.exists() else None

    def _json(self, path: Path) -> dict:
        with suppress(ValueError):
            if isinstance(found := json.loads(path.read_bytes()), dict):
                return found
        raise self._damaged(str(path))

    def _damaged(self, what: str) -> LatentuneError:
        return LatentuneError(f"{what} is damaged. Delete it: the labels themselves are in {self.labels}.")

    def _read_labels(self) -> dict[str, str]:
        """To the letter. The reader of sheets makes guesses, and would take a last label of "average" for a footer."""
        path = self.labels
        if not path.exists():
            return {}
        refusal = (
            f"{path} is more than a plain CSV of id and label, and would be replaced. Give it as --labels, not as -o."
        )
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                rows = [[trimmed(cell) for cell in row] for row in csv.reader(file, strict=True) if any(row)]
        except (UnicodeDecodeError, csv.Error):
            raise LatentuneError(refusal) from None
        except OSError as error:
            raise LatentuneError(f"Could not read {path}: {error.strerror}.") from error
        if rows[:1] not in ([], [["id", "label"]]) or any(len(row) != 2 for row in rows):
            raise LatentuneError(refusal)
        labels: dict[str, str] = {}
        for name, label in rows[1:]:
            if labels.setdefault(name, visible(label)) != visible(label):
                raise LatentuneError(f"{path} labels '{name}' both '{labels[name]}' and '{label}'. Keep one.")
        return labels


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *(map(escaped, row) for row in rows)])
    return text.getvalue()


def _check_closed(path: Path) -> None:
    """LibreOffice does not lock a file, but would save its own old copy over the new one."""
    if (lock := path.with_name(f".~lock.{path.name}#")).exists():
        raise LatentuneError(
            f"{path} is open in LibreOffice. Close it there or, if it is not open, delete {lock.name}."
        )


def _replace(path: Path, text: str | None) -> None:
    if text is None:
        with suppress(OSError):  # nothing is lost while it stays
            path.unlink()
        return
    try:
        with atomically(path) as staged:
            staged.write_bytes(text.encode(errors="replace"))
    except LatentuneError as error:
        if isinstance(error.__cause__, PermissionError):
            raise LatentuneError(f"{error} If it is open in another program, such as Excel, close it.") from error
        raise


def _flush_folder(folder: Path) -> None:
    """So that a file's replacement outlasts a power cut too. Not every system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
