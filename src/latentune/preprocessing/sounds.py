"""Sounds as vectors: statistics of their spectrograms, and beside those any backbone's features. Both are cached."""

from __future__ import annotations

import math
from contextlib import closing, suppress
from itertools import compress
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from latentune.data import Dataset, SoundFiles, wrong_shape
from latentune.data.images.pixels import UnreadableError
from latentune.data.items import describe_shape
from latentune.data.sounds.files import HIGHEST_AUDIBLE_RATE, SECONDS_HEARD, TIME_EXPANSION, Sound, SoundFile
from latentune.data.sounds.spectra import LOWEST_RATE, WEIGHTS, Spectrogram, statistics
from latentune.deferred import torch
from latentune.messages import LatentuneError, in_chunks, notice, warn
from latentune.preprocessing import pretrained, sound_backbones
from latentune.preprocessing.vectors import Standardising
from latentune.store.cache import FeatureCache

#: Part of the cache's name. Raise it when the same file comes to give other features.
FEATURES_VERSION = 2
SOUNDS_AT_ONCE = 8
SOUNDS_FOR_SCALING = 5000
#: A collection is ultrasonic if this share of it is. A night's recordings are mostly noise.
ULTRASONIC_SHARE = 0.15
#: Sounds are compared at a rate that all but this share of them have, so that the recorder does not tell them apart.
BELOW_THE_RATE = 0.1
#: No feature is taken to vary by less than this, nor a backbone's by less than this share of their usual spread.
LEAST_SPREAD = 0.05


class Hearing(NamedTuple):
    """Sounds are played `slowing` times slower, and resampled to `rate`. `name` and `revision` are a backbone's."""

    rate: int
    slowing: int
    name: str | None = None
    revision: str | None = None

    def features(self, data: Dataset, positions: Any) -> np.ndarray:
        """(n, D), with a row of NaN for a silent sound."""
        files = list(map(_sounds_of(data).file, data.rows[positions]))
        with closing(FeatureCache("sounds", str(FEATURES_VERSION), *map(str, self))) as known:
            chunks = in_chunks(len(files), SOUNDS_AT_ONCE, "Listening")
            found = np.concatenate([known.get(files[chunk], _identity, self._compute) for chunk in chunks])
        if found[:, 0].max() > SECONDS_HEARD:
            heard = f"{SECONDS_HEARD / self.slowing:g} seconds"
            warn(f"A sound of over {heard} is judged by its loudest {heard}. To label its parts, cut it into files.")
        if silent := next(compress(files, np.isnan(found[:, 1])), None):
            warn(f"The sound {silent} is silent. Nothing can be told of it, or of any other that is.")
        return found[:, 1:]

    def _compute(self, files: list[SoundFile]) -> np.ndarray:
        """(n, 1 + D): each one's length in seconds, and its features."""
        return np.stack([self._of(file.heard(self.slowing)) for file in files]).astype(np.float32)

    def _of(self, sound: Sound) -> np.ndarray:
        if sound.rate > self.rate:
            sound = Sound(sound.at(self.rate), self.rate, sound.seconds)
        spectrogram = Spectrogram(sound, self.rate)
        parts = list(statistics(spectrogram).values())
        if self.name and self.revision:
            parts.append(sound_backbones.features_of(sound, spectrogram.presence, self.name, self.revision))
        features = np.concatenate(parts)
        return np.append(sound.seconds, np.full_like(features, np.nan) if sound.is_silent else features)


