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


CLASSES = {colour: 4, brightness: 3, size: 2, orientation: 2, handedness: 2}


def drawn(draw, count=600, seed=0):
    random, kinds = np.random.default_rng(seed), np.arange(count) % CLASSES[draw]
    images = np.stack([draw(random, kind) for kind in kinds])
    return lt.load_data((images + random.normal(0, 6, images.shape)).clip(0, 255).astype(np.uint8), labels=kinds)
