"""Which classifiers read which features, and how much each counts before cross-validation."""

from collections.abc import Mapping
from typing import NamedTuple

from latentune.features import INPUTS, LEARNED, MIRRORED, STATISTICS
from latentune.labelling.spaces import Sample


class Role(NamedTuple):
    classifier: str
    features: str

    def __str__(self) -> str:
        return f"{self.classifier} on {self.features}"


FOREST = Role("forest", INPUTS)

#: The weights are exponents in a product of the members' probabilities. They add up to about 2, since the members
#: err apart. Which members are there matters far more than their exact weights. The main features come first.
FOR_ROWS = {
    Role("logistic regression", INPUTS): 0.25,
    Role("kernel ridge", INPUTS): 0.15,
    FOREST: 0.5,
    Role("long-range propagation", INPUTS): 0.1,
    Role("soft k-means", INPUTS): 0.2,
    Role("graph smoothing", INPUTS): 0.2,
    Role("linear probe", LEARNED): 0.1,
    Role("label propagation", LEARNED): 0.15,
    Role("graph smoothing", LEARNED): 0.15,
}
#: An embedding's axes mean nothing singly, so a forest is its weakest reader, and flat boundaries are its best.
FOR_TEXT = {
    Role("logistic regression", INPUTS): 0.5,
    Role("kernel ridge", INPUTS): 0.3,
    Role("soft k-means", INPUTS): 0.3,
    Role("graph smoothing", INPUTS): 0.1,
    Role("linear probe", LEARNED): 0.5,
    Role("label propagation", LEARNED): 0.3,
    Role("graph smoothing", LEARNED): 0.1,
}
#: Only a text gives a column more inputs than this.
WIDEST_CATEGORY = 200
#: Contrastive pretraining ignores such things as brightness. The statistics bring back those that the labels ask for:
#: the Gaussian mixture mostly abstains, and when it does not, it overrules the rest.
FOR_IMAGES = {
    Role("linear probe", LEARNED): 0.3,
    Role("long-range propagation", LEARNED): 1.45,
    Role("soft k-means", LEARNED): 0.2,
    Role("gaussian mixture", STATISTICS): 1.6,
    Role("kernel ridge", STATISTICS): 0.25,
}
FOR_PHOTOGRAPHS = FOR_IMAGES | {Role("long-range propagation", LEARNED): 0.9, Role("linear probe", MIRRORED): 0.55}
#: For any featuriser that the recipe does not name. Cross-validation raises these weights if it earns that.
FOR_OTHER_FEATURES = {"logistic regression": 0.2, "label propagation": 0.2}


def recipe_for(samples: Mapping[str, Sample]) -> dict[Role, float]:
    """The fullest that the features allow."""
    recipes = (FOR_ROWS, FOR_PHOTOGRAPHS, FOR_IMAGES)
    recipe = next(recipe for recipe in recipes if all(role.features in samples for role in recipe))
    if INPUTS in samples and samples[INPUTS].columns.bincount().min() > WIDEST_CATEGORY:
        recipe = FOR_TEXT
    others = [name for name in samples if all(role.features != name for role in recipe)]
    return recipe | {Role(each, name): weight for name in others for each, weight in FOR_OTHER_FEATURES.items()}