class SoundPreprocessing(Standardising):
    kind: Literal["sound"] = "sound"
    rate: Annotated[int, Field(ge=1, le=HIGHEST_AUDIBLE_RATE)]
    slowing: Annotated[int, Field(ge=1, le=TIME_EXPANSION)] = 1
    name: str | None = None
    revision: str | None = None

    @staticmethod
    def fit(data: Dataset, backbone: str | None) -> SoundPreprocessing:
        hearing = _hearing_for(data)
        if hearing.slowing > 1:
            notice(f"These sounds are ultrasonic, so they are heard {hearing.slowing} times slower.")
        if backbone:
            files = pretrained.located(backbone)
            hearing = hearing._replace(name=files.name, revision=pretrained.revision_of(files))
        features = hearing.features(data, slice(None, None, math.ceil(len(data) / SOUNDS_FOR_SCALING))).astype(float)
        if not len(features := features[~np.isnan(features[:, 0])]):
            raise LatentuneError(f"The sounds of {data.name} are silent. Check how they were recorded or exported.")
        scale = _scale_for(features.var(0))
        return SoundPreprocessing(**hearing._asdict(), centre=features.mean(0).tolist(), scale=scale.tolist())

    @property
    def features_by(self) -> str:
        return " and ".join(filter(None, ["latentune's spectral statistics", self.name]))

    @property
    def backbone(self) -> str | None:
        return self.name

    def describe(self) -> dict[str, Any]:
        return {"takes": describe_shape(SoundFiles.shape)}

    def prepare(self, data: Dataset, positions: Any) -> torch.Tensor:
        """(n, D)."""
        features = Hearing(self.rate, self.slowing, self.name, self.revision).features(data, positions)
        return self.encode(torch.from_numpy(features).double()).float()

    def encode(self, rows: torch.Tensor) -> torch.Tensor:
        """A silent sound becomes all zeros."""
        return super().encode(rows).nan_to_num()

    def with_missing(self, inputs: torch.Tensor) -> torch.Tensor:
        """A silent sound is like a row of empty cells."""
        return inputs.masked_fill((inputs == 0).all(1, keepdim=True), math.nan)

    def measures(self, data: Dataset) -> dict[str, np.ndarray]:
        features = self.restore(self.prepare(data, slice(None)))
        groups = dict(zip(WEIGHTS, _grouped(features), strict=False))
        power = 10 ** (groups["spectrum"] / 10)
        centroid = power @ np.arange(power.shape[1]) / power.sum(1)
        return {"duration": groups["duration"][:, 0], "loudness": groups["loudness"][:, 0], "frequency": centroid}

    def differences(self, data: Dataset) -> list[str]:
        own = _hearing_for(data)
        if own.slowing > self.slowing:
            return ["These sounds are ultrasonic, and the model hears only their audible part. Train one on them"]
        rate, trained = own.rate * own.slowing, self.rate * self.slowing
        if rate < 0.75 * trained:
            return [f"Some sounds end at {rate / 2000:g} kHz, and the model learned from up to {trained / 2000:g} kHz"]
        return []


def _sounds_of(data: Dataset) -> SoundFiles:
    if not isinstance(data.items, SoundFiles):
        raise wrong_shape(data, SoundFiles.shape)
    return data.items


def _identity(file: SoundFile) -> bytes:
    return repr(file.identity()).encode()


def _hearing_for(data: Dataset) -> Hearing:
    rates = {file: header.rate for file, header in _sounds_of(data).surveyed(data.rows).items()}
    files, ultrasonic = list(rates), []
    for chunk in in_chunks(len(files), 1, "Looking"):
        with suppress(UnreadableError):  # it is named when it is heard
            ultrasonic += [rates[file] for file in files[chunk] if file.is_ultrasonic()]
    is_ultrasonic = len(ultrasonic) >= ULTRASONIC_SHARE * len(files)
    slowing = TIME_EXPANSION if is_ultrasonic else 1
    rate = np.quantile(ultrasonic if is_ultrasonic else list(rates.values()), BELOW_THE_RATE, method="lower")
    return Hearing(min(round(rate / slowing), HIGHEST_AUDIBLE_RATE), slowing)


def _grouped(features: np.ndarray) -> list[np.ndarray]:
    """(..., D) split into the groups of statistics, and last a backbone's features, which may be none."""
    of_silence = statistics(Spectrogram(Sound(np.zeros(1), LOWEST_RATE, 0), LOWEST_RATE))
    return np.split(features, np.cumsum(list(map(len, of_silence.values()))), axis=-1)


def _scale_for(variances: np.ndarray) -> np.ndarray:
    """(D,). Each group of statistics gets its share of the variance, and a backbone as much as all of those."""
    *groups, of_backbone = _grouped(variances)
    squares = [
        np.full(len(group), len(group) * (group.mean() + LEAST_SPREAD**2) * sum(WEIGHTS.values()) / weight)
        for group, weight in zip(groups, WEIGHTS.values(), strict=True)
    ]
    if len(of_backbone):
        squares.append(len(of_backbone) * (of_backbone + LEAST_SPREAD**2 * (of_backbone.mean() or 1)))
    return np.sqrt(np.concatenate(squares) * (2 if len(of_backbone) else 1) / len(variances))
