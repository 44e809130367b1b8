"""What every featuriser answers for."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from torch import Tensor

from latentune.data import Dataset
from latentune.store.contents import Part
from latentune.vae.model import Model


@dataclass(frozen=True, eq=False)
class Featuriser(Part, ABC):
    """Whatever `fit` decides goes into its fields, which are saved with the labeller."""

    #: Whether its D values share a unit. If not, each is given the same variance.
    in_one_unit: ClassVar[bool] = True
    #: Whether NaN stands for a missing value, and not for a failure.
    may_lack_values: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(cls, data: Dataset, model: Model) -> Self | None:
        """None if it does not suit these items. It must not read their labels."""

    @abstractmethod
    def transform(self, inputs: Tensor, model: Model) -> Tensor:
        """From the items as the model reads them, (n, *input_shape), to (n, D), in operations that ONNX has."""

    def sources(self, model: Model) -> list[str]:
        """The table's column that each of the D values comes from, if they come from columns."""
        return []
