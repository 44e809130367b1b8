"""The stages in which the default method finds the factors of pairs.

1. `contrast`: an encoder is trained to match partners, and its features are then split into a block for each factor.
2. `blocks`: it is trained on with those blocks, and each block is then turned into a group of axes.
3. `decoder`: those axes stay fixed, while the paper's loss trains the decoder and the other axes.
"""

import math
import time
from dataclasses import replace
from typing import Any, Literal, Self, TypeVar

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor, nn

from latentune.messages import LatentuneError, in_chunks, notice
from latentune.store.contents import Stored
from latentune.vae.config import Group
from latentune.vae.fitting import Fitting
from latentune.vae.networks.factors import BLOCK_SIZE, Coordinates
from latentune.vae.pairs import blocks
from latentune.vae.pairs.batches import PairBatches
from latentune.vae.pairs.contrast import OUTPUTS, Contrast
from latentune.vae.pairs.decoding import Decoding
from latentune.vae.pairs.pairing import Pairs
from latentune.vae.pairs.states import States, placed, readable, thumbnails
from latentune.vae.training.method import Method
from latentune.vae.training.ranks import from_first
from latentune.vae.training.settings import Training, seeded, uses_bf16

Found = TypeVar("Found")
Stage = Literal["contrast", "blocks", "decoder"]
SHARES: dict[Stage, float] = {"contrast": 0.3, "blocks": 0.1, "decoder": 0.6}
BATCH_SIZE = 256
#: For each tenth of the run. With more passes over few pairs, the encoder learns them by heart.
MOST_PASSES = 10
PAIRS_READ = 15_000
#: The time to find the slow features grows with the cube of their number.
MOST_FEATURES = 4096
FEWEST_PAIRS = 200


class Progress(Stored):
    """What the stages before this one have found and spent. Each checkpoint holds it, so a resumed run skips them."""

    stage: Stage = "contrast"
    blocks: int = 0
    groups: tuple[Group, ...] = ()
    held_out_matching: float | None = None
    steps: int = 0
    seconds: float = 0.0

    @classmethod
    def stored_as(cls, text: str | None) -> Self:
        """A damaged checkpoint is reported when the first stage loads it."""
        try:
            return cls.model_validate_json(text or "{}")
        except ValidationError:
            return cls()


