"""`latentune label` on text and on counts, beside logistic regression: three labels a class, and five draws.

    python benchmarks/columns.py texts FOLDER     FOLDER/texts/*.csv, by the default encoder and by n-grams
    python benchmarks/columns.py counts FOLDER    FOLDER/counts/*.csv, with and without --counts

Finished runs are kept in runs/columns, and skipped next time.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import a_class, once, scores, scores_of_command
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

import latentune as lt
from latentune.preprocessing.columns.text import choose_encoder, embeddings

RUNS = Path("runs/columns")
DRAWS = range(5)


def logistic(x, data, few):
    """At each of several strengths, of which the best on average is the one to beat."""
    known = few.labels >= 0
    fitted = {C: LogisticRegression(C=C, max_iter=2000).fit(x[known], few.labels[known]) for C in (0.1, 1, 10, 100)}
    return {f"logistic, C={C}": scores(data.labels[~known], each.predict(x[~known])) for C, each in fitted.items()}


def texts(path):
    """Features for the baseline, and the flags to try."""
    x = embeddings(choose_encoder(None), pd.read_csv(path)["text"].tolist())
    return x, [[], ["--text-backbone", "ngrams"]]


def counts(path):
    raw = pd.read_csv(path).drop(columns="label").to_numpy(float)
    totals = raw.sum(1, keepdims=True)
    x = PCA(30, random_state=0).fit_transform(np.log1p(raw / totals * np.median(totals)))
    return x, [["--counts"], []]


def compared(path, prepare):
    x, choices = prepare(path)
    data = lt.load_data(path)
    draws = [a_class(data, seed) for seed in DRAWS]
    runs = [
        {"method": " ".join(["label", *flags]), **scores_of_command(data, few, *flags)}
        for flags in choices
        for few in draws
    ]
    return runs + [{"method": name, **found} for few in draws for name, found in logistic(x, data, few).items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["texts", "counts"])
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    for path in sorted(given.folder.glob(f"{given.what}/*.csv")):
        runs = once(RUNS / f"{path.stem}.json", partial(compared, path, {"texts": texts, "counts": counts}[given.what]))
        print(f"\n{path.stem}\n{pd.DataFrame(runs).groupby('method', sort=False).mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
