"""The base classes of a user's own loss, and the method that trains on one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from latentune.messages import LatentuneError, some_of
from latentune.options import refuse_unused
from latentune.preprocessing.inputs import Inputs
from latentune.vae.fitting import Fitting
from latentune.vae.networks import VAE
from latentune.vae.own.code import OwnCode
from latentune.vae.pairs.batches import PairBatches
from latentune.vae.training.method import Method, Parts

Loss = Tensor | Mapping[str, Tensor]
#: The curves of a run have these names already.
RESERVED = {"loss", "step"}


class _OwnLoss(nn.Module):
    #: If a subclass gives it a number, `--strength` takes that number's place.
    strength: float | None = None
    #: In place of the network's usual peak rate.
    learning_rate: float | None = None
    #: The share of the run that is done, from 0 to 1.
    progress: Tensor

    def __init__(self) -> None:
        super().__init__()


class Objective(_OwnLoss):
    """The base class of your own loss on single items, for `pretrain` and `bench`. Override `loss`.

    It is a torch module. Any weights of its own are trained and checkpointed, but are not saved in the model.

    Example:
        >>> class Autoencoder(lt.Objective):
        ...     def loss(self, vae, items):
        ...         return vae.reconstruction_loss(vae.encode(items).mean, items).mean()
        >>> lt.pretrain("digits", objective=Autoencoder, steps=2).describe()["history"][0]["settings"]["objective"]
        'Autoencoder'
    """

    def loss(self, vae: VAE, items: Tensor) -> Loss:
        """One number, or a dictionary of named numbers that are added up.

        Args:
            vae: The networks, with `encode(items)`, `reconstruction_loss(z, items)`, `decode(z)` and `latents`.
            items: A batch (n, *input_shape).
        """
        raise LatentuneError(f"{type(self).__name__} needs a method loss(self, vae, items).")


class PairObjective(_OwnLoss):
    """The base class of your own loss on pairs, for `disentangle` and `bench`. Override `loss`.

    It is a torch module. Any weights of its own are trained and checkpointed, but are not saved in the model.

    Example:
        >>> class Slow(lt.PairObjective):
        ...     def loss(self, vae, first, second):
        ...         p, q = vae.encode(first), vae.encode(second)
        ...         return vae.reconstruction_loss(p.sample(), first).mean() + (p.mean - q.mean).abs().mean()
        >>> lt.disentangle(None, np.eye(9), sequence=True, objective=Slow, steps=2).describe()["latents"]
        10
    """

    #: With `known_k`, how many factors were drawn again in each pair: (n,).
    changed: Tensor | None = None

    def loss(self, vae: VAE, first: Tensor, second: Tensor) -> Loss:
        """One number, or a dictionary of named numbers that are added up.

        Args:
            vae: The networks, with `encode(items)`, `reconstruction_loss(z, items)`, `decode(z)` and `latents`.
            first, second: The two items of each pair, in random order: (n, *input_shape) each.
        """
        raise LatentuneError(f"{type(self).__name__} needs a method loss(self, vae, first, second).")


def own_objective(given: Any, names: tuple[str, ...], strength: Any) -> OwnCode:
    """For an objective that is none of our `names`."""
    if isinstance(given, str) and ":" not in given:
        raise LatentuneError(
            f"--objective is {given!r}. Choose from: {', '.join(names)}. Or name your own, as module:Class or "
            "file.py:Class."
        )
    code = OwnCode.of(given)
    if not code.is_a(Objective, PairObjective):
        raise LatentuneError(f"The objective {code.name} must subclass latentune.PairObjective or latentune.Objective.")
    if code.given.strength is None:
        refuse_unused(f"the class of {code.name} has no `strength`", strength=strength)
    return code


class Batch(NamedTuple):
    items: Tensor  # (n, *input_shape): of pairs, every first item and then every second
    k: Tensor | None
    progress: Tensor


class OwnMethod(Method):
    fixed_graph = False
    may_be_recorded = False  # a user's loss may keep its state anywhere

    def __init__(
        self,
        code: OwnCode,
        vae: VAE,
        inputs: Inputs,
        batch_size: int,
        strength: float | None,
        learning_rate: float,
        pairs: PairBatches | None = None,
    ) -> None:
        """The objective's own learning rate comes before the usual one. An `Objective` leaves the `pairs` alone."""
        super().__init__()
        self.vae, self.inputs, self.batch_size, self.code = vae, inputs, batch_size, code
        self.objective: Objective | PairObjective = code.made(vae.input_shape, vae.latents).to(vae.device)
        self.pairs = pairs if code.is_a(PairObjective) else None
        self.learning_rate = self.objective.learning_rate or learning_rate
        self._names: list[str] | None = None
        if strength is not None:
            self.objective.strength = float(strength)

    def run(self, fitting: Fitting, verb: str, settings: dict[str, Any], pairs: np.ndarray | None = None) -> None:
        """A checkpoint knows the loss by its hash, so that it is not resumed under other code of the same name."""
        name, digest, strength = self.code.name, self.code.digest, self.objective.strength
        settings = settings | {"objective": digest} | ({} if strength is None else {"strength": float(strength)})
        fitting.run(self, verb, settings, pairs, objective=name, objective_hash=digest)

    def draw(self, plan: None, progress: Tensor) -> Batch:
        items, k = self.pairs.draw() if self.pairs else (self.inputs.random(self.batch_size), None)
        # Not channels-last, on which her `view` would fail.
        items = items.clone(memory_format=torch.contiguous_format)
        return Batch(items, k, progress)

    @torch.enable_grad()  # even in the check after the last step, since her loss may take gradients itself
    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        self.objective.progress = batch.progress
        if isinstance(self.objective, PairObjective):
            self.objective.changed = batch.k
            result = self.objective.loss(self.vae, *batch.items.chunk(2))
        else:
            result = self.objective.loss(self.vae, batch.items)
        terms = result if isinstance(result, Mapping) else {"loss": result}
        parts = {str(name): self._number(name, term) for name, term in terms.items()}
        loss = sum(parts.values(), torch.zeros_like(batch.progress))
        if not loss.requires_grad:
            raise LatentuneError(f"The loss of {self.code.name} has no gradient. Do not detach it, or call .item().")
        return loss, self._in_order(parts) if isinstance(result, Mapping) else {}

    def _number(self, name: str, term: Any) -> Tensor:
        if isinstance(term, int | float):
            return torch.full((), float(term), device=self.vae.device)
        if not isinstance(term, Tensor) or term.numel() != 1:
            found = f"has shape {tuple(term.shape)}" if isinstance(term, Tensor) else f"is a {type(term).__name__}"
            raise LatentuneError(
                f"The {name} that {self.code.name} gives {found}. Give one number, such as the batch's mean, or a "
                "dictionary of such numbers."
            )
        return term.reshape(())

    def _in_order(self, parts: Parts) -> Parts:
        """As at the first step, since the loop averages each term over several."""
        self._names = self._names or list(parts)
        if RESERVED & parts.keys() or parts.keys() != set(self._names):
            raise LatentuneError(
                f"{self.code.name} gives the terms {some_of(parts)}. They are added up to make the loss, so give the "
                "same ones at every step, and call none of them 'loss' or 'step'."
            )
        return {name: parts[name] for name in self._names}
