"""Drawn images whose class is one quality alone. All else about them is random."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import latentune as lt

SIDE, FINE = 48, 4
COLOURS = np.array([(210, 60, 50), (70, 180, 70), (60, 90, 210), (210, 190, 50)])


def polygon(random, radius):
    canvas = Image.new("L", (FINE * SIDE,) * 2)
    centre = FINE * SIDE * random.uniform(0.35, 0.65, 2)
    circle, corners = (*centre, FINE * SIDE * radius), int(random.choice([3, 4, 5, 24]))
    ImageDraw.Draw(canvas).regular_polygon(circle, corners, random.uniform(0, 360), fill=255)
    return np.asarray(canvas.reduce(FINE))[..., None] / 255


def glyph(random, text):
    canvas = Image.new("L", (FINE * SIDE,) * 2)
    font = ImageFont.load_default(FINE * SIDE * random.uniform(0.5, 0.8))
    place, stroke = FINE * SIDE * random.uniform(0.4, 0.6, 2), int(random.integers(0, 6))
    ImageDraw.Draw(canvas).text(place, text, 255, font, "mm", stroke_width=stroke)
    return np.asarray(canvas.rotate(random.uniform(-15, 15)).reduce(FINE))[..., None] / 255


def colour(random, kind):
    mask = polygon(random, random.uniform(0.15, 0.3))
    return mask * (COLOURS[kind] * random.uniform(0.7, 1.15) + random.normal(0, 10, 3)) + (1 - mask) * 40


def brightness(random, kind):
    mask = polygon(random, random.uniform(0.15, 0.3))
    return mask * (110 + 60 * kind + random.uniform(-15, 15)) + (1 - mask) * 30


def size(random, kind):
    return polygon(random, (0.16, 0.27)[kind] * random.uniform(0.92, 1.08)) * random.uniform(130, 250)


def orientation(random, kind):
    """A 6, or that same 6 turned half way round."""
    return np.rot90(glyph(random, "6"), 2 * kind) * random.uniform(130, 250)


def handedness(random, kind):
    """An R or its mirror image, in colour, on a ground as uneven as a photograph's."""
    mask = glyph(random, "R")[:, :: 1 - 2 * kind]
    ground = Image.fromarray(random.integers(0, 110, (4, 4, 3), np.uint8)).resize((SIDE, SIDE))
    return mask * random.uniform(170, 255, 3) + (1 - mask) * np.asarray(ground)


def outline(random, kind):
    """A leaf with so many lobes, turned any way."""
    angles = np.linspace(0, 2 * np.pi, 200)
    radii = random.uniform(0.25, 0.36) * (1 + random.uniform(0.08, 0.2) * np.cos((4 + kind) * angles))
    corners = radii * (np.cos(angles) + 1j * random.uniform(0.75, 1) * np.sin(angles))
    corners = FINE * SIDE * (corners * np.exp(2j * np.pi * random.random()) + 0.5 + 0.5j)
    canvas = Image.new("L", (FINE * SIDE,) * 2)
    ImageDraw.Draw(canvas).polygon([(each.real, each.imag) for each in corners], 255)
    return np.asarray(canvas.reduce(FINE))[..., None]


def grain(random, kind):
    """A stained cell of any shade, with no spots, a few large ones or many small ones."""
    canvas = Image.new("L", (FINE * SIDE,) * 2)
    for _ in range((0, 3, 20)[kind]):
        ImageDraw.Draw(canvas).circle(FINE * SIDE * random.uniform(0.25, 0.75, 2), FINE * (0, 3, 1)[kind], 255)
    spots = np.asarray(canvas.reduce(FINE))[..., None] / 255 * random.uniform(0.3, 0.6)
    return polygon(random, random.uniform(0.35, 0.45)) * (1 - spots) * random.normal((200, 150, 190), 15)


CLASSES = {colour: 4, brightness: 3, size: 2, orientation: 2, handedness: 2, outline: 5, grain: 3}


def drawn(draw, count=600, seed=0):
    random, kinds = np.random.default_rng(seed), np.arange(count) % CLASSES[draw]
    images = np.stack([draw(random, kind) for kind in kinds])
    return lt.load_data((images + random.normal(0, 6, images.shape)).clip(0, 255).astype(np.uint8), labels=kinds)
