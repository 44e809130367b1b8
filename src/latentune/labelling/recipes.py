"""Which classifiers read which spaces, and how much each counts before any held-out label has spoken."""

from typing import NamedTuple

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


def recipe_for(spaces: set[str]) -> dict[Member, float]:
    """The fullest that `spaces` allow."""
    recipes = (FOR_ROWS, FOR_PHOTOGRAPHS, FOR_IMAGES)
    return next(recipe for recipe in recipes if {member.space for member in recipe} <= spaces)
