"""Commits files to a Hub repository without deleting or overwriting content that `mutan publish` did not write.

A remote file counts as published if its last commit has COMMIT_MESSAGE, or if its SHA-256 is the one in the manifest.
The first covers a repository without a manifest; the second, one that was duplicated or had its history squashed.
"""

import contextlib
import hashlib
import json
import re
from dataclasses import dataclass, field

from huggingface_hub import (
    CommitInfo,
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    RepoFile,
    get_session,
    hf_hub_url,
)
from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

from .files import CARD_FILE, Files

COMMIT_MESSAGE = "Publish with mutan"
MANIFEST_FILE = ".mutan-manifest.json"
# The card that the Hub generates for a new repository: front matter and, in a Space, a link to the Hub's docs.
GENERATED_CARD_PATTERN = re.compile(rb"---\n(?:(?!---).*\n)*---\s*(?:Check out the configuration reference at \S+\s*)?")


@dataclass(frozen=True)
class CommitPlan:
    files: Files
    repository_exists: bool
    parent_commit: str | None = None
    deletions: list[str] = field(default_factory=list)  # published earlier, and not in `files`
    conflicts: list[str] = field(default_factory=list)  # in `files`, but with content that someone else wrote


@dataclass(frozen=True)
class Repository:
    api: HfApi
    repo_id: str
    repo_type: str
    branch: str | None = None  # created from the default branch if it does not exist

    @property
    def url(self) -> str:
        return f"{self.api.endpoint}/{'spaces/' if self.repo_type == 'space' else ''}{self.repo_id}"

    def plan_commit(self, files: Files) -> CommitPlan:
        """Compare `files` with the repository. Sends only read requests."""
        try:
            revision = self._find_parent_commit()
        except RepositoryNotFoundError:
            return CommitPlan(files, repository_exists=False)
        tree = self.api.list_repo_tree(
            self.repo_id, recursive=True, expand=True, revision=revision, repo_type=self.repo_type
        )
        remote_files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}
        remote_files.pop(".gitattributes", None)  # the Hub edits it within our commits, to track large files
        manifest: dict[str, str] = {}
        if remote_files.pop(MANIFEST_FILE, None):
            with contextlib.suppress(TypeError, ValueError):  # a damaged manifest identifies no file
                manifest = dict(json.loads(self._download(MANIFEST_FILE, revision)))
        if list(remote_files) == [CARD_FILE] and GENERATED_CARD_PATTERN.fullmatch(self._download(CARD_FILE, revision)):
            del remote_files[CARD_FILE]

        plan = CommitPlan(files, repository_exists=True, parent_commit=revision)
        for name, remote_file in sorted(remote_files.items()):
            is_published = remote_file.last_commit is not None and remote_file.last_commit.title == COMMIT_MESSAGE
            if not is_published and (name in files or name in manifest):
                digest = remote_file.lfs.sha256 if remote_file.lfs else _compute_digest(self._download(name, revision))
                is_published = digest == manifest.get(name)
                if name in files and not is_published and digest != _compute_digest(files[name]):
                    plan.conflicts.append(name)
            if is_published and name not in files:
                plan.deletions.append(name)
        return plan

    def commit(self, plan: CommitPlan, private: bool, message: str | None = None) -> CommitInfo:
        """Apply `plan` in one commit. The Hub rejects it if the repository has changed since `plan_commit`."""
        if private and plan.repository_exists:
            self.api.update_repo_settings(self.repo_id, repo_type=self.repo_type, private=True)
        manifest = {name: _compute_digest(content) for name, content in sorted(plan.files.items())}
        files = plan.files | {MANIFEST_FILE: json.dumps(manifest, indent=2).encode()}
        if self.branch:
            self.api.create_branch(self.repo_id, branch=self.branch, repo_type=self.repo_type, exist_ok=True)
        return self.api.create_commit(
            self.repo_id,
            [*map(CommitOperationDelete, plan.deletions), *(CommitOperationAdd(*item) for item in files.items())],
            repo_type=self.repo_type,
            revision=self.branch,
            commit_message=message or COMMIT_MESSAGE,
            parent_commit=plan.parent_commit,
        )

    def _find_parent_commit(self) -> str | None:
        try:
            return self.api.repo_info(self.repo_id, repo_type=self.repo_type, revision=self.branch).sha
        except RevisionNotFoundError:
            return self.api.repo_info(self.repo_id, repo_type=self.repo_type).sha

    def _download(self, name: str, revision: str | None) -> bytes:
        url = hf_hub_url(self.repo_id, name, repo_type=self.repo_type, revision=revision)
        headers = build_hf_headers(token=self.api.token)
        hf_raise_for_status(response := get_session().get(url, headers=headers, timeout=60))
        return response.content


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
