"""How soon latentune reaches what a peer has after a fixed time. It needs the environment of `make bench-peers`.

    python benchmarks/time_to_result.py factors pairs/stamps.npz [--minutes 20] [--seed 0]
    python benchmarks/time_to_result.py views groceries.zip [--minutes 10] [--seed 0]
    python benchmarks/time_to_result.py usual-views groceries.zip

`factors` sets `disentangle` beside disent's Ada-GVAE, by DCI. `views` sets contrastive pretraining beside lightly's
SimCLR on the same encoder, by the cross-validated accuracy of a linear probe. A peer is timed from its first step to
its last. Ours is timed over the whole call, in ever longer fresh runs, until the median of three seeds is as good.
With `usual-views`, SimCLR has its usual settings and no trials. The last line is JSON.
"""

import argparse
import json
import math
import time
import warnings
from datetime import timedelta
from functools import partial

import numpy as np
import torch
from peers import PAIRS, trained_by_disent
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import latentune as lt
from latentune.cli.running import keep_freed_memory
from latentune.metrics import dci
from latentune.vae.networks.architectures import ARCHITECTURES
from latentune.vae.training.settings import describe_hardware

#: Of the peer's time, for our training.
SHARES = (0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1)
#: Of the peer's time, for each trial of its settings. Trials are not counted against it.
TRIAL = 0.05
#: Short runs scatter, and the first to pass would often be a lucky one.
SEEDS = 3
#: DCI is fitted on two thirds of these, and tested on the rest.
MOST_SCORED = 15_000
SIDE = 32
#: Of the values that pairs.py tried with Adam, this gave the best DCI on the stamps and on the dSprites sub-grid.
BETA = 1


class Factors:
    minutes = 20

    def __init__(self, data):
        self.data = data
        columns = [np.unique(column, return_inverse=True)[1] for column in data.factors.T if np.ptp(column)]
        self.factors = np.stack(columns, 1)
        self.images = data.read(slice(None), (64, 64, data.items.shape[-1]))

    def peer(self, minutes):
        in_order = self.images[np.lexsort(self.factors.T[::-1])]
        sizes = tuple((self.factors.max(0) + 1).tolist())
        network = trained_by_disent(in_order, sizes, beta=BETA, max_time=timedelta(minutes=minutes), max_epochs=-1)[0]
        return self.score(lambda images: network.encode(as_tensor(images), chunk=True)[0])

    def train(self, **run):
        return lt.disentangle(None, self.data, changed=1, **run)

    def ours(self, model):
        return self.score(lambda images: model.embed(images).mean)

    @torch.no_grad()
    def score(self, encode):
        rows = np.random.default_rng(0).permutation(len(self.images))[:MOST_SCORED]
        codes = np.concatenate([encode(self.images[some]) for some in np.array_split(rows, 30)])
        factors, cut = self.factors[rows], 2 * len(rows) // 3
        return dci(codes[:cut], factors[:cut], codes[cut:], factors[cut:])["dci_disentanglement"]


class Views:
    minutes = 10

    def __init__(self, data):
        self.images, self.labels = data.read(slice(None), (SIDE, SIDE, 3)), data.labels

    def peer(self, minutes):
        """Jitter hides classes that differ in colour, so short trials choose the settings."""
        settings = [(jitter, temperature) for jitter in (True, False) for temperature in (0.5, 0.1)]
        return self.simclr(minutes, *max(settings, key=lambda each: self.simclr(TRIAL * minutes, *each)))

    def simclr(self, minutes, jitter, temperature):
        """Otherwise with the transform, head, optimiser and schedule of lightly's benchmark for images of 32 pixels."""
        from lightly.loss import NTXentLoss
        from lightly.models.modules import SimCLRProjectionHead
        from lightly.transforms import SimCLRTransform
        from PIL import Image

        colour = {"cj_strength": 0.5} if jitter else {"cj_prob": 0.0, "random_gray_scale": 0.0}
        transform, contrast = SimCLRTransform(input_size=SIDE, gaussian_blur=0.0, **colour), NTXentLoss(temperature)
        *layers, last = ARCHITECTURES["slim"]((3, SIDE, SIDE), 64)[0]
        encoder = torch.nn.Sequential(*layers)
        network = torch.nn.Sequential(encoder, SimCLRProjectionHead(last.in_features, 512, 128))
        optimiser = torch.optim.SGD(network.parameters(), 0.06, momentum=0.9, weight_decay=5e-4)
        pictures, started = list(map(Image.fromarray, self.images)), time.perf_counter()
        while (done := (time.perf_counter() - started) / 60 / minutes) < 1:
            optimiser.param_groups[0]["lr"] = 0.06 * (1 + math.cos(math.pi * done)) / 2
            views = [transform(pictures[item]) for item in torch.randperm(len(pictures))[: 2 * PAIRS]]
            contrast(*(network(torch.stack(each)) for each in zip(*views, strict=True))).backward()
            optimiser.step()
            optimiser.zero_grad()
        normalise = transform.transforms[0].transform.transforms[-1]
        score = self.score(encoder.eval(), normalise(as_tensor(self.images)))
        print(f"SimCLR, {jitter=}, {temperature=}, after {60 * minutes:.0f} s: {score:.3f}", flush=True)
        return score

    def train(self, **run):
        return lt.pretrain(self.images, objective="views", arch="slim", backbone="none", **run)

    def ours(self, model):
        return self.score(model.vae.encoder.features, as_tensor(self.images))

    @torch.no_grad()
    def score(self, encode, inputs):
        features = torch.cat([encode(some) for some in inputs.split(256)]).float().numpy()
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500))
        return cross_val_score(probe, features, self.labels).mean()


class UsualViews(Views):
    def peer(self, minutes):
        return self.simclr(minutes, jitter=True, temperature=0.5)


CONTESTS = {"factors": Factors, "views": Views, "usual-views": UsualViews}


def as_tensor(images):
    return torch.from_numpy(images).permute(0, 3, 1, 2) / 255


def our_run(contest, minutes, seed):
    started = time.perf_counter()
    model = contest.train(minutes=minutes, seed=seed, device="cpu")
    seconds, score = time.perf_counter() - started, contest.ours(model)
    print(f"ours, seed {seed}, after {seconds:.0f} s: {score:.3f}", flush=True)
    return seconds, score


def main(task, data, minutes, seed):
    warnings.simplefilter("ignore")
    contest = CONTESTS[task](lt.load_data(data))
    minutes, show = minutes or contest.minutes, partial(print, flush=True)
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002  disent draws its pairs with it
    target = contest.peer(minutes)
    show(f"the peer, after {60 * minutes:.0f} s: {target:.3f}")
    keep_freed_memory()  # as the command line does
    result = {"peer": round(target, 3), "times_sooner": None}
    for share in SHARES:
        runs = [our_run(contest, share * minutes, seed + each) for each in range(SEEDS)]
        seconds, score = np.median(runs, 0)
        if score >= target:
            result |= {"ours": round(score, 3), "times_sooner": round(60 * minutes / seconds, 1)}
            break
    show(json.dumps(result | {"hardware": describe_hardware(torch.device("cpu")), "torch": torch.__version__}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=CONTESTS)
    parser.add_argument("data")
    parser.add_argument("--minutes", type=float, help="Of the peer's training.")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
