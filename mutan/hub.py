"""Downloads from the Hugging Face Hub. Importing this module configures the Hub client for the process."""

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
from huggingface_hub import constants, get_session, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalEntryNotFoundError
from huggingface_hub.utils import build_hf_headers

from .errors import WeightsError

# The client reads its environment variables once, on import, which may precede ours.
# With telemetry enabled, it sends a request even when every file is cached.
constants.HF_HUB_DISABLE_TELEMETRY = True
# httpcore2 raises OverflowError for the huge values that stand for "no timeout".
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)

CONNECT_TIMEOUT_SECONDS = 10
NOT_FOUND_ADVICE = "Check the name and the revision; for a private repository, run `hf auth login`."
ADVICE_BY_STATUS = {
    401: NOT_FOUND_ADVICE,
    403: "Access was denied: check the token's permissions, the repository's access conditions and any proxy.",
    404: NOT_FOUND_ADVICE,
}


@dataclass(frozen=True)
class HubOptions:
    token: str | bool | None = field(default=None, repr=False)  # None is the saved login, and False is no token
    cache_directory: str | os.PathLike[str] | None = None


DEFAULT_HUB_OPTIONS = HubOptions()


def download_file(repo_id: str, filename: str, revision: str | None, options: HubOptions = DEFAULT_HUB_OPTIONS) -> Path:
    """Return the path of `filename` in the Hub cache. A cached file sends no request if `revision` is a commit hash."""
    cache_directory = Path(options.cache_directory).expanduser() if options.cache_directory else None
    try:
        if not isinstance(try_to_load_from_cache(repo_id, filename, cache_directory, revision), str):
            _check_connection(hf_hub_url(repo_id, filename, revision=revision), options)
        return Path(
            hf_hub_download(repo_id, filename, revision=revision, token=options.token, cache_dir=cache_directory)
        )
    except HFValidationError as error:
        raise WeightsError(f"{repo_id!r} is neither a directory nor a valid Hub repository id. {error}") from error
    except (OSError, httpx2.HTTPError) as error:
        # The client wraps most HTTP statuses, 403 and 5xx included, in the error that it raises when offline.
        cause = (error.__cause__ or error) if isinstance(error, LocalEntryNotFoundError) else error
        raise WeightsError(f"Cannot download {filename} of {repo_id}. {_describe_cause(cause)}") from error


def download_pinned_file(repo_id: str, filename: str, commit: str, options: HubOptions) -> Path:
    """`download_file`, except that a copy in the default cache is not downloaded again into another cache."""
    if options.cache_directory and isinstance(path := try_to_load_from_cache(repo_id, filename, revision=commit), str):
        return Path(path)
    return download_file(repo_id, filename, commit, options)


def _check_connection(url: str, options: HubOptions) -> None:
    """Raise at once if no connection can be made, which the client would retry for 23 seconds or more."""
    with contextlib.suppress(httpx2.ReadTimeout, httpx2.ReadError, httpx2.RemoteProtocolError):  # worth the retries
        timeout = httpx2.Timeout(CONNECT_TIMEOUT_SECONDS, read=1)
        get_session().head(url, headers=build_hf_headers(token=options.token), timeout=timeout, follow_redirects=False)


def _describe_cause(cause: BaseException) -> str:
    if isinstance(cause, HfHubHTTPError):
        status = cause.response.status_code
        return f"The Hugging Face Hub returned HTTP {status}. {ADVICE_BY_STATUS.get(status, 'Try again later.')}"
    if isinstance(cause, httpx2.TransportError | ConnectionError):  # ConnectionError includes offline mode
        return (
            f"It is not cached, and the Hugging Face Hub cannot be reached ({cause}). "
            "Connect to the internet (and unset HF_HUB_OFFLINE) for the first start, or copy "
            "~/.cache/huggingface from a machine that has run it. Later starts need no network."
        )
    return str(cause)