class Discovery:
    #: What trains the last stage, if there are groups.
    decoding: type[Decoding] = Decoding

    def __init__(self, fitting: Fitting, run: Training, pairs: Pairs, held_out: Pairs, resumed: str | None) -> None:
        """`resumed` is the `Progress` of the checkpoint to go on from."""
        self.fitting, self.run, self.vae = fitting, run, fitting.model.vae
        self.pairs, self.held_out = _of_two_items(pairs), _of_two_items(held_out)
        self.progress = self._resumed = Progress.stored_as(resumed)
        self.trunk, self.width = self.vae.new_trunk()
        if self.width > MOST_FEATURES:
            raise LatentuneError(
                f"The encoder gives {self.width:,} features, and the default method looks for factors among at most "
                f"{MOST_FEATURES:,}. End the encoder with a narrower layer."
            )
        self._spent: dict[str, Any] = {}
        self._since = time.monotonic()

    def add_factors(self, settings: dict[str, Any], identity: np.ndarray) -> None:
        """Gives the model its groups of axes. A checkpoint is known by the `settings` and the pairs in `identity`."""
        head, coordinates = self._find_factors(settings, identity)
        self.fitting.model.configure(groups=self.progress.groups)
        with seeded(self.run.seed):  # alike whether or not the earlier stages ran in this process
            self.vae.add_factors(nn.Sequential(self.trunk, head), self.progress.groups, coordinates)
            if self.progress.groups and not self.fitting.model.config.origin:
                self.vae.reset_latent_layers()
        if not self.progress.groups:
            notice("No factor held up on held-out data, so the paper's loss trains all axes. Try more data or steps.")

    def last_stage(self, batch_size: int) -> Fitting:
        return self._stage(self.run.steps and max(self.run.steps - self.progress.steps, 1), batch_size)

    def totals(self, last: dict[str, Any]) -> dict[str, Any]:
        """The results of the whole run, given those of the `last` stage."""
        return {
            "steps": self.progress.steps + last["steps"],
            "seconds": round(self.progress.seconds + last["seconds"], 2),
            "factors": len(self.progress.groups),
            **self.progress.model_dump(include={"held_out_matching"}, exclude_none=True),
        }

    def _find_factors(self, settings: dict[str, Any], identity: np.ndarray) -> tuple[nn.Linear, list[Coordinates]]:
        """Runs what is left of the first two stages. Gives the layer from the trunk to the blocks, and their axes."""
        batches = PairBatches(self.fitting.inputs, self.pairs, self.run.batch_size or BATCH_SIZE)
        centred = self.vae.encoder.centred
        head, weights = self._head(self.progress.blocks * BLOCK_SIZE or OUTPUTS), torch.ones(self.progress.blocks)
        coordinates = [Coordinates.blank(group) for group in self.progress.groups]
        if self.progress.stage == "contrast":
            self._train(Contrast(nn.Sequential(self.trunk, head), batches, centred), settings, identity)
            head, weights = self._find_blocks()
        if self.progress.stage == "blocks":
            method = blocks.BlockContrast(nn.Sequential(self.trunk, head), batches, centred, weights)
            self._train(method.to(self.vae.device), settings, identity)
            head, coordinates = self._find_axes(head, method.log_weights.detach().exp().cpu())
        return head, coordinates

    def _head(self, outputs: int) -> nn.Linear:
        return nn.Linear(self.width, outputs).to(self.vae.device)

    def _stage(self, steps: int | None, batch_size: int) -> Fitting:
        minutes = self.run.minutes and self.run.minutes * SHARES[self.progress.stage]
        resume = self.run.resume and self.progress is self._resumed
        run = replace(self.run, steps=steps, minutes=minutes, batch_size=batch_size, resume=resume)
        return self.fitting.for_stage(run, self.progress.model_dump_json())

    def _train(self, method: Method, settings: dict[str, Any], identity: np.ndarray) -> None:
        share, batch_size = SHARES[self.progress.stage], self.run.batch_size or BATCH_SIZE
        enough = 10 * share * MOST_PASSES * len(self.pairs) / (batch_size // 2)
        steps = math.ceil(min(share * (self.run.steps or math.inf), enough))
        model = self.fitting.model
        results = self._stage(steps, batch_size).run(method, "disentangle", settings, identity).results
        model.configure(history=model.config.history[:-1])
        self._spent, self._since = results, time.monotonic()

    def _advance(self, **found: Any) -> None:
        solving = from_first(torch.tensor(time.monotonic() - self._since)).item()
        steps = self.progress.steps + self._spent["steps"]
        seconds = round(self.progress.seconds + self._spent["seconds"] + solving, 2)
        self.progress = Progress(steps=steps, seconds=seconds, **found)

    def _find_blocks(self) -> tuple[nn.Linear, Tensor]:
        features = self._read(self.pairs)[0]
        with seeded(self.run.seed):
            found, weights = blocks.find_blocks(features - features.mean((0, 1)), self._spent["steps"])
            head = blocks.layer_for(found.flatten(0, 1), features.flatten(0, 1))
        self._advance(stage="blocks", blocks=len(weights))
        return head.to(self.vae.device), weights

    @torch.no_grad()
    def _find_axes(self, head: nn.Linear, weights: Tensor) -> tuple[nn.Linear, list[Coordinates]]:
        head = head.cpu()
        features, items = self._read(self.pairs)
        matrix, weights = blocks.merging(head(features).unflatten(-1, (-1, BLOCK_SIZE)), weights)
        head = _followed_by(head, matrix)  # two blocks of one factor often show themselves only now
        found = head(features).unflatten(-1, (-1, BLOCK_SIZE))
        tested = head(self._read(self.held_out)[0]).unflatten(-1, (-1, BLOCK_SIZE))
        with seeded(self.run.seed):
            factors = {number: States(found[:, :, number]) for number in blocks.holding_up(tested, weights)}
        factors = readable(factors)
        kept = self._those_that_fit(list(factors))
        groups, coordinates = placed([factors[number] for number in kept], items.flatten(0, 1), self.vae.latents)
        matching = round(blocks.mean_block_loss(tested, weights), 4)
        self._advance(stage="decoder", blocks=len(groups), groups=groups, held_out_matching=matching)
        choosing = torch.eye(head.out_features).unflatten(1, (-1, BLOCK_SIZE))[:, kept].flatten(1)
        return _followed_by(head, choosing).to(self.vae.device), coordinates

    def _those_that_fit(self, factors: list[Found]) -> list[Found]:
        if len(factors) > self.vae.latents:
            notice(f"The data show {len(factors)} factors, and only {self.vae.latents} get an axis. Raise --latents.")
        return factors[: self.vae.latents]

    @torch.no_grad()
    def _read(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        """The trunk's features (2, P, F) of some `pairs`, and their thumbnails (2, P, ...), alike in every process."""
        inputs = self.fitting.inputs
        positions, places = torch.from_numpy(pairs.some(PAIRS_READ).positions.T).unique(return_inverse=True)
        features, looks = [], []
        for chunk in in_chunks(len(positions), BATCH_SIZE, "Finding factors"):
            items = self.vae.encoder.centred(inputs[positions[chunk]])
            with torch.autocast(inputs.device.type, torch.bfloat16, uses_bf16(self.run.precision, inputs.device)):
                features.append(self.trunk(items).float().cpu())
            looks.append(thumbnails(items).cpu())
        return from_first(torch.cat(features))[places], from_first(torch.cat(looks))[places]


def _of_two_items(pairs: Pairs) -> Pairs:
    """A factor that is drawn again may keep its value. Such pairs would make all the blocks' changes look related."""
    return pairs[pairs.positions[:, 0] != pairs.positions[:, 1]]


def _followed_by(layer: nn.Linear, matrix: Tensor) -> nn.Linear:
    """Changes the `layer`, so that its outputs (n, m) are multiplied by `matrix` (m, k)."""
    layer.weight, layer.bias = nn.Parameter(matrix.T @ layer.weight), nn.Parameter(matrix.T @ layer.bias)
    layer.out_features = matrix.shape[1]
    return layer
