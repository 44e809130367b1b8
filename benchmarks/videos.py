"""Does `disentangle --sequence` give each ordered factor of a video an axis of its own?

    python benchmarks/videos.py dsprites_grid.npz sprites_walk.npz [--seeds 3] [--light] [--objective ada-gvae]

A video is drawn from a factor grid. Every factor with an order follows a smooth random walk, all at once and each at a
speed of its own. The others are kinds, which switch now and then. There are cuts and still stretches, and with
`--light` the brightness drifts. Finished runs are kept in `--folder`, so the same command goes on after a stop.

A factor is counted as ordered if its values have an order and a picture shows which one it has. That holds for scale,
position, light, a car's elevation and azimuth, and the frame of a walk cycle. The last two wrap around, so the best
place to cut the circle is taken, for every axis alike. The other factors are printed but not counted. A sprite's
orientation also walks, but a square or an ellipse looks the same at several angles. Shapes, cars and clothes have no
order, and neither have a figure's directions, which are stored as front, left and right.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from scipy.stats import rankdata

import latentune as lt

KINDS = {"shape", "object", "object_type", "car", "body", "bottom", "top", "hair", "direction"}
CIRCLES = {"orientation", "azimuth", "frame"}
NOT_COUNTED = KINDS | {"orientation"}
#: Of a factor's range, in a frame. A walk keeps its heading for about `MOMENTUM` frames.
SLOWEST, QUICKEST, LIGHT_SPEED, MOMENTUM = 0.015, 0.035, 0.01, 10
FRAMES_A_CUT, FRAMES_A_SWITCH, FRAMES_A_PAUSE, PAUSE = 400, 200, 400, 40
DARKEST, CUTS_TRIED = 0.6, 24


def walk(random, speed, is_cut, is_moving, wraps):
    """Places (n,) from 0 to 1, which bounce off the ends unless the factor wraps."""
    kept = 1 - 1 / MOMENTUM
    steps = lfilter([speed * np.sqrt(1 - kept**2)], [1, -kept], random.normal(size=len(is_cut))) * is_moving
    places = np.where(is_cut, random.uniform(0, 2, len(is_cut)), steps).cumsum()
    return places % 1 if wraps else 1 - abs(places % 2 - 1)


def draw_video(grid, frames, has_light, seed, held=()):
    """The frames, and each factor's values by name."""
    random = np.random.default_rng(seed)
    is_cut = (random.random(frames) < 1 / FRAMES_A_CUT) | (np.arange(frames) == 0)
    is_moving = np.convolve(random.random(frames) < 1 / FRAMES_A_PAUSE, np.ones(PAUSE), "same") == 0
    columns = [np.unique(column, return_inverse=True)[1] for column in grid.factors.T]
    rows = np.zeros([column.max() + 1 for column in columns], int)
    rows[tuple(columns)] = np.arange(len(grid))
    factors = {}
    for name, size in zip(grid.factor_names, rows.shape, strict=True):
        if name in KINDS:
            switches = is_cut | (is_moving & (random.random(frames) < 1 / FRAMES_A_SWITCH))
            places = random.random(frames + 1)[switches.cumsum()]
        else:
            places = walk(random, random.uniform(SLOWEST, QUICKEST), is_cut, is_moving, name in CIRCLES)
        factors[name] = np.minimum(places * size, size - 1).astype(int) * (name not in held)
    images = grid.items.read(grid.rows[rows[tuple(factors.values())]], grid.items.shape)
    if has_light:
        factors["light"] = walk(random, LIGHT_SPEED, is_cut, is_moving, wraps=False)
        images = (images * (DARKEST + (1 - DARKEST) * factors["light"]).astype("f4")[:, None, None, None]).astype("u1")
    return images, {name: values for name, values in factors.items() if np.ptp(values)}


def standard_ranks(columns):
    ranks = rankdata(columns, axis=0)
    return (ranks - ranks.mean(0)) / np.maximum(ranks.std(0), 1e-9)


def cut_everywhere(values):
    """(n,) on a circle to (n, cuts) on a line."""
    places = np.unique(values, return_inverse=True)[1]
    count = places.max() + 1
    return (places[:, None] + np.unique(np.arange(CUTS_TRIED) * count // CUTS_TRIED)) % count


def rank_correlation(axis, values, axis_wraps, factor_wraps):
    first = cut_everywhere(axis) if axis_wraps else axis[:, None]
    second = cut_everywhere(values) if factor_wraps else values[:, None]
    return abs(standard_ranks(first).T @ standard_ranks(second)).max() / len(axis)


def scores(model, means, factors):
    """For each factor, the best axis's rank correlation, and the highest outside that axis's group."""
    groups = {axis: group for group in model.config.groups for axis in group.axes}
    found = {}
    for name, values in factors.items():
        each = [
            rank_correlation(axis, values, number in groups and groups[number].kind == "circle", name in CIRCLES)
            for number, axis in enumerate(means.T)
        ]
        best = int(np.argmax(each))
        found[name] = each[best], np.delete(each, groups[best].axes if best in groups else best).max(initial=0)
    return found


def run(path, seed, arguments):
    images, factors = draw_video(lt.load_data(path), arguments.frames, arguments.light, seed, arguments.hold)
    name = f"{Path(path).stem}-{arguments.frames}{'-light' * arguments.light}-{'-'.join([*arguments.hold, str(seed)])}"
    video, folder = (
        arguments.folder / f"{name}.npz",
        arguments.folder / f"{name}-{arguments.objective}-{arguments.steps}",
    )
    if not folder.exists():
        np.savez_compressed(video, x=images)
        flags = {"--seed": seed, "--steps": arguments.steps, "--objective": arguments.objective, "-o": folder}
        given = [str(part) for flag in flags.items() if flag[1] is not None for part in flag]
        command = [sys.executable, "-m", "latentune", "disentangle", str(video), "--sequence", *given]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    model = lt.load_model(folder)
    seconds, kinds = model.config.history[-1].results["seconds"], [group.kind for group in model.config.groups]
    print(f"{name}: {seconds:.0f} s, groups: {', '.join(kinds) or 'none'}", flush=True)
    return scores(model, model.embed(images).mean, factors)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("grids", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--frames", type=int, default=8000)
    parser.add_argument("--light", action="store_true")
    parser.add_argument("--hold", nargs="+", default=[], help="Factors to keep at their first value.")
    parser.add_argument("--objective")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--folder", type=Path, default=Path("videos"))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for path in arguments.grids:
        runs = [run(path, seed, arguments) for seed in range(arguments.seeds)]
        table = {name: [each[name] for each in runs] for name in runs[0]}
        counted = np.array([pairs for name, pairs in table.items() if name not in NOT_COUNTED])
        table["**ordered factors**: the mean, and the most"] = np.c_[counted[..., 0].mean(0), counted[..., 1].max(0)]
        print(f"| {Path(path).stem} | Best axis: median (lowest) | Outside its group: median (highest) |")
        print("|---|---|---|")
        for name, pairs in table.items():
            best, outside = np.transpose(pairs)
            label = f"{name} (not counted)" if name in NOT_COUNTED else name
            cells = (f"{np.median(each):.2f} ({worst(each):.2f})" for each, worst in ((best, min), (outside, max)))
            print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
