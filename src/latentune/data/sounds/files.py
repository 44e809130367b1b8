"""Items that are sound files, and what is heard of each: one channel, for half a minute at most."""

import heapq
import math
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np

from latentune.data.files import File, Files
from latentune.data.images.pixels import UnreadableError
from latentune.data.items import Shape, describe_shape
from latentune.messages import LatentuneError, require_extra

SOUND_SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".w64", ".rf64", ".flac", ".mp3", ".ogg", ".oga", ".opus"),
    *(".aif", ".aiff", ".aifc", ".caf", ".au", ".snd", ".sph", ".voc"),
}
#: A longer sound is read in parts, of which the loudest are kept.
SECONDS_HEARD, PARTS_HEARD = 30, 12
SECONDS_OF_FADE = 0.005
#: Ultrasound is heard so many times slower, as through a bat detector.
TIME_EXPANSION = 10
HIGHEST_AUDIBLE_RATE, HIGHEST_AUDIBLE, HIGHEST_RUMBLE = 48_000, 20_000, 2000
#: A sound is ultrasonic if its strongest inaudible tone has this share of the amplitude of its strongest.
ULTRASONIC_SHARE = 0.1
FILES_SURVEYED = 50
BYTES_UNPACKED_IN_MEMORY = 2**25


class Sound(NamedTuple):
    """`samples` (T,) from -1 to 1, so many a second. The whole file lasts `seconds`, at the speed of the samples."""

    samples: np.ndarray
    rate: float
    seconds: float

    def at(self, rate: int) -> np.ndarray:
        """The samples (T',) at another rate."""
        return require_extra("soxr", "sound").resample(self.samples, self.rate, rate)


class Header(NamedTuple):
    rate: int
    channels: int
    seconds: float


class SoundFile(File):
    __slots__ = ()

    def header(self) -> Header:
        with self._opened() as stream:
            return Header(stream.samplerate, stream.channels, stream.frames / stream.samplerate)

    def heard(self, slowing: int = 1) -> Sound:
        """Played `slowing` times slower. All of the file is decoded, a part at a time."""
        with self._opened() as stream:
            rate = stream.samplerate / slowing
            parts = enumerate(_parts(stream, math.ceil(rate * SECONDS_HEARD / PARTS_HEARD)))
            loudest = dict(heapq.nlargest(PARTS_HEARD, parts, key=lambda numbered: _loudness(numbered[1])))
            if not loudest:
                raise ValueError("it holds no samples")
            return Sound(_joined(loudest, math.ceil(rate * SECONDS_OF_FADE)), rate, stream.tell() / rate)

    def is_ultrasonic(self) -> bool:
        """A high rate alone does not tell, since music is recorded at 192 kHz too."""
        rate = self.header().rate
        if rate <= HIGHEST_AUDIBLE_RATE:
            return False
        samples, window = self.heard(TIME_EXPANSION).samples, np.hanning(rate // 500)
        frames = np.pad(samples, (0, -len(samples) % len(window))).reshape(-1, len(window))
        peaks = abs(np.fft.rfft(frames * window)).max(0)
        hertz = np.fft.rfftfreq(len(window), 1 / rate)
        return bool(peaks[hertz > HIGHEST_AUDIBLE].max() > ULTRASONIC_SHARE * peaks[hertz > HIGHEST_RUMBLE].max())

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        soundfile = require_extra("soundfile", "sound")
        try:
            with ExitStack() as stack:
                if self.archive:  # decoders seek, which a compressed member does only by starting again
                    source: Any = stack.enter_context(SpooledTemporaryFile(BYTES_UNPACKED_IN_MEMORY))
                    shutil.copyfileobj(stack.enter_context(self.archive.open(self.path)), source)
                    source.seek(0)
                else:
                    Path(self.path).open("rb").close()  # the decoder would not say why it cannot
                    source = self.path if self.path.isprintable() else os.fsencode(self.path)
                yield stack.enter_context(soundfile.SoundFile(source))
        except soundfile.SoundFileError as error:
            raise UnreadableError(f"Cannot read the sound {self}: it is damaged, or is not a sound.") from error
        except (OSError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise UnreadableError(f"Cannot read the sound {self}: {error}.") from error


def _parts(stream: Any, length: int) -> Iterator[np.ndarray]:
    """Each (≤ length,), with its channels mixed."""
    while len(channels := stream.read(length, "float32", always_2d=True)):
        if not np.isfinite(channels).all():
            raise ValueError("it holds NaN or infinity")
        mixed = channels @ np.full(stream.channels, 1 / stream.channels, np.float32)
        # Two channels that were wired in opposite phase cancel out.
        yield channels[:, 0].copy() if mixed.std() < channels[:, 0].std() / stream.channels / 4 else mixed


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
