"""The Gradio demo. `main` is the entry point of `python app.py` and `mutan-demo`."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import mutan

DEFAULT_EXAMPLES_DIRECTORY = Path(__file__).with_name("photos")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Serve the MUTAN page.")
    parser.add_argument("--weights", help="a directory or Hub id (default: $MUTAN_WEIGHTS, else the shipped weights)")
    parser.add_argument("--device", help="cpu, cuda or mps (default: the fastest available)")
    parser.add_argument(
        "--examples", type=Path, default=DEFAULT_EXAMPLES_DIRECTORY, metavar="DIRECTORY", help="your own example photos"
    )
    parser.add_argument("--share", action="store_true", default=None, help="open a public link through Gradio's tunnel")
    parser.add_argument(
        "--login", default=os.environ.get("MUTAN_LOGIN"), metavar="USER:PASSWORD", help="or set $MUTAN_LOGIN"
    )
    args = parser.parse_args(argv)
    user, _, password = (args.login or "").partition(":")
    if args.login and not (user and password):
        parser.error("--login and $MUTAN_LOGIN must have the form USER:PASSWORD")

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with mutan.pause_garbage_collection():
        from . import app, zerogpu
        from .inference_service import InferenceService

        try:
            examples = mutan.read_examples(args.examples)
            if zerogpu.is_enabled():
                vqa, gpu_encoder = zerogpu.load_model(args.weights)
            else:
                vqa, gpu_encoder = mutan.load(args.weights, args.device), None
        except (mutan.InputError, mutan.WeightsError) as error:
            sys.exit(f"mutan: {error}")
        app.warm_up(vqa)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # shut down as on Ctrl-C, which deletes the uploads
    service = InferenceService(vqa, gpu_encoder)
    app.launch_app(service, examples, share=args.share, auth=(user, password) if args.login else None)
