"""What sets each few-shot method apart."""

from dataclasses import dataclass

from latentune.errors import LatentuneError
from latentune.methods.fewshot.losses import LRN_LOSSES, Term, cross_entropy
from latentune.models.config import HeadConfig
from latentune.options import FewShotMethod, Loss, Similarity


@dataclass(frozen=True)
class Recipe:
    head: HeadConfig
    terms: tuple[Term, ...] = (cross_entropy,)
    #: Whether the ELBO is part of the loss. The baselines are the methods without it.
    generative: bool = True
    #: Whether the sets vary in size even when there are classes enough to fill a batch with single items.
    varied_sets: bool = False


BASELINES = {
    "protonet": HeadConfig(kind="barycentre", similarity="med"),  # Snell et al., 2017
    "matching": HeadConfig(kind="matching", similarity="mcs"),
    "relation": HeadConfig(kind="relation", similarity="med"),
}


def recipe_for(
    method: FewShotMethod,
    similarity: Similarity | None,
    loss: Loss | None,
    classification_term: bool,
    monte_carlo: int | None,
) -> Recipe:
    given = {
        "--similarity": ("gcn", similarity),
        "--loss": ("lrn", loss),
        "--no-classification-term": ("lrn", not classification_term),
        "--monte-carlo": ("lrn", monte_carlo),
    }
    for flag, (owner, value) in given.items():
        if value and method != owner:
            raise LatentuneError(f"{flag} is for --method {owner}, not {method}. Leave it out.")
    if method == "gcn":
        return Recipe(HeadConfig(similarity=similarity or "logbc"))
    if method == "lrn":
        head = HeadConfig(kind="reasoning", similarity="lvbf", monte_carlo=monte_carlo)
        return Recipe(head, LRN_LOSSES[loss or "multiway"][: 1 + classification_term], varied_sets=True)
    return Recipe(BASELINES[method], generative=False)
