"""Free text, as vectors: by a sentence encoder, or by its character n-grams."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from latentune.data import Column
from latentune.data.tables.cells import MISSING
from latentune.deferred import pd, torch
from latentune.messages import LatentuneError, counted, notice, some_of
from latentune.preprocessing import defaults
from latentune.preprocessing.columns.base import Feature, Table
from latentune.preprocessing.defaults import lack_behind
from latentune.preprocessing.languages import are_plainly_english, in_other_languages
from latentune.preprocessing.sentences import LongTexts, Pooling, TextEncoder

TEXTS_SURVEYED = 5000
CHARACTERS_SHOWN = 60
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
        texts = _surveyed(column, rows)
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

    def difference(self, table: Table, rows: np.ndarray) -> str | None:
        if self.encoder != defaults.ENGLISH.name or not find_spec("py3langid"):
            return None
        others = in_other_languages(pd.unique(table[self.name].texts(rows)).tolist())
        if not others:
            return None
        return (
            f"has {counted(len(others), 'text')} that may not be English, which is all that this model reads: "
            f"{some_of(text[:CHARACTERS_SHOWN] for text in others)}. For other languages, train it again with "
            f"--text-backbone {defaults.MULTILINGUAL.name}"
        )


def _surveyed(column: Column, rows: np.ndarray) -> np.ndarray:
    texts = column.texts(rows)
    texts = texts[texts != ""]
    return texts[:: math.ceil(len(texts) / TEXTS_SURVEYED) or 1]


def choose_encoder(name: str | None, columns: Iterable[Column] = (), rows: Any = None) -> TextEncoder:
    """With no `name`, the default for the language of the `columns` at `rows`. If that cannot be had, n-grams."""
    if name == NGRAMS:
        return TextEncoder(NGRAMS, "")
    if name:
        return TextEncoder.named(str(name))
    default = None
    try:
        is_english = all(are_plainly_english(_surveyed(column, rows).tolist()) for column in columns)
        default = defaults.ENGLISH if is_english else defaults.MULTILINGUAL
        default.fetch()
        return TextEncoder.named(default.place)
    except LatentuneError as error:
        better = default or "A sentence encoder"
        notice(f"Text is read by its character n-grams. {better} does much better, but needs {lack_behind(error)}.")
        return TextEncoder(NGRAMS, "")


def embeddings(encoder: TextEncoder, texts: list[str]) -> np.ndarray:
    """(n, D), each of unit length."""
    texts = [" ".join(unicodedata.normalize("NFKC", text).split()) for text in texts]
    return _ngrams(texts) if encoder.name == NGRAMS else encoder.embed(texts)


def _ngrams(texts: list[str]) -> np.ndarray:
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=BUCKETS, dtype=np.float32)
    return hasher.transform(texts).toarray()
