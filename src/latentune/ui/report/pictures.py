"""Images as URLs, for a page that holds all that it shows."""

import base64
import io

import numpy as np
from PIL import Image

LARGEST_LOSSLESS_SIDE = 32


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def picture_url(pixels: np.ndarray, side: int) -> str:
    """Of bytes (H, W, 1 or 3), shrunk to `side` if larger."""
    image, content = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels), io.BytesIO()
    lossless = max(image.size) <= min(side, LARGEST_LOSSLESS_SIDE)
    image.thumbnail((side, side))
    image.save(content, "webp", lossless=lossless, quality=20 if lossless else 78, method=2)
    return data_url(content.getvalue(), "webp")
