"""Bringing an earlier release's checkpoint up to the current version."""

import torch

Metadata = dict[str, str]
Tensors = dict[str, torch.Tensor]

RENAMED_IN_3 = {
    "method.partners.pool": "method.positive_pairs.pool",
    "method.partners.neighbours": "method.positive_pairs.neighbours",
    "method.partners.round": "method.positive_pairs.round",
}


def migrated(metadata: Metadata, tensors: Tensors, initial_buffers: Tensors) -> tuple[Metadata, Tensors]:
    """Releases 1 and 2 wrote no version and no checksum. Buffers that they lacked keep their initial values."""
    if metadata.keys() == {"identity", "position"}:
        metadata = metadata | {"version": "3", "checksum": ""}
        renamed = {RENAMED_IN_3.get(name, name): tensor for name, tensor in tensors.items()}
        tensors = initial_buffers | renamed
    return metadata, tensors
