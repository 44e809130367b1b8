"""Networks trained elsewhere, wrapped to behave as our own: plain torch modules, pythae's and diffusers'."""

import math
from collections.abc import Mapping
from copy import deepcopy
from itertools import product
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from latentune.distributions import Gaussian
from latentune.messages import LatentuneError, require_extra
from latentune.store.card import how_to_open
from latentune.store.weights import DIFFUSERS, ModelFiles, without_bars
from latentune.vae.config import ModelConfig, Origin
from latentune.vae.networks.encoder import Encoder

#: `(encoder, decoder)`, a pythae VAE, one of diffusers' autoencoders, or what `pretrain` takes as its `encoder`.
Modules = Any

AUTOENCODERS = ("AutoencoderKL", "AutoencoderTiny")
#: AutoencoderTiny has no variances. They start at this, and are learned for each channel.
TINY_VARIANCE = 0.01

# Their posteriors are not the diagonal Gaussians that their encoders give, or their priors are not N(0, I).
UNSUITED_PYTHAE = {"HVAE", "PoincareVAE", "RHVAE", "SVAE", "VAE_IAF", "VAE_LinNF", "VAMP"}


def _ancestors(modules: Modules) -> set[tuple[str, str]]:
    return {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(modules).__mro__}


def autoencoder_class(modules: Modules) -> str | None:
    return next((name for name in AUTOENCODERS if ("diffusers", name) in _ancestors(modules)), None)


def library_of(modules: Modules) -> str:
    ancestors = _ancestors(modules)
    if autoencoder_class(modules):
        return "diffusers"
    if ("pythae", "VAE") in ancestors and not UNSUITED_PYTHAE & {name for _, name in ancestors}:
        return "pythae"
    if isinstance(modules, tuple | list) and len(modules) == 2 and all(isinstance(m, nn.Module) for m in modules):
        return "torch"
    raise LatentuneError(
        f"Cannot adapt a {type(modules).__name__}. Give (encoder, decoder) as two torch modules, an AutoencoderKL "
        "or AutoencoderTiny, or a pythae VAE with a Gaussian posterior and prior."
    )


