"""Texts as the embeddings of a frozen Hugging Face encoder, computed once and cached."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

import numpy as np

from latentune.deferred import torch
from latentune.messages import LatentuneError, in_chunks, require_extra
from latentune.preprocessing import defaults, pretrained
from latentune.store.cache import FeatureCache
from latentune.store.hub import Repository
from latentune.store.weights import TRANSFORMERS, ModelFiles

EXAMPLE = defaults.ENGLISH.name
#: The longest piece of text, for an encoder that is not one of sentence-transformers'.
MOST_TOKENS = 256
TEXTS_AT_ONCE = 64
TOKENS_AT_ONCE = TEXTS_AT_ONCE * MOST_TOKENS
MODULES = "modules.json"
SETTINGS = ("sentence_bert_config.json", "config_sentence_transformers.json")
WITHOUT_WEIGHTS = ("Pooling", "Normalize", "Dropout")

#: "declared" runs the pooling, layers and prompt that the model declares. "mean" averages the tokens.
Pooling = Literal["declared", "mean"]
#: "split" averages the pieces of a text that is past the encoder's limit. "cut" reads only its start.
LongTexts = Literal["split", "cut"]


class TextEncoder(NamedTuple):
    """`revision` is the hub's commit, or a digest of a local folder."""

    name: str
    revision: str
    pooling: Pooling = "mean"
    long_texts: LongTexts = "split"

    @staticmethod
    def named(name: str) -> TextEncoder:
        files = pretrained.located(name)
        if not files.find(MODULES):
            return TextEncoder(files.name, pretrained.revision_of(files))
        if not find_spec("sentence_transformers"):  # it is slow to import, and the cache may make that needless
            require_extra("sentence_transformers", "backbones")
        return TextEncoder(files.name, pretrained.revision_of(files, _subfolders(files)), "declared")

    def embed(self, texts: list[str]) -> np.ndarray:
        """(n, D), each of unit length."""
        by_length = np.argsort(list(map(len, texts)), kind="stable")  # so that a batch needs little padding
        chunks = in_chunks(len(texts), TEXTS_AT_ONCE, "Reading text")
        batches = ([texts[each] for each in by_length[chunk]] for chunk in chunks)
        with closing(FeatureCache(*self)) as known:
            found = [known.get(batch, _content, partial(_compute, self)) for batch in batches]
        return np.concatenate(found)[np.argsort(by_length)]


def _content(text: str) -> bytes:
    return text.encode(errors="replace")


class _Loaded(NamedTuple):
    encode: Callable[[list[str]], torch.Tensor]  # to (n, D)
    tokenizer: Any
    most_tokens: int
    prompt: str = ""

    def tokens_in(self, text: str) -> int:
        return len(self.tokenizer(self.prompt + text, verbose=False)["input_ids"])

    def pieces_of(self, text: str) -> list[str]:
        """Halves it, between words if it has any, until each piece is within the limit."""
        if len(text) < 2 or self.tokens_in(text) <= self.most_tokens:
            return [text]
        middle = len(text) // 2
        spaces = (space.start() for space in re.finditer(" ", text))
        cut = min(spaces, key=lambda place: abs(place - middle), default=0)
        cut = cut if abs(cut - middle) <= middle // 2 else middle
        return self.pieces_of(text[:cut]) + self.pieces_of(text[cut:].lstrip())


def _compute(encoder: TextEncoder, texts: list[str]) -> np.ndarray:
    """(n, D). A piece counts by its length."""
    loaded = _load(encoder.name, encoder.revision, encoder.pooling)
    split = [loaded.pieces_of(text) if encoder.long_texts == "split" else [text] for text in texts]
    pieces = [piece for each in split for piece in each]
    lengths = torch.tensor([min(loaded.tokens_in(piece), loaded.most_tokens) for piece in pieces])
    step = max(1, TOKENS_AT_ONCE // max(int(lengths.max()), 1))
    with torch.no_grad():
        vectors = torch.cat([loaded.encode(pieces[start : start + step]) for start in range(0, len(pieces), step)])
    weighted = torch.nn.functional.normalize(vectors.cpu()) * lengths[:, None]
    sums = torch.stack([each.sum(0) for each in weighted.split(list(map(len, split)))])
    return torch.nn.functional.normalize(sums).numpy()


@cache
def _load(name: str, revision: str, pooling: Pooling) -> _Loaded:
    files = pretrained.reopened(name, revision)
    has_parts = pooling == "declared" and files.find(MODULES)
    pretrained.check_unchanged(files, revision, _subfolders(files) if has_parts else ())
    return _as_declared(files) if pooling == "declared" else _with_mean_pooling(files)


def _tokenizer_of(files: ModelFiles) -> Any:
    """transformers fetches its files, since it alone knows their names."""
    source = (
        {"revision": files.revision, "local_files_only": not files.is_reachable}
        if isinstance(files, Repository)
        else {}
    )
    with pretrained.loading(files.name, EXAMPLE) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(files.name, trust_remote_code=False, **source)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # it would read every word as unknown
        raise files.lacking("tokenizer. Save one with the model")
    return tokenizer


def _with_mean_pooling(files: ModelFiles) -> _Loaded:
    network, _ = pretrained.network_of(files, EXAMPLE)
    network = network.get_encoder() if network.config.is_encoder_decoder else network
    tokenizer = _tokenizer_of(files)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    positions = getattr(network.config, "max_position_embeddings", -1)
    most_tokens = min(MOST_TOKENS, tokenizer.model_max_length, positions if positions > 0 else MOST_TOKENS)

    def encode(texts: list[str]) -> torch.Tensor:
        device = pretrained.current_device()
        tokens = tokenizer(texts, padding=True, truncation=True, max_length=most_tokens, return_tensors="pt").to(device)
        return (network.to(device)(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)

    return _Loaded(encode, tokenizer, most_tokens)


def _modules(files: ModelFiles) -> dict[str, str]:
    """Each module's class, by its subfolder."""
    listed = files.need(MODULES)
    try:
        return {module["path"]: module["type"].rpartition(".")[2] for module in json.loads(listed.read_bytes())}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise LatentuneError(f"{listed} is damaged. Save or download it again.") from error


def _subfolders(files: ModelFiles) -> list[str]:
    return list(filter(None, _modules(files)))


def _as_declared(files: ModelFiles) -> _Loaded:
    library = require_extra("sentence_transformers", "backbones")
    for name in SETTINGS:
        files.find(name)
    for folder, kind in _modules(files).items():
        if folder and kind != "Normalize":
            files.need(f"{folder}/config.json")
        if folder and kind not in WITHOUT_WEIGHTS and not files.find(f"{folder}/{TRANSFORMERS}.safetensors"):
            raise files.lacking_safetensors(f"{folder}/{TRANSFORMERS}")  # the library would fall back on a pickle
    weights = {"variant": files.variant_of(TRANSFORMERS), "use_safetensors": True}
    _tokenizer_of(files)
    with pretrained.loading(files.name, EXAMPLE):
        model = library.SentenceTransformer(
            str(files.folder), device="cpu", trust_remote_code=False, local_files_only=True, model_kwargs=weights
        )
    model.float()
    prompt = model.prompts.get(model.default_prompt_name) or ""

    def encode(texts: list[str]) -> torch.Tensor:
        device = str(pretrained.current_device())
        return model.encode(
            texts, batch_size=len(texts), device=device, convert_to_tensor=True, show_progress_bar=False
        )

    return _Loaded(encode, model.tokenizer, model.max_seq_length, prompt)
