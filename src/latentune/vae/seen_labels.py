"""Recognising the labels that a model was fine-tuned on, so that none of them is used to estimate its accuracy.

No id and no label is hashed on its own, since short ones can be guessed. An item's hash is of its content, and is so
short that up to one other item in a hundred has it too.
"""

import math

import numpy as np

from latentune.data import Dataset
from latentune.store.cache import stamp_of
from latentune.vae.config import SeenLabels
from latentune.vae.model import Model

FALSE_MATCHES = 0.01
#: In hexadecimal digits, of the one hash of a whole set of labels.
SET_HASH_LENGTH = 4


def with_labels_of(model: Model, data: Dataset) -> SeenLabels:
    """What the model has seen once it is fine-tuned on the labelled items of `data`."""
    seen = model.config.seen_labels
    examples = data.subset(data.labelled)
    length = math.ceil(math.log(len(examples) / FALSE_MATCHES, 16))
    items = {*seen.items, *(each[:length] for each in _content_hashes(model, examples))}
    return seen.model_copy(update={"items": tuple(sorted(items)), "sets": (*seen.sets, _set_hash(examples))})


def were_seen(model: Model, examples: Dataset) -> np.ndarray:
    """Which of the labelled `examples` the model, or an adapter's base, may have been fine-tuned on: (n,)."""
    seen = model.config.seen_labels
    if seen.any_label or set(seen.classes) & set(examples.classes) or _set_hash(examples) in seen.sets:
        return np.ones(len(examples), bool)
    is_seen = were_seen(model.base.model, examples) if model.base else np.zeros(len(examples), bool)
    if seen.items:
        is_seen |= _are_among(_content_hashes(model, examples), seen.items)
    if seen.by_id:
        is_seen |= _are_among(list(map(_hash, examples.ids.tolist(), examples.label_names.tolist())), seen.items)
    return is_seen


def _are_among(hashes: list[str], beginnings: tuple[str, ...]) -> np.ndarray:
    known = set(beginnings)
    lengths = set(map(len, known))
    return np.array([any(each[:length] in known for length in lengths) for each in hashes])


def _content_hashes(model: Model, examples: Dataset) -> list[str]:
    """At half precision, so that the last digits of a number do not matter."""
    chunks = (inputs.cpu() + 0.0 for inputs in model.stream(examples, "Checking"))  # adding 0 turns -0 into 0
    return [_hash(item.half().numpy().tobytes()) for chunk in chunks for item in chunk]


def _set_hash(examples: Dataset) -> str:
    """It recognises the same labels in a file that was saved again with other rounding."""
    sizes = np.bincount(examples.labels).tolist()
    return _hash(sorted(examples.ids.tolist()), examples.classes, sizes)[:SET_HASH_LENGTH]


def _hash(*facts: object) -> str:
    return f"{stamp_of(*facts) % 2**64:016x}"
