"""Novelty, `audit` and `suggest`, on tables and images whose true labels are known.

    python benchmarks/checks.py novelty FOLDER [SET ...]    a fifth of the classes get no label
    python benchmarks/checks.py audit FOLDER [SET ...]      5% of all labels are flipped; beside cleanlab, if installed
    python benchmarks/checks.py few FOLDER [SET ...]        the same, of five labels a class
    python benchmarks/checks.py suggest FOLDER [SET ...]    four batches from no labels, beside random ones
    python benchmarks/checks.py known FOLDER [SET ...]      how many items are novel when every class has labels

FOLDER holds tables/*.csv and images/{mnist,neu_steel}.npz. Name several measures with commas. Finished runs are kept
in runs/checks, and skipped next time.
"""

import argparse
import warnings
from copy import copy
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import a_class, at_random, once, only
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_predict
from tables import for_baselines

import latentune as lt

RUNS = Path("runs/checks")
IMAGES = ("mnist", "neu_steel")
FLIPPED = 0.05
ROUNDS = 4


@cache
def pretrained(data):
    """A table is labelled without a VAE."""
    return lt.Labeller(backbone="none").fit(only(data, [])).model if len(data.items.shape) == 3 else None


class Trial:
    """One set and one seed. Any model is pretrained once a set, on no labels."""

    def __init__(self, path, data, seed):
        self.path = path
        self.data = data
        self.seed = seed

    @cached_property
    def _blank(self):
        return lt.Labeller(pretrained(self.data), seed=self.seed).fit(only(self.data, []))

    def labeller(self, few=None):
        labeller = copy(self._blank)
        return labeller if few is None else labeller.update(labels_of(few, few.labelled))

    def flipped(self, few):
        """With some of its labels changed to another class, each as likely, and which those are."""
        random = np.random.default_rng([self.seed, 7])
        wrong = random.choice(few.labelled, max(round(FLIPPED * len(few.labelled)), 1), replace=False)
        labels = few.labels.copy()
        labels[wrong] = (labels[wrong] + random.integers(1, len(few.classes), len(wrong))) % len(few.classes)
        return few.with_labels(np.array([*few.classes, ""])[labels]), labels != few.labels


def labels_of(data, positions):
    return dict(zip(data.ids[positions], data.label_names[positions], strict=True))


def novelty(trial):
    data = trial.data
    unseen = np.random.default_rng([trial.seed, 5]).choice(data.classes, round(len(data.classes) / 5), replace=False)
    is_unseen = np.isin(data.label_names, unseen)
    few = at_random(only(data, np.flatnonzero(~is_unseen)), trial.seed)
    labeller = trial.labeller(few)
    rest = labeller.assess().assign(unseen=is_unseen)[few.labels < 0]
    is_novel = rest["status"] == "novel"
    are_real = [is_unseen[data.find(group)].mean() > 0.5 for group in labeller.new_classes()]
    return {
        "AUC": roc_auc_score(rest["unseen"], rest["novelty"]),
        "% novel, unseen": 100 * is_novel[rest["unseen"]].mean(),
        "% novel, others": 100 * is_novel[~rest["unseen"]].mean(),
        "% found a class": 100 * any(are_real),
        "false groups": are_real.count(False),
    }


def audited(trial, few):
    """A label that `audit` does not list gets a score of 0."""
    noisy, is_wrong = trial.flipped(few)
    labeller = trial.labeller(noisy)
    given = noisy.labelled
    scores = labeller.audit().set_index("id")["score"].reindex(noisy.ids[given], fill_value=0)
    is_suspect = (labeller.assess()["status"] == "suspect").to_numpy()
    return {
        "AP": average_precision_score(is_wrong[given], scores),
        "% first is wrong": 100 * float(scores.max() > 0 and is_wrong[given][scores.argmax()]),
        "% suspect, wrong": 100 * is_suspect[is_wrong].mean(),
        "% suspect, right": 100 * is_suspect[given][~is_wrong[given]].mean(),
    }


