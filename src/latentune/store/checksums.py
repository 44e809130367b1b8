"""A list of a folder's files with their SHA-256, in the form that `sha256sum --check` reads."""

import hashlib
from pathlib import Path

CHECKSUMS = "SHA256SUMS"


def write_checksums(folder: Path, names: list[str]) -> None:
    lines = [f"{_checksum(folder / name)}  {name}\n" for name in names]
    (folder / CHECKSUMS).write_text("".join(lines), newline="\n")


def read_checksums(folder: Path) -> dict[str, str]:
    """By file name."""
    words = (folder / CHECKSUMS).read_text(errors="replace").split()
    return dict(zip(words[1::2], words[::2], strict=False))


def verify(folder: Path, names: list[str]) -> None:
    """Of the `names`, each must be either listed and unchanged, or neither listed nor there."""
    listed = read_checksums(folder)
    for name in names:
        if not (folder / name).is_file():
            if name in listed:
                raise ValueError(f"{name} is missing")
        elif listed.get(name) != _checksum(folder / name):
            raise ValueError(f"{name} does not match its checksum in {CHECKSUMS}")


def _checksum(path: Path) -> str:
    if path.suffix == ".json":  # git on Windows changes the line endings of text
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
