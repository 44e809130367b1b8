"""A target says what is predicted, and how the answers are calibrated, judged and written down."""

from latentune.labelling.targets.classes import Classes

Target = Classes

TARGETS: dict[str, type[Target]] = {"class": Classes}
