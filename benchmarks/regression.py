"""`label` on a number, beside scikit-learn, on the rows whose labels are hidden.

    python benchmarks/regression.py label FOLDER      errors and intervals from 40 and 100 rows, and the saved student's
    python benchmarks/regression.py suggest FOLDER    labels that `suggest` picks, beside random ones

FOLDER/numbers holds ames.csv and tecator.csv. Finished runs are kept in runs/regression, and skipped next time.
"""

import argparse
import json
import tempfile
import warnings
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import once
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import FunctionTransformer
from tables import for_baselines

import latentune as lt
from latentune.cli import main

RUNS = Path("runs/regression")
SETS = {"ames": "Sale_Price", "tecator": "fat"}
SEEDS = range(5)
BATCH = 10
BASELINES = {
    "ridge": (Ridge(), {"alpha": np.logspace(-6, 4, 21)}),
    "PLS": (PLSRegression(scale=False), {"n_components": range(1, 21)}),
    "extra trees": (ExtraTreesRegressor(100, random_state=0), {"max_features": [0.3, 1.0], "min_samples_leaf": [1, 3]}),
}


def command(*arguments):
    with redirect_stdout(StringIO()) as printed:
        try:
            main([*map(str, arguments), "--json"])
        except SystemExit as stop:
            assert not stop.code
    return json.loads(printed.getvalue())


def with_labels(frame, truth, known, folder):
    """The path of the table, with only the `known` rows' labels."""
    path = Path(folder, "data.csv")
    frame.assign(label=truth.where(truth.index.isin(known))).to_csv(path, index=False)
    return path


def scores(table, truth):
    table = table.set_axis(table["id"].astype(int)).loc[truth.index]
    return {
        "RMSE": np.sqrt(np.mean((table["label"] - truth) ** 2)),
        "coverage": 100 * truth.between(table["low"], table["high"]).mean(),
        "width": np.mean(table["high"] - table["low"]),
    }


def drawn(frame, count, seed):
    return np.random.default_rng(seed).permutation(len(frame))[:count]


def baselines(frame, truth, count, seed):
    """Each one's settings, and whether it learns the log of the labels, are chosen by inner cross-validation.

    Predictions are kept near the labels' range. Else a few wild rows would ruin the linear models.
    """
    x, known, found = for_baselines(frame), drawn(frame, count, seed), {}
    least, most = truth[known].min() / 1.25, truth[known].max() * 1.25
    transformers = [
        FunctionTransformer(forward, lambda values, back=back: back(values).clip(least, most), check_inverse=False)
        for forward, back in ((np.positive, np.positive), (np.log, np.exp))
    ]
    for name, (model, settings) in BASELINES.items():
        grid = {f"regressor__{key}": list(values) for key, values in settings.items()}
        grid["transformer"] = transformers
        model = TransformedTargetRegressor(model, check_inverse=False)
        search = GridSearchCV(model, grid, cv=KFold(5, shuffle=True, random_state=0), scoring="neg_mean_squared_error")
        with warnings.catch_warnings(action="ignore"):
            guesses = search.fit(x[known], truth[known]).predict(np.delete(x, known, 0))
        found[name] = {"RMSE": np.sqrt(np.mean((guesses - truth.drop(known)) ** 2))}
    return found


def labelled(frame, truth, count, seed):
    known = drawn(frame, count, seed)
    with tempfile.TemporaryDirectory() as folder:
        path, saved = with_labels(frame, truth, known, folder), Path(folder, "labeller")
        results = {"label": command("label", path, "--save-model", saved)}
        results["saved"] = command("classify", path, "-m", saved)
    found = {name: scores(pd.DataFrame(result["rows"]), truth.drop(known)) for name, result in results.items()}
    found["label"]["estimated RMSE"] = results["label"]["rmse"]
    return found


def curves(frame, truth, most, seed):
    """Both start from the same 10 rows. A third of the rows can never be labelled, and score them."""
    order = np.random.default_rng(seed).permutation(len(frame))
    pool, scored = np.split(order, [2 * len(order) // 3])
    labeller, found = lt.Labeller(target="number").fit(frame), {}
    for method in ("random", "suggest"):
        known = list(pool[:BATCH])
        for count in range(BATCH, most + 1, BATCH):
            labeller.update(truth.where(truth.index.isin(known)).to_dict())
            found[f"{method} {count:3}"] = scores(labeller.assess(), truth[scored])
            if method == "random":
                known = pool[: count + BATCH]
            else:
                known += labeller.suggest(BATCH, skip=scored)["id"].astype(int).tolist()
    return found


WORKS = {"label": ([labelled, baselines], [40, 100]), "suggest": ([curves], [100])}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=WORKS)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    rows = []
    for name, column in SETS.items():
        frame = pd.read_csv(arguments.folder / "numbers" / f"{name}.csv").drop(columns="id", errors="ignore")
        truth = frame.pop(column)
        for work, count, seed in product(*WORKS[arguments.what], SEEDS):
            found = once(RUNS / f"{name}-{work.__name__}-{count}-{seed}.json", partial(work, frame, truth, count, seed))
            rows += [{"set": name, "labels": count, "method": method} | own for method, own in found.items()]
    print(pd.DataFrame(rows).groupby(["set", "labels", "method"]).mean().round(2).to_string())
