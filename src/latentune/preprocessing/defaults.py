"""The pretrained models that are used when the user names none, each held to one revision."""

from typing import NamedTuple

from latentune.messages import LatentuneError
from latentune.preprocessing import pretrained
from latentune.store.hub import HubError
from latentune.store.weights import TRANSFORMERS


class Default(NamedTuple):
    """`files` are those that it needs beside its configuration and its weights."""

    name: str
    revision: str
    megabytes: int
    files: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        """As a user would type it."""
        return f"{self.name}@{self.revision}" if self.revision else self.name

    def __str__(self) -> str:
        return f"{self.name} ({self.megabytes} MB)"

    def fetch(self) -> None:
        """Downloads it, unless it is in the cache."""
        files = pretrained.located(self.place)
        for file in self.files:
            files.need(file)
        files.variant_of(TRANSFORMERS)


def lack_behind(error: LatentuneError) -> str:
    """What a default needs, if that `error` came of fetching it."""
    return "the network, once" if isinstance(error, HubError) else "latentune's 'backbones' extra"


VISION = Default("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", 88, ("preprocessor_config.json",))
ENGLISH = Default(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 91, ("tokenizer.json",)
)
MULTILINGUAL = Default(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    471,
    ("tokenizer.json",),
)
SOUND = Default("openai/whisper-base", "e37978b90ca9030d5170a5c07aadb050351a65bb", 290, ("preprocessor_config.json",))
MEGABYTES = {default.name: default.megabytes for default in (VISION, ENGLISH, MULTILINGUAL, SOUND)}
