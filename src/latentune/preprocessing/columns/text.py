"""Free text, as vectors: by a sentence encoder, or by its character n-grams."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from contextlib import closing
from functools import cache, partial
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from latentune.data import Column
from latentune.data.tables.cells import MISSING
from latentune.deferred import pd, torch
from latentune.messages import LatentuneError, in_chunks, notice
from latentune.preprocessing.columns.base import Feature, Table
from latentune.preprocessing.pretrained import CannotLoadError, current_device, frozen, pinned
from latentune.store.cache import FeatureCache

TEXTS_SURVEYED = 5000
#: Beside other columns, a text counts for this many times all of them. Unweighted, its hundreds of numbers drown them.
WEIGHT = 2
VOCABULARY, WORDS_SHOWN = 200, 4
#: Fewer texts could be told from their mean, and a rarer word may be somebody's name. So may one with a capital.
FEWEST_USES = 5
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
NGRAMS = "ngrams"
#: More buckets confuse fewer n-grams, and widen the network.
BUCKETS = 1024
MOST_TOKENS = 256
TEXTS_AT_ONCE = 64


class Text(Feature):
    """Its cells are a text's embedding by the `encoder`. It is restored as the nearest of some common `words`."""

    kind: Literal["text"] = "text"
    encoder: str
    revision: str
    centre: tuple[float, ...]
    scale: PositiveFloat
    words: tuple[str, ...] = ()

    @staticmethod
    def fit(column: Column, rows: np.ndarray, encoder: str, revision: str, other_columns: int) -> Text:
        texts = column.texts(rows)
        texts = texts[texts != ""]
        texts = texts[:: math.ceil(len(texts) / TEXTS_SURVEYED)]
        vectors = embeddings(encoder, revision, texts.tolist())
        variance = min(vectors.shape[1], WEIGHT * other_columns) or vectors.shape[1]
        words = (sorted(set(re.findall(r"[^\W\d_]{4,20}", text))) for text in pd.unique(texts))
        uses = Counter(word for each in words for word in each if word == word.lower())
        return Text(
            name=column.name,
            encoder=encoder,
            revision=revision,
            centre=vectors.mean(0).tolist() if len(texts) >= FEWEST_USES else (0.0,) * vectors.shape[1],
            scale=math.sqrt(vectors.var(0).sum() / variance) or 1.0,
            words=tuple(word for word, count in uses.most_common(VOCABULARY) if count >= FEWEST_USES),
        )

    @property
    def cell_width(self) -> int:
        return len(self.centre)

    def cells(self, table: Table, rows: np.ndarray) -> np.ndarray:
        texts = table[self.name].texts(rows)
        cells = np.full((len(texts), self.cell_width), np.nan)
        if (is_filled := np.array([text.casefold() not in MISSING for text in texts], bool)).any():
            codes, distinct = pd.factorize(texts[is_filled])
            cells[is_filled] = embeddings(self.encoder, self.revision, distinct.tolist())[codes]
        return cells

    def encode(self, cells: torch.Tensor) -> torch.Tensor:
        return (cells - torch.tensor(self.centre, dtype=cells.dtype)) / self.scale

    def restore(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        if not self.words:
            return {self.name: np.full(len(outputs), "")}
        vectors = embeddings(self.encoder, self.revision, list(self.words))
        nearest = np.argsort(-outputs @ (vectors - vectors.mean(0)).T, 1)[:, :WORDS_SHOWN]
        return {self.name: np.array([", ".join(words) for words in np.array(self.words)[nearest]], dtype=object)}

    def examples(self, count: int) -> torch.Tensor:
        return torch.randn(count, self.cell_width) * self.scale + torch.tensor(self.centre)

    def describe(self) -> str:
        return f"text, by {self.encoder}"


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
