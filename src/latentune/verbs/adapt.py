"""`adapt`."""

from latentune.options import Likelihood, check_choice
from latentune.vae.importing import imported
from latentune.vae.model import Model
from latentune.vae.networks.imported import Modules


def adapt(
    modules: Modules,
    *,
    input_shape: tuple[int, ...] | None = None,
    input_range: tuple[float, float] | None = None,
    likelihood: Likelihood | None = None,
    logits: bool = False,
) -> Model:
    """A model around a copy of a VAE trained elsewhere: `(encoder, decoder)`, a pythae VAE, or one of diffusers'.

    The encoder maps (n, *input_shape) to a mean and a log-variance: as a pair, as one tensor that holds both along
    its second axis, or as a `Normal`. The decoder maps a mean to an input or, with `logits`, to an input's logits.
    `input_range` is the pixels' range: 0 to 1 unless given, and -1 to 1 for diffusers'.
    """
    check_choice("likelihood", likelihood, Likelihood)
    return imported(modules, input_shape, input_range, likelihood, logits)
