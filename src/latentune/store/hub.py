"""Models on the Hugging Face Hub. Only their configuration and safetensors are fetched, so none of their code runs."""

import json
import re
from functools import cached_property
from pathlib import Path

from latentune.files import PathLike, as_path
from latentune.messages import LatentuneError, notice, require_extra
from latentune.store.checksums import CHECKSUMS, read_checksums
from latentune.store.folder import BASE, CONFIG, PREDICTOR_FILES, WEIGHTS, has_our_config, holds_its_base
from latentune.store.migrations.models import has_checksums
from latentune.store.weights import DIFFUSERS, ModelFiles

NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[\w.-]+))?", re.ASCII)
AUTOENCODER = re.compile(rb'"_class_name":\s*"Autoencoder')
UNAUTHORISED, FORBIDDEN, NOT_FOUND, TOO_MANY_REQUESTS = 401, 403, 404, 429
LEAST_ANNOUNCED = 10**6


class HubError(LatentuneError):
    """The Hub does not give a model, or cannot be reached."""


class Repository(ModelFiles):
    """One commit of a model, whose files are fetched into the Hub's cache as they are asked for.

    They are asked for by name, since a mirror may list none. The first that is found fixes the commit.
    """

    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self.revision = name, revision
        self._hub = require_extra("huggingface_hub", "adapters")
        self._is_pinned = bool(re.fullmatch("[0-9a-f]{40}", revision or ""))

    @cached_property
    def is_reachable(self) -> bool:
        """Asked once, since the client would retry for 20 seconds over each file that is not in the cache."""
        hub = self._hub
        try:
            return bool(hub.get_hf_file_metadata(hub.hf_hub_url(self.name, CONFIG, revision=self.revision)).commit_hash)
        except hub.errors.HfHubHTTPError as error:
            return error.response.status_code < TOO_MANY_REQUESTS
        except Exception:  # the client raises its transport's errors as well as its own
            return False

    def find(self, file: str) -> Path | None:
        try:
            place = self._download(file)
        except Exception as error:
            answer = error.__cause__ if isinstance(error, self._hub.errors.LocalEntryNotFoundError) else error
            if cause := self._refusal(answer):
                raise HubError(cause) from error
            return None
        if not isinstance(place, str):
            return None
        self.folder = Path(place).parents[len(Path(file).parts) - 1]
        self.revision, self._is_pinned = self.folder.name, True
        return Path(place)

    def _download(self, file: str) -> object:
        """Its path, or the client's mark for a file that is known not to exist."""
        known = self._is_pinned and self._hub.try_to_load_from_cache(self.name, file, revision=self.revision)
        if not known and file.endswith(".safetensors") and self.is_reachable:
            self._announce(file)
        options = {"revision": self.revision}
        return known or self._hub.hf_hub_download(self.name, file, local_files_only=not self.is_reachable, **options)

    def _announce(self, file: str) -> None:
        size = self._hub.get_hf_file_metadata(self._hub.hf_hub_url(self.name, file, revision=self.revision)).size
        if size and size > LEAST_ANNOUNCED:
            notice(f"Downloading {self.name} ({size / 1e6:,.0f} MB) from the Hugging Face Hub. No data is sent.")

    def _refusal(self, error: BaseException | None) -> str | None:
        """None if only that file is missing."""
        errors, name = self._hub.errors, self.name
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
        if isinstance(error, errors.GatedRepoError):
            page = f"{self._hub.constants.ENDPOINT}/{name}"
            return f"{name} is a gated model. Accept its terms at {page}, and then log in with `hf auth login`."
        if isinstance(error, errors.RevisionNotFoundError):
            return f"{name} has no revision {self.revision} on the Hugging Face Hub. Check what follows the @."
        if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
            return self._no_such_model()
        if status in (UNAUTHORISED, FORBIDDEN):
            return f"The Hugging Face Hub refuses access to {name} ({status}). Check the name, and your token or proxy."
        if error is None or status == NOT_FOUND:
            return None
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return f"Fetching {name} from the Hugging Face Hub failed: {cause.rstrip('.')}. Try again."

    def _no_such_model(self) -> str:
        return (
            f"{self.name} is not a model: there is no such folder, and the Hugging Face Hub has no such model. "
            "Check the name. If the model is private, log in with `hf auth login`."
        )

    def lacking(self, what: str) -> LatentuneError:
        if not self.is_reachable:
            return HubError(
                f"{self.name} is not a folder, the Hugging Face Hub cannot be reached, and it is not in the cache. "
                "Fetch it once while online."
            )
        # A mirror answers for a missing model as it does for a missing file.
        return super().lacking(what) if self._is_pinned else HubError(self._no_such_model())


def is_hub_name(path: PathLike) -> bool:
    """OWNER/NAME, perhaps with @REVISION. Inside a folder that exists, it is a mistyped path."""
    return bool(NAME.fullmatch(Path(path).as_posix())) and not as_path(path).parent.exists()


def fetched(path: PathLike) -> tuple[Path, str]:
    """The folder in the Hub's cache of one of our models or an autoencoder, and its name as OWNER/NAME@COMMIT."""
    name, _, revision = Path(path).as_posix().partition("@")
    repository = Repository(name, revision or None)
    config = repository.find(CONFIG)
    if config and has_our_config(config.parent):
        _fetch_ours(repository, "")
    elif config and AUTOENCODER.search(config.read_bytes()):
        repository.variant_of(DIFFUSERS)
    elif repository.find(f"vae/{CONFIG}"):
        repository.variant_of(f"vae/{DIFFUSERS}")
    else:
        raise repository.lacking("VAE of latentune's or of diffusers'. An encoder of images is given as --backbone")
    source = f"{name}@{repository.revision}"
    if not revision:
        notice(f"Using {source} from the Hugging Face Hub.")
    return repository.folder, source


def _fetch_ours(repository: Repository, place: str) -> None:
    config = repository.need(place + CONFIG)
    repository.need(place + WEIGHTS)
    if has_checksums(json.loads(config.read_bytes())["format_version"]):
        repository.need(place + CHECKSUMS)
        for name in set(PREDICTOR_FILES) & set(read_checksums(config.parent)):
            repository.need(place + name)
    if holds_its_base(config.parent):
        _fetch_ours(repository, f"{place}{BASE}/")
