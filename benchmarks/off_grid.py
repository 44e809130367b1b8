"""Does disentanglement hold between the points of the grid that a model was trained on?

Trains on the part of `sprites` that matches a dSprites sub-grid, and scores on all the other positions and angles.

    python benchmarks/off_grid.py dsprites_grid.npz [--seed 0] [--real MODEL ...]
"""

import argparse

import numpy as np

import latentune as lt


def mig(model, data):
    return lt.evaluate(model, data, task="factors", metrics="mig")["mig"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real", nargs="*", default=[], help="Models trained on the real images, to score as well.")
    arguments = parser.parse_args()
    with np.load(arguments.grid) as stored:
        angle, x, y = stored["latents_values"][:, 3:].T
    sprites = lt.load_data("sprites")
    used = [np.unique(np.rint(steps)) for steps in (angle / (2 * np.pi) * 39, x * 31, y * 31)]
    matches = np.stack([np.isin(sprites.factors[:, 2 + k], values) for k, values in enumerate(used)])
    on, off = sprites.subset(matches.all(0)), sprites.subset(~matches.any(0))
    model = lt.disentangle(None, on, changed=1, seed=arguments.seed)
    print(f"Trained on {len(on):,} sprites. MIG on them: {mig(model, on):.3f}")
    print(f"On the {len(off):,} whose angle, x and y are all new: {mig(model, off):.3f}")
    print(f"On the whole grid: {mig(model, sprites):.3f}")
    for path in arguments.real:
        print(f"{path}, on sprites whose angle, x and y are all new: {mig(path, off):.3f}")


if __name__ == "__main__":
    main()
