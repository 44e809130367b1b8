"""`label` with several codes an item, beside one-vs-rest logistic regression on the same rows and embeddings.

    python benchmarks/multilabel.py DATA.csv [--classes CODEBOOK.csv] [--parts scores suggest] [--draws 5]

DATA has `id`, `label` with codes joined by `;`, and the columns to predict from. Every row is coded, so an empty cell
means that no code applies. `scores` labels the other rows from a random few. `suggest` labels rows that were kept
apart, from those that it picks or from random ones, and also compares the saved student with its teacher.
"""

import argparse
import io
import json
import tempfile
import warnings
from contextlib import redirect_stdout, suppress
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import latentune as lt
from latentune import cli
from latentune.preprocessing import fit_preprocessing

THRESHOLDS = np.arange(0.05, 0.8, 0.05)
BATCH, KEPT_APART = 25, 0.3


def run(*arguments):
    """Through the command line, in this process."""
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        cli.main([*map(str, arguments), "--json"])
    return json.loads(printed.getvalue())


def sets_of(labels):
    return [set(label.split(";")) - {"none"} for label in labels]


def scores(truth, guesses):
    """Macro-F1 is over all the data's codes, so one that is never given counts as 0."""
    micro, macro = (f1_score(truth, guesses, average=each, zero_division=0) for each in ("micro", "macro"))
    return {"micro-F1": 100 * micro, "macro-F1": 100 * macro, "exact": 100 * np.mean((truth == guesses).all(1))}


def logistic_regression(x, y, others):
    """Its C, its class weights and its threshold are those with the best micro-F1 in five-fold cross-validation."""

    def probabilities(settings, shown, hidden):
        with warnings.catch_warnings(action="ignore"):
            fitted = OneVsRestClassifier(LogisticRegression(max_iter=300, **settings)).fit(x[shown], y[shown])
        return fitted.predict_proba(hidden)

    tried = []
    for C, weights in product((0.003, 0.03, 0.3, 3), (None, "balanced")):
        settings = {"C": C, "class_weight": weights}
        held_out = np.concatenate([probabilities(settings, shown, x[fold]) for shown, fold in KFold(5).split(x)])
        tried += [(f1_score(y.ravel(), held_out.ravel() >= each), each, settings) for each in THRESHOLDS]
    _, threshold, settings = max(tried, key=lambda each: each[0])
    return probabilities(settings, slice(None), others) >= threshold


class Bench:
    def __init__(self, path, folder):
        self.folder = folder
        self.table = pd.read_csv(path, dtype={"id": str, "label": str}).fillna({"label": "none"}).set_index("id")
        self.binarizer = MultiLabelBinarizer().fit(sets_of(self.table["label"]))

    def written(self, name, table):
        table.to_csv(self.folder / name)
        return self.folder / name

    def members(self, labels):
        return self.binarizer.transform(sets_of(labels))

    def scored(self, rows, renamed=None):
        rows = pd.DataFrame(rows).set_index("id")
        guesses = self.members(rows["label"].map(renamed or str))
        return scores(self.members(self.table["label"][rows.index]), guesses)

    def numbered(self, label):
        """So that the codes' names say nothing."""
        return ";".join(f"c{at}" for at in np.flatnonzero(self.members([label])[0])) or "none"

    def named(self, label):
        return ";".join(self.binarizer.classes_[int(code[1:])] for code in sets_of([label])[0]) or "none"

    def scores(self, count, seed, codebook):
        data = self.written("data.csv", self.table.drop(columns="label"))
        items = lt.load_data(data)
        x = fit_preprocessing(items, None).prepare(items, slice(None)).nan_to_num().numpy()
        y = self.members(self.table["label"])
        given, others = np.split(np.random.default_rng(seed).permutation(len(y)), [count])
        yield "logistic regression", scores(y[others], logistic_regression(x[given], y[given], x[others]))
        labels = self.table["label"].iloc[given]
        numbered = run("label", data, "--labels", self.written("numbered.csv", labels.map(self.numbered)))
        yield "label, with the codes numbered", self.scored(numbered["rows"], self.named)
        for name, flags in [("label", []), *[("label --classes", ["--classes", codebook])] * bool(codebook)]:
            result = run("label", data, "--labels", self.written("labels.csv", labels), *flags)
            found, (low, high) = self.scored(result["rows"]), result["micro_f1_interval"]
            own = {"estimate": 100 * result["micro_f1"], "covered": 100 * (low <= found["micro-F1"] / 100 <= high)}
            yield name, found | own | {"confidence": 100 * result["mean_confidence"]}

    def suggest(self, counts, seed):
        apart = self.table.sample(frac=KEPT_APART, random_state=0)
        pool = self.table.drop(apart.index)
        data, later = (
            self.written(name, each.drop(columns="label")) for name, each in [("p.csv", pool), ("a.csv", apart)]
        )
        shuffled = np.random.default_rng(seed).permutation(pool.index).tolist()

        def labels(ids):
            return ["--labels", self.written("labels.csv", pool["label"][ids]), "--target", "multilabel"]

        def scored(ids, *flags):
            run("label", data, *labels(ids), "--save-model", self.folder / "model", "--force", *flags)
            return self.scored(run("classify", later, "-m", self.folder / "model")["rows"])

        picked = shuffled[:BATCH]
        for count in counts:
            while len(picked) < count:
                picked += [row["id"] for row in run("suggest", data, *labels(picked), "--count", BATCH)["rows"]]
            yield count, "suggest", scored(picked, "--keep-examples")
            yield count, "random", scored(shuffled[:count], "--keep-examples")
        yield counts[0], "random, saved without examples", scored(shuffled[: counts[0]])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--classes", type=Path)
    parser.add_argument("--parts", nargs="+", choices=["scores", "suggest"], default=["scores", "suggest"])
    parser.add_argument("--draws", type=int, default=5)
    arguments = parser.parse_args()
    seeds = range(2000, 2000 + arguments.draws)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.data, Path(folder))
        parts = {
            "scores": (
                (count, *each)
                for count in (100, 300)
                for seed in seeds
                for each in bench.scores(count, seed, arguments.classes)
            ),
            "suggest": (each for seed in seeds for each in bench.suggest((100, 200, 300), seed)),
        }
        for part in arguments.parts:
            table = pd.DataFrame([{"rows": count, "by": name, **own} for count, name, own in parts[part]])
            groups = table.groupby(["rows", "by"])
            print(groups.mean().assign(sd=groups["micro-F1"].std()).round(1).to_string(), flush=True)


if __name__ == "__main__":
    main()
