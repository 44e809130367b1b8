"""`label --classes`, beside the nearest name in the same embeddings, and beside the same examples without the names.

    python benchmarks/names.py FOLDER [SET ...] [--shots 0 1 3] [--draws 3]

FOLDER holds the files that SETS names. The classes' names are the data's own labels, with no descriptions.
"""

import argparse
import io
import json
import tempfile
from contextlib import redirect_stdout, suppress
from pathlib import Path

import numpy as np
import pandas as pd

import latentune as lt
from latentune import cli
from latentune.labelling.names import phrase_of
from latentune.preprocessing.phrases import directions, matching_for, origin_of

SETS = {
    "banking77": "texts/banking77.csv",
    "groceries": "photos/groceries.zip",
    "xsid_4_languages": "texts/xsid_4_languages.csv",
    "sib200_german": "texts/sib200_german.csv",
    "trec": "texts/trec.csv",
}


def nearest_name(data):
    """With the same cleaned names and prompt. For photographs, this is SigLIP's own answer."""
    matching = matching_for(data)
    embeddings = matching.prepare(data, slice(None)).numpy() - origin_of(matching)
    scores = embeddings @ directions(matching, list(map(phrase_of, data.classes))).T
    return 100 * np.mean(scores.argmax(1) == data.labels)


def labelled(path, data, flags, shots, seed, named):
    """Through the command line, in this process."""
    random = np.random.default_rng(seed)
    given = np.concatenate([random.permutation(own)[: min(shots, len(own) // 2)] for own in data.members()])
    with tempfile.TemporaryDirectory() as folder:
        labels, classes, guessed = (Path(folder, f"{name}.csv") for name in ("labels", "classes", "guessed"))
        pd.DataFrame({"id": data.ids[given], "label": data.label_names[given]}).to_csv(labels, index=False)
        pd.DataFrame({"label": data.classes}).to_csv(classes, index=False)
        flags = [*flags, *(["--labels", labels] if shots else ["--labelled-fraction", 0])]
        flags += ["--classes", classes] * named
        with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
            cli.main(list(map(str, ["label", path, "-o", guessed, "--json", *flags])))
        summary, table = json.loads(printed.getvalue()), pd.read_csv(guessed, dtype={"id": str, "label": str})
    accuracy = np.mean(table["label"] == data.label_names[data.positions_of(table["id"].tolist(), "The output")])
    estimate = summary["estimated_accuracy"] or np.nan
    return 100 * np.array([accuracy, summary["mean_confidence"], estimate, summary["novel"] / len(table)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--shots", type=int, nargs="+", default=[0])
    parser.add_argument("--draws", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.sets:
        path, dropped = arguments.folder / SETS[name], ["language"] * name.startswith("xsid")
        data = lt.load_data(path, drop_columns=dropped or None)
        flags = [word for column in dropped for word in ("--drop-column", column)]
        for shots in arguments.shots:
            if not shots:
                print(f"{name}, the nearest name: {nearest_name(data):.1f}", flush=True)
            for named in (False, True) if shots else (True,):
                seeds = range(2000, 2000 + (arguments.draws if shots else 1))
                means = np.mean([labelled(path, data, flags, shots, seed, named) for seed in seeds], 0)
                figures = "accuracy {:.1f}, confidence {:.1f}, estimate {:.1f}, novel {:.1f}".format(*means)
                print(f"{name}, {shots} a class{', --classes' * named}: {figures}", flush=True)


if __name__ == "__main__":
    main()
