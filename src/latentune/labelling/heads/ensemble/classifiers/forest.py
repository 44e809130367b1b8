"""Extremely randomised trees, kept as arrays."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from latentune.labelling.heads.ensemble.classifiers import Classifier
from latentune.labelling.spaces import Evidence, Points

#: More trees vote more steadily, and each label then takes longer to learn from. The folds make do with fewer.
TREES, TRIAL_TREES = 64, 32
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
        import sklearn  # slow to import, and not needed to load a model
        from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

        values = _splittable(evidence.examples, LOCAL_AXES).numpy()
        tried = min(max(round(SHARE_TRIED * values.shape[1]), 1), MOST_TRIED)
        is_small = evidence.one_hot.numel() <= MOST_REGRESSED
        targets = (evidence.one_hot.double() if is_small else evidence.labels).numpy()
        kind = ExtraTreeRegressor if is_small else ExtraTreeClassifier
        tree = kind(max_features=tried, max_depth=DEEPEST, random_state=np.random.RandomState(0))
        count = TRIAL_TREES if evidence.is_trial else TREES
        trees = []
        roots = [0]
        depth = 0
        with sklearn.config_context(skip_parameter_validation=True):
            for number in range(count):  # one at a time, since each holds a count of every class at every node
                grown = tree.fit(values, targets, check_input=False).tree_
                trees.append(_arrays(grown, roots[-1], (number + 0.5) / count))
                roots.append(roots[-1] + grown.node_count)
                depth = max(depth, grown.max_depth)
        nodes: dict[str, Any] = {
            name: torch.tensor(np.concatenate([each[name] for each in trees])) for name in trees[0]
        }
        no_votes = torch.zeros(evidence.one_hot.shape[1])
        return cls(roots=torch.tensor(roots[:-1]), levels=torch.arange(depth), no_votes=no_votes, **nodes)

    def predict_proba(self, points: Points) -> Tensor:
        values = _splittable(points, self.local_axes)
        nodes, children = self.roots.int().expand(values.shape[0], -1), self.children.int().flatten()
        for _ in range(len(self.levels)):
            is_above = values.gather(1, _at(self.features, nodes)) > _at(self.thresholds, nodes)
            nodes = _at(children, is_above.int().add_(nodes, alpha=2))
        each = torch.full_like(nodes, 1 / len(self.roots), dtype=torch.float32)
        return self.no_votes.expand(values.shape[0], -1).scatter_add(1, _at(self.votes, nodes), each)


def _arrays(tree: Any, root: int, quantile: float) -> dict[str, np.ndarray]:
    """Of one of scikit-learn's trees, whose nodes are to be numbered from `root` on.

    A leaf of identical examples may hold several classes. It votes for the one at this `quantile`, so that over all
    the trees each gets its share.
    """
    children = np.column_stack([tree.children_left, tree.children_right])
    return {
        "features": tree.feature.clip(min=0),
        "thresholds": tree.threshold.astype(np.float32),
        "children": root + np.where(children < 0, np.arange(tree.node_count)[:, None], children),
        "votes": (tree.value.reshape(tree.node_count, -1).cumsum(1) > quantile).argmax(1),
    }


def _splittable(points: Points, local_axes: int) -> Tensor:
    return torch.cat([points.values, points.local[:, :local_axes]], 1)


def _at(table: Tensor, nodes: Tensor) -> Tensor:
    """As `table[nodes]`, which is several times slower."""
    return table.index_select(0, nodes.flatten()).view_as(nodes)
