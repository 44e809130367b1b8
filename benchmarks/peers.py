"""Training speed beside disent, pythae and lightly: whole steps, data included, in alternating rounds.

Each contender has a process of its own and runs as its documentation shows, with its own defaults. Ours runs
through the public functions. With `--device cuda` the peer is disent, with and without loader workers.
The last line is JSON, with the median over the rounds of each ratio.
"""

import argparse
import json
import logging
import multiprocessing
import statistics
import tempfile
import time
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import latentune as lt
from latentune.cli.running import keep_freed_memory
from latentune.vae import fitting
from latentune.vae.networks.architectures import ARCHITECTURES
from latentune.vae.training.method import Method
from latentune.vae.training.settings import describe_hardware, uses_bf16

PAIRS, IMAGES = 64, 128  # a step of Ada-GVAE, and as many images for one of β-VAE
LATENTS, BETA, RATE = 10, 4, 5e-4
FACTOR_SIZES = (3, 6, 5, 8, 8)


@cache
def grid():
    """Images (N, 64, 64, 1) as bytes, and their factors (N, 5), in the order of the grid."""
    sprites = lt.load_data("sprites")
    part = sprites.subset((sprites.factors[:, 2:] % [8, 4, 4] == 0).all(1))
    return part.read(slice(None), (64, 64, 1)), part.factors


def conv64(channels=1):
    from disent.model.ae import DecoderConv64, EncoderConv64

    shape = {"x_shape": (channels, 64, 64), "z_size": LATENTS}
    networks = EncoderConv64(**shape, z_multiplier=2), DecoderConv64(**shape)
    assert channels > 1 or sum(p.numel() for p in nn.ModuleList(networks).parameters()) == 911_701
    return networks


def disent(steps, device="cpu", workers=0):
    return steps / trained_by_disent(grid()[0], FACTOR_SIZES, device, workers, max_steps=steps)[1]


def trained_by_disent(images, factor_sizes, device="cpu", workers=0, beta=BETA, **limit):
    """The network, and the seconds that it took, for a grid of `images` (N, 64, 64, C) in order."""
    import lightning
    from disent.dataset import DisentDataset
    from disent.dataset.data import ArrayGroundTruthData
    from disent.dataset.sampling import GroundTruthPairOrigSampler
    from disent.dataset.transform import ToImgTensorF32
    from disent.frameworks.vae import AdaVae
    from disent.model import AutoEncoder

    class Clock(lightning.Callback):
        def on_train_start(self, *_):
            self.started = time.perf_counter()

        def on_train_end(self, *_):
            torch.get_device_module(device).synchronize()
            self.seconds = time.perf_counter() - self.started

    logging.disable(logging.WARNING)
    ordered = ArrayGroundTruthData(images, tuple(map(str, range(len(factor_sizes)))), factor_sizes)
    data = DisentDataset(ordered, GroundTruthPairOrigSampler(p_k=1), transform=ToImgTensorF32())
    # As the paper sums it. disent's usual means make β count 400 times as much, and the posterior then collapses.
    loss = {"recon_loss": "bce", "loss_reduction": "mean_sum"}
    settings = AdaVae.cfg(optimizer_kwargs={"lr": RATE}, beta=beta, ada_thresh_mode="kl", **loss)
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    trainer = lightning.Trainer(accelerator=device, devices=1, callbacks=[clock := Clock()], **quiet, **limit)
    loading = {
        "num_workers": workers,
        "persistent_workers": True,
        "pin_memory": True,
        "multiprocessing_context": "fork",
    }
    loader = torch.utils.data.DataLoader(data, PAIRS, shuffle=True, **loading if workers else {})
    trainer.fit(AdaVae(network := AutoEncoder(*conv64(images.shape[-1])), settings), loader)
    return network, clock.seconds


