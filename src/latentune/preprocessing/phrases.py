"""Phrases in the same space as the items: by a text column's own encoder, or for images by SigLIP's text tower."""

from __future__ import annotations

import json
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from latentune.data import Dataset, SoundFiles, TableItems
from latentune.deferred import torch
from latentune.messages import LatentuneError, in_chunks, notice, some_of
from latentune.options import AUTO, NONE
from latentune.preprocessing import defaults, fit_preprocessing, pretrained
from latentune.preprocessing.backbones import BackbonePreprocessing
from latentune.preprocessing.columns.text import Text, embeddings
from latentune.preprocessing.languages import in_other_languages
from latentune.preprocessing.sentences import TEXTS_AT_ONCE, tokenizer_of
from latentune.preprocessing.tables import TablePreprocessing
from latentune.store.cache import FeatureCache
from latentune.store.hub import HubError
from latentune.store.weights import ModelFiles

#: The kinds of model whose towers end in one space, with no projection after them.
SIGLIP = ("siglip", "siglip2")
#: SigLIP was trained on captions, in lower case, and knows a bare name less well.
PROMPT = "this is a photo of {}."
ROWS_AT_ONCE = 1024

Matching = TablePreprocessing | BackbonePreprocessing


class Unmatched(LatentuneError):
    """These items cannot be compared with a phrase."""


def matching_for(data: Dataset, own: Any = None, backbone: str | None = None) -> Matching:
    """The preprocessing that puts the items where phrases can be put too. It is a model's `own`, if that will do."""
    shape = data.items.shape
    if isinstance(data.items, TableItems):
        table = own or fit_preprocessing(data, None, NONE if backbone == NONE else None)
        if isinstance(table, TablePreprocessing) and texts_in(table):
            return table
        raise Unmatched(f"no column of {data.name} is read as text. If one holds text, name it with --text-column")
    if isinstance(data.items, SoundFiles) or len(shape) != 3 or shape[2] not in (1, 3):
        raise Unmatched(f"{data.name} holds neither texts nor grey or colour images")
    if _reads_by_siglip(own):
        return own
    if backbone not in (None, AUTO, NONE) and _is_siglip(pretrained.located(str(backbone))):
        return BackbonePreprocessing.fit(data, str(backbone))
    default = defaults.IMAGE_AND_TEXT
    if backbone == NONE:
        raise Unmatched(f"for images that takes {default}, which --backbone none rules out")
    try:
        default.fetch()
    except LatentuneError as error:
        raise Unmatched(f"for images that takes {default}, which needs {defaults.lack_behind(error)}") from error
    return BackbonePreprocessing.fit(data, default.place)


def texts_in(preprocessing: Any) -> list[Text]:
    return [each for each in getattr(preprocessing, "features", ()) if isinstance(each, Text)]


def check_siglip(data: Dataset, backbone: str) -> None:
    """Where a named `backbone` would have no other use."""
    if isinstance(data.items, TableItems):
        raise Unmatched(f"--backbone is for images, and {data.name} is a table. For its text, give --text-backbone")
    if not _is_siglip(pretrained.located(backbone)):
        raise Unmatched(f"{backbone} is not a SigLIP model, such as {defaults.IMAGE_AND_TEXT.name}")


def _reads_by_siglip(preprocessing: Any) -> bool:
    if not isinstance(preprocessing, BackbonePreprocessing):
        return False
    try:
        return _is_siglip(pretrained.reopened(preprocessing.name, preprocessing.revision))
    except HubError:  # a backbone that cannot be had is of no use here, whatever it is
        return False


def _is_siglip(files: ModelFiles) -> bool:
    return json.loads(files.need("config.json").read_bytes()).get("model_type") in SIGLIP


def directions(matching: Matching, phrases: list[str]) -> np.ndarray:
    """(K, D), among the D inputs that `matching` prepares. They are 0 in a table's other columns."""
    if isinstance(matching, BackbonePreprocessing):
        return _by_siglip(matching, phrases)
    result = np.zeros((len(phrases), *matching.input_shape), np.float32)
    for text in texts_in(matching):
        _mention_languages(text, phrases)
        result[:, np.array(matching.sources) == text.name] = embeddings(text.text_encoder, phrases)
    return result


def _mention_languages(text: Text, phrases: list[str]) -> None:
    if text.encoder == defaults.ENGLISH.name and find_spec("py3langid") and (others := in_other_languages(phrases)):
        notice(
            f"{some_of(others, 3)} may not be English, which is all that the encoder of '{text.name}' knows. "
            f"If so, use --text-backbone {defaults.MULTILINGUAL.name} in place of any -m."
        )


def origin_of(matching: Matching) -> np.ndarray:
    """(D,): where an embedding of zeros lies among the inputs, which are centred."""
    if isinstance(matching, BackbonePreprocessing):
        return -np.divide(matching.centre, matching.scale, dtype=np.float32)
    result = np.zeros(matching.input_shape, np.float32)
    for text in texts_in(matching):
        result[np.array(matching.sources) == text.name] = -np.divide(text.centre, text.scale)
    return result


def cosines(matching: Matching, data: Dataset, phrase: str) -> np.ndarray:
    """(N,), of each item with the `phrase`: in a table, that of its nearest text, and -1 if it has none."""
    direction = directions(matching, [phrase])[0]
    parts = []
    for chunk in in_chunks(len(data), ROWS_AT_ONCE, "Searching"):
        inputs = matching.prepare(data, chunk)
        if isinstance(matching, BackbonePreprocessing):
            parts.append(_unit(matching.restore(inputs)) @ direction)
            continue
        columns = {text: np.array(matching.sources) == text.name for text in texts_in(matching)}
        each = [(inputs.numpy()[:, at] * text.scale + text.centre) @ direction[at] for text, at in columns.items()]
        parts.append(np.nan_to_num(each, nan=-1).max(0))
    return np.concatenate(parts).astype(np.float32)


def _by_siglip(backbone: BackbonePreprocessing, phrases: list[str]) -> np.ndarray:
    captions = [PROMPT.format(phrase.lower().rstrip(".")) for phrase in phrases]
    with closing(FeatureCache(backbone.name, backbone.revision, "captions")) as known:
        return _unit(known.get(captions, partial(str.encode, errors="replace"), partial(_compute, backbone)))


def _compute(backbone: BackbonePreprocessing, captions: list[str]) -> np.ndarray:
    files = pretrained.reopened(backbone.name, backbone.revision)
    pretrained.check_unchanged(files, backbone.revision)
    device = pretrained.current_device()
    tower = pretrained.network_of(files, defaults.IMAGE_AND_TEXT.name)[0].text_model.to(device)
    tokenizer, length = tokenizer_of(files), tower.config.max_position_embeddings
    if cut := [each[:50] for each in captions if len(tokenizer(each, verbose=False)["input_ids"]) > length]:
        notice(f"{backbone.name} reads only the first {length} tokens of {some_of(cut)}. Put what matters first.")
    # It pools at the last position, so every caption is padded in full, as in its training.
    tokens = tokenizer(captions, padding="max_length", truncation=True, max_length=length, return_tensors="pt")
    with torch.no_grad():
        batches = tokens["input_ids"].to(device).split(TEXTS_AT_ONCE)
        return torch.cat([tower(input_ids=batch).pooler_output for batch in batches]).numpy(force=True)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
