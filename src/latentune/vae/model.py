"""A model: preprocessing, a VAE, a comparison head, and perhaps a latent map, and prototypes or a committee."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from latentune.data.dataset import Dataset
from latentune.distributions import Gaussian
from latentune.errors import LatentuneError
from latentune.events import in_chunks
from latentune.files import PathLike, as_path
from latentune.io.loading import Data, load_data
from latentune.labelling.committee import Committee
from latentune.labelling.descriptions import descriptions_of
from latentune.preprocessing.inputs import as_floats, stream
from latentune.store.folder import Contents, write_folder
from latentune.vae.config import HeadConfig, ModelConfig, Step
from latentune.vae.corrvae.latent_map import LatentMap
from latentune.vae.embedding import Embedding
from latentune.vae.facts import facts_of, fingerprint_of
from latentune.vae.fewshot import COMPARISON_HEADS
from latentune.vae.fewshot.prototypes import Prototypes
from latentune.vae.networks.imported import Modules
from latentune.vae.networks.vae import VAE
from latentune.version import __version__

PROTOTYPE_KEYS = [f"prototypes.{name}" for name in ("mean", "variance", "owners", "counts")]
COMMITTEE, TAUGHT = "labeller.", "taught"


def _joined(chunks: Iterable[dict[str, Tensor]], count: int) -> dict[str, Tensor]:
    """On the CPU, and without the second copy that `cat` would need."""
    whole, done = dict[str, Tensor](), 0
    for chunk in chunks:
        whole = whole or {name: torch.empty(count, *part.shape[1:]) for name, part in chunk.items()}
        for name, part in chunk.items():
            whole[name][done : done + len(part)] = part
        done += len(part)
    return whole


def check_finite(outputs: Tensor, data: Dataset, start: int = 0) -> None:
    """`outputs` (n, ...) are a model's, for the items of `data` from `start` on."""
    finite = outputs.flatten(1).sum(1).isfinite()
    if not finite.all():
        raise LatentuneError(
            f"The model gives NaN or infinity for item '{data.ids[start + int(finite.int().argmin())]}' "
            f"of {data.name}. Check that its values are on the scale of the training data."
        )


