"""A mock Hugging Face Hub on loopback, with enough of the protocol for the real client to publish and download."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from huggingface_hub import constants

COMMIT_HASH = "c" * 40
ERROR_CODES = {"Revision not found": "RevisionNotFound", "Entry not found": "EntryNotFound"}
LFS_THRESHOLD_BYTES = 1_000_000
GENERATED_SPACE_CARD = (
    b"---\nsdk: gradio\n---\n\nCheck out the configuration reference at https://huggingface.co/docs\n"
)


@pytest.fixture
def hub(monkeypatch):
    """Point the Hub client at a MockHub. A subprocess inherits the setting."""
    with MockHub() as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_TOKEN", "mock_token")
        yield hub
        hub.shutdown()


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.settings = {}, {}  # by repository id; `files` also by "id@branch"
        self.commit_titles, self.lfs_objects = {}, {}  # by SHA-256 of the content
        self.branches_by_commit = {COMMIT_HASH: "main"}
        self.build_stages = ["BUILDING", "RUNNING"]
        self.error_statuses = {}  # by path prefix
        self.requests, self.tokens = [], set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add_repository(self, repo_id, files, commit_title="Upload by hand"):
        self.files[repo_id], self.settings[repo_id] = dict(files), {}
        self.commit_titles |= dict.fromkeys(map(compute_digest, files.values()), commit_title)

    def route_request(self, path, body):
        for prefix, status in self.error_statuses.items():
            if path.startswith(prefix):
                return status, {"error": "Mock error"}
        if path == "/api/validate-yaml":
            return 200, {}
        if path == "/api/repos/create":
            return self.create_repository(json.loads(body))
        if path.startswith("/blobs/"):
            self.lfs_objects[path.removeprefix("/blobs/")] = body
            return 200, {}
        if path.endswith("/info/lfs/objects/batch"):
            objects = json.loads(body)["objects"]
            return 200, {
                "objects": [o | {"actions": {"upload": {"href": f"{self.url}/blobs/{o['oid']}"}}} for o in objects]
            }
        repo_id, action, rest = re.fullmatch(r"(?:/api/\w+|/spaces)?/([^/]+/[^/]+)/?([^/]*)/?(.*)", path).groups()
        if repo_id not in self.files:
            return 404, {"error": "Repository not found"}
        if action not in ("resolve", "tree", "preupload", "commit", "revision", "branch"):
            return 200, self.run_action(repo_id, action, rest, body)
        revision, _, name = rest.partition("/")
        branch = f"{repo_id}@{self.branches_by_commit.get(revision, revision)}".removesuffix("@main")
        if action == "branch":
            self.files.setdefault(branch, dict(self.files[repo_id]))
        if branch not in self.files:
            return 404, {"error": "Revision not found"}
        if action == "resolve" and name not in self.files[branch]:
            return 404, {"error": "Entry not found"}
        return 200, self.run_action(branch, action, rest, body)

    def get_commit_hash(self, path):
        """Each branch has one commit."""
        match = re.search(r"/(?:resolve|revision)/([^/]+)", path)
        revision = match[1] if match else "main"
        if revision == "main" or revision in self.branches_by_commit:
            return revision.replace("main", COMMIT_HASH)
        self.branches_by_commit[commit_hash := compute_digest(revision.encode())[:40]] = revision
        return commit_hash

    def create_repository(self, settings):
        repo_id = f"{settings['organization']}/{settings['name']}"
        if repo_id in self.files:
            return 409, {"error": "Repository exists"}
        self.add_repository(repo_id, {"README.md": GENERATED_SPACE_CARD} if "sdk" in settings else {})
        self.settings[repo_id] = settings
        return 200, {"url": f"{self.url}/{repo_id}"}

    def run_action(self, repo_id, action, rest, body):
        files = self.files[repo_id]
        match action:
            case "resolve":
                return files[rest.split("/", 1)[1]]
            case "tree":
                return [self.describe_file(name, content) for name, content in files.items()]
            case "preupload":
                modes = {
                    file["path"]: "lfs" if file["size"] > LFS_THRESHOLD_BYTES else "regular"
                    for file in json.loads(body)["files"]
                }
                return {"files": [{"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in modes.items()]}
            case "commit":
                self.apply_commit(files, *map(json.loads, body.splitlines()))
                return {"commitUrl": f"{self.url}/{repo_id}/commit/{COMMIT_HASH}", "commitOid": COMMIT_HASH}
            case "settings" | "hardware":
                self.settings[repo_id] |= json.loads(body)
                return {"stage": "BUILDING"}
            case "runtime":
                return {"stage": (self.build_stages or ["RUNNING"]).pop(0), "errorMessage": "pip failed"}
        return {"id": repo_id, "sha": self.get_commit_hash(f"/{action}/{rest}")}

    def describe_file(self, name, content):
        digest, size = compute_digest(content), len(content)
        commit = {
            "id": COMMIT_HASH,
            "title": self.commit_titles.get(digest, "Edit"),
            "date": "2026-01-01T00:00:00.000Z",
        }
        lfs = {"oid": digest, "size": size, "pointerSize": 130} if size > LFS_THRESHOLD_BYTES else None
        return {"type": "file", "path": name, "size": size, "oid": "0", "lfs": lfs, "lastCommit": commit}

    def apply_commit(self, files, header, *operations):
        for key, value in map(dict.values, operations):
            if key == "deletedFile":
                del files[value["path"]]
            else:
                content = base64.b64decode(value["content"]) if key == "file" else self.lfs_objects[value["oid"]]
                files[value["path"]] = content
                self.commit_titles[compute_digest(content)] = header["value"]["summary"]


class RequestHandler(BaseHTTPRequestHandler):
    def handle_request(self):
        self.server.requests.append((self.command, self.path))
        self.server.tokens.add(self.headers.get("Authorization"))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.server.route_request(unquote(self.path.split("?")[0]), body)
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(content))
        self.send_header("ETag", compute_digest(content))
        self.send_header("X-Repo-Commit", self.server.get_commit_hash(self.path))
        if status == 404:
            self.send_header("X-Error-Code", ERROR_CODES.get(reply["error"], "RepoNotFound"))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def log_message(self, *args):
        pass


def compute_digest(content):
    return hashlib.sha256(content).hexdigest()
