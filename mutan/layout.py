"""Paths of the project's other directories, which differ between a checkout and an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).parent
_IS_INSTALLED = (PACKAGE / "weights").is_dir()

WEIGHTS = (PACKAGE if _IS_INSTALLED else PACKAGE.parent) / "weights"
DEMO = PACKAGE.with_name("mutan_demo" if _IS_INSTALLED else "demo")
PROJECT_ROOT = PACKAGE / "space" if _IS_INSTALLED else PACKAGE.parent  # app.py, requirements.txt, README.md, LICENSE
