"""How each kind of group is read and moved.

A factor goes by the number of its first axis, so that one number serves for naming, editing and swapping it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from latentune.vae.config import Group
from latentune.vae.networks import VAE
from latentune.vae.networks.factors import RANGE, StateWeights


def short_way(offsets: Tensor, period: float = RANGE) -> Tensor:
    """Differences along a circle's axis, as at most half a turn either way."""
    return offsets - period * (offsets / period).round()


def evenly(first: int, last: int, count: int) -> Tensor:
    """At most `count` different whole numbers, with both ends among them."""
    return torch.linspace(first, last, min(count, last - first + 1)).round().long()


@dataclass(frozen=True, eq=False)
class Geometry:
    """Where a `group`'s `states` (S, m) lie on its axes, as the decoder knows them. Those of one axis are in order.

    Its methods take all the latents that the decoder reads, (n, d or 2d), and the factor is in their `columns`.
    """

    group: Group
    columns: list[int]
    states: Tensor

    @property
    def number(self) -> int:
        return self.group.axes[0]

    def offsets(self, z: Tensor, points: Tensor) -> Tensor:
        """From each item to `points` (..., m) on the factor's axes: (n, ..., m)."""
        offsets = points - z[:, self.columns].view(len(z), *[1] * (points.ndim - 1), -1)
        return short_way(offsets) if self.group.kind == "circle" else offsets

    def distances(self, z: Tensor) -> Tensor:
        """To each state: (n, S)."""
        return self.offsets(z, self.states).norm(dim=-1)

    def state_of(self, z: Tensor) -> Tensor:
        """The nearest: (n,)."""
        return self.distances(z).argmin(1)

    def unrolled(self, values: Tensor) -> Tensor:
        """From `values` (n, m) on its axes to points (n, m, k), in which a circle closes and a choice has no order.

        Near items on a circle stay as far apart as they were. Any two states of a choice are as far apart as two
        draws from the prior.
        """
        if self.group.kind == "circle":
            radius = RANGE / math.tau
            return radius * torch.stack([(values / radius).cos(), (values / radius).sin()], -1)
        if self.group.kind == "choice":
            nearest = (values[..., None] - self.states.T.to(values)).abs().argmin(-1)
            return (nearest[..., None] == torch.arange(len(self.states), device=values.device)).to(values)
        return values[..., None]

    def placed(self, z: Tensor, values: Tensor) -> Tensor:
        """With `values` (n or 1, m) on the factor's axes."""
        z = z.clone()
        z[:, self.columns] = values
        return z

    def tour(self, count: int) -> Tensor:
        """The states that show one axis: all of a choice's, or at most `count`, from end to end or once round."""
        total = len(self.states)
        if self.group.kind == "line":
            return evenly(0, total - 1, count)
        count = min(count, total) if self.group.kind == "circle" else total
        return torch.arange(count) * total // count

    def between(self, start: Tensor, end: Tensor, shares: Tensor) -> Tensor:
        """Its values (T, m) at `shares` (T, 1) of the way between two items, each (1, d or 2d).

        A choice changes once, half way, since the states that lie between on its axis are like neither item.
        """
        shares = shares.round() if self.group.kind == "choice" else shares
        return start[:, self.columns] + shares * self.offsets(start, end[0, self.columns])

    def shifted(self, z: Tensor, axis: int, shift: float, deviation: float) -> Tensor:
        """By `shift` deviations along one `axis`, as far as the last state. A choice goes on by so many states."""
        if self.group.kind == "choice":
            steps = int(math.copysign(math.ceil(abs(shift)), shift)) % len(self.states)
            return self.placed(z, self.states[(self.state_of(z) + steps) % len(self.states)])
        place, values = self.group.axes.index(axis), z[:, self.columns]
        now, known = values[:, place], self.states[:, place]
        moved = now + shift * deviation
        if self.group.kind == "circle":
            values[:, place] = short_way(moved)
        else:
            values[:, place] = moved.clamp(now.minimum(known.min()), now.maximum(known.max()))
        return self.placed(z, values)


def geometries_of(vae: VAE, groups: Sequence[Group]) -> list[Geometry]:
    """A private part is what the decoder chiefly reads, and it holds each factor too."""
    first = vae.latents * (vae.private_encoder is not None)
    readers = [module for module in vae.decoder.modules() if isinstance(module, StateWeights)]
    return [
        Geometry(group, [first + axis for axis in group.axes], reader.states.cpu())
        for group, reader in zip(groups, readers, strict=False)
    ]


def unrolled(vae: VAE, groups: Sequence[Group], means: Tensor) -> tuple[Tensor, list[int]]:
    """From the encoder's `means` (n, d) to points (n, D) that may be compared and averaged, and each column's axis."""
    gain, grouped = vae.encoder.gain.to(means), sum(len(group.axes) for group in groups)
    parts = [
        gain * each.unrolled(means[:, each.number : each.group.axes[-1] + 1] / gain)
        for each in geometries_of(vae, groups)
    ]
    parts.append(means[:, grouped:, None])
    widths = [part.shape[2] for part in parts for _ in range(part.shape[1])]
    axes = [axis for axis, width in enumerate(widths) for _ in range(width)]
    return torch.cat([part.flatten(1) for part in parts], 1), axes


def in_states(geometries: Sequence[Geometry], z: Tensor) -> Tensor:
    """With each factor in its nearest state, since an average may lie between two."""
    for geometry in geometries:
        z = geometry.placed(z, geometry.states[geometry.state_of(z)])
    return z


def drawn(geometries: Sequence[Geometry], shape: Sequence[int], generator: torch.Generator | None = None) -> Tensor:
    """Latents from the prior, with each factor in any of its states. The normal would favour those in the middle."""
    z = torch.randn(*shape, generator=generator)
    for geometry in geometries:
        chosen = torch.randint(len(geometry.states), (len(z),), generator=generator)
        z = geometry.placed(z, geometry.states[chosen])
    return z
