"""What each latent axis does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from latentune.io.writers.pictures import as_bytes
from latentune.preprocessing.inputs import OF_FEATURES
from latentune.ui.shared.rows import deviations, shortened
from latentune.vae.embedding import Embedding
from latentune.vae.model import Model

STOPS = 9
ITEMS_MOVED = 3
COLUMNS_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Traversal:
    """At `stops` (T,): decoded `images` (T, A, H, W, C), decoded `rows` (T, columns), or real `items` (T, A)."""

    number: int
    name: str
    bits: float | None
    stops: np.ndarray
    images: np.ndarray | None = None
    rows: pd.DataFrame | None = None
    items: np.ndarray | None = None

    @property
    def title(self) -> str:
        return f"{self.number}, {self.name}" if self.name else str(self.number)


def generates(model: Model) -> bool:
    return model.config.decoder_trained and model.config.preprocessing.kind not in OF_FEATURES


def traverse(
    model: Model, embedding: Embedding, number: int, bits: float | None, starts: np.ndarray, rows: pd.DataFrame | None
) -> Traversal:
    """From the 1st to the 99th percentile. Images start from the items at `starts`, and a row from the average."""
    name = shortened(model.config.axis_names.get(number, ""), 40)
    along = embedding.mean[:, number]
    stops = np.linspace(np.quantile(along, 0.01), np.quantile(along, 0.99), STOPS)
    nearest = np.argsort(abs(along - stops[:, None]), 1)[:, :ITEMS_MOVED]
    # With a private part, the decoder hardly reads the axes that `embed` gives.
    if not generates(model) or model.config.private:
        return Traversal(number, name, bits, stops, items=nearest)
    origins = embedding.mean[starts[:ITEMS_MOVED]] if rows is None else embedding.mean.mean(0, keepdims=True)
    z = torch.from_numpy(origins).repeat(STOPS, 1, 1)
    z[..., number] = torch.from_numpy(stops)[:, None]
    decoded = model.decode(z.flatten(0, 1))
    if rows is None:
        images = as_bytes(decoded.reshape(STOPS, -1, *decoded.shape[1:]))
        # Fine-tuning blurs the decoder, so real items are shown too.
        return Traversal(
            number,
            name,
            bits,
            stops,
            images=images,
            items=nearest[:, :1] if model.config.fine_tuned or model.config.contrastive else None,
        )
    return Traversal(number, name, bits, stops, rows=_most_moved(model.as_frame(decoded), deviations(rows)))


def _most_moved(decoded: pd.DataFrame, deviation: pd.Series) -> pd.DataFrame:
    """A change of category counts as two deviations."""
    numbers = decoded.select_dtypes("number")
    moved = 2.0 * (decoded.nunique() > 1)
    moved[numbers.columns] = (numbers.max() - numbers.min()) / deviation
    return decoded[moved.nlargest(min(max((moved > 0).sum(), 1), COLUMNS_SHOWN)).index]
