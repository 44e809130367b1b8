"""The files of a model that was saved by transformers or diffusers: finding its weights, and loading them quietly."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from latentune.messages import LatentuneError

#: How each library's files of weights begin.
TRANSFORMERS, DIFFUSERS = "model", "diffusion_pytorch_model"
#: The weights at full precision, or else their smaller copies.
VARIANTS = (None, "fp16", "bf16")


class ModelFiles:
    """In a folder."""

    def __init__(self, folder: Path) -> None:
        self.name, self.folder = str(folder), folder

    def find(self, file: str) -> Path | None:
        return self.folder / file if (self.folder / file).is_file() else None

    def need(self, file: str) -> Path:
        if found := self.find(file):
            return found
        raise self.lacking(f"{file}. Save or download it again")

    def lacking(self, what: str) -> LatentuneError:
        return LatentuneError(f"{self.name} has no {what}.")

    def variant_of(self, stem: str) -> str | None:
        """The first of the `VARIANTS` whose safetensors are there, whole or in shards. All of them are then at hand."""
        for variant in VARIANTS:
            mark = f".{variant}" if variant else ""
            if self.find(f"{stem}{mark}.safetensors"):
                return variant
            if index := self.find(f"{stem}.safetensors.index{mark}.json"):
                for shard in self._shards_in(index):
                    self.need(Path(stem).with_name(shard).as_posix())
                return variant
        raise self.lacking_safetensors(stem)

    def _shards_in(self, index: Path) -> list[str]:
        try:
            shards = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise LatentuneError(f"{index} is damaged. Save or download it again.") from error
        # The libraries would unpickle any other file that is named here.
        if not all(str(shard).endswith(".safetensors") and Path(shard).name == shard for shard in shards):
            raise self.lacking_safetensors(TRANSFORMERS)
        return shards

    def lacking_safetensors(self, stem: str) -> LatentuneError:
        return self.lacking(
            f"{stem}.safetensors, whole or in shards. Pickled weights, such as .bin files, run code when loaded and "
            "are never opened. Give a model with safetensors weights"
        )


@contextmanager
def without_bars(library: ModuleType) -> Iterator[None]:
    """transformers and diffusers draw a bar while they load, however briefly."""
    switch = library.utils.logging
    if not switch.is_progress_bar_enabled():
        yield
        return
    switch.disable_progress_bar()
    try:
        yield
    finally:
        switch.enable_progress_bar()
