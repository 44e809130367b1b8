"""Writes checkpoints-N.zip with the latentune that is imported: `python write_checkpoints.py N`.

Run it once, when a version of the checkpoints is first released. An archive that exists is never written again.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import safetensors.torch
import torch

import latentune as lt

sys.path.insert(0, str(Path(__file__).parents[1] / "vae" / "training"))
from test_stored_checkpoints import RUNS, SHORT

save = safetensors.torch.save


def save_packable(tensors, metadata):
    constant = {name: torch.full_like(tensor, 0.01) for name, tensor in tensors.items() if tensor.is_floating_point()}
    return save(tensors | constant, metadata)


def write_unfinished(run, base, scratch, target):
    """Copies the run's first checkpoint before its second replaces it."""

    def keep_first(_):
        if scratch.exists() and not target.exists():
            shutil.copy(scratch, target)

    with lt.listening(keep_first), patch("safetensors.torch.save", save_packable):
        run(base, checkpoint=scratch, **SHORT)


def main(archive):
    assert not archive.exists()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        shutil.unpack_archive(archive.with_name("format-2.zip"), root / "models")
        base = shutil.copytree(root / "models" / "vae", root / "kept" / "base")
        for name, run in RUNS.items():
            write_unfinished(run, base, root / name, root / "kept" / name)
        shutil.make_archive(archive.with_suffix(""), "zip", root / "kept")


if __name__ == "__main__":
    main(Path(__file__).with_name(f"checkpoints-{sys.argv[1]}.zip"))
