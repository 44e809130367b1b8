"""`decorrelate`."""

from typing import Any

from latentune.errors import LatentuneError
from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.labelling.loading import load_model
from latentune.options import Changed, Rotation, check_at_least, check_choice
from latentune.vae.corrvae.decorrelating import decorrelated
from latentune.vae.model import Model
from latentune.vae.pairs.pairing import Pairing


def decorrelate(
    model: Model | PathLike,
    data: Data,
    *,
    rotate: Rotation = "none",
    factors: PathLike | None = None,
    pairs: Any = None,
    sequence: bool = False,
    gap: int | None = None,
    changed: Changed | None = None,
    coin_flip: bool = False,
    seed: int = 0,
) -> Model:
    """A copy of `model` whose aggregate posterior on `data` has mean 0 and covariance I (CorrVAE).

    Args:
        model, data: A VAE and the items. Its reconstructions, predictions and searches do not change.
        rotate: `posterior` decorrelates the means too. `labels` makes the first axes follow known factors, and
            `pairs` makes the differences within pairs sparse.
        factors: For `labels`: a table of `id` and a column a factor. By default the data's own, on 100 random items.
        pairs, sequence, gap, changed, coin_flip, seed: As for `disentangle`.

    Example:
        >>> white = lt.decorrelate(lt.pretrain("digits", latents=4, steps=2), "digits")
        >>> np.allclose(white.embed("digits").mean.mean(0), 0, atol=1e-3)
        True
    """
    check_choice("rotate", rotate, Rotation)
    check_at_least(0, seed=seed)
    if rotate != "labels" and factors is not None:
        raise LatentuneError("--factors is for --rotate labels. Add that, or leave it out.")
    pairing = Pairing(pairs=pairs, sequence=sequence, gap=gap, changed=changed, coin_flip=coin_flip)
    if rotate != "pairs" and pairing.is_given:
        raise LatentuneError("--pairs, --sequence and --changed are for --rotate pairs. Add that, or leave them out.")
    return decorrelated(load_model(model), load_data(data), rotate, factors, pairing, seed)
