"""What the benchmarks of `label` share: draws of the labels, the baselines, the scores, and skipping finished runs."""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.semi_supervised import LabelSpreading


def only(data, kept):
    return data.with_labels(np.where(np.isin(np.arange(len(data)), kept), data.label_names, ""))


def a_class(data, seed, count=3):
    """`count` labels in each class, or half of a class that has under twice as many items."""
    random = np.random.default_rng(seed)
    kept = [random.choice(own, min(count, max(len(own) // 2, 1)), replace=False) for own in data.members()]
    return only(data, np.concatenate(kept))


def at_random(data, seed):
    """One label in each class, then random ones up to 50, or to five times the classes."""
    random = np.random.default_rng(seed)
    first = [random.choice(own) for own in data.members()]
    more = random.permutation(np.setdiff1d(data.labelled, first))[: max(50, 5 * len(first)) - len(first)]
    return only(data, np.append(first, more))


def once(path, work):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(work()))
    return json.loads(path.read_text())


def scores(truth, guesses):
    with warnings.catch_warnings(action="ignore"):
        return {"accuracy": 100 * np.mean(truth == guesses), "balanced": 100 * balanced_accuracy_score(truth, guesses)}


def calibration_error(confidence, right):
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def scores_of_table(table, truth):
    guesses = table["label"].to_numpy(str)
    return scores(truth, guesses) | {"ECE": calibration_error(table["confidence"].to_numpy(float), truth == guesses)}


def scores_of_command(data, few, *flags):
    """Of `latentune label`, run on the file of `data` with the labels of `few`."""
    with tempfile.TemporaryDirectory() as folder:
        given, guessed = Path(folder, "given.csv"), Path(folder, "guessed.csv")
        pd.DataFrame({"id": few.ids, "label": few.label_names}).to_csv(given, index=False)
        arguments = ["label", data.name, "--labels", given, "-o", guessed, *flags]
        subprocess.run([sys.executable, "-m", "latentune", *arguments], check=True, stdout=subprocess.DEVNULL)
        return scores_of_table(pd.read_csv(guessed, dtype=str), data.label_names[few.labels < 0])


def scores_of(labeller, data, few):
    """With what it estimated of itself, and whether its interval held the truth. Those are NaN with no estimate."""
    found = scores_of_table(labeller.predict(), data.label_names[few.labels < 0])
    if labeller.summary["estimated_accuracy"] is None:
        return found | {"estimate - truth": np.nan, "covered": np.nan}
    low, high = labeller.summary["accuracy_interval"]
    error = 100 * labeller.summary["estimated_accuracy"] - found["accuracy"]
    return found | {"estimate - truth": error, "covered": float(low <= found["accuracy"] / 100 <= high)}


def baselines(x, data, few):
    """The scores of four of scikit-learn's classifiers on `x` (N, D), by name."""
    known = few.labels >= 0
    forests = [forest(200, random_state=0) for forest in (RandomForestClassifier, ExtraTreesClassifier)]
    spreading = LabelSpreading(kernel="knn", n_neighbors=7, alpha=0.8, max_iter=200)
    with warnings.catch_warnings(action="ignore"):
        fitted = [each.fit(x[known], few.labels[known]) for each in (LogisticRegression(max_iter=1000), *forests)]
        guesses = {type(each).__name__: each.predict(x[~known]) for each in fitted}
        guesses["LabelSpreading"] = spreading.fit(x, few.labels).transduction_[~known]
    return {name: scores(data.labels[~known], own) for name, own in guesses.items()}
