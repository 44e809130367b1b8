"""`label` on rows of numbers, against scikit-learn, on the items whose labels are hidden.

    python benchmarks/labelling.py FOLDER [SET ...]

FOLDER holds isolet.npz, leaf_margin.csv, mice_protein.csv and flowers17.zip.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading

import latentune as lt
from latentune.data.inputs import as_floats


def as_rows(data):
    return lt.load_data(data.read(slice(None), data.items.shape).reshape(len(data), -1), labels=data.label_names)


def proteins(path):
    return lt.load_data(path, label_column="class", drop_columns=["MouseID", "Genotype", "Treatment", "Behavior"])


# How to load each, its labels a class, and what a user would have to say about it.
SETS = {
    "digits": (lambda _: as_rows(lt.load_data("digits")), 3, {}),
    "isolet": (lambda root: lt.load_data(root / "isolet.npz"), 3, {}),
    "leaf_margin": (lambda root: lt.load_data(root / "leaf_margin.csv"), 2, {}),
    "mice_protein": (lambda root: proteins(root / "mice_protein.csv"), 5, {}),
    "flowers17": (lambda root: lt.load_data(root / "flowers17.zip"), 1, {"backbone": "facebook/dinov2-small"}),
}


def with_few_labels(data, count, seed):
    random = np.random.default_rng(seed)
    kept = np.concatenate([random.choice(members, count, replace=False) for members in data.members()])
    return data.with_labels(np.where(np.isin(np.arange(len(data)), kept), data.label_names, ""))


def baselines(x, labels):
    known = labels >= 0
    spreading = LabelSpreading(kernel="knn", n_neighbors=7, alpha=0.8, max_iter=200)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fitted = [each.fit(x[known], labels[known]) for each in (NearestCentroid(), LogisticRegression(max_iter=1000))]
        return [*(each.predict(x[~known]) for each in fitted), spreading.fit(x, labels).transduction_[~known]]


def calibration_error(confidence, right):
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def measure(data, count, settings, seeds):
    preprocessing = lt.pretrain(data, steps=1, **settings).config.preprocessing
    x = StandardScaler().fit_transform(as_floats(preprocessing.prepare(data, slice(None))).flatten(1).nan_to_num())
    for seed in seeds:
        few, started = with_few_labels(data, count, seed), time.monotonic()
        result, hidden = lt.label(few, seed=seed, **settings), few.labels < 0
        seconds, right = time.monotonic() - started, (result.table["label"] == data.label_names[hidden]).to_numpy()
        others = [100 * np.mean(guesses == data.labels[hidden]) for guesses in baselines(x, few.labels)]
        estimate = result.summary["estimated_accuracy"]
        error = calibration_error(result.table["confidence"].to_numpy(), right)
        yield [*others, 100 * right.mean(), np.nan if estimate is None else 100 * estimate, error, seconds]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    arguments = parser.parse_args()
    print(
        "| Data, labels a class | Nearest centroid | Logistic | LabelSpreading | `label` | Estimate | ECE | Seconds |"
    )
    print("|---" * 8 + "|")
    for name in arguments.sets:
        load, count, settings = SETS[name]
        means = np.mean(list(measure(load(arguments.folder), count, settings, arguments.seeds)), 0)
        print(
            "| {}, {} | {:.1f} | {:.1f} | {:.1f} | **{:.1f}** | {:.1f} | {:.3f} | {:.0f} |".format(name, count, *means),
            flush=True,
        )


if __name__ == "__main__":
    main()
