"""The results of runs that read no labels, so that more labels need not wait for the same training again."""

import hashlib
import os
from contextlib import suppress

import safetensors.torch
from safetensors import SafetensorError

from latentune.data.dataset import Dataset
from latentune.files import atomically, cache_folder
from latentune.store.cache import check_room, forget_unused
from latentune.vae.config import Step
from latentune.vae.model import Model
from latentune.version import __version__

#: Part of each key. Raise it when the same settings come to train another model.
TRAINING_VERSION = 2
DIGEST_BYTES = 32


class CachedRun:
    """One file: a digest of the rest, a line with the history's step, and the weights. Any failure costs only time."""

    def __init__(self, *key: object) -> None:
        name = hashlib.sha256(repr((*key, __version__, TRAINING_VERSION)).encode()).hexdigest()[:32]
        self._path = cache_folder() / "models" / name / "run"

    def restore(self, model: Model, data: Dataset) -> Step | None:
        """Into a `model` that is about to be trained on `data`. None if there is nothing whole to restore."""
        try:
            stored = self._path.read_bytes()
            digest, content = stored[:DIGEST_BYTES], stored[DIGEST_BYTES:]
            if digest != self._digest(content):
                return None
            line, _, weights = content.partition(b"\n")
            step = Step.model_validate_json(line)
            model.load_state_dict(safetensors.torch.load(weights))
        except (OSError, ValueError, SafetensorError):
            return None
        with suppress(OSError):
            os.utime(self._path.parent)
        return model.eval().record(step.verb, data, settings=step.settings, results=step.results, curves=step.curves)

    def store(self, model: Model, step: Step) -> None:
        own = model.state_dict()
        weights = safetensors.torch.save({name: tensor for name, tensor in model.tensors().items() if name in own})
        content = step.model_dump_json().encode() + b"\n" + weights
        with suppress(OSError, ValueError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            forget_unused(self._path.parent.parent)
            check_room(self._path.parent, len(content))
            with atomically(self._path) as staged:
                staged.write_bytes(self._digest(content) + content)

    def _digest(self, content: bytes) -> bytes:
        """With the key, so that another run's file is not taken for this one's."""
        return hashlib.sha256(self._path.parent.name.encode() + content).digest()
