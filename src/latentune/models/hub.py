"""Models on the Hugging Face Hub. Only their configuration and safetensors are fetched, so none of their code runs."""

import re
from pathlib import Path

from latentune.errors import LatentuneError, require_extra
from latentune.events import notice
from latentune.files import PathLike, as_path

NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[\w.-]+))?", re.ASCII)
FILES = ("config.json", "model.safetensors", "diffusion_pytorch_model.safetensors")


def is_hub_name(path: PathLike) -> bool:
    """OWNER/NAME, perhaps with @REVISION. Inside a folder that exists, it is a mistyped path."""
    return bool(NAME.fullmatch(Path(path).as_posix())) and not as_path(path).parent.exists()


def fetched(path: PathLike) -> tuple[Path, str]:
    """Its folder in the hub's cache, and its name as OWNER/NAME@COMMIT."""
    match = NAME.fullmatch(Path(path).as_posix())
    assert match
    repository = match["repository"]
    hub = require_extra("huggingface_hub", "adapters")
    patterns = [folder + name for folder in ("", "vae/", "base/") for name in FILES]
    try:
        folder = Path(hub.snapshot_download(repository, revision=match["revision"], allow_patterns=patterns))
    except Exception as error:  # the hub's client raises its transport's errors as well as its own
        raise LatentuneError(f"{path} is not a model: there is no such folder, and {_cause(error)}.") from error
    source = f"{repository}@{folder.name}"
    if not match["revision"]:
        notice(f"Using {source} from the Hugging Face Hub.")
    return folder, source


def _cause(error: Exception) -> str:
    from huggingface_hub import errors

    refusal = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
    if isinstance(refusal, errors.HfHubHTTPError):
        return "the Hugging Face Hub has no such model that you may read"
    if isinstance(error, errors.LocalEntryNotFoundError):
        return "the Hugging Face Hub cannot be reached, and it is not in the cache. Fetch it once while online"
    return f"fetching it from the Hugging Face Hub failed: {str(error).strip().splitlines()[0]}"
