"""Telling English from other languages, by langid.py (Lui and Baldwin, 2012)."""

import math
from collections.abc import Sequence

import numpy as np

from latentune.messages import require_extra

#: Another language must lead English by this log-probability, times the root of the text's bytes.
CLEAR_LEAD = 2.0
#: Names and typing errors make up to 1% of short English texts look like another language.
MOST_OTHERS = 0.03
#: A shorter text may be no more than a name.
FEWEST_WORDS = 4
CHARACTERS_READ = 300


def _start_of(text: str) -> bytes:
    return text[:CHARACTERS_READ].lower().encode(errors="replace")


def languages_of(texts: np.ndarray) -> np.ndarray:
    """(n,) codes, such as "de"."""
    return np.array([require_extra("py3langid", "backbones").classify(_start_of(text))[0] for text in texts])


def _seems_other(text: str) -> bool:
    start = _start_of(text)
    scores = dict(require_extra("py3langid", "backbones").rank(start))
    return max(scores.values()) - scores["en"] > CLEAR_LEAD * math.sqrt(len(start))


def are_plainly_english(texts: Sequence[str]) -> bool:
    """A mixture of languages is not."""
    return sum(map(_seems_other, texts)) <= MOST_OTHERS * len(texts)


def in_other_languages(texts: Sequence[str]) -> list[str]:
    """Those of the `texts` that show enough to be judged singly, and are not English."""
    return [text for text in texts if (len(text.split()) >= FEWEST_WORDS or not text.isascii()) and _seems_other(text)]
