"""A sound's log-mel spectrogram, and statistics of it that suit any kind of sound and need no training."""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from latentune.data.sounds.files import Sound
from latentune.deferred import fft

FRAMES_A_SECOND, SECONDS_A_WINDOW, BANDS = 100, 0.032, 64
#: Below this rate, some bands would be too narrow to hold a frequency.
LOWEST_RATE = 8000
#: In decibels below the loudest: where the spectrogram ends, and where a frame no longer counts as part of the sound.
FLOOR, QUIET = 60, 30
SILENCE = 1e-12
STAGES, CEPSTRAL_COEFFICIENTS, BAND_GROUPS = 8, 16, 8
#: In octaves: of changes a second, and of ripples across the bands, which rise or fall with time.
MODULATION_RATES, MODULATION_SCALES = np.linspace(0.5, 5.5, 10), np.linspace(-5, 5, 11)
FEWEST_FRAMES = 128

#: How much each group of `statistics` counts in the distance between two sounds.
WEIGHTS = {
    "spectro-temporal modulation": 3.0,
    "modulation by band": 1.0,
    "time course": 1.5,
    "spectrum": 1.0,
    "spectral contrast": 0.7,
    "dynamics": 0.7,
    "duration": 0.2,
    "loudness": 0.1,
}


class Spectrogram:
    """Of a sound at `rate`: the `power` (T, F) of each frequency, and the `levels` (T, BANDS) of the mel bands.

    `loudness` (T,) is each frame's, and `presence` (T,) is its share of the sound, so that silence counts for nothing.
    Levels and loudness are in decibels below their greatest.
    """

    def __init__(self, sound: Sound, rate: int) -> None:
        rate = max(rate, LOWEST_RATE)
        width = fft.next_fast_len(round(rate * SECONDS_A_WINDOW), real=True)
        frames = sliding_window_view(np.pad(sound.at(rate), width // 2 + 1), width)[:: rate // FRAMES_A_SECOND]
        self.power = abs(fft.rfft(frames * np.hanning(width).astype(np.float32)) / width) ** 2
        self.mel = self.power @ _mel_filters(width, rate)
        self.levels = decibels(self.mel, FLOOR)
        self.loudness = decibels(self.mel.sum(1), FLOOR)
        presence = (self.loudness + QUIET).clip(min=0) + 1e-3
        self.presence = presence / presence.sum()


def decibels(power: np.ndarray, floor: float) -> np.ndarray:
    """Below the greatest, and down to -`floor`."""
    return 10 * np.log10(power / (power.max() + SILENCE) + 10 ** (-floor / 10))


@cache
def _mel_filters(width: int, rate: int) -> np.ndarray:
    """(F, BANDS) triangles, up to where a resampler's filter sets in."""
    mels = np.log1p(fft.rfftfreq(width, 1 / rate) / 700)
    centres, step = np.linspace(np.log1p(20 / 700), np.log1p(0.475 * rate / 700), BANDS + 2, retstep=True)
    return (1 - abs(mels[:, None] - centres[1:-1]) / step).clip(min=0).astype(np.float32)


def _bells(values: np.ndarray, centres: np.ndarray, width: float, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """(len(centres), len(values)): each row averages over the values that are near its centre."""
    bells = np.exp(-np.square((values - centres[:, None]) / width) / 2) * weights + SILENCE
    return bells / bells.sum(1, keepdims=True)


def stages(presence: np.ndarray, count: int) -> np.ndarray:
    """(count, T): averages over successive parts of a sound, whatever its speed and wherever it starts."""
    progress = presence.cumsum() - presence / 2
    return _bells(progress, (np.arange(count) + 0.5) / count, 0.5 / count, presence)


def statistics(spectrogram: Spectrogram) -> dict[str, np.ndarray]:
    """The groups of `WEIGHTS`, each (d,). Only the last depends on how loud the recording is."""
    presence = spectrogram.presence
    changes = spectrogram.levels - presence @ spectrogram.levels  # a microphone's colour cancels out
    overall, by_band = _modulation(changes * np.sqrt(presence)[:, None])
    spectrum = decibels(spectrogram.mel.mean(0), FLOOR)
    course = fft.dct(stages(presence, STAGES) @ changes, norm="ortho")[:, :CEPSTRAL_COEFFICIENTS]
    groups = {
        "spectro-temporal modulation": overall - overall.mean(),
        "modulation by band": by_band,
        "time course": course,
        "spectrum": spectrum - spectrum.mean(),
        "spectral contrast": presence @ _contrast(spectrogram.power),
        "dynamics": np.quantile(spectrogram.loudness, np.linspace(0.05, 0.95, 10)),
        "duration": -np.log(np.square(presence).sum()),
        "loudness": np.log(spectrogram.mel.sum(1).max() + SILENCE),
    }
    return {name: np.ravel(values) for name, values in groups.items()}


def _modulation(changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log power of `changes` (T, BANDS), by rate and scale, and by rate and group of bands.

    Neither depends on when a call comes, and the first hardly depends on its pitch.
    """
    length = fft.next_fast_len(max(len(changes), FEWEST_FRAMES), real=True)
    in_time = fft.rfft(changes, length, axis=0)
    by_rate = _bells(np.log2(1 + fft.rfftfreq(length, 1 / FRAMES_A_SECOND)), MODULATION_RATES, 0.35)
    ripples = fft.fftfreq(BANDS, 1 / BANDS)
    by_scale = _bells(np.sign(ripples) * np.log2(1 + abs(ripples)), MODULATION_SCALES, 0.45)
    overall = by_rate @ abs(fft.fft(in_time, axis=1)) ** 2 @ by_scale.T
    by_band = by_rate @ abs(in_time.reshape(len(in_time), BAND_GROUPS, -1).mean(2)) ** 2
    return np.log(overall + 1), np.log(by_band + 0.01)


def _contrast(power: np.ndarray) -> np.ndarray:
    """(T, BAND_GROUPS): how far the strongest frequency stands out in each range, which tells tones from noise."""
    levels = decibels(power, FLOOR + 10)
    ranges = pairwise(np.geomspace(6, power.shape[1], BAND_GROUPS + 1).astype(int))
    return np.stack([levels[:, low:high].max(1) - levels[:, low:high].mean(1) for low, high in ranges], 1)
