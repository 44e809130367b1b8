"""What a few labels show about single columns. `values` are (n, D), and `labels` (n,) cover every class."""

import torch
from torch import Tensor

#: A column tells K classes apart when at most this share of its variance, over √K, lies within them.
TELLING = 0.5
#: A column's spread within classes starts from that of the whole data, as if so many labels had shown it.
PRIOR_LABELS = 4
TINY = 1e-6
#: A column gives the classes away when, alone, it gets this balanced accuracy.
GIVEAWAY = 0.95
MOST_GIVEAWAYS = 2
FEWEST_JUDGED, MOST_COMPARED = 3, 1000


def column_weights(values: Tensor, labels: Tensor, columns: Tensor, variances: Tensor) -> Tensor:
    """For each of C columns a cautious F statistic (C,), scaled so that weighting keeps the total variance.

    `columns` (D,) numbers the column of each value, and `variances` (D,) are those of the whole data.
    """
    between, within, whole = (columns.bincount(each) for each in (*_sums_of_squares(values, labels), variances))
    whole = whole + TINY
    classes = int(labels.max()) + 1
    ratios = (between + whole) / (within + PRIOR_LABELS * whole) / classes
    return (ratios * whole.sum() / (ratios @ whole)).float()


def telling(values: Tensor, labels: Tensor, within_share: float = TELLING) -> Tensor:
    """Which values tell the classes apart on their own: (D,)."""
    classes = int(labels.max()) + 1
    if len(values) - classes < 2:
        return torch.zeros(values.shape[1], dtype=torch.bool)
    within = _sums_of_squares(values, labels)[1] / (len(values) - classes)
    whole = values.var(0)
    return (within < within_share / classes**0.5 * whole) & (whole > TINY)


def giveaways(values: Tensor, labels: Tensor, columns: Tensor, weights: Tensor) -> list[int]:
    """The one or two columns by which alone nearly every example's nearest other is of its class.

    Where more columns do that, the classes are just far apart. Only those with the highest `weights` (C,) are tried.
    """
    values, labels = values[:MOST_COMPARED], labels[:MOST_COMPARED]
    counts = labels.bincount()
    is_judged = counts >= FEWEST_JUDGED
    # Being nearest is often mutual, so only about half of the examples are independent trials.
    by_chance = ((counts - 1) / len(labels))[is_judged].pow(counts[is_judged] / 2).prod()
    if is_judged.sum() < 2 or by_chance * len(weights) > 0.05 or len(weights) <= MOST_GIVEAWAYS:
        return []
    found = []
    for column in weights.topk(MOST_GIVEAWAYS + 1).indices.tolist():
        own = values[:, columns == column]
        nearest = torch.cdist(own, own, p=1).fill_diagonal_(torch.inf).argmin(1)
        recalls = labels.bincount((labels[nearest] == labels).float()) / counts
        if recalls[is_judged].mean() >= GIVEAWAY:
            found.append(column)
    return found if len(found) <= MOST_GIVEAWAYS else []


def _sums_of_squares(values: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Between the classes and within them, each (D,)."""
    sizes = labels.bincount().to(values)
    means = values.new_zeros(len(sizes), values.shape[1]).index_add_(0, labels, values) / sizes[:, None]
    return sizes @ (means - values.mean(0)).square(), (values - means[labels]).square().sum(0)
