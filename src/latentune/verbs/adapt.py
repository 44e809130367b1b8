"""`adapt`."""

from latentune.options import Likelihood, check_choice
from latentune.vae.loading import imported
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
    """A model around a copy of a VAE that was trained elsewhere.

    Args:
        modules: A pythae VAE, one of diffusers', or `(encoder, decoder)`. The encoder gives a mean and a log-variance:
            as a pair, as one tensor that holds both along its second axis, or as a `Normal`.
        input_shape: Of one input: (channels, height, width) or (columns,). pythae and diffusers know their own.
        input_range: The pixels' range. By default 0 to 1, and -1 to 1 for diffusers'.
        likelihood: Of an input. By default `gaussian`, or `bernoulli` for a decoder of logits.
        logits: Whether the decoder gives an input's logits, and not the input itself.

    Example:
        >>> model = lt.adapt((torch.nn.Linear(6, 4), torch.nn.Linear(2, 6)), input_shape=(6,))
        >>> model.embed(np.eye(6)).mean.shape
        (6, 2)
    """
    check_choice("likelihood", likelihood, Likelihood)
    return imported(modules, input_shape, input_range, likelihood, logits)
