"""Recognising the labels that a model was trained on, so that none of them is used to estimate its accuracy.

No id and no label is hashed on its own, since short ones can be guessed. An item's hash is of its content, and is so
short that up to one other item in a hundred has it too.
"""

import math

import numpy as np
from scipy.special import bdtrc

from latentune.data import Dataset
from latentune.store.cache import stamp_of
from latentune.vae.config import SeenLabels
from latentune.vae.model import Model

FALSE_MATCHES = 0.01
#: Matches are put down to chance if it would give as many this often.
BY_CHANCE = 0.001
#: In hexadecimal digits, of the one hash of a whole set of labels.
SET_HASH_LENGTH = 4


def with_labels_of(model: Model, data: Dataset) -> SeenLabels:
    """What the model has seen once it is fine-tuned on the labelled items of `data`."""
    seen = model.config.seen_labels
    new = labels_of(model, data.subset(data.labelled))
    return seen.model_copy(update={"items": tuple(sorted({*seen.items, *new.items})), "sets": seen.sets + new.sets})


def labels_of(model: Model, examples: Dataset) -> SeenLabels:
    return labels_with(content_hashes(model, examples), examples)


def labels_with(hashes: list[str], examples: Dataset, with_ids: bool = False) -> SeenLabels:
    """`with_ids` suits data in which many items are alike in every value, so that their `hashes` alone name none."""
    if not len(examples):
        return SeenLabels()
    length = math.ceil(math.log(len(examples) / FALSE_MATCHES, 16))
    items = {each[:length] for each in _named(hashes, examples, with_ids)}
    return SeenLabels(items=tuple(sorted(items)), sets=(_set_hash(examples),), with_ids=with_ids)


def were_seen(model: Model, examples: Dataset) -> np.ndarray:
    """Which of the labelled `examples` the model, or an adapter's base, may have been fine-tuned on: (n,)."""
    if cannot_tell(model, examples):
        return np.ones(len(examples), bool)
    return np.any([_matches(each, each.config.seen_labels, examples) for each in lineage(model)], 0)


def cannot_tell(model: Model, examples: Dataset) -> bool:
    """Whether it was fine-tuned on labels that may be these, and kept no record of which."""
    records = (each.config.seen_labels for each in lineage(model))
    return any(seen.any_label or set(seen.classes) & set(examples.classes) for seen in records)


def lineage(model: Model) -> list[Model]:
    return [model, *(lineage(model.base.model) if model.base else ())]


def recognised(model: Model, seen: SeenLabels, examples: Dataset) -> np.ndarray:
    """Which of the labelled `examples` (n,) are among those `seen`. None is, if false matches would explain them."""
    matches = _matches(model, seen, examples)
    false_rate = min(sum(16.0 ** -len(each) for each in seen.items), 1)
    return matches & (matches.all() or bdtrc(matches.sum() - 1, len(matches), false_rate) < BY_CHANCE)


def _matches(model: Model, seen: SeenLabels, examples: Dataset) -> np.ndarray:
    matches = np.full(len(examples), _set_hash(examples) in seen.sets)
    if seen.items:
        matches |= _are_among(_named(content_hashes(model, examples), examples, seen.with_ids), seen.items)
    if seen.by_id:
        matches |= _are_among(list(map(_hash, examples.ids.tolist(), examples.label_names.tolist())), seen.items)
    return matches


def _are_among(hashes: list[str], beginnings: tuple[str, ...]) -> np.ndarray:
    known = set(beginnings)
    lengths = set(map(len, known))
    return np.array([any(each[:length] in known for length in lengths) for each in hashes])


def content_hashes(model: Model, examples: Dataset) -> list[str]:
    """At half precision, so that the last digits of a number do not matter."""
    if not len(examples):
        return []
    chunks = (inputs.cpu() + 0.0 for inputs in model.stream(examples, "Checking"))  # adding 0 turns -0 into 0
    return [_hash(item.half().numpy().tobytes()) for chunk in chunks for item in chunk]


def _named(hashes: list[str], examples: Dataset, with_ids: bool) -> list[str]:
    return list(map(_hash, hashes, examples.ids.tolist())) if with_ids else hashes


def _set_hash(examples: Dataset) -> str:
    """It recognises the same labels in a file that was saved again with other rounding."""
    sizes = np.bincount(examples.labels).tolist()
    return _hash(sorted(examples.ids.tolist()), examples.classes, sizes)[:SET_HASH_LENGTH]


def _hash(*facts: object) -> str:
    return f"{stamp_of(*facts) % 2**64:016x}"
