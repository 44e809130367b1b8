"""Whether an edit along the axis that follows x moves a sprite in x alone.

    python benchmarks/edits.py grid.npz MODEL ...

Each of 200 sprites is moved by one deviation towards the middle, and compared with its own reconstruction.
"""

import argparse

import numpy as np

import latentune as lt

SPRITES = 200


def measures(images):
    """The centre's x and y in pixels, and the area, of images (n, H, W, 1)."""
    ink = images[..., 0] > 0.5
    area = ink.sum((1, 2))
    y, x = np.indices(ink.shape[1:])
    return (ink * x).sum((1, 2)) / area, (ink * y).sum((1, 2)) / area, area


def effect(model, data):
    axes = lt.axes(model, data)
    axis = int(axes[axes.follows.str.contains("x position")].axis.iloc[0])
    part = data.subset(np.random.default_rng(0).permutation(len(data))[:SPRITES])
    codes = model.embed(part).mean[:, axis]
    changes = []
    for side, shift in ((codes < np.median(codes), 1), (codes >= np.median(codes), -1)):
        before, after = (
            measures(lt.generate(model, data, kind="edits", items=part.ids[side], shifts={axis: by}))
            for by in (0, shift)
        )
        changes.append([after[0] - before[0], after[1] - before[1], 100 * (after[2] / before[2] - 1)])
    x, y, area = np.abs(np.hstack(changes)).mean(1)
    return f"axis {axis}: {x:.2f} pixels in x, {y:.2f} in y ({x / y:.0f} to 1), and {area:.1f}% of the area"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("models", nargs="+")
    given = parser.parse_args()
    data = lt.load_data(given.data)
    for path in given.models:
        print(f"{path}, {effect(lt.load_model(path), data)}")


if __name__ == "__main__":
    main()
