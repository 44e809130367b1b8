"""`label` on tables, beside scikit-learn, on the rows whose labels are hidden.

    python benchmarks/tables.py suite FOLDER [TABLE ...]    each of FOLDER/tables, under both kinds of draw
    python benchmarks/tables.py four FOLDER                 digits, isolet.npz, leaf_margin.csv and mice_protein.csv
    python benchmarks/tables.py updates FOLDER              ten labels added to 100, beside a fresh fit of them all

Finished runs are kept in runs/tables, and skipped next time.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import a_class, at_random, baselines, once, only, scores_of
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import latentune as lt

RUNS = Path("runs/tables")
DRAWS = {"three a class": a_class, "random": at_random}
SEEDS = range(3)
WITH_A_VAE = "label, with a VAE"


def for_baselines(frame):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=categories
    ).fit_transform(frame)


def compared(data, x, few):
    """The VAE reads no labels, so it is trained once a table and then found in the cache."""
    found = baselines(x, data, few)
    labeller = lt.Labeller().fit(few)
    found["label"] = scores_of(labeller, data, few)
    found[WITH_A_VAE] = scores_of(lt.Labeller(labeller.without_head).fit(few), data, few)
    return found


def rows_of(path, work, **about):
    return [about | {"method": method} | found for method, found in once(path, work).items()]


def suite(tables):
    rows = []
    for path in tables:
        data = lt.load_data(path)
        x = for_baselines(pd.read_csv(path).drop(columns="label"))
        for draw, labels in DRAWS.items():
            for seed in SEEDS:
                work = partial(compared, data, x, labels(data, seed))
                rows += rows_of(RUNS / f"{path.stem}, {draw}, {seed}.json", work, table=path.stem, draw=draw)
    for draw, runs in pd.DataFrame(rows).groupby("draw", sort=False):
        means = runs.groupby("method", sort=False).mean(numeric_only=True)
        by_table = runs.pivot_table("accuracy", "table", "method")
        best = means["accuracy"].drop(["label", WITH_A_VAE]).idxmax()
        lead = by_table["label"] - by_table[best]
        print(f"\n{draw}\n{by_table.round(1).to_string()}\n{means.round(3).to_string()}")
        print(f"{lead.mean():+.1f} on {best}. More than 5 behind it: {lead[lead < -5].round(1).to_dict()}")


def four(folder):
    digits = lt.load_data("digits")
    dropped = ["MouseID", "Genotype", "Treatment", "Behavior"]
    tables = {
        "digits": (lt.load_data(digits.read(slice(None), (8, 8, 1)).reshape(-1, 64), labels=digits.label_names), 3),
        "isolet": (lt.load_data(folder / "isolet.npz"), 3),
        "leaf_margin": (lt.load_data(folder / "leaf_margin.csv"), 2),
        "mice_protein": (lt.load_data(folder / "mice_protein.csv", label_column="class", drop_columns=dropped), 5),
    }
    rows = []
    for name, (data, count) in tables.items():
        x = for_baselines(pd.DataFrame(data.read(slice(None), data.items.shape).astype(float)))
        for seed in range(5):
            work = partial(compared, data, x, a_class(data, seed, count))
            rows += rows_of(RUNS / f"{name}, {seed}.json", work, table=name)
    print(pd.DataFrame(rows).pivot_table("accuracy", "table", "method", margins=True).round(1).to_string())


def updates(tables):
    rows = []
    for path in tables:
        data = lt.load_data(path)
        for seed in SEEDS:
            drawn = np.random.default_rng(seed).permutation(len(data))[:110]
            few = only(data, drawn)
            added = dict(zip(data.ids[drawn[100:]], data.label_names[drawn[100:]], strict=True))
            both = {
                "updated": lt.Labeller().fit(only(data, drawn[:100])).update(added),
                "fresh": lt.Labeller().fit(few),
            }
            same = 100 * np.equal(*(each.predict()["label"] for each in both.values())).mean()
            if same < 100:  # else a new class has led to a fresh fit
                rows += [{"fit": name, "% same": same} | scores_of(each, data, few) for name, each in both.items()]
    print(f"{len(rows) // 2} runs differ", pd.DataFrame(rows).groupby("fit").mean().round(3).to_string(), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["suite", "four", "updates"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*")
    given = parser.parse_args()
    tables = [path for path in sorted(given.folder.glob("tables/*.csv")) if path.stem in (given.tables or [path.stem])]
    if given.what == "four":
        four(given.folder)
    elif given.what == "updates":
        updates(tables)
    else:
        suite(tables)


if __name__ == "__main__":
    main()
