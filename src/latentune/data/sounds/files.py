"""Items that are sound files, and what is heard of each: one channel, for half a minute at most."""

import heapq
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from latentune.data.files import File, Files
from latentune.data.images.pixels import UnreadableError
from latentune.data.images.videos import NO_PROTOCOLS
from latentune.data.items import Shape, describe_shape
from latentune.deferred import signal
from latentune.messages import LatentuneError, require_extra

SOUND_SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".w64", ".rf64", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".wma"),
    *(".aif", ".aiff", ".aifc", ".caf", ".au", ".sph", ".amr", ".wv", ".ape", ".mka", ".weba", ".mp2", ".ac3"),
}
#: A longer sound is read in parts, of which the loudest are kept.
SECONDS_HEARD, SECONDS_A_PART = 30, 2.5
SECONDS_OF_FADE = 0.005
#: Ultrasound is heard so many times slower, as through a bat detector.
TIME_EXPANSION = 10
HIGHEST_AUDIBLE_RATE, HIGHEST_STUDIO_RATE = 48_000, 192_000
HIGHEST_AUDIBLE, HIGHEST_RUMBLE = 20_000, 2000
#: A sound is ultrasonic if an inaudible call has this share of the strongest call's amplitude, or if all that is
#: audible has less than this share of an inaudible tone's.
ULTRASONIC_SHARE = 0.3
#: A call has at least so many times its frequency's usual amplitude, which noise never reaches.
ABOVE_NOISE = 8
#: The last bit of a 16-bit recording may flicker in silence.
FAINTEST = 1.5 / 2**15
DAMAGED = "it is damaged, or is not a sound"
FILES_SURVEYED = 40
#: An MP3 has no container, so a tag in it can pass for a damaged packet.
MOST_TAGS = 3


class Sound(NamedTuple):
    """`samples` (T,) about 0, so many a second. The whole file lasts `seconds`, at the speed of the samples."""

    samples: np.ndarray
    rate: int
    seconds: float

    @property
    def is_silent(self) -> bool:
        return bool(abs(self.samples).max() < FAINTEST)

    def at(self, rate: int) -> np.ndarray:
        """The samples (T',) at another rate."""
        return signal.resample_poly(self.samples, rate, self.rate)


class Header(NamedTuple):
    rate: int
    channels: int
    seconds: float


