"""Libraries that take long to import, and that reading data or describing a model seldom needs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _Deferred:
    """Stands for a module, which it imports when first used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import pandas as pd
    import tifffile
    import torch
    from scipy import fft, signal, sparse
else:
    pd = _Deferred("pandas")
    tifffile = _Deferred("tifffile")
    torch = _Deferred("torch")
    fft = _Deferred("scipy.fft")
    signal = _Deferred("scipy.signal")
    sparse = _Deferred("scipy.sparse")

__all__ = ["fft", "pd", "signal", "sparse", "tifffile", "torch"]
