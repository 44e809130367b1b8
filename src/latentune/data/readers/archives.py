"""A limit on what a zip may unpack to. An .npz and an .xlsx are zips too."""

import zipfile
from pathlib import Path

from latentune.errors import LatentuneError

# dSprites, which packs unusually well, unpacks to 3 GB at 115 times its size.
ALWAYS_ALLOWED, MOST_EXPANSION = 2**30, 500


def check_expansion(path: Path) -> None:
    """Reads only the zip's index, whose sizes zipfile then holds each member to."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > max(ALWAYS_ALLOWED, MOST_EXPANSION * path.stat().st_size):
        raise LatentuneError(
            f"{path} would unpack to {unpacked / 2**30:.1f} GB, past the limit of {MOST_EXPANSION} times its size. "
            "If you trust it, unpack it yourself or save it without compression."
        )
