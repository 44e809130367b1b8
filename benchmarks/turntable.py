"""What does `disentangle --sequence` make of COIL-20's turn, and of its 20 objects?

    python benchmarks/turntable.py coil20.npz [--seed 0] [--objective ada-gvae]

No sequence shows two objects, so nothing says which of their poses match. Each axis is therefore read an object at a
time. A line that follows a turn goes there and back, so its best rank correlation with the angle is about 0.85.
"""

import argparse

import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from videos import rank_correlation

import latentune as lt

FOLLOWS = 0.9


def cycles(axis):
    """How many times the axis's strongest harmonic goes round in one turn."""
    return 1 + abs(np.fft.rfft(axis)[1:]).argmax()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--objective")
    parser.add_argument("--steps", type=int)
    arguments = parser.parse_args()
    data = lt.load_data(arguments.data)
    objects, angles = data.factors.T
    settings = {"seed": arguments.seed, "objective": arguments.objective, "steps": arguments.steps}
    model = lt.disentangle(None, data, sequence=True, **settings)
    groups = {axis: group for group in model.config.groups for axis in group.axes}
    turns = [objects == each for each in np.unique(objects)]
    print(
        f"| Axis | Kind | Variance within objects | Object named from it | Rank correlation with the turn: median "
        f"| Objects over {FOLLOWS} | Objects with 1, 2 and more cycles a turn |\n" + "|---" * 7 + "|"
    )
    for number, axis in enumerate(model.embed(data).mean.T):
        if axis.std() < 1e-4:
            continue
        kind = groups[number].kind if number in groups else "free"
        moving = np.mean([axis[turn].var() for turn in turns]) / axis.var()
        named = cross_val_score(KNeighborsClassifier(), axis[:, None], objects).mean()
        following = np.array([rank_correlation(axis[turn], angles[turn], kind == "circle", True) for turn in turns])
        counts = np.bincount([min(cycles(axis[turn]), 3) for turn in turns], minlength=4)[1:]
        label = f"choice of {groups[number].states}" if kind == "choice" else kind
        print(
            f"| {number} | {label} | {moving:.2f} | {named:.2f} | {np.median(following):.2f} "
            f"| {(following > FOLLOWS).sum()} | {', '.join(map(str, counts))} |"
        )


if __name__ == "__main__":
    main()
