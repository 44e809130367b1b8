"""Models on the Hugging Face Hub. Only their configuration and safetensors are fetched, so none of their code runs."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from latentune.files import PathLike, as_path
from latentune.messages import LatentuneError, notice, require_extra
from latentune.store.checksums import CHECKSUMS, read_checksums
from latentune.store.folder import BASE, CONFIG, PREDICTOR_FILES, WEIGHTS, has_our_config, holds_its_base
from latentune.store.migrations.models import has_checksums

NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[\w.-]+))?", re.ASCII)
AUTOENCODER = re.compile(rb'"_class_name":\s*"Autoencoder')
DIFFUSERS_WEIGHTS = "diffusion_pytorch_model.safetensors"


def is_hub_name(path: PathLike) -> bool:
    """OWNER/NAME, perhaps with @REVISION. Inside a folder that exists, it is a mistyped path."""
    return bool(NAME.fullmatch(Path(path).as_posix())) and not as_path(path).parent.exists()


def fetched(path: PathLike) -> tuple[Path, str]:
    """Its folder in the hub's cache, and its name as OWNER/NAME@COMMIT."""
    match = NAME.fullmatch(Path(path).as_posix())
    assert match
    repository = match["repository"]
    download = partial(require_extra("huggingface_hub", "adapters").hf_hub_download, repository)
    try:
        folder, place = _configuration(partial(download, revision=match["revision"]))
        _fetch_rest(partial(download, revision=folder.name), folder, place)
    except Exception as error:  # the hub's client raises its transport's errors as well as its own
        raise LatentuneError(f"{path} is not a model: there is no such folder, and {_cause(error)}.") from error
    source = f"{repository}@{folder.name}"
    if not match["revision"]:
        notice(f"Using {source} from the Hugging Face Hub.")
    return folder, source


def _configuration(download: Callable[[str], str]) -> tuple[Path, str]:
    """The commit's folder, and the model's place in it. Files are asked for by name, since mirrors may list none."""
    from huggingface_hub.utils import EntryNotFoundError

    with suppress(EntryNotFoundError):
        folder = Path(download(CONFIG)).parent
        if has_our_config(folder) or AUTOENCODER.search((folder / CONFIG).read_bytes()):
            return folder, ""
    return Path(download(f"vae/{CONFIG}")).parents[1], "vae/"


def _fetch_rest(download: Callable[[str], str], folder: Path, place: str) -> None:
    """The files that go with the configuration at `place` in `folder`."""
    if not has_our_config(folder / place):
        download(place + DIFFUSERS_WEIGHTS)
        return
    download(place + WEIGHTS)
    if has_checksums(json.loads((folder / place / CONFIG).read_bytes())["format_version"]):
        download(place + CHECKSUMS)
        for name in set(PREDICTOR_FILES) & set(read_checksums(folder / place)):
            download(place + name)
    if holds_its_base(folder / place):
        download(f"{place}{BASE}/{CONFIG}")
        _fetch_rest(download, folder, f"{place}{BASE}/")


def _cause(error: Exception) -> str:
    from huggingface_hub import errors

    is_uncached = isinstance(error, errors.LocalEntryNotFoundError)
    if isinstance(error.__cause__ if is_uncached else error, errors.HfHubHTTPError):
        return "the Hugging Face Hub has no such model, in safetensors, that you may read"
    if is_uncached:
        return "the Hugging Face Hub cannot be reached, and it is not in the cache. Fetch it once while online"
    return f"fetching it from the Hugging Face Hub failed: {str(error).strip().splitlines()[0]}"
