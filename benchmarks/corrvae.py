"""Checks Proposition 2 and the rotations on a trained VAE, and times `decorrelate` against `embed`.

python benchmarks/corrvae.py dsprites_grid.npz MODEL
"""

import argparse
import statistics
import time

import numpy as np

import latentune as lt

DRAWS, ROUNDS = 5, 3


def proposition_2(model, data):
    plain, before = lt.evaluate(model, data, task="generative"), model.embed(data)
    means = before.mean.astype(float)
    spread = np.cov(means.T, bias=True) + np.diag(before.variance.astype(float).mean(0))
    gain = (np.trace(spread) + (means.mean(0) ** 2).sum() - len(spread) - np.linalg.slogdet(spread)[1]) / 2
    print(f"KL(N(μ, Σagg) ‖ N(0, I)) = {gain:.5f}")
    for rotate in ("none", "posterior", "labels", "pairs"):
        white = lt.decorrelate(model, data, rotate=rotate)
        after = white.embed(data, covariance=True)
        aggregate = np.cov(after.mean.T.astype(float), bias=True) + after.covariance.astype(float).mean(0)
        fall = plain["kl"] - lt.evaluate(white, data, task="generative")["kl"]
        change = np.abs(lt.generate(white, data, count=500) - lt.generate(model, data, count=500)).max()
        print(
            f"{rotate}: covariance off the identity by {np.abs(aggregate - np.eye(len(spread))).max():.1e}, "
            f"reconstructions by {change:.1e}; KL falls {fall:.5f}; "
            f"TC of means {lt.metrics.gaussian_tc(after.mean):.1e}"
        )


def rotation_by_labels(model, data):
    fitted, other = (
        data.subset(rows) for rows in np.array_split(np.random.default_rng(0).permutation(len(data)), [5000])
    )
    rotated = [lt.decorrelate(model, fitted, rotate="labels", seed=seed) for seed in range(DRAWS)]
    by_pairs = lt.decorrelate(model, data, rotate="pairs", changed=1)
    scores = [lt.evaluate(each, other, task="factors", metrics="mig")["mig"] for each in (model, by_pairs, *rotated)]
    print("MIG on other images: plain {:.3f}, pairs {:.3f}, labels".format(*scores), np.round(scores[2:], 3))


def cost(model, data):
    def seconds(verb):
        started = time.process_time()
        verb(model, data)
        return time.process_time() - started

    ratios = [seconds(lt.decorrelate) / seconds(lt.Model.embed) for _ in range(ROUNDS)]
    print(f"decorrelate / embed, in processor time: {statistics.median(ratios):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("model")
    arguments = parser.parse_args()
    for check in (proposition_2, rotation_by_labels, cost):
        check(lt.load_model(arguments.model), lt.load_data(arguments.data))


if __name__ == "__main__":
    main()
