"""What each of two processes runs for test_ranks.py. Each saves what it ends up with in a folder of its own."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import get_args

import torch
from torch import distributed, nn

import latentune as lt
from latentune.distributions import Gaussian
from latentune.options import FewShotMethod, Objective
from latentune.vae.objectives import OBJECTIVES, Encoded
from latentune.vae.training import loop

SHORT = {"steps": 5, "batch_size": 12, "device": "cpu"}
TUNINGS = {name: {"method": name} for name in get_args(FewShotMethod)}
TUNINGS["private"] = {"private": True}
PAIRINGS = ("gvae", "mlvae")
STATISTICS = ("tc", "dip-i", "dip-ii")


class SometimesSkipped(nn.Linear):
    def forward(self, x):
        return x if self.training and torch.rand(()) < 0.5 else x + super().forward(x)


def networks():
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 8), SometimesSkipped(8, 8)), nn.Linear(4, 64)


def data():
    return lt.load_data("digits", labelled_fraction=0.2).subset(slice(201))


def penalty_and_gradient(objective, model, rows):
    """Of a batch's statistic, on some `rows` of one fixed batch."""
    random = torch.Generator().manual_seed(0)
    weight, items = torch.randn(5, 12, generator=random).requires_grad_(), torch.randn(8, 5, generator=random)
    mean, logit, z = (items[rows] @ weight).chunk(3, 1)
    encoded = Encoded(Gaussian(mean, logit.sigmoid()), z, torch.zeros(()), torch.zeros(()))
    penalty = OBJECTIVES[objective](model.vae, None, 8, 3).regulariser(encoded)[0]
    return torch.cat([penalty.detach()[None], torch.autograd.grad(penalty, weight)[0].flatten()])


def interrupted(base, folder, rank):
    """Only the second rank gets the signal, and only the first has the checkpoint."""
    take = loop.Stepper.__call__

    def taking(self, number, done):
        if number == 2 and rank == 1:
            signal.raise_signal(signal.SIGINT)
        return take(self, number, done)

    loop.Stepper.__call__ = taking
    with suppress(KeyboardInterrupt):
        lt.finetune(base, data(), checkpoint=folder / "state", **SHORT)
        raise AssertionError("the run was not stopped")
    loop.Stepper.__call__ = take
    return lt.finetune(base, data(), checkpoint=folder / "state", resume=True, **SHORT)


def main(root):
    distributed.init_process_group("gloo")
    rank, items = distributed.get_rank(), data()
    folder = root / str(rank)
    models = {name: lt.pretrain(items, objective=name, latents=4, **SHORT) for name in get_args(Objective)}
    base = models["vae"]
    models |= {name: lt.finetune(base, items, **settings, **SHORT) for name, settings in TUNINGS.items()}
    models |= {name: lt.disentangle(base, items, sequence=True, aggregate=name, **SHORT) for name in PAIRINGS}
    models["timed"] = lt.pretrain(items, minutes=0.005, latents=4, device="cpu")
    models["imported"] = lt.pretrain(items, lt.adapt(networks(), input_shape=(1, 8, 8)), **SHORT | {"steps": 12})
    models["resumed"] = interrupted(base, folder, rank)
    models["white"] = lt.decorrelate(base, items)
    for name, model in models.items():
        model.save(folder / name)
    for name in STATISTICS:
        own = penalty_and_gradient(name, base, slice(4 * rank, 4 * rank + 4))
        (folder / f"{name}.txt").write_text(" ".join(map(str, own.tolist())))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
