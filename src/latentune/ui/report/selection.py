"""The items that a report looks at. Their number is bounded, so a report stays quick and small on any data."""

from dataclasses import dataclass

import numpy as np
import torch

from latentune.data import Dataset, SoundFiles
from latentune.io.writers.pictures import as_bytes
from latentune.messages import in_chunks
from latentune.preprocessing.images import ImagePreprocessing
from latentune.preprocessing.inputs import stream
from latentune.ui.shared.pictures import has_pictures
from latentune.ui.shared.sounds import spectrogram_of

MOST_ITEMS = 10_000
MOST_EXAMPLES, MOST_EXAMPLES_A_CLASS, MOST_EXAMPLES_WITHOUT_CLASSES = 4000, 20, 500
#: Where every item has a label, a few a class stand as its examples, and the rest are predicted.
STAND_IN_EXAMPLES = 5
PICTURE_SIDE = 96


@dataclass(frozen=True, eq=False)
class Selection:
    """`data` is the part of `whole` at `kept` (n,). `examples` (S,) and `to_predict` (Q,) are positions in that part.

    `order` (n,) is all its positions, shuffled.
    """

    whole: Dataset
    kept: np.ndarray
    data: Dataset
    examples: np.ndarray
    to_predict: np.ndarray
    order: np.ndarray

    @staticmethod
    def of(whole: Dataset, seed: int, has_classes: bool) -> "Selection":
        random, is_unlabelled = np.random.default_rng(seed), whole.labels < 0
        room = int(np.clip(MOST_EXAMPLES // max(len(whole.classes), 1), 1, MOST_EXAMPLES_A_CLASS))
        room = room if has_classes else MOST_EXAMPLES_WITHOUT_CLASSES
        is_example = np.zeros(len(whole), bool)
        for members in whole.members() if has_classes else [whole.labelled]:
            count = room if is_unlabelled.any() else min(room, STAND_IN_EXAMPLES, -(-len(members) // 2))
            is_example[random.permutation(members)[:count]] = True
        others = random.permutation(np.flatnonzero(~is_example))
        others = others[np.argsort(~is_unlabelled[others], kind="stable")]
        kept = np.union1d(np.flatnonzero(is_example), others[: max(MOST_ITEMS - is_example.sum(), MOST_ITEMS // 2)])
        to_predict = is_unlabelled if is_unlabelled.any() else ~is_example
        examples, queries = np.flatnonzero(is_example[kept]), np.flatnonzero(to_predict[kept])
        return Selection(whole, kept, whole.subset(kept), examples, queries, random.permutation(len(kept)))

    @property
    def has_images(self) -> bool:
        return has_pictures(self.data)

    @property
    def sounds(self) -> SoundFiles | None:
        return self.data.items if isinstance(self.data.items, SoundFiles) else None

    def images(self, positions: np.ndarray) -> np.ndarray:
        """The user's own, not shrunk to a model's size: bytes (n, H, W, C)."""
        return self.images_in_whole(self.kept[positions])

    def images_in_whole(self, positions: np.ndarray) -> np.ndarray:
        if self.sounds:
            files = list(map(self.sounds.file, self.whole.rows[positions]))
            chunks = in_chunks(len(files), 1, "Drawing spectrograms")
            return np.stack([np.asarray(spectrogram_of(files[chunk.start], PICTURE_SIDE)) for chunk in chunks])
        preprocessing = ImagePreprocessing.fit(self.data, min(PICTURE_SIDE, max(self.data.items.shape[:2])))
        forwards, places = np.unique(positions, return_inverse=True)  # a video is quick to read only so
        images = stream(self.whole.subset(forwards), preprocessing, torch.device("cpu"), "Reading pictures")
        return np.concatenate([as_bytes(preprocessing.restore(chunk)) for chunk in images])[places]
