"""Free text."""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from latentune.data.tables.cells import MISSING
from latentune.data.tables.table import Column
from latentune.deferred import pd, torch
from latentune.preprocessing.columns.base import Feature, Table
from latentune.preprocessing.pretrained.sentences import embeddings

TEXTS_SURVEYED = 5000
#: Beside other columns, a text counts for this many times all of them. Unweighted, its hundreds of numbers drown them.
WEIGHT = 2
VOCABULARY, WORDS_SHOWN = 200, 4
#: Fewer texts could be told from their mean, and a rarer word may be somebody's name. So may one with a capital.
FEWEST_USES = 5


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
