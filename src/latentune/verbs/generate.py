"""`generate`."""

from collections.abc import Mapping, Sequence
from typing import Any

from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.labelling.loading import load_model
from latentune.options import Generated
from latentune.vae.generation import Request, generated
from latentune.vae.model import Model


def generate(
    model: Model | PathLike,
    data: Data | None = None,
    *,
    kind: Generated | None = None,
    count: int | None = None,
    seed: int = 0,
    items: Sequence[Any] = (),
    shifts: Mapping[int | str, float] | None = None,
) -> Any:
    """Images (..., H, W, C) from 0 to 1, or rows (..., D) in the data's units: for a table, a data frame.

    - `samples`, the default without `data`: (count, ...) from the prior.
    - `reconstructions`, the default with it: (count, ...), of its first `count` items.
    - `traversals`: (count, 9, ...). Each row moves one axis from -2 to 2, about the first item of `data` or
      else the origin. With `data`, the axes along which its items spread most come first. A data frame has
      the columns `axis` and `position` in place of those two dimensions.
    - `edits`: (n, ...), of the n `items`, given by id. `shifts` moves them along axes, given by number or name, in
      deviations of `data`.
    - `interpolations`: (count, ...), in even steps from the first of two `items` to the second.
    - `members`: (count, ...), new members of the class of `items`, or of all of `data`, by a Neural Statistician.

    Args:
        model, data: A VAE, and any items to start from.
        kind, count, items, shifts: As above.
        seed: Of the random draws.

    Example:
        >>> lt.generate(lt.pretrain("digits", steps=2), "digits", kind="traversals", count=3).shape
        (3, 9, 8, 8, 1)
    """
    request = Request.of(data is not None, kind, count, seed, items, shifts)
    return generated(load_model(model), None if data is None else load_data(data), request)
