"""A pretrained vision model's features of the images at their own size, beside a VAE that reads their pixels."""

from latentune.data import Dataset
from latentune.features import ItemFeaturiser
from latentune.vae.model import Model


class Vision(ItemFeaturiser):
    @classmethod
    def fit(cls, data: Dataset, model: Model) -> None:
        """It needs a download, so only `--backbone auto` adds it."""
        return None
