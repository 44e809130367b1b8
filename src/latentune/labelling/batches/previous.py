"""What carries over from a labeller that is given as the model, and the data that it cannot go on with."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from latentune.data import Dataset
from latentune.data.tables.table import find_name
from latentune.features import IMAGE_AND_TEXT, PRETRAINED, USED_COLUMNS, Featuriser, reading_items
from latentune.labelling.model_with_head import predictor_of
from latentune.labelling.predictor import Predictor
from latentune.labelling.targets import name_of, with_target
from latentune.messages import LatentuneError, counted, notice
from latentune.options import NONE, refuse_unused
from latentune.preprocessing.backbones import BackbonePreprocessing
from latentune.preprocessing.phrases import Matching
from latentune.vae.config import SeenLabels
from latentune.vae.model import Model
from latentune.vae.seen_labels import recognised

AFRESH = "To use only its network, and none of its labels, add --network-only."


def previous_in(model: Model | None, network_only: bool) -> Predictor | None:
    """The model's predictor, if that is a labeller's and is to be built on."""
    predictor = predictor_of(model) if model else None
    if not (predictor and predictor.record):
        refuse_unused("no labeller is given as the model", network_only=network_only)
        return None
    return None if network_only else predictor


def carried_over(
    previous: Predictor, target: str | None, classes: Mapping[str, str] | None
) -> tuple[Any, dict[str, str] | None]:
    """The name of its target, and its classes' descriptions with any further `classes`."""
    assert previous.record
    own, settings = name_of(previous.target), previous.record.settings
    if target not in (None, own):
        raise LatentuneError(f"The given labeller has --target {own}, not {target}. Leave --target out. {AFRESH}")
    described = {**settings.get("classes", {}), **(classes or {})}
    return own, described or None


def with_target_of(
    previous: Predictor | None, data: Dataset, target: str | None, classes: Mapping[str, str] | None
) -> tuple[Dataset, str]:
    """As `with_target`, with what carries over from any `previous` labeller."""
    if not previous:
        return with_target(data, target, classes)
    later = previous.target.as_later(data) if previous.earlier else data
    return with_target(later, *carried_over(previous, target, classes))


def classes_of(previous: Predictor | None) -> dict[str, str]:
    """Its classes, each with its description or empty text."""
    if not previous:
        return {}
    described = carried_over(previous, None, None)[1] or {}
    spelt = previous.target.spelt(np.array(list(described), object))
    return dict.fromkeys(previous.target.classes, "") | dict(zip(spelt, described.values(), strict=True))


def head_of(previous: Predictor) -> str | None:
    return previous.record.settings.get("head") if previous.record else None


def matching_among(settled: Mapping[str, Featuriser], matching: Matching | None) -> Matching | None:
    """Names are compared with images by a featuriser of their own, which the earlier items must have had."""
    if not isinstance(matching, BackbonePreprocessing) or IMAGE_AND_TEXT in settled:
        return matching
    notice("The earlier images were not compared with any names, so only the examples count here too.")
    return None


def check_goes_on(model: Model, previous: Predictor, data: Dataset, backbone: str | None) -> None:
    """No label is dropped in silence, and the earlier items' features cannot be made anew."""
    if not previous.earlier:
        return _check_own_data(model, previous, data)
    readers = reading_items(previous.earlier.featurisers)
    if backbone == NONE and {PRETRAINED, IMAGE_AND_TEXT} & set(readers):
        raise LatentuneError(f"The given labeller needs a pretrained model. Leave out --backbone none. {AFRESH}")
    known: Any = readers[USED_COLUMNS].preprocessing if USED_COLUMNS in readers else None
    for name in data.sheet.used_names if data.sheet else ():
        if not (known and find_name(name, [*known.columns, *known.left_out])):
            raise LatentuneError(
                f"--use-column: the labeller did not keep '{name}' for its earlier items. Leave it out, or label all "
                f"the batches as one sheet. {AFRESH}"
            )


def _check_own_data(model: Model, previous: Predictor, data: Dataset) -> None:
    """A labeller with no examples can only be fitted again to data that has its labels, or at least most of them."""
    assert previous.record
    seen, examples = previous.record.seen_labels, previous.record.summary["examples"]
    known = data.with_checks_as_labels()
    found = _count_among(known.subset(known.labelled), model, seen)
    if examples and 2 * found <= len(seen.items) and not (found == len(seen.items) == 0 and known.classes):
        why = "is from release 2, and kept too little" if previous.holds_examples else "kept no examples"
        raise LatentuneError(
            f"The given labeller {why}, and {data.name} lacks the labels that it learned from, so nothing can be "
            "added to it. Label the earlier data again, with --save-model FOLDER --keep-examples, and give that "
            f"folder as -m. To label by the labeller as it is, use `classify`. {AFRESH}"
        )
    if found < len(seen.items) or (examples and not seen.items):
        notice(
            f"The given labeller learned from {counted(examples, 'label')}, and cannot add them to those of "
            f"{data.name}. Only those count."
        )


def _count_among(examples: Dataset, model: Model, seen: SeenLabels) -> int:
    """The hash of the whole set is of ids and classes, which another batch may share. So some content must match."""
    if not (len(examples) and recognised(model, seen.model_copy(update={"sets": ()}), examples).any()):
        return 0
    return int(recognised(model, seen, examples).sum())
