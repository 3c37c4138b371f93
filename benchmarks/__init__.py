"""Measurements. Each module runs as `python -m benchmarks.NAME`; docs/ holds the results."""

import mutan  # noqa: F401 (before torch, as in the app)
