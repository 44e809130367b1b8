"""Which accelerator this machine has. Run by itself, it says so, and fails if there is none."""

import sys

import torch

DEVICE = next((name for name in ("cuda", "mps") if getattr(torch, name).is_available()), None)

if __name__ == "__main__":
    if DEVICE is None:
        sys.exit("PyTorch finds no GPU on this machine, neither CUDA nor Apple's. Nothing was checked.")
    print(f"Checking {torch.cuda.get_device_name() if DEVICE == 'cuda' else 'MPS'} with PyTorch {torch.__version__}.")
