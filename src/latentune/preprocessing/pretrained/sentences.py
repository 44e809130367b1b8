"""Texts as vectors: by a sentence encoder, or by their character n-grams."""

from __future__ import annotations

import unicodedata
from contextlib import closing
from functools import cache, partial
from typing import Any

import numpy as np

from latentune.deferred import torch
from latentune.messages import LatentuneError, in_chunks, notice
from latentune.preprocessing.pretrained.models import CannotLoadError, current_device, frozen, pinned
from latentune.store.cache import FeatureCache

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
NGRAMS = "ngrams"
#: More buckets confuse fewer n-grams, and widen the network.
BUCKETS = 1024
MOST_TOKENS = 256
TEXTS_AT_ONCE = 64


def choose_encoder(name: str | None) -> tuple[str, str]:
    """Its name and revision. If the default cannot be had, n-grams serve."""
    if name == NGRAMS:
        return NGRAMS, ""
    try:
        return pinned(str(name or DEFAULT_ENCODER), DEFAULT_ENCODER)
    except LatentuneError as error:
        if name:
            raise
        lack = "the network, once" if isinstance(error, CannotLoadError) else "latentune's 'backbones' extra"
        notice(f"Text is read by its character n-grams. {DEFAULT_ENCODER} does much better, but needs {lack}.")
        return NGRAMS, ""


def embeddings(name: str, revision: str, texts: list[str]) -> np.ndarray:
    """(n, D), each of unit length."""
    texts = [" ".join(unicodedata.normalize("NFKC", text).split()) for text in texts]
    if name == NGRAMS:
        return _ngrams(texts)
    by_length = np.argsort(list(map(len, texts)), kind="stable")  # so that a batch needs little padding
    with closing(FeatureCache(name, revision)) as known:
        batches = ([texts[each] for each in by_length[c]] for c in in_chunks(len(texts), TEXTS_AT_ONCE, "Reading text"))
        found = [known.get(batch, _content, partial(_compute, name, revision)) for batch in batches]
    return np.concatenate(found)[np.argsort(by_length)]


def _content(text: str) -> bytes:
    return text.encode(errors="replace")


def _ngrams(texts: list[str]) -> np.ndarray:
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=BUCKETS, dtype=np.float32)
    return hasher.transform(texts).toarray()


@cache
def _load(name: str, revision: str) -> tuple[Any, Any]:
    tokenizer, network, _ = frozen(name, revision, "AutoTokenizer", DEFAULT_ENCODER)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer, network.get_encoder() if network.config.is_encoder_decoder else network


def _compute(name: str, revision: str, texts: list[str]) -> np.ndarray:
    """The mean over the tokens: (n, D)."""
    tokenizer, network = _load(name, revision)
    network.to(current_device())
    longest = min(MOST_TOKENS, tokenizer.model_max_length)
    tokens = tokenizer(texts, padding=True, truncation=True, max_length=longest, return_tensors="pt").to(network.device)
    with torch.no_grad():
        hidden = network(**tokens).last_hidden_state
    return torch.nn.functional.normalize((hidden * tokens["attention_mask"][..., None]).sum(1)).numpy(force=True)
