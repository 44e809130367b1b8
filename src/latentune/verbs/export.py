"""`export`."""

from typing import Any

from latentune.files import PathLike, check_output, check_suffix
from latentune.labelling.loading import load_model
from latentune.labelling.onnx import write_onnx
from latentune.vae.model import Model


def export(model: Model | PathLike, path: PathLike, *, force: bool = False) -> dict[str, Any]:
    """Writes the encoder, and the model's head if it has one, as ONNX. onnxruntime checks the file.

    The input `x` is images (n, C, H, W) from 0 to 1, or rows (n, D) in the data's units. In a table's rows a
    category is its place in the column's list, a date is days since 1970, a text is its embedding, counts come last,
    and NaN is missing. The outputs are `mean`, `variance` and `probabilities`.
    The file's metadata lists the classes and the preprocessing, and says whether the file holds rows of the data.
    """
    check_suffix(path, (".onnx",), "ONNX")
    check_output(path, force)
    return write_onnx(load_model(model), path)