class SoundFile(File):
    __slots__ = ()

    def header(self) -> Header:
        with self._opened() as stream:
            seconds = (stream.container.duration or 0) / 1e6
            return Header(stream.rate, stream.channels, seconds)

    def heard(self, slowing: int = 1, seconds: float = SECONDS_HEARD) -> Sound:
        """The loudest `seconds`, played `slowing` times slower. All of the file is decoded, a part at a time."""
        with self._opened() as stream:
            rate = max(round(stream.rate / slowing), 1)
            length = math.ceil(rate * SECONDS_A_PART)
            loudest: list[tuple[float, int, np.ndarray]] = []
            total = 0
            for number, part in enumerate(_parts(stream, length)):
                keep = heapq.heappush if number < seconds / SECONDS_A_PART else heapq.heappushpop
                keep(loudest, (_loudness(part), number, part))
                total += len(part)
            if not total:
                raise ValueError("it holds no samples")
        samples = _joined({number: part for _, number, part in loudest}, math.ceil(rate * SECONDS_OF_FADE))
        return Sound(samples - samples.mean(), rate, total / rate)

    def is_ultrasonic(self) -> bool:
        """At the rates that studios use too, it is told by what the sound holds."""
        rate = self.header().rate
        if not HIGHEST_AUDIBLE_RATE < rate <= HIGHEST_STUDIO_RATE:
            return rate > HIGHEST_STUDIO_RATE
        samples, window = self.heard(TIME_EXPANSION).samples, np.hanning(rate // 500)
        frames = np.pad(samples, (0, -len(samples) % len(window))).reshape(-1, len(window))
        amplitudes, hertz = abs(np.fft.rfft(frames * window)), np.fft.rfftfreq(len(window), 1 / rate)
        peaks, is_ultrasound = amplitudes.max(0), hertz > HIGHEST_AUDIBLE
        calls = (peaks - ABOVE_NOISE * np.median(amplitudes, 0)).clip(min=0)
        has_calls = calls[is_ultrasound].max() > ULTRASONIC_SHARE * calls[hertz > HIGHEST_RUMBLE].max()
        return bool(has_calls or ULTRASONIC_SHARE * peaks[is_ultrasound].max() > peaks[~is_ultrasound].max())

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        """Gives PyAV's stream."""
        av = require_extra("av", "sound")
        try:
            with (
                self.archive.open(self.path) if self.archive else Path(self.path).open("rb") as file,
                av.open(file, "r", container_options=NO_PROTOCOLS, metadata_errors="ignore") as container,
            ):
                if not (stream := next((each for each in container.streams.audio if each.codec_context), None)):
                    raise ValueError("it holds no sound")
                if not (stream.rate and stream.channels):
                    raise ValueError(DAMAGED)
                yield stream
        except av.FFmpegError as error:
            raise UnreadableError(f"Cannot read the sound {self}: {DAMAGED}.") from error
        except (OSError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise UnreadableError(f"Cannot read the sound {self}: {error}.") from error


def _frames(stream: Any) -> Iterator[Any]:
    failures = 0
    for packet in stream.container.demux(stream):
        try:
            yield from packet.decode()
        except ValueError:
            failures += 1
            if stream.container.format.name != "mp3" or failures > MOST_TAGS:
                raise


def _parts(stream: Any, length: int) -> Iterator[np.ndarray]:
    """Each (≤ length,), with its channels mixed."""
    converter = require_extra("av", "sound").AudioResampler("flt", frame_size=length)
    for frame in chain.from_iterable(map(converter.resample, chain(_frames(stream), [None]))):
        channels = frame.to_ndarray().reshape(frame.samples, -1)
        if not np.isfinite(channels).all():
            raise ValueError("it holds NaN or infinity")
        count, first = channels.shape[1], channels[:, 0]
        mixed = channels @ np.full(count, 1 / count, np.float32)
        # Two channels that were wired in opposite phase cancel out.
        yield first.copy() if mixed.std() < first.std() / count / 4 else mixed


def _loudness(samples: np.ndarray) -> float:
    """Of the steps between samples, so that a call counts for more than wind or traffic."""
    return float(np.square(np.diff(samples), dtype=float).sum())


def _joined(parts: dict[int, np.ndarray], fade: int) -> np.ndarray:
    """In order. They fade where one was left out, since a cut would click."""
    for number, part in parts.items():
        ramp = np.linspace(0, 1, min(fade, len(part)))
        if number - 1 not in parts and number > min(parts):
            part[: len(ramp)] *= ramp
        if number + 1 not in parts and number < max(parts):
            part[-len(ramp) :] *= ramp[::-1]
    return np.concatenate([parts[number] for number in sorted(parts)])


class SoundFiles(Files):
    """They differ in length and in rate, so they have no shape and are never read as one array."""

    noun, one = "sound", "a sound"
    shape = ()

    def check(self, row: int) -> None:
        self.file(row).heard()

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        raise LatentuneError(f"These items are sounds, but the model takes {describe_shape(shape)}. Train one on them.")

    def surveyed(self, rows: np.ndarray) -> dict[SoundFile, Header]:
        """Some files from all through `rows` (n,). One that cannot be read is named later, when it is heard."""
        found = {}
        for file in map(self.file, rows[:: math.ceil(len(rows) / FILES_SURVEYED)]):
            with suppress(UnreadableError):
                found[file] = file.header()
        return found or {(first := self.file(rows[0])): first.header()}

    def describe(self) -> dict[str, Any]:
        rates, channels, seconds = np.array(list(self.surveyed(np.arange(len(self))).values())).T
        return {
            "holds": "sounds",
            "sample_rates": np.unique(rates).astype(int).tolist(),
            "channels": int(channels.max()),
            "typical_seconds": round(float(np.median(seconds)), 3),
        }
