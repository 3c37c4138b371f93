"""A stand-in for the ZeroGPU scheduler, and a launcher that runs the app against it under the real `spaces` package.

There is no GPU, so the worker skips CUDA's initialization and runs the ResNet on the CPU. The scheduling protocol, the
fork and the pickling are real.
"""

import contextlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlparse

from tests.support.paths import ROOT

GRANT = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": "token"}
RESPONSES = {"grant": (200, GRANT), "quota": (429, {"left": 0, "wait": 3600}), "no GPU": (503, {}), "error": (500, {})}


class SchedulerHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        mode = "grant"
        if self.path.startswith("/schedule"):
            mode = self.server.mode
            self.server.requests.append(dict(parse_qsl(urlparse(self.path).query)))
        status, body = RESPONSES.get(mode, (200, None))
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if mode == "stall" else "application/json")
        self.end_headers()
        if mode == "stall":
            self.server.stall_ended.wait()
        self.wfile.write(b"event: failed\n\n" if mode == "stall" else json.dumps(body).encode())

    def log_message(self, *args):
        pass


class Scheduler(ThreadingHTTPServer):
    """`mode` is "stall" or a key of RESPONSES. `requests` holds the query of each call to /schedule."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), SchedulerHandler)
        self.mode, self.requests, self.stall_ended = "grant", [], threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class ZeroGpuApp:
    def __init__(self, process, directory):
        self._process, self._log = process, directory / "encodings.log"
        self.url = next(line.split()[-1] for line in process.stdout if "local URL" in line) + "/"

    def set_gpu_timeout(self, seconds):
        print(seconds, file=self._process.stdin, flush=True)
        next(line for line in self._process.stdout if line.startswith("timeout set"))

    def pop_encoding_processes(self):
        """Return "server" or "worker" for each ResNet run since the last call."""
        names = self._log.read_text().split()
        self._log.write_text("")
        return names


@contextlib.contextmanager
def serve_on_zerogpu(scheduler, directory):
    (directory / "cgroup").write_text("0::/test\n")
    (directory / "encodings.log").touch()
    environment = os.environ | {
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{scheduler.server_port}",
        "ZEROGPU_PROC_SELF_CGROUP_PATH": f"{directory}/cgroup",
        "ZEROGPU_OFFLOAD_DIR": f"{directory}/tensors",
        "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": f"{directory}/nothing",  # `spaces` deletes the cached files that match
        "GRADIO_TEMP_DIR": f"{directory}/gradio",
    }
    command = [sys.executable, "-u", "-m", __name__, directory / "encodings.log"]
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield ZeroGpuApp(process, directory)
        finally:
            process.terminate()
            process.communicate()


def launch_app(log_path):
    import spaces.zero.torch

    import demo
    import mutan
    from demo import zerogpu

    server_pid = os.getpid()
    create_backbone, encode_pixels = mutan.VQA.create_backbone, mutan.Backbone.encode_pixels

    def create_cpu_backbone(vqa, device, *args):
        if device == "cuda":  # `spaces` must allow this before a GPU is allocated
            assert create_backbone(vqa, device).device.type == "cuda"
            return create_backbone(vqa, "cpu", "fp32")  # ONNX Runtime's threads would not survive the fork
        return create_backbone(vqa, device, *args)

    def log_and_encode_pixels(*args):
        with log_path.open("a") as log:
            print("server" if os.getpid() == server_pid else "worker", file=log)
        return encode_pixels(*args)

    def apply_timeout_commands():
        for line in open(os.dup(0)):  # a blocked read of sys.stdin would hold its lock across the fork
            zerogpu.GPU_TIMEOUT_SECONDS = float(line)
            print("timeout set")

    spaces.zero.torch.init = spaces.zero.torch.move = lambda *args, **kwargs: None
    mutan.VQA.create_backbone, mutan.Backbone.encode_pixels = create_cpu_backbone, log_and_encode_pixels
    threading.Thread(target=apply_timeout_commands, daemon=True).start()
    demo.main([])


if __name__ == "__main__":
    launch_app(Path(sys.argv[1]))
