"""Free text, as vectors: by a sentence encoder, or by its character n-grams."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from latentune.data import Column
from latentune.data.tables.cells import MISSING
from latentune.deferred import pd, torch
from latentune.messages import LatentuneError, notice
from latentune.preprocessing.columns.base import Feature, Table
from latentune.preprocessing.sentences import DEFAULT_ENCODER, LongTexts, Pooling, TextEncoder
from latentune.store.hub import HubError

TEXTS_SURVEYED = 5000
#: Beside other columns, a text counts for this many times all of them. Unweighted, its hundreds of numbers drown them.
WEIGHT = 2
VOCABULARY, WORDS_SHOWN = 200, 4
#: Fewer texts could be told from their mean, and a rarer word may be somebody's name. So may one with a capital.
FEWEST_USES = 5
NGRAMS = "ngrams"
#: More buckets confuse fewer n-grams, and widen the network.
BUCKETS = 1024


class Text(Feature):
    """Its cells are a text's embedding by the `encoder`. It is restored as the nearest of some common `words`."""

    kind: Literal["text"] = "text"
    encoder: str
    revision: str
    pooling: Pooling = "mean"
    long_texts: LongTexts = "split"
    centre: tuple[float, ...]
    scale: PositiveFloat
    words: tuple[str, ...] = ()

    @staticmethod
    def fit(column: Column, rows: np.ndarray, encoder: TextEncoder, other_columns: int) -> Text:
        texts = column.texts(rows)
        texts = texts[texts != ""]
        texts = texts[:: math.ceil(len(texts) / TEXTS_SURVEYED)]
        vectors = embeddings(encoder, texts.tolist())
        variance = min(vectors.shape[1], WEIGHT * other_columns) or vectors.shape[1]
        words = (sorted(set(re.findall(r"[^\W\d_]{4,20}", text))) for text in pd.unique(texts))
        uses = Counter(word for each in words for word in each if word == word.lower())
        return Text(
            name=column.name,
            encoder=encoder.name,
            revision=encoder.revision,
            pooling=encoder.pooling,
            long_texts=encoder.long_texts,
            centre=vectors.mean(0).tolist() if len(texts) >= FEWEST_USES else (0.0,) * vectors.shape[1],
            scale=math.sqrt(vectors.var(0).sum() / variance) or 1.0,
            words=tuple(word for word, count in uses.most_common(VOCABULARY) if count >= FEWEST_USES),
        )

    @property
    def text_encoder(self) -> TextEncoder:
        return TextEncoder(self.encoder, self.revision, self.pooling, self.long_texts)

    @property
    def cell_width(self) -> int:
        return len(self.centre)

    def cells(self, table: Table, rows: np.ndarray) -> np.ndarray:
        texts = table[self.name].texts(rows)
        cells = np.full((len(texts), self.cell_width), np.nan)
        if (is_filled := np.array([text.casefold() not in MISSING for text in texts], bool)).any():
            codes, distinct = pd.factorize(texts[is_filled])
            cells[is_filled] = embeddings(self.text_encoder, distinct.tolist())[codes]
        return cells

    def encode(self, cells: torch.Tensor) -> torch.Tensor:
        return (cells - torch.tensor(self.centre, dtype=cells.dtype)) / self.scale

    def restore(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        if not self.words:
            return {self.name: np.full(len(outputs), "")}
        vectors = embeddings(self.text_encoder, list(self.words))
        nearest = np.argsort(-outputs @ (vectors - vectors.mean(0)).T, 1)[:, :WORDS_SHOWN]
        return {self.name: np.array([", ".join(words) for words in np.array(self.words)[nearest]], dtype=object)}

    def examples(self, count: int) -> torch.Tensor:
        return torch.randn(count, self.cell_width) * self.scale + torch.tensor(self.centre)

    def describe(self) -> str:
        return f"text, by {self.encoder}"


def choose_encoder(name: str | None) -> TextEncoder:
    """If the default cannot be had, n-grams serve."""
    if name == NGRAMS:
        return TextEncoder(NGRAMS, "")
    try:
        return TextEncoder.named(str(name or DEFAULT_ENCODER))
    except LatentuneError as error:
        if name:
            raise
        lack = "the network, once" if isinstance(error, HubError) else "latentune's 'backbones' extra"
        notice(f"Text is read by its character n-grams. {DEFAULT_ENCODER} does much better, but needs {lack}.")
        return TextEncoder(NGRAMS, "")


def embeddings(encoder: TextEncoder, texts: list[str]) -> np.ndarray:
    """(n, D), each of unit length."""
    texts = [" ".join(unicodedata.normalize("NFKC", text).split()) for text in texts]
    return _ngrams(texts) if encoder.name == NGRAMS else encoder.embed(texts)


def _ngrams(texts: list[str]) -> np.ndarray:
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=BUCKETS, dtype=np.float32)
    return hasher.transform(texts).toarray()
