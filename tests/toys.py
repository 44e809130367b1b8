"""Small data sets whose factors are known: a full grid, and a sequence."""

import math
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

import latentune as lt

SIZES = {"kind": 4, "size": 6, "turn": 12}


def rows_of(factors):
    """An unordered kind, a size and an angle, mixed into 16 columns."""
    angle = math.tau * factors[:, 2] / SIZES["turn"]
    plain = np.c_[1.5 * np.eye(SIZES["kind"])[factors[:, 0]], factors[:, 1] / 2, np.cos(angle), np.sin(angle)]
    return np.tanh(0.3 * plain @ np.random.default_rng(0).normal(size=(7, 16)))


FACTORS = np.indices(SIZES.values()).reshape(3, -1).T
GRID = replace(lt.load_data(rows_of(FACTORS)), factors=FACTORS, factor_names=tuple(SIZES))

N = 4000


def walk(seed, speed):
    """Unbounded, and smooth."""
    return lfilter([0.44 * speed], [1, -0.9], np.random.default_rng(seed).normal(size=N)).cumsum()


def bounced(places):
    return 2 * abs(places % 2 - 1) - 1


FIRST, SECOND, ANGLE = bounced(walk(0, 0.03)), bounced(walk(1, 0.03)), math.tau * walk(2, 0.02)
KIND = np.random.default_rng(3).integers(3, size=N // 100).repeat(100)
PLAIN = np.c_[FIRST, SECOND, np.cos(ANGLE), np.sin(ANGLE), 2 * np.eye(3)[KIND]]
ROWS = np.tanh(0.2 * PLAIN @ np.random.default_rng(4).normal(size=(7, 16)))
