"""`label` on three text sets that no setting for labels was chosen on: three labels a class, and three draws.

    python benchmarks/text_sets.py FOLDER [FLAG ...]

FOLDER holds multilabel/nlupp_banking.csv and texts/xsid_4_languages.csv. The third set is Debian's list of packages,
from `apt-cache`. It uses only the command line, so an earlier release on the PYTHONPATH is scored on the same draws.
"""

import io
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from email.parser import HeaderParser
from pathlib import Path

import numpy as np
import pandas as pd

from latentune import cli

DRAWS = range(2000, 2003)
SHOTS, FEWEST_OF_A_CLASS, MOST_ROWS = 3, 8, 600
SECTIONS = ["database", "editors", "fonts", "games", "graphics", "hamradio", "mail", "math", "sound", "video"]


def single_codes(root):
    rows = pd.read_csv(root / "multilabel/nlupp_banking.csv").dropna()
    return rows[~rows["label"].str.contains(";")]


def languages(root):
    rows = pd.read_csv(root / "texts/xsid_4_languages.csv")
    return rows.assign(label=rows["language"])


def packages(root):
    """One package of each source, since those of one source are described in nearly the same words."""
    listing = subprocess.run(["apt-cache", "dumpavail"], capture_output=True, text=True, check=True).stdout
    entries = [HeaderParser().parsestr(entry) for entry in listing.split("\n\n") if entry]
    rows = pd.DataFrame(
        ((each.get("Source", each["Package"]).split()[0], each["Description"], each["Section"]) for each in entries),
        columns=["source", "text", "label"],
    )
    return rows[rows["label"].isin(SECTIONS)].drop_duplicates("source")


def sampled(rows):
    rows = rows[["text", "label"]].drop_duplicates("text").sample(frac=1, random_state=0).head(MOST_ROWS)
    return rows[rows.groupby("label")["label"].transform("size") >= FEWEST_OF_A_CLASS].reset_index(drop=True)


def accuracy(rows, seed, flags):
    given = rows.groupby("label").sample(SHOTS, random_state=seed)["label"]
    with tempfile.TemporaryDirectory() as folder:
        data, guessed = Path(folder, "data.csv"), Path(folder, "guessed.csv")
        rows.assign(label=given).to_csv(data, index_label="id")
        with redirect_stdout(io.StringIO()), suppress(SystemExit):
            cli.main(["label", str(data), "-o", str(guessed), *flags])
        guesses = pd.read_csv(guessed, index_col="id")["label"]
    return 100 * np.mean(guesses == rows["label"][guesses.index])


def main():
    folder, *flags = sys.argv[1:]
    for source in (single_codes, packages, languages):
        rows = sampled(source(Path(folder)))
        scores = np.array([accuracy(rows, seed, flags) for seed in DRAWS])
        size = f"{len(rows)} rows of {rows['label'].nunique()} classes"
        print(f"{source.__name__}, {size}: {scores.mean():.1f}, by draw", *scores.round(1), flush=True)


if __name__ == "__main__":
    main()
