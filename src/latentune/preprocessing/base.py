"""What the kinds of preprocessing have in common."""

from latentune.data.dataset import Dataset
from latentune.data.items import Shape, describe_shape
from latentune.errors import LatentuneError
from latentune.store.contents import Stored

__all__ = ["Stored", "wrong_shape"]


def wrong_shape(data: Dataset, expected: Shape, fix: str = "") -> LatentuneError:
    return LatentuneError(
        f"{data.name} holds {describe_shape(data.items.shape)}, but the model takes "
        f"{describe_shape(expected)}. Give data of that shape{fix}, or pretrain a model on this data."
    )