class WithVariances(nn.Module):
    """Gives a deterministic encoder's latents (n, C, H, W) a log-variance."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.log_variance = nn.Parameter(torch.full((channels, 1, 1), math.log(TINY_VARIANCE)))

    def forward(self, mean: Tensor) -> tuple[Tensor, Tensor]:
        return mean, self.log_variance.expand_as(mean)


def halves(modules: Modules) -> tuple[nn.Module, nn.Module]:
    """Copies of the encoder and the decoder, in float32 on the CPU."""
    library = library_of(modules)
    if autoencoder_class(modules) == "AutoencoderTiny":
        pair = (nn.Sequential(modules.encoder, WithVariances(modules.config.latent_channels)), modules.decoder)
    elif library == "diffusers":
        pair = (
            nn.Sequential(modules.encoder, modules.quant_conv or nn.Identity()),
            nn.Sequential(modules.post_quant_conv or nn.Identity(), modules.decoder),
        )
    else:
        pair = (modules.encoder, modules.decoder) if library == "pythae" else modules
    # Their copies pass gradients on to the originals, so cannot be trained.
    if any(isinstance(part, torch.jit.ScriptModule) and [*part.parameters()] for part in nn.ModuleList(pair).modules()):
        raise LatentuneError("Cannot adapt TorchScript modules. Give the networks as they were before torch.jit.")
    encoder, decoder = (deepcopy(half).to("cpu", torch.float32).requires_grad_().eval() for half in pair)
    return encoder, decoder


def read_autoencoder(path: Path) -> nn.Module | None:
    """The diffusers autoencoder that is saved in `path` or in `path/vae`, if there is one."""
    for folder, name in product((path, path / "vae"), AUTOENCODERS):
        config = (folder / "config.json").read_bytes() if (folder / "config.json").is_file() else b""
        if f'"{name}"'.encode() not in config or b'"format_version"' in config:
            continue
        diffusers = require_extra("diffusers", "adapters")
        weights = {"variant": ModelFiles(folder).variant_of(DIFFUSERS), "use_safetensors": True}
        try:
            with without_bars(diffusers):
                return getattr(diffusers, name).from_pretrained(folder, low_cpu_mem_usage=False, **weights)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            cause = str(error).strip().splitlines()[0].rstrip(". ")
            raise LatentuneError(f"Cannot read the {name} in {folder}: {cause}. Save or download it again.") from error
    return None


def posterior_of(output: Any) -> tuple[Tensor, Tensor]:
    """The mean and the log-variance, from any of the forms in which encoders give them."""
    if isinstance(output, Mapping):
        return output["embedding"], output["log_covariance"]
    if isinstance(output, torch.distributions.Distribution):
        return output.mean, output.variance.log()
    mean, log_variance = output.chunk(2, 1) if isinstance(output, Tensor) else output
    return mean, log_variance


def _shift_and_scale(origin: Origin, like: Tensor) -> tuple[Tensor | float, Tensor | float]:
    """From their latents to ours: numbers, or (d,) where each channel has its own."""
    if not (origin.latent_means and origin.latent_deviations):
        return origin.latent_shift, origin.latent_scale
    of_channels = torch.tensor([origin.latent_means, origin.latent_deviations], device=like.device)
    means, deviations = of_channels.repeat_interleave(math.prod(origin.latent_shape[1:]), 1)
    return means, origin.latent_scale / deviations


class ImportedEncoder(Encoder):
    """Its variances may pass 1. The heads cap them for comparing."""

    def __init__(self, network: nn.Module, origin: Origin) -> None:
        super().__init__(network)
        self.origin = origin

    def _of_network(self, items: Tensor) -> Gaussian:
        origin, (low, high) = self.origin, self.origin.input_range
        given = (low + (high - low) * items).reshape(-1, *origin.input_shape)
        # Not channels-last, on which a network's `view` would fail.
        given = given.clone(memory_format=torch.contiguous_format)
        mean, log_variance = (part.float().flatten(1) for part in posterior_of(self.network(given)))
        shift, scale = _shift_and_scale(origin, mean)
        return Gaussian((mean - shift) * scale, log_variance.clamp(-30, 20).exp() * scale**2)

    def reset_variances(self, variance: float) -> None:
        """Does nothing, since we cannot know which of an imported network's weights give the variances."""


class ImportedDecoder(nn.Module):
    """Latents (n, d) to what the likelihood takes: logits for Bernoulli, and otherwise values."""

    def __init__(self, network: nn.Module, config: ModelConfig) -> None:
        super().__init__()
        assert config.origin
        self.network, self.origin = network, config.origin
        #: Where a `FactorLayer` goes, since we cannot know the network's own first layer.
        self.entry: nn.Module = nn.Identity()
        self.shape, self.wants_logits = config.preprocessing.input_shape, config.likelihood == "bernoulli"

    def forward(self, z: Tensor) -> Tensor:
        origin, (low, high) = self.origin, self.origin.input_range
        shift, scale = _shift_and_scale(origin, z)
        output = self.network((self.entry(z) / scale + shift).reshape(-1, *origin.latent_shape))
        output = output["reconstruction"] if isinstance(output, Mapping) else output
        output = output.float().reshape(len(z), *self.shape)
        if origin.logits:
            return output if self.wants_logits else output.sigmoid()
        values = (output - low) / (high - low)
        return values.logit(1e-6) if self.wants_logits else values


def imported_networks(config: ModelConfig, modules: Modules | None) -> tuple[Encoder, nn.Module]:
    assert config.origin
    if modules is None and config.origin.library == "diffusers":
        kind = getattr(require_extra("diffusers", "adapters"), config.origin.diffusers_class)
        modules = kind.from_config(config.origin.diffusers_config)
    if modules is None:
        raise LatentuneError(
            "This model holds only the weights of your own networks, since code is never stored. "
            f"{how_to_open(config.origin.library)}"
        )
    encoder, decoder = halves(modules)
    return ImportedEncoder(encoder, config.origin), ImportedDecoder(decoder, config)
