"""Made-up sounds, written by another library than the one that reads them."""

import numpy as np
import soundfile

#: The frequencies at which each class's call starts and ends.
CALLS = {"rising": (500, 1500), "falling": (1500, 500), "level": (1000, 1000)}


def call(name, rate=8000, seconds=0.3, pitch=1.0):
    hertz = pitch * np.linspace(*CALLS[name], round(rate * seconds))
    return 0.4 * np.sin(2 * np.pi * hertz.cumsum() / rate) * np.hanning(len(hertz))


def write_sound(path, samples, rate=8000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def write_calls(folder, count=8, rate=8000, pitch=1.0, seconds=0.3):
    """Three of each class are labelled. The others' names start with their class."""
    random = np.random.default_rng(0)
    for name in CALLS:
        for number in range(count):
            samples = call(name, rate, seconds * random.uniform(0.8, 1.2), pitch * random.uniform(0.85, 1.15))
            samples = np.pad(samples, random.integers(0, len(samples), 2)) * random.uniform(0.3, 1)
            path = folder / (name if number < 3 else "unlabelled") / f"{name}-{number}.wav"
            write_sound(path, samples + random.normal(0, 0.002, len(samples)), rate)
    return folder


def share_right(table):
    return np.mean([label in name for name, label in zip(table["id"], table["label"], strict=True)])