def pythae(steps):
    from pythae.data.datasets import BaseDataset
    from pythae.models import BetaVAE, BetaVAEConfig
    from pythae.models.base.base_utils import ModelOutput
    from pythae.models.nn import BaseDecoder, BaseEncoder
    from pythae.trainers import BaseTrainer, BaseTrainerConfig

    class Encoder(BaseEncoder):
        def forward(self, x):
            mean, log_variance = self.network(x)
            return ModelOutput(embedding=mean, log_covariance=log_variance)

    class Decoder(BaseDecoder):
        def forward(self, z):
            return ModelOutput(reconstruction=self.network(z).sigmoid())

    logging.disable(logging.WARNING)
    encoder, decoder = Encoder(), Decoder()
    encoder.network, decoder.network = conv64()
    config = BetaVAEConfig(input_dim=(1, 64, 64), latent_dim=LATENTS, beta=BETA, reconstruction_loss="bce")
    images = torch.from_numpy(grid()[0][np.random.default_rng(0).integers(len(grid()[0]), size=steps * IMAGES)])
    data = BaseDataset(images.reshape(-1, 1, 64, 64) / 255, torch.zeros(len(images)))
    with tempfile.TemporaryDirectory() as folder:
        settings = BaseTrainerConfig(
            output_dir=folder, per_device_train_batch_size=IMAGES, learning_rate=RATE, no_cuda=True
        )
        trainer = BaseTrainer(BetaVAE(config, encoder, decoder), data, training_config=settings)
        trainer.prepare_training()
        trainer.callback_handler.callbacks.clear()  # its progress bar
        started = time.perf_counter()
        trainer.train_step(epoch=1)
        return steps / (time.perf_counter() - started)


@cache
def coloured():
    """Images (N, 32, 32, 3) as bytes."""
    images = grid()[0][:, ::2, ::2]
    return (images * np.random.default_rng(0).random((len(images), 1, 1, 3))).astype(np.uint8)


def simclr(steps, workers):
    from lightly.loss import NTXentLoss
    from lightly.transforms import SimCLRTransform
    from PIL import Image

    class Views(torch.utils.data.Dataset):
        def __getitem__(self, item):
            return transform(Image.fromarray(coloured()[item]))

    transform = SimCLRTransform(input_size=32, gaussian_blur=0.0)
    encoder, contrast = ARCHITECTURES["slim"]((3, 32, 32), 64)[0], NTXentLoss()
    optimiser = torch.optim.SGD(encoder.parameters(), 0.06)
    items = np.random.default_rng(0).integers(len(coloured()), size=steps * PAIRS).tolist()
    batches = iter(
        torch.utils.data.DataLoader(
            Views(), PAIRS, sampler=items, num_workers=workers, multiprocessing_context="fork" if workers else None
        )
    )
    started = time.perf_counter()
    for first, second in batches:
        contrast(encoder(first), encoder(second)).backward()
        optimiser.step()
        optimiser.zero_grad()
    return steps / (time.perf_counter() - started)


def our_views(steps):
    keep_freed_memory()
    settings = {"augment": "photos", "arch": "slim", "size": 32, "batch_size": IMAGES, "device": "cpu"}
    trained = lt.pretrain(coloured(), objective="views", steps=steps, **settings)
    return steps / trained.config.history[-1].results["seconds"]


def ours(steps, *, paired, same_network, plain_convolutions=False, recorded=True, **settings):
    keep_freed_memory()  # as the command line does
    if plain_convolutions:
        fitting.fast_convolutions = nullcontext
    Method.may_be_recorded = recorded
    images, factors = grid()
    data = replace(lt.load_data(images), factors=factors, factor_names=tuple("abcde"))
    layers = [each.model for each in conv64()]  # without disent's own classes, which a CUDA graph would not record
    model = lt.adapt(layers, input_shape=(1, 64, 64), logits=True) if same_network else None
    settings = {"steps": steps, "strength": BETA, "learning_rate": RATE, "device": "cpu"} | settings
    if paired:
        trained = lt.disentangle(model, data, changed=1, objective="ada-gvae", batch_size=2 * PAIRS, **settings)
    else:
        trained = lt.pretrain(data, model, objective="beta", batch_size=IMAGES, **settings)
    return steps / trained.config.history[-1].results["seconds"]


def peak(repeats):
    """The steps a second that the same network would take at the speed of one large convolution."""
    kind = {"bf16": torch.bfloat16, "fp32": torch.float32}[native_precision()]
    layer = nn.Conv2d(256, 256, 3, padding=1).to(kind, memory_format=torch.channels_last).requires_grad_(False)
    images = torch.randn(32, 256, 16, 16, dtype=kind).to(memory_format=torch.channels_last)
    seconds = timeit.timeit(partial(layer, images), number=repeats) / repeats
    return 2 * layer.weight.numel() * 32 * 16 * 16 / seconds / flop_a_step()


