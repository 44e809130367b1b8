"""Does disentanglement hold between the points of the dSprites sub-grid that a model was trained on?

    python benchmarks/off_grid.py dsprites_grid.npz MODEL ...

Each model is scored on those of the bundled `sprites` whose angle, x and y are all missing from the sub-grid.
"""

import argparse

import numpy as np

import latentune as lt


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid")
    parser.add_argument("models", nargs="+")
    arguments = parser.parse_args()
    with np.load(arguments.grid) as stored:
        angle, x, y = stored["latents_values"][:, 3:].T
    sprites = lt.load_data("sprites")
    used = [np.unique(np.rint(steps)) for steps in (angle / (2 * np.pi) * 39, x * 31, y * 31)]
    matches = np.stack([np.isin(sprites.factors[:, 2 + k], values) for k, values in enumerate(used)])
    off = sprites.subset(~matches.any(0))
    print(f"On the {len(off):,} sprites whose angle, x and y are all new:")
    print(lt.evaluate(arguments.models, off, task="factors", metrics="mig").round(3).to_string(index=False))


if __name__ == "__main__":
    main()
