"""A limit on what a zip or a .gz may unpack to. An .npz and an .xlsx are zips too."""

import gzip
import zipfile
from pathlib import Path

from latentune.messages import LatentuneError

# dSprites, which packs unusually well, unpacks to 3 GB at 115 times its size.
ALWAYS_ALLOWED, MOST_EXPANSION = 2**30, 500
#: Tables pack far less well than that, and a .gz has to be unpacked to be measured.
ALWAYS_ALLOWED_OF_GZ, MOST_EXPANSION_OF_GZ = 2**28, 100


def check_expansion(path: Path) -> None:
    """Refuses a decompression bomb. For a zip the index is enough, since zipfile enforces the sizes that it gives."""
    is_gz = path.suffix.lower() == ".gz"
    always, expansion = (ALWAYS_ALLOWED_OF_GZ, MOST_EXPANSION_OF_GZ) if is_gz else (ALWAYS_ALLOWED, MOST_EXPANSION)
    allowed = max(always, expansion * path.stat().st_size)
    if is_gz:
        with gzip.open(path) as content:
            unpacked = content.seek(allowed + 1)
    else:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > allowed:
        raise LatentuneError(
            f"{path} would unpack past the limit of {expansion} times its size. "
            "If you trust it, unpack it yourself or save it without compression."
        )