@cache
def flop_a_step():
    encoder, decoder = conv64()
    with FlopCounterMode(display=False) as counter:
        decoder(encoder(torch.zeros(2 * PAIRS, 1, 64, 64))[0]).sum().backward()
    return counter.get_total_flops()


def native_precision():
    return "bf16" if uses_bf16("auto", torch.device("cpu")) else "fp32"


same, paired = partial(ours, same_network=True), partial(ours, paired=True)
#: Each with the steps that make a round of a few seconds.
CONTENDERS = {
    "disent": (disent, 20),
    "ours, disent's network": (partial(same, paired=True), 60),
    "ours, disent's network, fp32": (partial(same, paired=True, precision="fp32"), 30),
    "ours, disent's network, plain convolutions": (partial(same, paired=True, plain_convolutions=True), 40),
    "ours, default network": (partial(paired, same_network=False), 150),
    "pythae": (pythae, 20),
    "ours, beta-VAE": (partial(same, paired=False), 60),
    "lightly": (partial(simclr, workers=0), 30),
    "lightly, two workers": (partial(simclr, workers=2), 30),
    "ours, views": (our_views, 200),
    "convolution peak": (peak, 100),
}
RATIOS = {
    "disent_same_network": ("ours, disent's network", "disent"),
    "disent_same_network_fp32": ("ours, disent's network, fp32", "disent"),
    "disent_default_network": ("ours, default network", "disent"),
    "pythae_same_network": ("ours, beta-VAE", "pythae"),
    "lightly": ("ours, views", "lightly"),
    "lightly_two_workers": ("ours, views", "lightly, two workers"),
    "gain_of_our_convolutions": ("ours, disent's network", "ours, disent's network, plain convolutions"),
    "share_of_peak": ("ours, disent's network", "convolution peak"),
}
on_gpu = partial(paired, device="cuda")
GPU_CONTENDERS = {
    "disent": (partial(disent, device="cuda"), 60),
    "disent, eight workers": (partial(disent, device="cuda", workers=8), 180),
    "ours, disent's network": (partial(on_gpu, same_network=True), 1500),
    "ours, default network": (partial(on_gpu, same_network=False), 2500),
    "ours, default network, no graph": (partial(on_gpu, same_network=False, recorded=False), 300),
}
GPU_RATIOS = {
    "disent_same_network": ("ours, disent's network", "disent"),
    "disent_default_network": ("ours, default network", "disent"),
    "disent_with_workers_same_network": ("ours, disent's network", "disent, eight workers"),
    "disent_with_workers_default_network": ("ours, default network", "disent, eight workers"),
    "gain_of_graphs": ("ours, default network", "ours, default network, no graph"),
}


def rates_of(contenders, rounds):
    context, quiet = multiprocessing.get_context("spawn"), partial(warnings.simplefilter, "ignore")
    processes = {name: ProcessPoolExecutor(1, context, quiet) for name in contenders}
    for warming_up in [processes[name].submit(*contender) for name, contender in contenders.items()]:
        warming_up.result()
    rates = {name: [] for name in contenders}
    for turn in range(1, rounds + 1):
        for name, contender in contenders.items():
            rates[name].append(processes[name].submit(*contender).result())
            print(f"round {turn}: {name}: {rates[name][-1]:.1f} steps a second", flush=True)
    for process in processes.values():
        process.shutdown()
    return rates


def main(rounds, device):
    contenders, ratios = (GPU_CONTENDERS, GPU_RATIOS) if device == "cuda" else (CONTENDERS, RATIOS)
    rates = rates_of(contenders, rounds)
    medians = {name: round(statistics.median(each), 1) for name, each in rates.items()}
    result = {key: round(statistics.median(np.divide(rates[a], rates[b])), 2) for key, (a, b) in ratios.items()}
    if device == "cpu":
        result |= {
            "peak_gflops": round(medians["convolution peak"] * flop_a_step() / 1e9),
            "precision": native_precision(),
        }
    facts = {"hardware": describe_hardware(torch.device(device)), "torch": torch.__version__}
    print(json.dumps(result | {"steps_a_second": medians} | facts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    main(**vars(parser.parse_args()))
