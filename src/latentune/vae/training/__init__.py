"""The one training loop, with its devices, precision and checkpoints."""
