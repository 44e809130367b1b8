"""A sound as the pages show it and play it."""

import io
from functools import lru_cache

import matplotlib
import numpy as np
from PIL import Image, ImageDraw

from latentune.data.sounds.files import SECONDS_HEARD, TIME_EXPANSION, Sound, SoundFile
from latentune.data.sounds.spectra import FLOOR, LOWEST_RATE, Spectrogram
from latentune.messages import require_extra

HIGHEST_RATE = 44_100
#: Samples and bits a second: for a page that holds its sounds, and for one that asks for each.
COMPACT, FULL = (22_050, 32_000), (HIGHEST_RATE, 128_000)
#: A faint recording is made louder, but not so much that silence would hiss.
MOST_GAIN = 30
SMALLEST_CAPTIONED, WIDEST = 400, 1200


def _heard(file: SoundFile, seconds: float) -> tuple[Sound, int]:
    """And how many times it was slowed."""
    return _recently_heard(file, seconds, file.identity())


@lru_cache(8)
def _recently_heard(file: SoundFile, seconds: float, identity: object) -> tuple[Sound, int]:
    """A page asks for several pictures of one sound, and then plays it."""
    slowing = TIME_EXPANSION if file.is_ultrasonic() else 1
    return file.heard(slowing, seconds), slowing


def spectrogram_of(file: SoundFile, side: int) -> Image.Image:
    """A small one is square. A large one is wide, and says what it spans."""
    sound, slowing = _heard(file, SECONDS_HEARD)
    rate = min(max(sound.rate, LOWEST_RATE), HIGHEST_RATE)
    levels = Spectrogram(sound, rate).levels
    starts = np.unique(np.linspace(0, len(levels), side, endpoint=False).astype(int))
    loudest = np.maximum.reduceat(levels, starts)  # an average would hide a brief call
    image = Image.fromarray(matplotlib.colormaps["magma"](1 + loudest.T[::-1] / FLOOR, bytes=True)[..., :3])
    if side < SMALLEST_CAPTIONED:
        return image.resize((side, side), Image.Resampling.BILINEAR)
    width = min(side, WIDEST)
    image = image.resize((width, width // 2), Image.Resampling.BICUBIC)
    length = f"{sound.seconds / slowing:,.2f} s"
    if sound.seconds > SECONDS_HEARD:
        length = f"The loudest {SECONDS_HEARD / slowing:g} s of {length}"
    caption = f"{length}, up to {rate * slowing / 2000:.3g} kHz" + f", played {slowing} times slower" * (slowing > 1)
    ImageDraw.Draw(image).text((10, 6), caption, "white", font_size=width // 45, stroke_width=2, stroke_fill="black")
    return image


def mp3_of(file: SoundFile, seconds: float = SECONDS_HEARD, quality: tuple[int, int] = FULL) -> bytes:
    """Of its loudest `seconds`. Every browser plays this, whatever the file's own format and rate."""
    av = require_extra("av", "sound")
    rate, bit_rate = quality
    samples = _heard(file, seconds)[0].at(rate)
    samples = samples * 0.8 / max(abs(samples).max(), 1 / MOST_GAIN)
    samples = np.pad(samples, (0, rate // 10))  # a player refuses a file of one packet
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), format="fltp", layout="mono")
    frame.rate = rate
    content = io.BytesIO()
    with av.open(content, "w", format="mp3") as container:
        stream = container.add_stream("mp3", rate, layout="mono", bit_rate=bit_rate)
        container.mux([*stream.encode(frame), *stream.encode()])
    return content.getvalue()
