"""Labelled sounds to measure on: some made up, and some sorted from Debian's packages. Each yields (class, sound)."""

import io
import re
import struct
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import soundfile
from scipy import signal

RATE = 22_050
A_CLASS = 24
WORDS = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]
NAMES = ["ann", "ben", "dan", "jane", "joan", "kate", "lee", "max", "sam", "sue"]
ACCENTS = ["en-us", "en-gb", "en-gb-scotland", "en-029", "en-gb-x-rp"]
VOICES = ["m1", "m3", "m7", "f2", "f4", "klatt", "klatt3", "croak"]
#: General MIDI's numbers.
INSTRUMENTS = {"piano": 0, "marimba": 12, "organ": 19, "guitar": 24, "violin": 40, "harp": 46, "trumpet": 56}
INSTRUMENTS |= {"saxophone": 65, "clarinet": 71, "flute": 73}
#: By the name that a kit gives an instrument. The first that matches counts.
DRUMS = {
    "": "sample|bell(?<!cowbell)|roll|semi|rimshot|crash/|ride-",
    "kick": "kick|bass ?drum",
    "snare": "snare",
    "tom": r"\btom\b",
    "closed hi-hat": r"(hh|hat).* cl|closed hh",
    "open hi-hat": r"(hh|hat).* op|open hh",
    "crash": "crash",
    "ride": "ride",
    "clap": "clap",
    "cowbell": "cowbell",
    "stick": "stick",
}


def recorded(random, samples, decibels):
    """At any level, through any microphone, and over noise of any colour that is so many `decibels` fainter."""
    samples = signal.lfilter([1, random.uniform(-0.6, 0.6)], 1, samples)
    noise = signal.lfilter([1], [1, -random.uniform(0, 0.98)], random.normal(size=len(samples)))
    mixed = samples / samples.std() + noise / noise.std() * 10 ** (-random.uniform(*decibels) / 20)
    return mixed / abs(mixed).max() * 10 ** random.uniform(-1.2, -0.1), RATE


def spoken(random, text):
    voice = f"{random.choice(ACCENTS)}+{random.choice(VOICES)}"
    manner = ["-s", str(random.integers(110, 220)), "-p", str(random.integers(25, 75))]
    said = subprocess.run(["espeak-ng", "--stdout", "-z", "-v", voice, *manner, text], capture_output=True, check=True)
    return soundfile.read(io.BytesIO(said.stdout))[0]


