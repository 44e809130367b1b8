"""`label` on sounds with three labels a class, beside logistic regression on their MFCCs.

    python benchmarks/sound.py FOLDER [SET ...] [--backbone NAME] [--root ROOT]

FOLDER holds audio/spoken_digits.zip. The other sets are in sound_sets.py. They need espeak-ng, flite and fluidsynth
on the PATH, and Debian's hydrogen-drumkits, sonic-pi-samples and timgm6mb-soundfont, installed or unpacked in ROOT.
Finished runs are kept in runs/sound, and skipped next time.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import sound_sets
from scipy import fft
from scoring import a_class, once, scores_of_command
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import latentune as lt
from latentune.data.sounds.spectra import Spectrogram, stages

RUNS = Path("runs/sound")
#: No setting was chosen on these sets, or on these draws.
REPORTED, DRAWS = ["spoken_digits", "drums"], range(1000, 1003)


def mfcc_statistics(spectrogram, coefficients, parts):
    """With silence left out: the deviations of the MFCCs and of their deltas, and their means in successive parts."""
    mfccs, weights = fft.dct(spectrogram.levels, norm="ortho")[:, :coefficients], spectrogram.presence
    both = np.hstack([mfccs, np.diff(mfccs, axis=0, prepend=mfccs[:1])])
    return np.append(np.sqrt(weights @ np.square(both - weights @ both)), stages(weights, parts) @ mfccs)


def on_mfccs(data, draws):
    """At the best of 36 settings, judged on the scored items themselves, which flatters it."""
    sounds = [data.items.file(row).heard() for row in data.rows]
    rate = int(np.median([sound.rate for sound in sounds]))
    spectrograms = [Spectrogram(sound, rate) for sound in sounds]
    found = []
    for coefficients, parts in product((13, 20, 40), (1, 3, 5, 8)):
        x = StandardScaler().fit_transform([mfcc_statistics(each, coefficients, parts) for each in spectrograms])
        found += [[accuracy_of(x, data, few, strength) for few in draws] for strength in (0.01, 1, 100)]
    return max(found, key=np.mean)


def accuracy_of(x, data, few, strength):
    known = few.labels >= 0
    fitted = LogisticRegression(C=strength, max_iter=1000).fit(x[known], few.labels[known])
    return 100 * fitted.score(x[~known], data.labels[~known])


def by_command(data, draws, flags):
    return [scores_of_command(data, few, *flags)["accuracy"] for few in draws]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=REPORTED)
    parser.add_argument("--backbone")
    parser.add_argument("--root", type=Path, default=Path("/"))
    given = parser.parse_args()
    flags = ["--backbone", given.backbone] if given.backbone else []
    for name in given.sets:
        is_made = name in sound_sets.SETS
        source = sound_sets.written(name, given.root, RUNS / name) if is_made else given.folder / f"audio/{name}.zip"
        data = lt.load_data(source)
        draws = [a_class(data, seed) for seed in DRAWS]
        methods = {"MFCCs": on_mfccs, Path(given.backbone or "auto").name: partial(by_command, flags=flags)}
        for method, measure in methods.items():
            runs = once(RUNS / f"{name}-{method}.json", partial(measure, data, draws))
            print(f"{name}, {method}: {np.mean(runs):.1f}  by draw", *(f"{run:.1f}" for run in runs), flush=True)


if __name__ == "__main__":
    main()