class Model(nn.Module):
    """What the verbs take and return. It runs wherever `model.to(device)` puts it; results are on the CPU."""

    def __init__(self, config: ModelConfig, modules: Modules | None = None) -> None:
        super().__init__()
        self.config = config
        self.vae = VAE(config, modules)
        self.head = COMPARISON_HEADS[config.head.kind](config.head, config.latents)
        self.prototypes: Prototypes | None = None
        self.committee: Committee | None = None
        self.latent_map: LatentMap | None = None
        #: Hashes (m,) of the labelled items that it was ever trained on. See `taught.py`.
        self.taught = torch.empty(0, dtype=torch.int64)
        #: The folder or OWNER/NAME@COMMIT that it was opened from, until it is changed.
        self.source: str | None = None
        self.eval()

    @property
    def device(self) -> torch.device:
        return self.head.log_temperature.device

    def embed(self, data: Data, covariance: bool = False) -> Embedding:
        """The posterior of each item, in the data's order."""
        data = load_data(data)
        chunks = (self._arrays(chunk, covariance) for chunk in self.encode_in_chunks(data, self._everything))
        arrays: dict[str, Any] = {name: whole.numpy() for name, whole in _joined(chunks, len(data)).items()}
        if data.factors is not None:
            arrays |= {"factors": data.factors, "factor_names": np.array(data.factor_names)}
        if names := self.config.axis_names:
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
        if covariance:
            arrays["covariance"] = self.latent_map.covariance(own) if self.latent_map else own.variance.diag_embed()
        return arrays

    def save(self, path: PathLike, force: bool = False) -> None:
        """Writes the model folder. `force` replaces a model that is already there."""
        preprocessing = self.config.preprocessing
        base = None
        if preprocessing.kind == "frozen" and preprocessing.name is None:
            base = preprocessing.base.model._contents()
        elif preprocessing.kind == "frozen" and preprocessing.base.model._was_opened_from(path):
            raise LatentuneError(f"{path} is this adapter's base, which it needs in order to run. Choose another name.")
        write_folder(path, self._contents(), base, force)

    def _was_opened_from(self, path: PathLike) -> bool:
        return self.source is not None and as_path(path).resolve().is_relative_to(self.source)

    def _contents(self) -> Contents:
        return Contents(self.config, {name: tensor.numpy() for name, tensor in self.tensors().items()})

    def describe(self) -> dict[str, Any]:
        return facts_of(*self._contents())

    def posteriors(self, data: Dataset) -> Gaussian:
        """Before any latent map, on the CPU: (N, d)."""
        return self._gathered(data, self.vae.encoder)

    def compared(self, data: Dataset) -> Gaussian:
        """What the head compares, on the model's device: (N, views × d)."""
        return self._gathered(data, self.in_views).map(lambda t: t.to(self.device))

    def in_views(self, items: Tensor) -> Gaussian:
        return self.vae.encoder.in_views(items, self.config.views)

    def descriptions(self, items: Tensor) -> dict[str, Tensor]:
        """The values (n, D) of `items` in each space that a committee reads, on the CPU."""
        return {name: values.cpu() for name, values in descriptions_of(items, self.vae.encoder, self.config).items()}

    def probabilities(self, items: Tensor) -> Tensor:
        """Of the model's own classes, by its committee or else its prototypes: (n, K)."""
        if self.committee:
            return self.committee.predict_proba(self.committee.place(self.descriptions(items)))
        assert self.prototypes
        return self.prototypes.to(items.device).probabilities(self.head, self.in_views(items))

    def forget_classes(self) -> None:
        self.prototypes = self.committee = None
        self.configure(classes=(), labeller=None)

    def _everything(self, items: Tensor) -> Gaussian:
        return self.vae.with_private_part(self.in_views(items), items)

    @torch.no_grad()
    def encode_in_chunks(self, data: Dataset, encode: Callable[[Tensor], Gaussian]) -> Iterator[Gaussian]:
        """What `encode` makes of the items, a few at a time, in order and on the model's device."""
        done = 0
        for items in stream(data, self.config.preprocessing, self.device, "Encoding"):
            posterior = encode(items)
            check_finite(posterior.mean.square() + posterior.variance, data, done)
            done += len(items)
            yield posterior

    def _gathered(self, data: Dataset, encode: Callable[[Tensor], Gaussian]) -> Gaussian:
        return Gaussian(**_joined(map(vars, self.encode_in_chunks(data, encode)), len(data)))

    @torch.no_grad()
    def decode(self, z: Tensor | np.ndarray) -> Any:
        """From latents (n, d) as `embed` gives them, with any d private ones after, to items as `generate` does."""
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
        """Its items after preprocessing, in the form that `decode` gives."""
        preprocessing = self.config.preprocessing
        return preprocessing.restore(as_floats(preprocessing.prepare(data, slice(None))))

    def require_decoder(self) -> None:
        if not self.config.decoder_trained:
            raise LatentuneError(
                "This baseline was trained from scratch, so it has no trained decoder or variances. "
                "Use a model that began with `latentune pretrain`."
            )

    def fingerprint(self) -> str:
        """Equal for two models when they embed alike."""
        return fingerprint_of(*self._contents())

    def tensors(self) -> dict[str, Tensor]:
        """Everything that model.safetensors holds."""
        tensors = dict(self.state_dict())
        if self.prototypes:
            kept = (*vars(self.prototypes.gaussians).values(), self.prototypes.owners, self.prototypes.counts)
            tensors |= dict(zip(PROTOTYPE_KEYS, kept, strict=True))
        if self.committee:
            tensors |= {COMMITTEE + name: tensor for name, tensor in self.committee.tensors().items()}
        if len(self.taught):
            tensors[TAUGHT] = self.taught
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

    def record(self, verb: str, data: Dataset, **facts: Any) -> None:
        """Adds a step to the model's history."""
        step = Step(verb=verb, data=data.name, items=len(data), latentune_version=__version__, **facts)
        self.configure(history=(*self.config.history, step))

    def add_results(self, results: dict[str, Any]) -> None:
        """To the last step of the history."""
        *earlier, last = self.config.history
        self.configure(history=(*earlier, last.model_copy(update={"results": last.results | results})))