def words(random, _):
    for word in WORDS * A_CLASS:
        yield word, recorded(random, np.pad(spoken(random, word), random.integers(0, RATE // 4, 2)), (15, 45))


def speakers(random, _):
    """A few, each with a telephone of their own, so that the sounds cluster by speaker more than by word."""
    with tempfile.TemporaryDirectory() as folder:
        said = Path(folder, "said.wav")
        for voice, size in [("slt", 1), ("rms", 1), ("awb", 1), ("kal16", 1), ("rms", 1.15), ("slt", 0.87)]:
            colour, noise = signal.iirpeak(random.uniform(300, 3000), 1, fs=8000), 10 ** random.uniform(-2.6, -1.4)
            for word in NAMES * 5:
                speed, pitch = random.uniform(0.7, 1.3), random.uniform(0.85, 1.2)
                manner = ["--setf", f"duration_stretch={speed}", "--setf", f"f0_shift={pitch}"]
                subprocess.run(["flite", "-voice", voice, *manner, "-t", word, "-o", said], check=True)
                heard = signal.resample_poly(
                    soundfile.read(said)[0], round(100 / size * random.uniform(0.97, 1.03)), 200
                )
                loud = np.flatnonzero(abs(heard) > 0.05 * abs(heard).max())
                heard = heard[max(loud[0] - random.integers(600), 0) : loud[-1] + random.integers(600)]
                heard = heard + 4 * signal.lfilter(*colour, heard)
                yield word, (heard / abs(heard).max() / 2 + noise * random.normal(size=len(heard)) / 2, 8000)


def instruments(random, root):
    notes = [(name, random.integers(52, 84), random.integers(40, 127)) for name in [*INSTRUMENTS] * A_CLASS]
    # A tick is 10 ms. Each note is held for 0.7 s, and the next starts 1.2 s after it.
    track = b"".join(
        bytes([0, 0xC0, INSTRUMENTS[name], 0, 0x90, pitch, force, 70, 0x80, pitch, 0, 50, 0xB0, 120, 0])
        for name, pitch, force in notes
    )
    with tempfile.TemporaryDirectory() as folder:
        score, played = Path(folder, "notes.mid"), Path(folder, "notes.wav")
        score.write_bytes(
            struct.pack(">4sI3H4sI", b"MThd", 6, 0, 1, 50, b"MTrk", len(track) + 4) + track + b"\0\xff/\0"
        )
        font = root / "usr/share/sounds/sf2/TimGM6mb.sf2"
        subprocess.run(["fluidsynth", "-niq", "-R0", "-C0", "-r", str(RATE), "-F", played, font, score], check=True)
        samples, length = soundfile.read(played)[0].mean(1), round(1.2 * RATE)
    for number, (name, _, _) in enumerate(notes):
        yield name, recorded(random, samples[number * length :][:length], (25, 50))


def birds(random, _):
    """A few calls, anywhere in two seconds of noise."""
    for species in range(10):
        pitch, seconds, gap = random.uniform(2000, 5000), random.uniform(0.04, 0.2), random.uniform(0.02, 0.15)
        contour = random.normal(0, 0.2, 4)
        for _ in range(A_CLASS):
            time = np.linspace(0, 1, int(RATE * seconds * random.uniform(0.8, 1.25)))
            hertz = pitch * np.exp(random.normal(0, 0.08) + np.interp(time, np.linspace(0, 1, 4), contour))
            call = np.sin(2 * np.pi * hertz.cumsum() / RATE) * np.sin(np.pi * time)
            song = np.tile(np.pad(call, (0, int(RATE * gap))), random.integers(2, 5))
            start = random.integers(2 * RATE - len(song))
            yield f"species {species}", recorded(random, np.pad(song, (start, 2 * RATE - len(song) - start)), (-8, 10))


def machines(random, _):
    """Two machines, each sound or with one of three faults."""
    time = np.arange(int(1.5 * RATE)) / RATE
    for machine, turns in {"fan": 48, "pump": 29}.items():
        overtones = random.uniform(0, 1, 30) / np.arange(1, 31) ** 0.7
        for fault in ["sound", "knocking", "whining", "wobbling"] * A_CLASS:
            phase = 2 * np.pi * turns * random.uniform(0.9, 1.1) * time + random.uniform(0, 99)
            hum = overtones @ np.sin(np.arange(1, 31)[:, None] * phase) + 0.15 * random.normal(size=len(time))
            faults = {
                "sound": 0,
                "knocking": 0.8 * (phase / 4 % (2 * np.pi) < 0.3) * random.normal(size=len(time)),
                "whining": 0.12 * np.sin(61 * phase),
                "wobbling": 0.5 * hum * np.sin(phase / 8),
            }
            yield f"{fault} {machine}", recorded(random, hum + faults[fault], (10, 25))


def rooms(random, _):
    """Any word in any voice, in rooms that differ in their echoes and resonances."""
    for room, seconds in enumerate([0.1, 0.25, 0.25, 0.6, 0.6, 1.5]):
        resonance = signal.iirpeak(random.uniform(200, 3000), 2, fs=RATE)
        for _ in range(A_CLASS):
            echoes = random.normal(size=RATE) * 1000 ** (-np.arange(RATE) / RATE / seconds)
            echoes += 3 * signal.lfilter(*resonance, echoes)
            heard = signal.fftconvolve(spoken(random, random.choice(WORDS)), echoes)[: int(1.3 * RATE)]
            yield f"room {room}", recorded(random, heard, (25, 45))


def samples(_, root):
    """Sonic Pi's, by the first word of their names."""
    for path in sorted((root / "usr/share/sonic-pi/samples").glob("*.flac")):
        if kind := re.match("ambi|bass|bd|elec|glitch|loop|mehackit|tabla", path.name):
            yield kind[0], path


def drums(_, root):
    """Hydrogen's kits, acoustic and electronic."""
    for kit in sorted((root / "usr/share/hydrogen/data/drumkits").glob("*/drumkit.xml")):
        for instrument in ElementTree.parse(kit).findall(".//{*}instrument"):
            name = instrument.findtext("{*}name", "").lower()
            if kind := next((kind for kind, pattern in DRUMS.items() if re.search(pattern, name)), ""):
                files = sorted({kit.with_name(each.text) for each in instrument.findall(".//{*}filename") if each.text})
                yield from ((kind, file) for file in files if file.exists())


SETS = {each.__name__: each for each in (words, speakers, instruments, birds, machines, rooms, samples, drums)}


def written(name, root, folder):
    """A folder for each class, under `folder`. `root` is where Debian's packages are."""
    for number, (label, sound) in enumerate(() if folder.exists() else SETS[name](np.random.default_rng(0), root)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        if isinstance(sound, Path):
            (folder / label / f"{number}{sound.suffix}").symlink_to(sound.resolve())
        else:
            soundfile.write(folder / label / f"{number}.wav", *sound)
    return folder
