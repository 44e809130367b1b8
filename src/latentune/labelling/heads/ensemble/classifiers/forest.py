"""Extremely randomised trees, kept as arrays."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from latentune.labelling.heads.ensemble.classifiers import Classifier
from latentune.labelling.spaces import Evidence, Points

#: More trees vote more steadily, and each label then takes longer to learn from. The folds make do with fewer.
TREES, TRIAL_TREES = 64, 32
#: So many share a seed and a thread. With few examples a tree's time goes to Python, which runs one thread at a time.
TREES_A_SEED, FEWEST_IN_THREADS = 8, 150
DEEPEST = 32
#: Of the columns, that a split chooses among. More find the few that matter, and make the trees alike.
SHARE_TRIED, MOST_TRIED = 0.5, 64
#: Leading axes of the local metric, which let a tree cut across the columns.
LOCAL_AXES = 8
#: Squared error on one-hot labels is the Gini impurity, so a regression tree splits alike. It skips scikit-learn's slow
#: check of the labels, and pays for each class instead: it is quicker up to so many labels times classes.
MOST_REGRESSED = 10_000


class Forest(Classifier):
    """The nodes of all T trees, end to end. A leaf is its own child."""

    roots: Tensor  # (T,)
    features: Tensor  # (nodes,)
    thresholds: Tensor  # (nodes,)
    children: Tensor  # (nodes, 2): for a value up to the threshold, and above it
    votes: Tensor  # (nodes,) classes
    levels: Tensor  # (depth,); only its length is read, which an exported graph must know beforehand
    no_votes: Tensor  # (K,) zeros
    local_axes: int = LOCAL_AXES

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        values = _splittable(evidence.examples, LOCAL_AXES).numpy()
        count = TRIAL_TREES if evidence.is_trial else TREES
        groups = np.split((np.arange(count) + 0.5) / count, count // TREES_A_SEED)
        with ThreadPoolExecutor(torch.get_num_threads() if len(values) >= FEWEST_IN_THREADS else 1) as pool:
            trees = list(chain(*pool.map(partial(_grown, values, evidence.one_hot), groups, range(len(groups)))))
        features, thresholds, left, right, votes, depths = zip(*trees, strict=True)
        sizes = np.array(list(map(len, features)))
        roots = sizes.cumsum() - sizes
        children = np.column_stack([np.concatenate(left), np.concatenate(right)])
        children = np.where(children < 0, np.arange(sizes.sum())[:, None], roots.repeat(sizes)[:, None] + children)
        return cls(
            roots=torch.tensor(roots),
            features=torch.tensor(np.concatenate(features)).clamp(min=0),
            thresholds=torch.tensor(np.concatenate(thresholds)).float(),
            children=torch.tensor(children),
            votes=torch.tensor(np.concatenate(votes)),
            levels=torch.arange(max(depths)),
            no_votes=torch.zeros(evidence.one_hot.shape[1]),
        )

    def predict_proba(self, points: Points) -> Tensor:
        values = _splittable(points, self.local_axes)
        nodes, children = self.roots.int().expand(values.shape[0], -1), self.children.int().flatten()
        for _ in range(len(self.levels)):
            is_above = values.gather(1, _at(self.features, nodes)) > _at(self.thresholds, nodes)
            nodes = _at(children, is_above.int().add_(nodes, alpha=2))
        each = torch.full_like(nodes, 1 / len(self.roots), dtype=torch.float32)
        return self.no_votes.expand(values.shape[0], -1).scatter_add(1, _at(self.votes, nodes), each)


def _grown(values: np.ndarray, one_hot: Tensor, quantiles: np.ndarray, seed: int) -> list[tuple[Any, ...]]:
    """A tree for each of the `quantiles`: its nodes' features, thresholds, two children and votes, and its depth.

    A leaf of identical examples may hold several classes. It votes for the one at its tree's quantile, so that over
    all the trees each gets its share.
    """
    import sklearn  # slow to import, and not needed to load a model
    from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

    tried = min(max(round(SHARE_TRIED * values.shape[1]), 1), MOST_TRIED)
    is_small = one_hot.numel() <= MOST_REGRESSED
    targets = (one_hot.double() if is_small else one_hot.argmax(1)).numpy()
    kind = ExtraTreeRegressor if is_small else ExtraTreeClassifier
    grower = kind(max_features=tried, max_depth=DEEPEST, random_state=np.random.RandomState(seed))
    trees = []
    with sklearn.config_context(skip_parameter_validation=True):
        for quantile in quantiles:  # only copies are kept, since a tree holds a count of every class at every node
            tree = grower.fit(values, targets, check_input=False).tree_
            votes = (tree.value.reshape(tree.node_count, -1).cumsum(1) > quantile).argmax(1)
            nodes = map(np.copy, (tree.feature, tree.threshold, tree.children_left, tree.children_right))
            trees.append((*nodes, votes, tree.max_depth))
    return trees


def _splittable(points: Points, local_axes: int) -> Tensor:
    return torch.cat([points.values, points.local[:, :local_axes]], 1)


def _at(table: Tensor, nodes: Tensor) -> Tensor:
    """As `table[nodes]`, which is several times slower."""
    return table.index_select(0, nodes.flatten()).view_as(nodes)
