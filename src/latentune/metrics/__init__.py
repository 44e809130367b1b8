"""Disentanglement metrics on plain arrays, defined as disentanglement_lib defines them.

`codes` are (N, d) numbers from any model and `factors` (N, K) the ground truth. Metrics that fit a predictor
also take rows to test it on. Logarithms are natural.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
