"""Which classifiers read which features; fitting those members, weighing them, and combining their answers."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Annotated, NamedTuple, Self, cast

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import softmax
from torch import Tensor

from latentune.features import INPUTS, LEARNED, MIRRORED, PRETRAINED, STATISTICS, USED_COLUMNS
from latentune.labelling.features import Features, TrainingSet
from latentune.labelling.heads import CrossValidated, FittedHead
from latentune.labelling.heads.ensemble.class_shares import class_shares
from latentune.labelling.heads.ensemble.classifiers import CLASSIFIERS, Classifier
from latentune.labelling.heads.ensemble.kernel_shares import shares_of
from latentune.labelling.spaces import Evidence, Sample
from latentune.store.contents import Part, one_of


class Role(NamedTuple):
    classifier: str
    features: str

    def __str__(self) -> str:
        return f"{self.classifier} on {self.features}"


FOREST = Role("forest", INPUTS)
#: Stands for all the featurisers of images. They share the role, by how well they explain the labels.
DESCRIPTORS = "descriptors"

#: The weights are exponents in a product of the members' probabilities. They add up to about 2, since the members
#: err apart. Which members are there matters far more than their exact weights. The main features come first.
FOR_ROWS = {
    Role("logistic regression", INPUTS): 0.25,
    Role("kernel ridge", INPUTS): 0.15,
    FOREST: 0.5,
    Role("long-range propagation", INPUTS): 0.1,
    Role("soft k-means", INPUTS): 0.2,
    Role("graph smoothing", INPUTS): 0.2,
}
#: Beside those, rows get one of these two sets, which do equally well on a table of numbers and categories.
WITH_A_VAE = {
    Role("linear probe", LEARNED): 0.1,
    Role("label propagation", LEARNED): 0.15,
    Role("graph smoothing", LEARNED): 0.15,
}
WITHOUT_A_VAE = {
    Role("ridge probe", INPUTS): 0.1,
    Role("label propagation", INPUTS): 0.15,
    Role("component probe", INPUTS): 0.15,
}
#: An embedding's axes mean nothing singly, so a forest is its weakest reader, and flat boundaries are its best.
FOR_TEXT = {
    Role("logistic regression", INPUTS): 0.4,
    Role("kernel ridge", INPUTS): 0.2,
    Role("soft k-means", INPUTS): 0.3,
    Role("graph smoothing", INPUTS): 0.4,
    Role("linear probe", LEARNED): 0.3,
    Role("soft k-means", LEARNED): 0.4,
    Role("graph smoothing", LEARNED): 0.1,
}
#: Only a text gives a column more inputs than this.
WIDEST_CATEGORY = 200
#: The Gaussian mixture abstains unless a single statistic, such as brightness, separates the classes.
FOR_IMAGES = {
    Role("ridge probe", DESCRIPTORS): 0.5,
    Role("long-range propagation", DESCRIPTORS): 0.7,
    Role("soft k-means", DESCRIPTORS): 0.8,
    Role("gaussian mixture", STATISTICS): 0.8,
}
#: What each descriptor counts for before the labels are read, where that is not 1.
PRIOR_SHARES = {LEARNED: 4.0, MIRRORED: 2.0, PRETRAINED: 6.0}
#: Of the largest share. A descriptor with less is not worth its time, and is left out.
LEAST_SHARE = 0.1
#: Ridge regression and label propagation favour equal classes. So in a recipe with one of these roles, a class's logit
#: gains so much times its guessed share. The usual logarithm would magnify the noise in small shares.
BY_SHARE = {Role("ridge probe", DESCRIPTORS): 2.0, Role("ridge probe", INPUTS): 1.0}
#: Beside files of any kind.
FOR_USED_COLUMNS = {Role("logistic regression", USED_COLUMNS): 0.4, Role("forest", USED_COLUMNS): 0.4}
#: For any featuriser of rows that the recipe does not name. Cross-validation raises these weights if it earns that.
FOR_OTHER_FEATURES = {"logistic regression": 0.2, "label propagation": 0.2}
#: Shared among the classes and added to a member's probabilities, so that no member has a veto.
SMOOTHING = 0.04
#: How hard the weights are held to the recipe's. Lower, and a few lucky labels decide them.
STIFFNESS = 10
#: Added to the probability of a held-out label, so that one mistyped label cannot steer the weights.
MISTYPED = 0.02
#: Fewer held-out labels hardly move the weights, so they are scored under the usual ones.
FEWEST_TO_NEST = 40
#: A later batch's shares start from those of all the items, as if so many items a class had shown them. With fewer, or
#: with more rounds, the largest class takes over.
SHIFT_PRIOR, SHIFT_ROUNDS = 5, 3


def recipe_for(samples: Mapping[str, Sample]) -> dict[Role, float]:
    if USED_COLUMNS in samples:
        return recipe_for({name: each for name, each in samples.items() if name != USED_COLUMNS}) | FOR_USED_COLUMNS
    if INPUTS not in samples:
        return FOR_IMAGES
    if LEARNED not in samples:
        recipe = FOR_ROWS | WITHOUT_A_VAE
    else:
        recipe = FOR_TEXT if samples[INPUTS].columns.bincount().min() > WIDEST_CATEGORY else FOR_ROWS | WITH_A_VAE
    others = [name for name in samples if all(role.features != name for role in recipe)]
    return recipe | {Role(each, name): weight for name in others for each, weight in FOR_OTHER_FEATURES.items()}


class Member(Part):
    """A `classifier`, and the name of the `features` that it reads."""

    features: str
    classifier: Annotated[Classifier, one_of(CLASSIFIERS)]

    def log_probabilities(self, features: Features, smoothing: float = SMOOTHING) -> Tensor:
        """(n, K)."""
        probabilities = self.classifier.predict_proba(features.points[self.features])
        return (probabilities + smoothing / probabilities.shape[1]).log()


class Share(NamedTuple):
    """The `size` of a member's part in one of a recipe's roles, whose number is `role`."""

    role: int
    size: float


class Fitted(NamedTuple):
    """The `members` that fill a recipe's R roles, and their `shares` in the same order.

    The `bias` (K,) is for the classes' shares, as far as those were guessed before any member was fitted.
    """

    members: dict[str, Member]
    shares: list[Share]
    bias: Tensor

    def log_probabilities(self, features: Features) -> Tensor:
        """(n, K, R)."""
        sums: dict[int, Tensor] = {}
        for member, (role, size) in zip(self.members.values(), self.shares, strict=True):
            sums[role] = sums.get(role, 0) + size * member.log_probabilities(features)
        return torch.stack(list(sums.values()), 2)


class Ensemble(FittedHead):
    """The logits are a weighted sum of M members' log-probabilities, plus a bias for the K classes' shares."""

    members: dict[str, Member]
    weights: Tensor  # (M,)
    bias: Tensor  # (K,)
    smoothing: float = SMOOTHING

    usual_temperature = 1 / 0.55

    def logits(self, features: Features) -> Tensor:
        each = [member.log_probabilities(features, self.smoothing) for member in self.members.values()]
        return torch.stack(each, 2) @ self.weights + self.bias

    def reads(self, featuriser: str) -> bool:
        return any(member.features == featuriser for member in self.members.values())

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        return cast(Self, cls.cross_validate(training).head)

    @classmethod
    def cross_validate(cls, training: TrainingSet) -> CrossValidated:
        """The folds serve twice: to weigh the members, and to give out-of-fold logits."""
        recipe = recipe_for(training.samples)
        roles = list(recipe)
        usual = np.array(list(recipe.values()))
        trials = [(_fitted(roles, training.without(fold), is_trial=True), fold) for fold in training.folds]
        of_folds = [own.log_probabilities(training.examples[fold]) for own, fold in trials]
        of_held_out = torch.cat([torch.empty(0, int(training.labels.max()) + 1, len(roles)), *of_folds])
        weights = stacked_weights(usual, of_held_out.numpy(), training.labels[training.held_out].numpy())
        nested = map(torch.matmul, of_folds, nested_weights(roles, usual, training))
        held_logits = torch.cat([of_held_out[:0, :, 0], *map(torch.add, nested, (own.bias for own, _ in trials))])
        refit = partial(cls._weighed, roles, weights, of_held_out, held_logits)
        return refit(training)._replace(refit=refit)

    @classmethod
    def _weighed(
        cls, roles: list[Role], weights: Tensor, of_held_out: Tensor, held_logits: Tensor, training: TrainingSet
    ) -> CrossValidated:
        """From the folds come the `weights` (R,), log-probabilities `of_held_out` (h, K, R) and logits (h, K)."""
        fitted = _fitted(roles, training)
        of_items = fitted.log_probabilities(training.items)
        logits = of_items @ weights + fitted.bias
        bias = torch.zeros(of_items.shape[1])
        if FOREST in roles:
            bias = _bias_for_shares(training.typical(of_items, of_held_out)[..., roles.index(FOREST)], training.labels)
        if training.drifted is not None:
            bias = bias + cls.usual_temperature * _bias_for_batch(
                (logits + bias) / cls.usual_temperature, training.drifted
            )
        of_members = torch.stack([size * weights[role] for role, size in fitted.shares])
        return CrossValidated(cls(fitted.members, of_members, fitted.bias + bias), logits + bias, held_logits + bias)

    def shares_of_members(self) -> dict[str, float]:
        shares = self.weights / self.weights.sum()
        return {name: round(share, 3) for name, share in zip(self.members, shares.tolist(), strict=True)}


def _shares(roles: list[Role], training: TrainingSet) -> dict[Role, Share]:
    """Each member that is to be fitted, with its share in one of the `roles`."""
    sizes = {role.features: {role.features: 1.0} for role in roles}
    if DESCRIPTORS in sizes:
        descriptors = [name for name in training.samples if name != USED_COLUMNS]
        found = shares_of({name: PRIOR_SHARES.get(name, 1) for name in descriptors}, training)
        kept = {name: size for name, size in found.items() if size >= LEAST_SHARE * max(found.values())}
        sizes[DESCRIPTORS] = {name: size / sum(kept.values()) for name, size in kept.items()}
    return {
        Role(role.classifier, name): Share(number, size)
        for number, role in enumerate(roles)
        for name, size in sizes[role.features].items()
    }


def _fitted(roles: list[Role], training: TrainingSet, is_trial: bool = False) -> Fitted:
    """Some members on the main features go first. Their mean prediction gives the others pseudo-labels."""
    examples, items = training.examples.points, training.items.points
    evidence = {
        name: Evidence(examples[name], training.labels, sample, is_trial=is_trial)
        for name, sample in training.samples.items()
    }
    shares = _shares(roles, training)
    kinds = {role: CLASSIFIERS[role.classifier] for role in shares}
    on_main = [role for role, share in shares.items() if roles[share.role].features == roles[0].features]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # scikit-learn's, at one label a class
        first = {role: kinds[role].fit(evidence[role.features]) for role in on_main if kinds[role].goes_first}
        guesses = [shares[role].size * each.predict_proba(items[role.features]) for role, each in first.items()]
        pseudo_labels = torch.stack(guesses).sum(0) / sum(shares[role].size for role in first)
        bias = torch.zeros(pseudo_labels.shape[1])
        if by_share := sum(BY_SHARE.get(role, 0) for role in roles):
            # Any used columns count too. Else images that tell nothing would decide the guess.
            sizes = {role.features: share.size for role, share in shares.items() if kinds[role].goes_first}
            bias = by_share * class_shares(sizes, training)
            pseudo_labels = torch.nn.functional.normalize(pseudo_labels * bias.exp(), p=1)
        informed = {name: replace(each, pseudo_labels=pseudo_labels) for name, each in evidence.items()}
        fitted = {role: first.get(role) or kind.fit(informed[role.features]) for role, kind in kinds.items()}
    members = {str(role): Member(role.features, classifier) for role, classifier in fitted.items()}
    return Fitted(members, list(shares.values()), bias)


def _bias_for_shares(log_probabilities: Tensor, labels: Tensor) -> Tensor:
    """One step of EM from the labels' shares towards the data's, by one member's `log_probabilities` (N, K).

    Equal counts were chosen, and say nothing of the data. Uneven ones mostly mirror it, and are left to stand.
    More steps would feed the largest class's errors back into it.
    """
    counts = labels.bincount().float()
    evenness = counts.median() / counts.max()
    return evenness * (log_probabilities.exp().mean(0) / (1 + SMOOTHING) / (counts / counts.sum())).log()


def _bias_for_batch(logits: Tensor, is_own: np.ndarray) -> Tensor:
    """(K,) for label shift, by EM (Saerens et al., 2002): from the shares of all N items to those of one batch (N,).

    The `logits` (N, K) are calibrated for them all.
    """
    classes = logits.shape[1]
    usual = (logits.softmax(1).sum(0) + 1) / (len(logits) + classes)
    bias = torch.zeros(classes)
    for _ in range(SHIFT_ROUNDS):
        counts = (logits[is_own] + bias).softmax(1).sum(0) + SHIFT_PRIOR * classes * usual
        bias = (counts / counts.sum() / usual).log()
    return bias


def stacked_weights(usual: np.ndarray, held_out: np.ndarray, truth: np.ndarray) -> Tensor:
    """Stacking: near the `usual` ones (M,), and with the least log loss.

    `held_out` (h, K, M) are the members' log-probabilities for the held-out labels, the `truth` (h,).
    """
    of_truth = held_out[np.arange(len(truth)), truth]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = softmax(held_out @ weights, 1)
        right = probabilities[np.arange(len(truth)), truth]
        pulls = of_truth - np.einsum("hk,hkm->hm", probabilities, held_out)
        loss = STIFFNESS * np.square(weights - usual).sum() / 2 - np.log(right + MISTYPED).sum()
        return loss, STIFFNESS * (weights - usual) - (right / (right + MISTYPED)) @ pulls

    weights = minimize(loss_and_gradient, usual, jac=True, bounds=[(1e-6, None)] * len(usual)).x
    return torch.tensor(weights * usual.sum() / weights.sum()).float()


def nested_weights(roles: list[Role], usual: np.ndarray, training: TrainingSet) -> list[Tensor]:
    """For each fold, weights (M,) by a cross-validation that its labels have no part in.

    The other folds' own predictions would not do. Their members were trained on this fold, and so flatter it.
    """
    folds = training.folds
    if len(folds) < 2 or len(training.held_out) < FEWEST_TO_NEST:
        return [torch.tensor(usual).float()] * len(folds)
    inner = {}
    for one, other in combinations(range(len(folds)), 2):
        both = _while_hidden(roles, training, np.concatenate([folds[one], folds[other]]))
        inner[other, one], inner[one, other] = np.split(both, [len(folds[one])])
    weights = []
    for outer in range(len(folds)):
        others = [each for each in range(len(folds)) if each != outer]
        truth = training.labels[np.concatenate([folds[each] for each in others])].numpy()
        weights.append(stacked_weights(usual, np.concatenate([inner[outer, each] for each in others]), truth))
    return weights


def _while_hidden(roles: list[Role], training: TrainingSet, hidden: np.ndarray) -> np.ndarray:
    """The log-probabilities (n, K, M) of the `hidden` examples, by members of the rest, which may lack classes."""
    classes = int(training.labels.max()) + 1
    rest = training.without(hidden)
    present, labels = rest.labels.unique(return_inverse=True)
    result = torch.full((len(hidden), classes, len(roles)), SMOOTHING / classes).log()
    if len(present) > 1:
        trial = _fitted(roles, replace(rest, labels=labels), is_trial=True)
        result[:, present] = trial.log_probabilities(training.examples[hidden])
    return result.numpy()
