"""Ways to read classes off a space. Each takes `labels` (N,), -1 for unknown, and gives chances (N, K)."""

import warnings

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

READERS = ("linear head", "wide propagation", "far propagation", "soft k-means")
COMPONENTS, LOCAL_COMPONENTS = 100, 50
CLOSE_NEIGHBOURS = 5
#: Neighbours and rounds. Clouds need a wide graph; a thin curve, such as a turning object, needs many short steps.
PROPAGATIONS = ((10, 40), (5, 150))
CLUSTERING_ROUNDS = 6
LOCAL_SHRINKAGE, CLASS_SHRINKAGE = 0.2, 0.3
ROUNDING = 1e-5


class Space:
    """All that can be worked out from `points` (N, D) without labels."""

    def __init__(self, points: np.ndarray) -> None:
        self.is_flat = bool(np.ptp(points, axis=0).max() <= ROUNDING * np.abs(points).max())
        self.points = _principal(points, COMPONENTS)
        self.points /= max(self.points.std(), 1e-30)
        # Close neighbours mostly share a class, so the directions in which they differ matter least.
        close = _neighbours(normalize(self.points), CLOSE_NEIGHBOURS)[1]
        gaps = (self.points[:, None] - self.points[close]).reshape(-1, self.points.shape[1])
        values, vectors = np.linalg.eigh(_shrunk(gaps.T @ gaps / len(gaps), LOCAL_SHRINKAGE))
        self.local = normalize(_principal(self.points @ (vectors / np.sqrt(values)), LOCAL_COMPONENTS))
        self.graphs = [_graph(self.local, neighbours) for neighbours, _ in PROPAGATIONS]

    def read(self, labels: np.ndarray) -> np.ndarray:
        """By each of `READERS`: (4, N, K). Every class needs a label."""
        if self.is_flat:  # the readers would find classes in the rounding errors
            return np.full((len(READERS), len(labels), labels.max() + 1), 1 / (labels.max() + 1))
        linear, wide, far = self.linear_head(labels), self.propagation(labels, 0), self.propagation(labels, 1)
        return np.stack([linear, wide, far, self.soft_k_means(labels, (linear + wide).argmax(1))])

    def linear_head(self, labels: np.ndarray) -> np.ndarray:
        known = labels >= 0
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            return LogisticRegression(C=30).fit(self.local[known], labels[known]).predict_proba(self.local)

    def propagation(self, labels: np.ndarray, kind: int) -> np.ndarray:
        """Poisson learning (Calder et al., 2020), which unlike label spreading holds up with very few labels."""
        sources, known = _one_hot(labels), labels >= 0
        sources /= sources.sum(0) ** 0.5
        sources[known] -= sources[known].mean(0)
        graph, rounds = self.graphs[kind], PROPAGATIONS[kind][1]
        degree, scores = graph.sum(1)[:, None], np.zeros_like(sources)
        for _ in range(rounds):
            scores = (graph @ scores + sources) / degree
        return softmax(3 * scores / max(scores[~known].std() if (~known).any() else 0, 1e-9), 1)

    def soft_k_means(self, labels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """From `guesses` (N,), in the metric of the classes' own shared covariance."""
        given, x = _one_hot(labels), self.points
        chances, gram = np.eye(given.shape[1])[guesses], x.T @ x
        for _ in range(CLUSTERING_ROUNDS):
            chances = np.where(labels[:, None] >= 0, given, chances)
            sizes = chances.sum(0)
            centres = chances.T @ x / sizes[:, None]
            within = _shrunk((gram - (centres.T * sizes) @ centres) / len(x), CLASS_SHRINKAGE)
            directions = np.linalg.solve(within, centres.T)
            logits = (x @ directions - (centres * directions.T).sum(1) / 2) / 2
            chances = softmax((logits - logits.max(1, keepdims=True)).clip(min=-30), 1)
        return chances


def _graph(points: np.ndarray, neighbours: int) -> sparse.csr_array:
    distances, near = _neighbours(points, neighbours)
    weights = np.exp(-4 * (distances / distances[:, -1:].clip(min=1e-9)) ** 2)
    rows = np.arange(len(near)).repeat(near.shape[1])
    graph = sparse.csr_array((weights.ravel(), (rows, near.ravel())), shape=(len(near), len(near)))
    return graph + graph.T


def _one_hot(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.arange(labels.max() + 1)).astype(float)


def _principal(points: np.ndarray, most: int) -> np.ndarray:
    if min(points.shape) <= 1 or points.shape[1] <= most:
        return (points - points.mean(0)).astype(float)
    with np.errstate(invalid="ignore"):  # identical points have no variance to take shares of
        return PCA(min(most, len(points)), random_state=0).fit_transform(points).astype(float)


def _neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and positions, each (N, ≤ count)."""
    return (
        NearestNeighbors(n_neighbors=min(count, max(1, len(points) // 4)), algorithm="brute").fit(points).kneighbors()
    )


def _shrunk(covariance: np.ndarray, share: float) -> np.ndarray:
    return (1 - share) * covariance + (share * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
