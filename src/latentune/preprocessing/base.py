"""What the kinds of preprocessing have in common."""

from pydantic import BaseModel, ConfigDict

from latentune.data.dataset import Dataset
from latentune.data.items import Shape, describe_shape
from latentune.errors import LatentuneError


class Stored(BaseModel):
    """A part of config.json."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def wrong_shape(data: Dataset, expected: Shape, fix: str = "") -> LatentuneError:
    return LatentuneError(
        f"{data.name} holds {describe_shape(data.items.shape)}, but the model takes "
        f"{describe_shape(expected)}. Give data of that shape{fix}, or pretrain a model on this data."
    )
