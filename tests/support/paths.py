"""Paths of the repository and of its example photos."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
PHOTOS = ROOT / "demo" / "photos"
CAT, COFFEE = PHOTOS / "cat.jpg", PHOTOS / "coffee.jpg"