def by_cleanlab(trial):
    """Each of its scores, from a forest's probabilities in five folds."""
    from cleanlab.rank import get_label_quality_scores

    data = trial.data
    noisy, is_wrong = trial.flipped(data)
    if trial.path.stem in IMAGES:
        x = data.read(slice(None), (28, 28, 1)).reshape(len(data), -1)
    else:
        x = for_baselines(pd.read_csv(trial.path).drop(columns="label"))
    forest = RandomForestClassifier(200, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        probabilities = cross_val_predict(forest, x, noisy.labels, method="predict_proba")
    quality = partial(get_label_quality_scores, noisy.labels, probabilities)
    methods = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
    return {f"AP, {method}": average_precision_score(is_wrong, -quality(method=method)) for method in methods}


def audit(trial):
    return audited(trial, trial.data)


def few(trial):
    return audited(trial, a_class(trial.data, trial.seed, 5))


def right_overall(labeller, data):
    """Percent of all the items, given ones too."""
    guesses = labeller.assess()["label"] if labeller.can_predict else labeller.classes[0]
    return 100 * float(np.mean(guesses == data.label_names))


def suggest(trial):
    data = trial.data
    batch = max(10, len(data.classes))
    labeller = trial.labeller()
    given = {}
    for _ in range(ROUNDS):
        labels = labels_of(data, data.find(labeller.suggest(batch)["id"]))
        labeller.update(labels, chosen=True)
        given |= labels
    found = {"suggested": right_overall(labeller, data), "% classes": 100 * len(labeller.classes) / len(data.classes)}
    rest = ~np.isin(data.ids, list(given))
    for name, each in {"chosen": labeller, "as if random": trial.labeller().update(given)}.items():
        if (estimate := each.summary["estimated_accuracy"]) is not None:
            truth = np.mean(each.predict()["label"] == data.label_names[rest])
            low, high = each.summary["accuracy_interval"]
            found[f"estimate - truth, {name}"] = 100 * (estimate - truth)
            found[f"% covered, {name}"] = 100 * float(low <= truth <= high)
    order = np.random.default_rng([trial.seed, 9]).permutation(len(data))
    for name, count in {"as many": ROUNDS * batch, "twice": 2 * ROUNDS * batch}.items():
        drawn = trial.labeller(only(data, order[:count]))
        found[name] = right_overall(drawn, data)
        found[f"% classes, {name}"] = 100 * len(drawn.classes) / len(data.classes)
    return found


def known(trial):
    summary = trial.labeller(at_random(trial.data, trial.seed)).summary
    return {"% novel": 100 * summary["novel"] / summary["items"]}


MEASURES = {each.__name__: each for each in (novelty, audit, few, suggest, known)}


def measured(name, trial):
    run = f"{trial.path.stem}, {trial.seed}.json"
    found = once(RUNS / name / run, partial(MEASURES[name], trial))
    if name == "audit" and find_spec("cleanlab"):
        found |= once(RUNS / "cleanlab" / run, partial(by_cleanlab, trial))
    return {"set": trial.path.stem, "classes": len(trial.data.classes)} | found


def show(name, rows):
    sets = pd.DataFrame(rows).groupby("set", sort=False).mean()
    is_image = sets.index.isin(IMAGES)
    parts = {"tables": ~is_image, "tables of 5+ classes": ~is_image & (sets["classes"] >= 5), "images": is_image}
    means = pd.DataFrame({part: sets[own].mean() for part, own in parts.items()} | {"all": sets.mean()}).T
    print(f"{name}\n{pd.concat([sets, means]).round(3).to_string()}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measures", type=lambda names: names.split(","))
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--seeds", type=int, default=5, help="how many, from 0")
    given = parser.parse_args()
    paths = [*sorted(given.folder.glob("tables/*.csv")), *(given.folder / f"images/{name}.npz" for name in IMAGES)]
    rows = {name: [] for name in given.measures}
    for path in paths:
        if path.stem not in (given.sets or [path.stem]):
            continue
        data = lt.load_data(path)
        for seed in range(given.seeds):
            trial = Trial(path, data, seed)
            for name in rows:
                if name != "novelty" or len(data.classes) >= 5:
                    rows[name].append(measured(name, trial))
    for name, own in rows.items():
        show(name, own)


if __name__ == "__main__":
    main()
