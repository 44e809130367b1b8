"""Networks trained elsewhere, wrapped to behave as our own: plain torch modules, pythae's and diffusers'."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from latentune.distributions import Gaussian
from latentune.errors import LatentuneError, require_extra
from latentune.models.config import ModelConfig, Origin
from latentune.models.encoder import Encoder

#: `(encoder, decoder)`, a pythae VAE, or an AutoencoderKL.
Modules = Any

# Their posteriors are not the diagonal Gaussians that their encoders give, or their priors are not N(0, I).
UNSUITED_PYTHAE = {"HVAE", "PoincareVAE", "RHVAE", "SVAE", "VAE_IAF", "VAE_LinNF", "VAMP"}


def library_of(modules: Modules) -> str:
    ancestors = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(modules).__mro__}
    if ("diffusers", "AutoencoderKL") in ancestors:
        return "diffusers"
    if ("pythae", "VAE") in ancestors and not UNSUITED_PYTHAE & {name for _, name in ancestors}:
        return "pythae"
    if isinstance(modules, tuple | list) and len(modules) == 2 and all(isinstance(m, nn.Module) for m in modules):
        return "torch"
    raise LatentuneError(
        f"Cannot adapt a {type(modules).__name__}. Give (encoder, decoder) as two torch modules, an AutoencoderKL, "
        "or a pythae VAE with a Gaussian posterior and prior."
    )


def halves(modules: Modules) -> tuple[nn.Module, nn.Module]:
    """Copies of the encoder and the decoder, in float32 on the CPU."""
    library = library_of(modules)
    if library == "diffusers":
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


def autoencoder_folder(path: Path) -> Path | None:
    """`path` or a pipeline's `vae` in it, if that is an AutoencoderKL."""
    configs = (path / "config.json", path / "vae" / "config.json")
    found = (
        c
        for c in configs
        if c.is_file() and b'"AutoencoderKL"' in (text := c.read_bytes()) and b'"format_version"' not in text
    )
    return next((config.parent for config in found), None)


def read_autoencoder(folder: Path) -> nn.Module:
    diffusers = require_extra("diffusers", "adapters")
    try:
        return diffusers.AutoencoderKL.from_pretrained(folder, use_safetensors=True, low_cpu_mem_usage=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise LatentuneError(
            f"Cannot read the AutoencoderKL in {folder}: {str(error).splitlines()[0]} Its weights must be in "
            "safetensors, since pickles run code when loaded."
        ) from error


def posterior_of(output: Any) -> tuple[Tensor, Tensor]:
    """The mean and the log-variance, from any of the forms in which encoders give them."""
    if isinstance(output, Mapping):
        return output["embedding"], output["log_covariance"]
    if isinstance(output, torch.distributions.Distribution):
        return output.mean, output.variance.log()
    mean, log_variance = output.chunk(2, 1) if isinstance(output, Tensor) else output
    return mean, log_variance


class ImportedEncoder(Encoder):
    """Its variances may pass 1. The heads cap them for comparing."""

    def __init__(self, network: nn.Module, origin: Origin) -> None:
        super().__init__(network)
        self.origin = origin

    def forward(self, items: Tensor) -> Gaussian:
        origin, (low, high) = self.origin, self.origin.input_range
        given = (low + (high - low) * items).reshape(-1, *origin.input_shape)
        # Not channels-last, on which a network's `view` would fail.
        given = given.clone(memory_format=torch.contiguous_format)
        mean, log_variance = (part.float().flatten(1) for part in posterior_of(self.network(given)))
        variance = log_variance.clamp(-30, 20).exp() * origin.latent_scale**2
        return Gaussian((mean - origin.latent_shift) * origin.latent_scale * self.gain, variance)

    def reset_variances(self, variance: float) -> None:
        """There is no telling which of a stranger's weights give them."""


class ImportedDecoder(nn.Module):
    """Latents (n, d) to what the likelihood takes: logits for Bernoulli, and otherwise values."""

    def __init__(self, network: nn.Module, config: ModelConfig) -> None:
        super().__init__()
        assert config.origin
        self.network, self.origin = network, config.origin
        self.shape, self.wants_logits = config.preprocessing.input_shape, config.likelihood == "bernoulli"

    def forward(self, z: Tensor) -> Tensor:
        origin, (low, high) = self.origin, self.origin.input_range
        output = self.network((z / origin.latent_scale + origin.latent_shift).reshape(-1, *origin.latent_shape))
        output = (
            (output["reconstruction"] if isinstance(output, Mapping) else output).float().reshape(len(z), *self.shape)
        )
        if origin.logits:
            return output if self.wants_logits else output.sigmoid()
        values = (output - low) / (high - low)
        return values.logit(1e-6) if self.wants_logits else values


def imported_networks(config: ModelConfig, modules: Modules | None) -> tuple[Encoder, nn.Module]:
    assert config.origin
    if modules is None and config.origin.library == "diffusers":
        modules = require_extra("diffusers", "adapters").AutoencoderKL.from_config(config.origin.diffusers_config)
    if modules is None:
        wanted = "a pythae model of the same build" if config.origin.library == "pythae" else "(encoder, decoder)"
        raise LatentuneError(
            "This model holds only the weights of your own networks, since code is never stored. Open it from "
            f"Python, with latentune.load_model(path, modules=...), giving {wanted}."
        )
    encoder, decoder = halves(modules)
    return ImportedEncoder(encoder, config.origin), ImportedDecoder(decoder, config)
