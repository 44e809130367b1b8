"""A head turns features into logits. These are the names that `Labeller(head=...)` and a saved model know them by."""

from latentune.labelling.heads.base import Head
from latentune.labelling.heads.ensemble.head import Ensemble
from latentune.labelling.heads.prototypes import PrototypeHead
from latentune.labelling.heads.student import Student

HEADS: dict[str, type[Head]] = {
    "ensemble": Ensemble,
    "prototypes": PrototypeHead,
    "student": Student,
}
