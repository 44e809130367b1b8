"""On COIL-20's turntable sequences, do the axes reported as changing carry the pose, and the rest the object?

python benchmarks/turntable.py coil20.npz
"""

import argparse

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import latentune as lt

POSE_BINS = 8


def probe(codes, target):
    """The accuracy of logistic regression, fitted on a random half of the rows and tested on the rest."""
    fit, test, fit_target, test_target = train_test_split(codes, target, test_size=0.5, stratify=target, random_state=0)
    return LogisticRegression(max_iter=1000).fit(fit, fit_target).score(test, test_target)


def probes(codes, objects, poses):
    within = np.mean([probe(codes[objects == each], poses[objects == each]) for each in np.unique(objects)])
    moving = sum(codes[objects == each].var(0).sum() for each in np.unique(objects)) / len(np.unique(objects))
    return f"{probe(codes, objects):.2f} | {probe(codes, poses):.2f} | {within:.2f} | {moving / codes.var(0).sum():.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    data = lt.load_data(arguments.data)
    objects, angles = data.factors.T
    poses = angles * POSE_BINS // (angles.max() + 1)
    paired = lt.disentangle(None, data, sequence=True, seed=arguments.seed)
    step = paired.config.history[-1]
    plain = lt.pretrain(
        data, latents=10, arch=paired.config.architecture, steps=step.results["steps"], seed=arguments.seed
    )
    changing = step.results["changing_axes"]
    rates = lt.changes(plain, data, sequence=True).filter(like="axis_").mean().to_numpy()
    print("| Model | Axes | Object | Pose | Pose, a probe an object | Variance within objects |\n" + "|---" * 6 + "|")
    for name, model, axes in (
        ("`disentangle`", paired, changing),
        ("plain VAE", plain, np.argsort(-rates)[: len(changing)]),
    ):
        codes, chosen = model.embed(data).mean, np.isin(np.arange(10), axes)
        print(f"| {name} | {chosen.sum()} that change most | {probes(codes[:, chosen], objects, poses)} |")
        print(f"| {name} | the other {(~chosen).sum()} | {probes(codes[:, ~chosen], objects, poses)} |")
    print(step.results)


if __name__ == "__main__":
    main()
