"""Colour maps for attention and for signed evidence. Both stay readable with any common colour blindness."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageOps

ANSWER_COLOR, VERSUS_COLOR, QUESTION_COLOR = "#2f5fe0", "#e8790c", "#a6adbb"  # of the bars too
ATTENTION_COLORS = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")  # five samples of viridis
EVIDENCE_COLORS = (VERSUS_COLOR, "#f7b45c", "#f4f4f4", "#7f98f2", ANSWER_COLOR)
OVERLAY_SIZE = 54
MIN_PEAK_RATIO = 1.5  # of the largest value to the mean, for a map to have a location
MAX_NARROW_AREA = 0.1  # the fraction of the regions above half the largest value
MIN_COLOR_RANGE = 1e-4  # keeps rounding noise from being scaled up to full colour


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A map over the whole photo, with a colour scale fitted to its own values."""

    values: NDArray[np.float32]  # (rows, columns)
    limits: tuple[float, float]  # the values at the two ends of the scale
    colors: tuple[str, ...]  # evenly spaced over `limits`
    opacities: tuple[float, ...]  # one for each colour

    @classmethod
    def from_attention(cls, attention: NDArray[np.float32]) -> "Heatmap":
        minimum = float(attention.min())
        limits = minimum, max(float(attention.max()), minimum + MIN_COLOR_RANGE)
        return cls(attention, limits, ATTENTION_COLORS, (0.5, 0.55, 0.6, 0.66, 0.72))

    @classmethod
    def from_evidence(cls, evidence: NDArray[np.float32]) -> "Heatmap":
        """Positive values have the answer's colour, and negative values the colour of `versus`."""
        limit = max(float(np.abs(evidence).max()), MIN_COLOR_RANGE)
        return cls(evidence, (-limit, limit), EVIDENCE_COLORS, (0.88, 0.7, 0.22, 0.7, 0.88))

    @property
    def css_gradient(self) -> str:
        """The legend, from `limits[0]` on the left to `limits[1]` on the right."""
        return f"linear-gradient(to right, {', '.join(self.colors)})"

    @property
    def description(self) -> str:
        """Where the map's largest magnitudes are, in words: "narrow, top left", "wide, centre" or "spread evenly"."""
        magnitudes = np.abs(self.values)
        if magnitudes.max() <= MIN_PEAK_RATIO * magnitudes.mean():
            return "spread evenly"
        peak = np.argwhere(magnitudes == magnitudes.max()).mean(0)
        row, column = (3 * (peak + 0.5) / magnitudes.shape).astype(int)
        location = f"{('top', '', 'bottom')[row]} {('left', '', 'right')[column]}".strip() or "centre"
        is_narrow = (magnitudes > magnitudes.max() / 2).mean() <= MAX_NARROW_AREA
        return f"{'narrow' if is_narrow else 'wide'}, {location}"

    def render_overlay(self) -> Image.Image:
        """A small RGBA image, to be stretched over a greyscale copy of the photo."""
        values = Image.fromarray(np.float32(self.values)).resize((OVERLAY_SIZE,) * 2, Image.Resampling.BICUBIC)
        stops = np.linspace(*self.limits, len(self.colors))
        channels = [*zip(*map(ImageColor.getrgb, self.colors), strict=True), 255 * np.array(self.opacities)]
        pixels = np.dstack([np.interp(np.asarray(values), stops, channel) for channel in channels])
        return Image.fromarray(pixels.round().astype(np.uint8))

    def render_on(self, photo: Image.Image) -> Image.Image:
        """`photo` in greyscale under the overlay."""
        overlay = self.render_overlay().resize(photo.size, Image.Resampling.BILINEAR)
        return Image.alpha_composite(ImageOps.grayscale(photo).convert("RGBA"), overlay).convert("RGB")
