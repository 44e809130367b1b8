"""Which accelerator this machine has. As a script, it says so, and runs a given command only if there is one."""

import subprocess
import sys

import torch

DEVICE = next((name for name in ("cuda", "mps") if getattr(torch, name).is_available()), None)

if __name__ == "__main__":
    if DEVICE:
        name = torch.cuda.get_device_name() if DEVICE == "cuda" else "MPS"
        print(f"Checking {name} with PyTorch {torch.__version__}.", flush=True)
        sys.exit(subprocess.call(sys.argv[1:]))
    print("PyTorch finds no GPU on this machine, neither CUDA nor Apple's. Nothing was checked.")
    if not (torch.backends.cuda.is_built() or torch.backends.mps.is_built()):
        print(f"PyTorch {torch.__version__} is for processors only. To use a GPU, install a build for it.")
