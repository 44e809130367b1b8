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
    import joblib
    import pandas as pd
    import threadpoolctl
    import tifffile
    import torch
    from scipy import fft, signal, sparse
else:
    joblib = _Deferred("joblib")
    pd = _Deferred("pandas")
    threadpoolctl = _Deferred("threadpoolctl")
    tifffile = _Deferred("tifffile")
    torch = _Deferred("torch")
    fft = _Deferred("scipy.fft")
    signal = _Deferred("scipy.signal")
    sparse = _Deferred("scipy.sparse")

__all__ = ["fft", "joblib", "pd", "signal", "sparse", "threadpoolctl", "tifffile", "torch"]
