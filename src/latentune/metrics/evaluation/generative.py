"""The evidence lower bound, and the error of reconstructions."""

from typing import Any

import torch

from latentune.data import Dataset
from latentune.distributions import kl_to_prior
from latentune.messages import LatentuneError
from latentune.vae.model import Model


@torch.no_grad()
def elbo(model: Model, data: Dataset) -> dict[str, Any]:
    """In nats an item, from one draw of each posterior."""
    model.require_decoder()
    totals, d = torch.zeros(2, dtype=torch.float64), model.config.latents
    for items in model.stream(data, "Evaluating"):
        posterior = model.vae.encode(items)
        # A latent map and its inverse cancel before the decoder; only the KL sees them.
        totals[0] += model.vae.reconstruction_loss(posterior.sample(), items).cpu().double().sum()
        posterior = posterior.map(lambda t: t.cpu().double())
        if model.latent_map:
            totals[1] += model.latent_map.kl_to_prior(posterior[:, :d]).sum()
            posterior = posterior[:, d:]
        totals[1] += kl_to_prior(posterior).sum()
    if not totals.isfinite().all():
        raise LatentuneError(f"The ELBO of {data.name} is not finite. Check that it is on the model's scale.")
    reconstruction, kl = (totals / len(data)).tolist()
    return {"elbo": -reconstruction - kl, "reconstruction": reconstruction, "kl": kl, "items": len(data)}


@torch.no_grad()
def squared_error(model: Model, data: Dataset) -> float:
    """Of decoding each posterior's mean, summed over an item's inputs. Unlike nats, it is 0 at best."""
    vae, total = model.vae, 0.0
    for items in model.stream(data, "Evaluating"):
        decoded = vae.likelihood.expected(vae.decode(vae.encode(items).mean))
        total += (decoded - items).square().nansum().item()  # a table's missing cell is NaN
    return total / len(data)
