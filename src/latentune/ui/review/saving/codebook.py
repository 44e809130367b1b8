"""The classes, each with a key and a colour that it keeps, and a description."""

from collections.abc import Collection, Mapping
from itertools import count
from typing import Self

from pydantic import BaseModel

KEYS = tuple("1234567890")


class Class(BaseModel, frozen=True):
    name: str
    key: str = ""
    colour: int = 0  # its place in the palette
    description: str = ""
    is_offered: bool = False  # by --classes


class Codebook(BaseModel, frozen=True):
    classes: tuple[Class, ...] = ()
    #: Those of --classes as they last were, so that a change in that file can be told from one on the page.
    offered: dict[str, str] = {}
    #: Today's name for each earlier one, which the data itself may still use.
    renamed: dict[str, str] = {}

    @property
    def descriptions(self) -> dict[str, str]:
        return {each.name: each.description for each in self.classes}

    def settled(self, in_use: Collection[str]) -> Self:
        """With a class for each name `in_use`, and without those of which nothing at all is left."""
        kept = tuple(each for each in self.classes if each.name in in_use or each.description or each.is_offered)
        return self.model_copy(update={"classes": kept})._with(sorted(in_use))

    def describing(self, name: str, description: str) -> Self:
        return self._with([name])._edited({name: {"description": description}})

    def offering(self, offered: Mapping[str, str]) -> Self:
        """Takes what is new in --classes."""
        news = {self.renamed.get(name, name): text for name, text in offered.items() if self.offered.get(name) != text}
        names = {self.renamed.get(name, name) for name in offered}
        book = self._with(list(news))._edited({name: {"description": text} for name, text in news.items() if text})
        book = book._edited({each.name: {"is_offered": each.name in names} for each in book.classes})
        return book.model_copy(update={"offered": dict(offered)})

    def renaming(self, old: str, new: str) -> Self:
        """If a class is called `new` already, it takes in the other, and keeps its own key."""
        by_name = {each.name: each for each in self.classes}
        book = self._edited({old: {"name": new}})
        if new in by_name:
            pair = (by_name[new], by_name[old])
            description = " ".join(dict.fromkeys(each.description for each in pair if each.description))
            book = self._edited({new: {"description": description, "is_offered": any(c.is_offered for c in pair)}})
        renamed = {name: new if now == old else now for name, now in (self.renamed | {old: new}).items() if name != new}
        classes = tuple(each for each in book.classes if each.name != old)
        return book.model_copy(update={"classes": classes, "renamed": renamed})

    def renames_to(self, later: Self) -> dict[str, str]:
        """What has become of each class that a `later` codebook lacks, if it was renamed, or that was undone."""
        before, after = self.descriptions, later.descriptions
        undone = {now: name for name, now in self.renamed.items() if name in after}
        return {name: now for name, now in (undone | later.renamed).items() if name in before and name not in after}

    def _edited(self, changes: Mapping[str, dict[str, object]]) -> Self:
        classes = tuple(each.model_copy(update=changes.get(each.name)) for each in self.classes)
        return self.model_copy(update={"classes": classes})

    def _with(self, names: list[str]) -> Self:
        """A class called 7 gets the key 7. Any other gets the first free key with which no name starts."""
        known = self.descriptions
        if not (new := [name for name in names if name not in known]):
            return self
        taken, colours = {each.key for each in self.classes}, {each.colour for each in self.classes}
        starts = {name[0] for name in (*known, *new)}
        free_keys = (key for key in KEYS if key not in taken | starts)
        free_colours = (colour for colour in count() if colour not in colours)

        def key_for(name: str) -> str:
            if name in KEYS:
                return "" if name in taken else name
            return "" if name.isdecimal() else next(free_keys, "")

        added = tuple(Class(name=name, key=key_for(name), colour=next(free_colours)) for name in new)
        renamed = {name: now for name, now in self.renamed.items() if name not in new}
        return self.model_copy(update={"classes": self.classes + added, "renamed": renamed})
