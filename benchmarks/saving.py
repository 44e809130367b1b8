"""The student that a labeller is saved as, beside the exact labeller that `--keep-examples` saves.

    python benchmarks/saving.py FOLDER [SET ...]

A quarter of each set comes later. FOLDER holds tables/*.csv, leaf_margin.csv, texts/{banking77,trec}.csv,
images/*.npz and flowers17.zip. Finished runs are kept in runs/saving, and skipped next time.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import a_class, at_random, once, only, scores_of_table
from sklearn.metrics import roc_auc_score

import latentune as lt

RUNS = Path("runs/saving")
SETS = ("tables/*.csv", "leaf_margin.csv", "texts/banking77.csv", "texts/trec.csv", "images/*.npz", "flowers17.zip")
DRAWS = {"three a class": a_class, "random": at_random}
#: The student's settings were chosen on these, and on COIL-20.
TUNED_ON = {
    "adult",
    "dermatology",
    "gas_drift",
    "leaf_margin",
    "letter",
    "page_blocks",
    "segment",
    "vehicle",
    "yeast",
    "trec",
    "neu_steel",
}
SEED = 0


def saved_both_ways(labeller):
    """The student and the exact labeller, each opened from its folder, and the seconds that the first took to save."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        labeller.save(Path(folder, "student"))
        seconds = time.perf_counter() - start
        labeller.save(Path(folder, "exact"), keep_examples=True)
        return {name: lt.Labeller.load(Path(folder, name)) for name in ("student", "exact")}, seconds


def accuracy(model, own, later, draw):
    few = draw(own, SEED)
    labeller = lt.Labeller(model).fit(few)
    saved, seconds = saved_both_ways(labeller)
    again = saved["student"].predict(own.subset(few.labels < 0))
    found = {"agreement": 100 * np.mean(again["label"] == labeller.predict()["label"]), "seconds": seconds}
    for name, each in saved.items():
        scores = scores_of_table(each.predict(later), later.label_names)
        found |= {f"accuracy, {name}": scores["accuracy"], f"ECE, {name}": scores["ECE"]}
    return found | {"accuracy lost": found["accuracy, exact"] - found["accuracy, student"]}


def novelty(model, own, later):
    """A fifth of the classes get no label."""
    unseen = np.random.default_rng([SEED, 5]).choice(own.classes, round(len(own.classes) / 5), replace=False)
    is_unseen = np.isin(later.label_names, unseen)
    if not is_unseen.any():
        return {}
    few = at_random(only(own, np.flatnonzero(~np.isin(own.label_names, unseen))), SEED)
    saved, _ = saved_both_ways(lt.Labeller(model).fit(few))
    scores = {name: each.assess(only(later, []))["novelty"] for name, each in saved.items()}
    found = {f"AUC, {name}": roc_auc_score(is_unseen, each) for name, each in scores.items()}
    return found | {"AUC lost": found["AUC, exact"] - found["AUC, student"]}


def measured(path):
    data = lt.load_data(path)
    is_later = np.arange(len(data)) % 4 == 3
    own = data.subset(~is_later)
    later = data.subset(is_later & np.isin(data.label_names, own.classes))
    model = lt.Labeller(backbone="none" if len(data.items.shape) == 3 else None).fit(only(own, [])).model
    found = {name: accuracy(model, own, later, draw) for name, draw in DRAWS.items()}
    found["random"] |= novelty(model, own, later)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    given = parser.parse_args()
    paths = [path for pattern in SETS for path in sorted(given.folder.glob(pattern))]
    rows = [
        {"tuned on": path.stem in TUNED_ON, "set": path.stem, "draw": draw} | found
        for path in paths
        if path.stem in (given.sets or [path.stem])
        for draw, found in once(RUNS / f"{path.stem}.json", partial(measured, path)).items()
    ]
    runs = pd.DataFrame(rows).set_index(["tuned on", "set", "draw"]).sort_index()
    print(runs.round(3).to_string())
    print(runs.groupby("tuned on").agg(["mean", "min", "max"]).T.round(3).to_string())


if __name__ == "__main__":
    main()
