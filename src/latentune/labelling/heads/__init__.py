"""A head turns features into logits. These are the names that `Labeller(head=...)` and a saved model know them by."""

from latentune.labelling.heads.base import Head
from latentune.store.contents import table_of

HEADS: dict[str, type[Head]] = table_of(
    __name__,
    {
        "ensemble": "ensemble.head:Ensemble",
        "prototypes": "prototypes:PrototypeHead",
        "student": "student:Student",
    },
)
