"""A generative model with a predictor beside it, which is what `finetune` and `label` give, and `load_model` opens."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.data.codes import refuse_codes
from latentune.data.labels import check_classes
from latentune.features import POSTERIORS, reading_items, vectors_of
from latentune.features.vae import Posteriors
from latentune.files import PathLike
from latentune.io.loading import FileColumn
from latentune.io.readers.file_columns import Remembered
from latentune.labelling.features import Features, featurised
from latentune.labelling.heads.prototypes import PrototypeHead
from latentune.labelling.predictor import Predictor
from latentune.labelling.targets.classes import Classes
from latentune.messages import LatentuneError, each_notice_once, notice, some_of
from latentune.preprocessing.inputs import mention_differences
from latentune.store.card import HOLDS_EXAMPLES
from latentune.store.contents import Contents
from latentune.store.folder import as_damage
from latentune.vae.fewshot.prototypes import Prototypes, topped_up
from latentune.vae.loading import open_folder
from latentune.vae.model import Model
from latentune.vae.networks import Modules
from latentune.vae.seen_labels import cannot_tell, lineage, recognised

#: Of the unlabelled items, that a class of one example may be averaged with.
MOST_SEARCHED = 10_000


class ModelWithHead(Model):
    """It shares the weights of `model`, and every verb takes it for that model. Training leaves the predictor out."""

    def __init__(self, model: Model, predictor: Predictor) -> None:
        source = None if predictor.holds_examples else model.source  # so that no adapter comes to need that folder
        super().__init__(model.config, model.vae, model.head, model.base, model.latent_map, source)
        self.predictor = predictor

    @property
    def file_column(self) -> FileColumn:
        record = self.predictor.record
        return Remembered(record.file_column) if record and record.file_column else super().file_column

    @property
    def roles(self) -> dict[str, str]:
        return self.predictor.roles

    def contents(self) -> Contents:
        return replace(super().contents(), predictor=self.predictor.state())

    def save(self, path: PathLike, force: bool = False) -> None:
        super().save(path, force)
        if self.predictor.holds_examples:
            notice(f"{path} keeps its examples. {HOLDS_EXAMPLES}")
        record, earlier = self.predictor.record, self.predictor.earlier
        if record and earlier and (kept := sum(map(bool, earlier.facts["label"]))) < record.summary["examples"]:
            notice(f"A later batch will build on {kept:,} of them: the latest of each class. That is the limit.")

    @each_notice_once()
    def mention_differences(self, data: Dataset) -> None:
        """Between later `data` and what the VAE or any featuriser saw."""
        mention_differences(self.preprocessing, data)
        for featuriser in reading_items(self.predictor.featurisers).values():
            mention_differences(featuriser.preprocessing, featuriser.items_in(data))

    def features(self, data: Dataset) -> Iterator[Features]:
        """Of the items in order, a few at a time."""
        for vectors in featurised(data, self.predictor.featurisers, self, "Labelling"):
            yield Features.of(vectors, self.predictor.index)

    @torch.no_grad()
    def answers(self, data: Dataset) -> tuple[Tensor, Tensor, Tensor]:
        """The target's outputs (N, C), the novelty (N,), and the share (D,) of the items that lack each value."""
        parts = [(*self.predictor.answers(each), each.is_missing.sum(0, keepdim=True)) for each in self.features(data)]
        probabilities, novelty, missing = (torch.cat(each) for each in zip(*parts, strict=True))
        return probabilities, novelty, missing.sum(0) / len(data)

    def predict_proba(self, data: Dataset) -> Tensor:
        """(N, K)."""
        return self.answers(data)[0]

    def refined(self, data: Dataset) -> "ModelWithHead":
        """With its prototypes moved towards the items of `data`."""
        head = self.predictor.head
        if not isinstance(head, PrototypeHead):
            notice("--refine changes nothing here: this labeller placed its classes with the unlabelled items' help.")
            return self
        return ModelWithHead(self, replace(self.predictor, head=head.refined(Features.cat(list(self.features(data))))))


def predictor_of(model: Model) -> Predictor | None:
    return model.predictor if isinstance(model, ModelWithHead) else None


def trained_on(model: Model, examples: Dataset) -> np.ndarray:
    """Which of the labelled `examples` (n,) trained the model's networks, or its labeller's head."""
    records = [(each, each.config.seen_labels) for each in lineage(model)]
    if (predictor := predictor_of(model)) and predictor.record:
        records.append((model, predictor.record.seen_labels))
    if cannot_tell(model, examples):
        notice(
            "This model does not record which labels it was fine-tuned on. Its score is too high if they were these."
        )
    return np.any([recognised(each, seen, examples) for each, seen in records], 0)


