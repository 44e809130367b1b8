"""Which classifiers read which spaces, and how much each counts before any held-out label has spoken."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from latentune.labelling.spaces import Sample

INPUTS = "inputs"
LEARNED = "learned features"
MIRRORED = "mirrored features"
MEASURES = "measures"


class Member(NamedTuple):
    classifier: str
    space: str

    def __str__(self) -> str:
        return f"{self.classifier} on {self.space}"


FOREST = Member("forest", INPUTS)

#: The weights are exponents in a product of the members' probabilities. They add up to about 2, since the members
#: err apart. Which members are there matters far more than their exact weights. The most dependable space comes first.
FOR_ROWS = {
    Member("logistic regression", INPUTS): 0.25,
    Member("kernel ridge", INPUTS): 0.15,
    FOREST: 0.5,
    Member("far propagation", INPUTS): 0.1,
    Member("soft k-means", INPUTS): 0.2,
    Member("smoothing", INPUTS): 0.2,
    Member("linear head", LEARNED): 0.1,
    Member("wide propagation", LEARNED): 0.15,
    Member("smoothing", LEARNED): 0.15,
}
#: An embedding's axes mean nothing singly, so a forest is its weakest reader, and flat boundaries are its best.
FOR_TEXT = {
    Member("logistic regression", INPUTS): 0.5,
    Member("kernel ridge", INPUTS): 0.3,
    Member("soft k-means", INPUTS): 0.3,
    Member("smoothing", INPUTS): 0.1,
    Member("linear head", LEARNED): 0.5,
    Member("wide propagation", LEARNED): 0.3,
    Member("smoothing", LEARNED): 0.1,
}
#: Only a text gives a column more inputs than this.
WIDEST_CATEGORY = 200
#: Views teach a model to ignore such things as brightness. The measures bring back those that the labels ask for:
#: "telling columns" mostly abstains, and when it does not, it overrules the rest.
FOR_IMAGES = {
    Member("linear head", LEARNED): 0.3,
    Member("far propagation", LEARNED): 1.45,
    Member("soft k-means", LEARNED): 0.2,
    Member("telling columns", MEASURES): 1.6,
    Member("kernel ridge", MEASURES): 0.25,
}
FOR_PHOTOGRAPHS = FOR_IMAGES | {Member("far propagation", LEARNED): 0.9, Member("linear head", MIRRORED): 0.55}


def recipe_for(samples: Mapping[str, "Sample"]) -> dict[Member, float]:
    """The fullest that the spaces allow."""
    if INPUTS in samples and samples[INPUTS].columns.bincount().min() > WIDEST_CATEGORY:
        return FOR_TEXT
    recipes = (FOR_ROWS, FOR_PHOTOGRAPHS, FOR_IMAGES)
    return next(recipe for recipe in recipes if all(member.space in samples for member in recipe))
