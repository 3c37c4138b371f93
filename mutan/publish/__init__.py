"""`mutan publish`: uploads weights, or a whole Space, to the Hugging Face Hub."""

import contextlib
import re
import time
from collections.abc import Iterator
from pathlib import Path

import httpx2
from huggingface_hub import CommitInfo, HfApi, SpaceHardware, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import validate_repo_id

from ..checkpoint import Checkpoint
from ..errors import InputError
from .files import Files, collect_space_files, collect_weight_files, serialize_weight_files
from .repository import CommitPlan, Repository

POLL_INTERVAL_SECONDS, BUILD_TIMEOUT_SECONDS = 5.0, 1800
ZEROGPU = SpaceHardware("zero-a10g")
ZEROGPU_CONDITIONS = "A free account may have two ZeroGPU Spaces, once it is verified and over 30 days old."
ADVICE_BY_STATUS = {
    401: "The token was not accepted. Run `hf auth login` with a token that has write access.",
    402: "Check the account's plan and storage quota.",
    403: "Use a token with write access to this owner, and check the account's limits.",
}


def publish_weights(repo_id: str, source: str | None, private: bool, dry_run: bool) -> None:
    """Upload the checkpoint at `source` to the model repository `repo_id`."""
    repository = Repository(HfApi(), repo_id, "model")
    if plan := _prepare_commit(repository, collect_weight_files(source), dry_run):
        _commit_weights(repository, plan, private)
        print(f"Published at {repository.url}\nUse them with MUTAN_WEIGHTS={repo_id}")


def push_checkpoint(
    checkpoint: Checkpoint,
    repo_id: str,
    branch: str | None,
    token: str | bool | None,
    private: bool,
    message: str | None,
) -> CommitInfo:
    """`publish_weights` for a loaded checkpoint. It prints no plan."""
    _check_arguments(repository := Repository(HfApi(token=token), repo_id, "model", branch))
    with _translate_hub_errors():
        plan = repository.plan_commit(serialize_weight_files(checkpoint))
    _check_conflicts(repository, plan)
    return _commit_weights(repository, plan, private, message)


def publish_space(
    repo_id: str, source: str | None, examples: Path | None, hardware: str | None, private: bool, dry_run: bool
) -> None:
    """Upload the app and the checkpoint at `source` to the Space `repo_id`, and wait for its build."""
    if hardware and hardware not in (choices := [choice.value for choice in SpaceHardware]):
        raise InputError(f"--hardware must be one of {', '.join(choices)}, got {hardware!r}.")
    space_hardware = SpaceHardware(hardware or ZEROGPU)
    repository = Repository(api := HfApi(), repo_id, "space")
    if not (plan := _prepare_commit(repository, collect_space_files(source, examples), dry_run)):
        return

    payment_advice = (
        f"{ZEROGPU_CONDITIONS} Wait until then, delete one of them, or use a paid plan."
        if space_hardware == ZEROGPU
        else f"--hardware {hardware} needs a paid plan. Try --hardware {ZEROGPU.value}. {ZEROGPU_CONDITIONS}"
    )
    with _translate_hub_errors(ADVICE_BY_STATUS | {402: payment_advice}):
        if not plan.repository_exists:
            api.create_repo(
                repo_id, repo_type="space", space_sdk="gradio", space_hardware=space_hardware, private=private or None
            )
        elif hardware:
            api.request_space_hardware(repo_id, space_hardware)
    with _translate_hub_errors():
        repository.commit(plan, private)
        print(f"Uploaded. Waiting for the build at {repository.url}", flush=True)
        time.sleep(POLL_INTERVAL_SECONDS)  # just after a commit, a Space still reports its previous build
        try:
            runtime = api.wait_for_space(repo_id, timeout=BUILD_TIMEOUT_SECONDS, poll_interval=POLL_INTERVAL_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The build is unfinished after {BUILD_TIMEOUT_SECONDS} s: {repository.url}") from error
    if (stage := runtime.raw.get("stage")) != "RUNNING":
        message = runtime.raw.get("errorMessage", "")
        raise InputError(f"The Space stopped at {stage}: {message}\nIts logs are at {repository.url}")
    print(f"Running at {repository.url}")


def _prepare_commit(repository: Repository, files: Files, dry_run: bool) -> CommitPlan | None:
    """Print the uploads and deletions without changing anything. Return the plan to commit, or None for a dry run."""
    _check_arguments(repository, requires_token=not dry_run)
    for name, content in sorted(files.items()):
        print(f"{len(content):>12,}  {name}")
    try:
        with _translate_hub_errors():
            plan = repository.plan_commit(files)
    except InputError as error:
        if not dry_run:
            raise
        print(f"A dry run: nothing was uploaded to {repository.repo_id}. Deletions are unknown. {error}")
        return None
    for name in plan.deletions:
        print(f"{'delete':>12}  {name}")
    _check_conflicts(repository, plan)
    if dry_run:
        print(f"A dry run: nothing was uploaded to or deleted from {repository.repo_id}.")
    return None if dry_run else plan


def _check_arguments(repository: Repository, requires_token: bool = True) -> None:
    if not re.fullmatch(r"[^/]+/[^/]+", repository.repo_id):
        raise InputError(f"The repository must be written as OWNER/NAME, got {repository.repo_id!r}.")
    try:
        validate_repo_id(repository.repo_id)
    except HFValidationError as error:
        raise InputError(f"{repository.repo_id!r} is not a valid repository id. {error}") from error
    if requires_token and not (get_token() if repository.api.token in (None, True) else repository.api.token):
        raise InputError("No Hugging Face token was found. Run `hf auth login` or set HF_TOKEN, with write access.")


def _check_conflicts(repository: Repository, plan: CommitPlan) -> None:
    if plan.conflicts:
        raise InputError(
            f"Nothing was published: it would overwrite {', '.join(plan.conflicts)} in {repository.url}, whose content "
            "`mutan publish` did not write. Rename or delete each there, or publish to another repository."
        )


def _commit_weights(repository: Repository, plan: CommitPlan, private: bool, message: str | None = None) -> CommitInfo:
    with _translate_hub_errors():
        if not plan.repository_exists:
            repository.api.create_repo(repository.repo_id, private=private or None)
        return repository.commit(plan, private, message)


@contextlib.contextmanager
def _translate_hub_errors(advice_by_status: dict[int, str] = ADVICE_BY_STATUS) -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        status = error.response.status_code
        advice = advice_by_status.get(status, "Check the name, or try again later.")
        raise InputError(f"The Hub refused (HTTP {status}: {error.server_message}). {advice}") from error
    except (httpx2.TransportError, OfflineModeIsEnabled) as error:
        raise InputError(f"The Hub cannot be reached ({error}). Check the connection and run this again.") from error