def _with_prototypes(model: Model, prototypes: Prototypes, data: Dataset) -> ModelWithHead:
    head = PrototypeHead.of(model, prototypes)
    holds_examples = bool(prototypes.counts.min() < 2)
    predictor = Predictor({POSTERIORS: Posteriors()}, head, Classes(data.classes), holds_examples, roles=data.roles)
    return ModelWithHead(model, predictor)


@torch.no_grad()
def with_support(model: Model, support: Dataset) -> ModelWithHead:
    """The same model, which knows the classes of `support` by the prototypes of their examples."""
    if len(support.classes) < 2:
        raise LatentuneError(
            f"The support set {support.name} needs labelled examples of at least 2 classes, and has "
            f"{len(support.classes)}. Put each class in a folder of its own. For one class, use `search`."
        )
    check_classes(support, in_episodes=True)
    refuse_codes(support, "a support set")
    examples = support.subset(support.labelled)
    return _with_prototypes(model, Prototypes.of(model.comparer, model.compared(examples), examples.labels), support)


@torch.no_grad()
def with_averaged_support(model: Model, data: Dataset) -> Model:
    """As `with_support`, but no prototype is a single item's. Where that cannot be had, the model gets no head."""
    unlabelled = np.random.default_rng(0).permutation(np.flatnonzero(data.labels < 0))
    data = data.subset(np.append(data.labelled, unlabelled[:MOST_SEARCHED]))
    posteriors = model.compared(data)
    members = topped_up(model.comparer, posteriors, data.labels)
    if members is None:
        notice(
            "A class has one example and no unlabelled item like it, so its prototype would give that example away. "
            "The model keeps no classes: give `classify` a --support set, or fine-tune with --keep-examples."
        )
        return model
    if any((data.labels[own] < 0).any() for own in members):
        notice("A class of one example is averaged with unlabelled items like it, unless you --keep-examples.")
    labels = np.arange(len(members)).repeat(list(map(len, members)))
    prototypes = Prototypes.of(model.comparer, posteriors[np.concatenate(members)], labels)
    return _with_prototypes(model, prototypes.averaged(), data)


def load_model(path: PathLike | Model, modules: Modules | None = None) -> Model:
    """Opens a model on the CPU, with the head that was saved beside it, if any.

    Args:
        path: A model folder, or that of an autoencoder of diffusers. Where there is no such folder, OWNER/NAME or
            OWNER/NAME@REVISION is fetched from the Hugging Face Hub. A `Model` is handed back as it is.
        modules: For a model that `adapt` made of your own or pythae's networks: networks of the same build.
            For one that was trained with your own `encoder`: that encoder, in any form that `pretrain` takes.

    Example:
        >>> lt.pretrain("digits", latents=4, steps=2).save("base")
        >>> lt.load_model("base").describe()["latents"]
        4
    """
    if isinstance(path, Model):
        return path
    if not isinstance(path, str | os.PathLike):
        raise LatentuneError(
            f"A model is a folder or a latentune.Model, not a {type(path).__name__}. See latentune.adapt."
        )
    model, state = open_folder(path, modules)
    if state is None:
        return model
    with as_damage(path, "its predictor"):
        predictor = Predictor.from_state(state)
        _try_out(predictor, model)
    return ModelWithHead(model, predictor)


def load_vae(path: PathLike | Model) -> Model:
    """`load_model`, for a verb that uses only the VAE. It says what else a labeller reads, and how to get that."""
    model = load_model(path)
    for featuriser in reading_items(model.predictor.featurisers if isinstance(model, ModelWithHead) else {}).values():
        if name := featuriser.preprocessing.backbone:
            own = model.config.base or "an encoder that was trained on them"
            notice(
                f"Only the labeller's VAE is used here. It reads the images by {own}, and not by {name}. To use that "
                f"one, run `latentune pretrain DATA --backbone {name} --objective views -o MODEL`, and give -m MODEL."
            )
        elif columns := list(dict.fromkeys(featuriser.sources(model))):
            notice(f"Only the labeller's VAE is used here. It reads the files, and not {some_of(columns, 10)}.")
    return model


@torch.no_grad()
def _try_out(predictor: Predictor, model: Model) -> None:
    """So that arrays which do not fit together are reported as damage now, and not as a failure later."""
    readers = reading_items(predictor.featurisers)
    own_inputs = {name: torch.zeros(1, *each.preprocessing.input_shape) for name, each in readers.items()}
    vectors = vectors_of(predictor.featurisers, model, torch.zeros(1, *model.preprocessing.input_shape), own_inputs)
    if predictor.predict_proba(Features.of(vectors, predictor.index)).shape != (1, len(predictor.target.headings)):
        raise ValueError("it does not match the classes")
