"""`export`."""

from typing import Any

from latentune.files import PathLike, check_output, check_suffix
from latentune.labelling.loading import load_model
from latentune.labelling.onnx import write_onnx
from latentune.vae.model import Model


def export(model: Model | PathLike, path: PathLike, *, force: bool = False) -> dict[str, Any]:
    """Writes the encoder, and the model's head if it has one, as ONNX. onnxruntime checks the file.

    The input `x` is images (n, C, H, W) from 0 to 1, or rows (n, D) in the data's units. In a table's rows a
    category is its index in the column's list, a date is days since 1970, a text is its embedding, counts come last,
    and NaN is missing. The outputs are `mean`, `variance` and `probabilities`.
    The file's metadata lists the classes and the preprocessing, and says whether the file holds rows of the data.

    Args:
        model: A VAE, a fine-tuned model or a saved labeller.
        path, force: The .onnx file, and whether to replace one that exists.

    Example:
        >>> lt.export(lt.pretrain(np.eye(6), latents=2, steps=2), "encoder.onnx")["output"]
        'encoder.onnx'
    """
    check_suffix(path, (".onnx",), "ONNX")
    check_output(path, force)
    return write_onnx(load_model(model), path)
