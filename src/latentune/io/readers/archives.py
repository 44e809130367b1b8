"""Limits on what a zip, a .gz or an HDF5 file may unpack to. An .npz and an .xlsx are zips too."""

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
        raise _too_large(path, expansion)


def check_hdf5(path: Path) -> None:
    """Refuses a decompression bomb, and a file that would have the contents of other files read as its own."""
    import h5py  # an extra, which the caller has checked for

    sizes = []
    with h5py.File(path, "r") as file:

        def leads_outside(name: str, link: object) -> str | None:
            if isinstance(link, h5py.ExternalLink):
                return name
            if isinstance(link, h5py.HardLink) and isinstance(member := file[name], h5py.Dataset):
                sizes.append((member.size or 0) * member.dtype.itemsize)
                return name if member.external or member.is_virtual else None
            return None

        if outside := file.visititems_links(leads_outside):
            raise LatentuneError(
                f"{path} keeps '{outside}' in another file, and such links are never followed. If you trust it, open "
                "it yourself and save it again."
            )
    if sum(sizes) > max(ALWAYS_ALLOWED, MOST_EXPANSION * path.stat().st_size):
        raise _too_large(path, MOST_EXPANSION)


def _too_large(path: Path, expansion: int) -> LatentuneError:
    return LatentuneError(
        f"{path} would unpack past the limit of {expansion} times its size. "
        "If you trust it, unpack it yourself or save it without compression."
    )
