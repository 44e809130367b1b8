"""The default method's first two stages for sequences, where a small change would never count as a block's.

1. `contrast`: an encoder is trained to find each frame's neighbours, and the factors are solved for in its features.
2. `blocks`: it is trained on to give those factors.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from latentune.messages import in_chunks
from latentune.vae.config import Group
from latentune.vae.networks.factors import BLOCK_SIZE, RANGE, Coordinates, evenly_spaced
from latentune.vae.pairs.blocks import layer_for
from latentune.vae.pairs.discovery import BATCH_SIZE, Discovery
from latentune.vae.pairs.sequences import slow
from latentune.vae.pairs.sequences.frames import WINDOW, Frames
from latentune.vae.pairs.sequences.methods import DecorrelatedDecoding, Distillation, TwoHeads, Views, WindowContrast
from latentune.vae.pairs.sequences.unmixing import factors_of
from latentune.vae.pairs.states import MOST_STATES_ON_AN_AXIS
from latentune.vae.training.ranks import from_first
from latentune.vae.training.settings import seeded, uses_bf16

#: The decoder learns an embedding at so many points of a line or a circle.
KNOTS = 24
#: The share of frames beyond each end of a line.
OUTSIDE = 0.005
#: A posterior's deviation there. With much less, the decoder knows each frame by the errors of its axes.
NOISE = 0.1
KIND_RADIUS = 1.5
DARKEST, FAINTEST_DRIFT = 0.1, 0.03


class SequenceDiscovery(Discovery):
    decoding = DecorrelatedDecoding

    def _find_factors(self, settings: dict[str, Any], identity: np.ndarray) -> tuple[nn.Linear, list[Coordinates]]:
        frames, batch_size, device = Frames.of(self.fitting.inputs), self.run.batch_size or BATCH_SIZE, self.vae.device
        drawn_on = self.fitting.inputs.drawn_on
        head = self._head(self.progress.blocks * BLOCK_SIZE or 1)
        targets = torch.zeros(len(frames), head.out_features)
        if self.progress.stage == "contrast" and len(frames) > 2 * WINDOW:
            network, seen = TwoHeads(self.trunk, self.width), frames.only(~frames.is_held_out).to(drawn_on)
            contrast = WindowContrast(network, self._evenly_lit, seen, settings["gap"], batch_size)
            self._train(contrast.to(device), settings, identity)
            head, targets = self._solve(network, frames)
        if self.progress.stage == "blocks":
            positions = frames.positions.to(drawn_on)
            method = Distillation(nn.Sequential(self.trunk, head), self._items, positions, targets, batch_size)
            self._train(method.to(device), settings, identity)
            self._advance(stage="decoder", blocks=self.progress.blocks, groups=self.progress.groups)
        return head, [coordinates_of(group) for group in self.progress.groups]

    def _items(self, positions: Tensor) -> Tensor:
        return self.vae.encoder.centred(self.fitting.inputs[positions])

    def _evenly_lit(self, positions: Tensor) -> Tensor:
        """A network would mix a drifting light with the size and colour of what is lit, so that is read apart."""
        items = self.fitting.inputs[positions]
        return self.vae.encoder.centred(items / self._light(items))

    def _light(self, items: Tensor) -> Tensor:
        """Each image's brightest value, or 1 for any other item: (n, 1, ...)."""
        brightest = items.amax(tuple(range(1, items.ndim)), keepdim=True).clamp(min=DARKEST)
        is_image = items.ndim == 4 and self.fitting.model.preprocessing.kind == "image"
        return brightest if is_image else torch.ones_like(brightest)

    @torch.no_grad()
    def _solve(self, network: TwoHeads, frames: Frames) -> tuple[nn.Linear, Tensor]:
        """The layer to start the next stage from, and the blocks (n, G × BLOCK_SIZE) that it should give."""
        device, parts = self.vae.device, []
        for chunk in in_chunks(len(frames), BATCH_SIZE, "Finding factors"):
            with torch.autocast(device.type, torch.bfloat16, uses_bf16(self.run.precision, device)):
                seen = network(self._evenly_lit(frames.positions[chunk]))
            light = self._light(self.fitting.inputs[frames.positions[chunk]]).flatten(1)
            parts.append([each.cpu() for each in (light, *seen)])
        light, *layers = (from_first(torch.cat(each)) for each in zip(*parts, strict=True))
        views = Views(*layers)
        with seeded(self.run.seed):
            found = self._those_that_fit(find_groups(views, light, frames))
            groups = tuple(group for group, _ in found)
            self._advance(stage="blocks" if groups else "decoder", blocks=len(groups), groups=groups)
            if not groups:
                return self._head(1), torch.empty(0)
            targets = torch.cat([block for _, block in found], 1)
            return layer_for(targets, views.last).to(device), targets


def find_groups(views: Views, light: Tensor, frames: Frames) -> list[tuple[Group, Tensor]]:
    """Each factor's group, and its block (n, BLOCK_SIZE) in these `frames`, which have that `light` (n, 1)."""
    early = slow.principal(views.early)
    takes = slow.takes_of(early, frames.clips)
    kinds = slow.kinds_of(early, takes)
    shallow, deep = slow.scaled(views.shallow), slow.scaled(views.deep)
    light = (light.log() - light.log().mean()) / light.log().std().clamp(min=FAINTEST_DRIFT)
    features = torch.cat([early, shallow, deep / 2, light / 3], 1)
    moving = [slow.scaled(slow.within(each, kinds)) for each in (shallow, deep)]
    outputs = torch.cat([*moving, slow.within(light, kinds) / math.sqrt(2)], 1) / math.sqrt(2)
    sources = slow.sources_of(features, outputs, frames, takes, kinds)
    found: list[tuple[Group, Tensor]] = []
    for factor in (slow.denoised(each, views.early) for each in factors_of(sources, takes)):
        group = Group(kind="line" if factor.shape[1] == 1 else "circle", axes=(len(found),), states=KNOTS)
        values = _over_the_knots(factor) if group.kind == "line" else math.sqrt(2) * normalize(factor)
        found.append((group, pad(values, (0, BLOCK_SIZE - factor.shape[1]))))
    if 0 < kinds.max() < MOST_STATES_ON_AN_AXIS:
        group = Group(kind="choice", axes=(len(found),), states=int(kinds.max()) + 1)
        found.append((group, coordinates_of(group).centres[kinds]))
    return found


def _over_the_knots(line: Tensor) -> Tensor:
    """Moves and scales a `line` (n, 1) to the range that the decoder knows, however its values are spread."""
    least, most = line.quantile(torch.tensor([OUTSIDE, 1 - OUTSIDE]))
    return ((line - least) / (most - least) - 0.5) * RANGE


def coordinates_of(group: Group) -> Coordinates:
    """A line or a circle is its block's first numbers. The states of a choice are fixed points on a sphere."""
    states = evenly_spaced(group.states)
    if group.kind == "choice":
        points = torch.randn(group.states, BLOCK_SIZE, generator=torch.Generator().manual_seed(0))
        return Coordinates.around(KIND_RADIUS * normalize(points), states, states)
    blank = Coordinates.blank(group)
    return blank._replace(matrix=torch.eye(*blank.matrix.shape), variance=torch.tensor([NOISE**2]), states=states)
