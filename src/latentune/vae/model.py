"""A generative model: its preprocessing, a VAE, a way to compare posteriors, and perhaps a latent map."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from latentune.data import Dataset
from latentune.distributions import Gaussian
from latentune.files import PathLike, as_path
from latentune.io.loading import Data, FileColumn, load_for
from latentune.messages import LatentuneError, in_chunks
from latentune.preprocessing.inputs import Preparing, as_floats, check_finite, stream
from latentune.store.contents import Contents, State
from latentune.store.folder import write_folder
from latentune.vae.config import Group, HeadConfig, ModelConfig, Step, facts_of, fingerprint_of
from latentune.vae.corrvae.latent_map import LatentMap
from latentune.vae.embedding import Embedding
from latentune.vae.fewshot import COMPARISON_HEADS
from latentune.vae.frozen import FrozenBase, FrozenFeatures
from latentune.vae.groups import Geometry, geometries_of, unrolled
from latentune.vae.hints import check_hints
from latentune.vae.networks import VAE, ComparisonHead, Modules
from latentune.version import __version__


def _joined(chunks: Iterable[dict[str, Tensor]], count: int) -> dict[str, Tensor]:
    """On the CPU, and without the second copy that `cat` would need."""
    whole, done = dict[str, Tensor](), 0
    for chunk in chunks:
        whole = whole or {name: torch.empty(count, *part.shape[1:]) for name, part in chunk.items()}
        for name, part in chunk.items():
            whole[name][done : done + len(part)] = part
        done += len(part)
    return whole


class Model(nn.Module):
    """What the verbs take and return. It runs wherever `model.to(device)` puts it; results are on the CPU.

    Example:
        >>> model = lt.pretrain("digits", latents=4, steps=2).to("cpu")
        >>> model.save("base")
        >>> model.describe()["latents"], model.decode(model.embed("digits").mean[:3]).shape
        (4, (3, 8, 8, 1))
    """

    def __init__(
        self,
        config: ModelConfig,
        vae: VAE,
        head: ComparisonHead,
        base: FrozenBase | None = None,
        latent_map: LatentMap | None = None,
        source: str | None = None,
    ) -> None:
        super().__init__()
        self.config = config
        self.vae = vae
        self.head = head
        #: The frozen model whose features it reads, if it is an adapter.
        self.base = base
        self.latent_map = latent_map
        #: The folder or OWNER/NAME@COMMIT that it was opened from, until it is changed.
        self.source = source
        self.eval()

    @staticmethod
    def new(config: ModelConfig, modules: Modules | None = None, base: FrozenBase | None = None) -> "Model":
        """Untrained, or around a copy of `modules`: imported networks, or the user's own encoder."""
        vae = VAE(config, modules)
        return Model(config, vae, COMPARISON_HEADS[config.head.kind](config.head, config.latents), base)

    def alone(self) -> "Model":
        """A plain `Model` that shares this one's weights, without whatever a subclass adds."""
        return Model(self.config, self.vae, self.head, self.base, self.latent_map, self.source)

    @property
    def preprocessing(self) -> Preparing:
        preprocessing = self.config.preprocessing
        if preprocessing.kind != "frozen":
            return preprocessing
        assert self.base
        return FrozenFeatures(self.base, preprocessing)

    @property
    def columns(self) -> list[str]:
        """Those of a table that it finds by name."""
        preprocessing = self.config.preprocessing
        if self.base:
            return self.base.model.columns
        if preprocessing.kind == "vector":
            return list(preprocessing.names)
        return preprocessing.columns if preprocessing.kind == "table" else []

    @property
    def file_column(self) -> FileColumn:
        """A model of a table reads the rows, even if they name files."""
        return False if self.columns else None

    @property
    def roles(self) -> dict[str, str]:
        """Only a predictor remembers which columns held the ids and the labels."""
        return {}

    @property
    def groups(self) -> tuple[Group, ...]:
        """The axes that together follow each factor that `disentangle` found. Decorrelating mixes them again."""
        return () if self.latent_map else self.config.groups

    @property
    def geometries(self) -> list[Geometry]:
        return geometries_of(self.vae, self.groups)

    @property
    def axis_names(self) -> dict[int, str]:
        """By number. A factor's name is stored at its first axis, and several axes are told apart as NAME_1, NAME_2."""
        names = dict(self.config.axis_names)
        for group in self.groups:
            if len(group.axes) > 1 and (name := names.get(group.axes[0])):
                names |= {axis: f"{name}_{place}" for place, axis in enumerate(group.axes, 1)}
        return names

    @property
    def own_encoder(self) -> str | None:
        """The name of the user's encoder, if this model or its base cannot be opened without one."""
        return self.base.model.own_encoder if self.base else self.config.encoder

    def check_hints(self, data: Dataset) -> None:
        if self.base:
            self.base.model.check_hints(data)
        else:
            check_hints(self.config.preprocessing, data)

    def stream(self, data: Dataset, task: str) -> Iterator[Tensor]:
        """The items as the network reads them, in order and a few at a time: each (n, *input_shape)."""
        self.check_hints(data)
        return stream(data, self.preprocessing, self.device, task)

    @property
    def device(self) -> torch.device:
        return self.head.log_temperature.device

    def embed(self, data: Data, covariance: bool = False) -> Embedding:
        """The posterior of each item, in the data's order.

        Args:
            data: Anything that `load_data` takes.
            covariance: Add the full covariances, which are not diagonal after `decorrelate`.
        """
        data = load_for(self, data)
        chunks = (self._arrays(chunk, covariance) for chunk in self.encode_in_chunks(data, self._everything))
        arrays: dict[str, Any] = {name: whole.numpy() for name, whole in _joined(chunks, len(data)).items()}
        if data.factors is not None:
            arrays |= {"factors": data.factors, "factor_names": np.array(data.factor_names)}
        if self.groups:
            numbers = {axis: group.axes[0] for group in self.groups for axis in group.axes}
            arrays["group"] = np.array([numbers.get(axis, -1) for axis in range(self.config.latents)])
            arrays["state"] = arrays["state"].astype(np.int64)
        if names := self.axis_names:
            arrays["axis_names"] = np.array([names.get(axis, "") for axis in range(self.config.latents)])
        return Embedding(id=data.ids, fingerprint=self.fingerprint(), **arrays)

    def _arrays(self, everything: Gaussian, covariance: bool) -> dict[str, Tensor]:
        """Under the names that an `Embedding` gives them."""
        whole, d = everything.map(Tensor.cpu), self.config.latents
        own = whole[:, :d]
        parts = {"": self.latent_map.marginals(own) if self.latent_map else own}
        if self.latent_map or self.config.views > 1:
            parts["compared_"] = whole[:, : d * self.config.views]
        if self.config.private:
            parts["private_"] = whole[:, -d:]
        arrays = {prefix + name: value for prefix, part in parts.items() for name, value in vars(part).items()}
        if geometries := self.geometries:
            means = torch.cat([part.mean for prefix, part in parts.items() if prefix != "compared_"], 1)
            arrays["state"] = torch.stack([geometry.state_of(means) for geometry in geometries], 1)
        if covariance:
            arrays["covariance"] = self.latent_map.covariance(own) if self.latent_map else own.variance.diag_embed()
        return arrays

    def save(self, path: PathLike, force: bool = False) -> None:
        """Writes the model folder.

        Args:
            path, force: The folder, and whether to replace a model that is already there.
        """
        source = self.base.model.source if self.base else None
        if source and as_path(path).resolve().is_relative_to(source):
            raise LatentuneError(f"{path} is this adapter's base, which it needs in order to run. Choose another name.")
        write_folder(path, self.contents(), force)

    def contents(self) -> Contents:
        """What its folder holds."""
        preprocessing = self.config.preprocessing
        has_no_place = preprocessing.kind == "frozen" and preprocessing.name is None
        base = self.base.model.contents() if self.base and has_no_place else None
        config = self.config.model_copy(update={"seen_labels": self.config.seen_labels.without_ids()})
        return Contents(State(config.model_dump(), self._stored_arrays()), base=base)

    def _stored_arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.numpy() for name, tensor in self.tensors().items()}

    def describe(self) -> dict[str, Any]:
        """What `latentune info` shows: its network, inputs, classes and history."""
        return facts_of(self.contents())

    def posteriors(self, data: Dataset) -> Gaussian:
        """Before any latent map, on the CPU: (N, d)."""
        return self._gathered(data, self.vae.encoder)

    def compared(self, data: Dataset) -> Gaussian:
        """What the `comparer` takes, on the model's device: (N, views × D)."""
        return self.comparable(self._gathered(data, self.in_views).map(lambda t: t.to(self.device)))

    def comparable(self, posteriors: Gaussian) -> Gaussian:
        """With any groups `unrolled`: (n, views × d) -> (n, views × D).

        On its one axis, two states of a choice would average to an unrelated third, and a circle would be cut open.
        """
        if not self.config.groups or self.head.kind != "barycentre":  # other heads have learned the axes as they are
            return posteriors
        views = posteriors.map(lambda t: t.reshape(-1, self.config.latents))
        points, axes = unrolled(self.vae, self.config.groups, views.mean)
        width = posteriors.shape[1] // self.config.latents * len(axes)
        return Gaussian(points, views.variance[:, axes]).map(lambda t: t.reshape(-1, width))

    @property
    def comparer(self) -> ComparisonHead:
        """The head, for posteriors that are `comparable`. It shares the head's weights."""
        head, blank = copy(self.head), torch.ones(1, self.config.latents)
        head.latents = self.comparable(Gaussian(blank, blank)).shape[1]
        return head

    def in_views(self, items: Tensor) -> Gaussian:
        return self.vae.encoder.in_views(items, self.config.views)

    def _everything(self, items: Tensor) -> Gaussian:
        return self.vae.with_private_part(self.in_views(items), items)

    @torch.no_grad()
    def encode_in_chunks(self, data: Dataset, encode: Callable[[Tensor], Gaussian]) -> Iterator[Gaussian]:
        """What `encode` makes of the items, a few at a time, in order and on the model's device."""
        done = 0
        for items in self.stream(data, "Encoding"):
            posterior = encode(items)
            check_finite(posterior.mean.square() + posterior.variance, data, done)
            done += len(items)
            yield posterior

    def _gathered(self, data: Dataset, encode: Callable[[Tensor], Gaussian]) -> Gaussian:
        return Gaussian(**_joined(map(vars, self.encode_in_chunks(data, encode)), len(data)))

    @torch.no_grad()
    def decode(self, z: Tensor | np.ndarray) -> Any:
        """The items that latents stand for, in the form that `generate` gives.

        Args:
            z: Latents (n, d) as `embed` gives them, followed by the d private ones if the model has those.
        """
        self.require_decoder()
        z = z.detach().cpu().float() if isinstance(z, Tensor) else torch.tensor(np.asarray(z, np.float32))
        width = self.config.latents * (2 if self.config.private else 1)
        if z.ndim != 2 or z.shape[1] != width or not len(z) or not z.isfinite().all():
            raise LatentuneError(f"The latents have shape {tuple(z.shape)}. Give finite numbers of shape (n, {width}).")
        if self.latent_map:
            d = self.config.latents
            z = torch.cat([self.latent_map.inverse(z[:, :d]), z[:, d:]], 1)
        return self.restored(self.vae.decode(z[chunk].to(self.device)) for chunk in in_chunks(len(z), 256, "Decoding"))

    def restored(self, outputs: Iterable[Tensor]) -> Any:
        """From chunks (n, *input_shape) of a decoder's output to items."""
        decoded = torch.cat([self.vae.likelihood.expected(output).cpu() for output in outputs])
        if not decoded.isfinite().all():
            raise LatentuneError(
                "The model's decoder gives NaN or infinity. Train it again, at a lower --learning-rate."
            )
        return self.config.preprocessing.restore(decoded)

    def as_seen(self, data: Dataset) -> Any:
        """Items after preprocessing, in the form that `decode` gives. Of sounds, that is an exported graph's input.

        Args:
            data: What `load_data` gives.

        Example:
            >>> lt.pretrain("digits", steps=2).as_seen(lt.load_data("digits").subset(slice(3))).shape
            (3, 8, 8, 1)
        """
        return self.config.preprocessing.restore(as_floats(self.preprocessing.prepare(data, slice(None))))

    def as_frame(self, rows: Any) -> pd.DataFrame:
        """Rows as `decode` gives them, under their columns' names."""
        if isinstance(rows, pd.DataFrame):
            return rows
        names = getattr(self.config.preprocessing, "names", ()) or [f"column {i}" for i in range(rows.shape[1])]
        return pd.DataFrame(rows, columns=list(names))

    def given_rows(self, data: Dataset) -> pd.DataFrame:
        """The columns that the model reads, as the data has them."""
        preprocessing = self.config.preprocessing
        assert preprocessing.kind == "table" or preprocessing.kind == "vector"
        return self.as_frame(preprocessing.given(data, slice(None)))

    def require_decoder(self) -> None:
        if not self.config.decoder_trained:
            raise LatentuneError(
                "This baseline was trained from scratch, so it has no trained decoder or variances. "
                "Use a model that began with `latentune pretrain`."
            )

    def fingerprint(self) -> str:
        """Equal for two models when they embed alike."""
        return fingerprint_of(self.config, self._stored_arrays())

    def tensors(self) -> dict[str, Tensor]:
        """Everything that model.safetensors holds."""
        tensors = dict(self.state_dict())
        if self.latent_map:
            tensors |= {f"latent_map.{name}": value for name, value in vars(self.latent_map).items()}
        return {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}

    def configure(self, **changes: Any) -> None:
        self.config = self.config.model_copy(update=changes)
        self.source = None

    def replace_head(self, head: HeadConfig) -> None:
        self.configure(head=head)
        self.head = COMPARISON_HEADS[head.kind](head, self.config.latents).to(self.device).train(self.training)

    def make_plain(self) -> None:
        """Back to a bare VAE, without what fine-tuning added."""
        self.vae.drop_private_part()
        self.configure(private=False)
        self.replace_head(HeadConfig())

    def record(self, verb: str, data: Dataset, **facts: Any) -> Step:
        """Adds a step to the model's history."""
        step = Step(verb=verb, data=Path(data.name).name, items=len(data), latentune_version=__version__, **facts)
        self.configure(history=(*self.config.history, step), may_take_adapter=False)
        return step

    def add_results(self, results: dict[str, Any]) -> None:
        """To the last step of the history."""
        *earlier, last = self.config.history
        self.configure(history=(*earlier, last.model_copy(update={"results": last.results | results})))
