"""Telling English from other languages, by the share of a text's words that an English dictionary has."""

import re
from collections.abc import Sequence

from latentune.messages import require_extra

#: Names and typing errors make about 1% of short English texts look like another language.
MOST_OTHERS = 0.03
#: A shorter text may be no more than a name.
FEWEST_WORDS = 4
CHARACTERS_READ = 1000
_WORD = re.compile(r"[^\W\d_]+")


def _seems_other(text: str) -> bool:
    dictionary = require_extra("simplemma", "backbones")
    start = text[:CHARACTERS_READ]
    return bool(_WORD.search(start)) and dictionary.in_target_language(start, lang="en") <= 1 / 2


def are_plainly_english(texts: Sequence[str]) -> bool:
    """A mixture of languages is not."""
    return sum(map(_seems_other, texts)) <= MOST_OTHERS * len(texts)


def in_other_languages(texts: Sequence[str]) -> list[str]:
    """Those of the `texts` that show enough to be judged singly, and are not English."""
    judged = (text for text in texts if not text.isascii() or len(_WORD.findall(text)) >= FEWEST_WORDS)
    return list(filter(_seems_other, judged))
