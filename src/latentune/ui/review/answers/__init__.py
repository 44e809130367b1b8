"""The page's ways to answer, one for each target. No other module looks inside a label."""

from latentune.ui.review.answers.answering import Answering, BadLabel
from latentune.ui.review.answers.codes import Codes
from latentune.ui.review.answers.number import Number
from latentune.ui.review.answers.one_class import OneClass

__all__ = ["ANSWERS", "Answering", "BadLabel"]

#: By the target's name.
ANSWERS: dict[str, Answering] = {each.name: each for each in (OneClass(), Codes(), Number())}
