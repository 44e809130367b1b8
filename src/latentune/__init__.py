"""Train a VAE once, then adapt it: to label from a few examples, to search, and to give readable axes."""

import lazy_loader

# Each name in __init__.pyi is imported on first use, so that `latentune --help` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
