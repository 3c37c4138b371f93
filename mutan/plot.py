"""`Answer.plot`. Only this module imports matplotlib, and it leaves pyplot's global state alone."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray
from PIL import Image

from .answer import Answer
from .chart import Chart, build_chart, format_confidence, format_signed
from .errors import InputError
from .heatmap import ANSWER_COLOR, QUESTION_COLOR, VERSUS_COLOR, Heatmap

FIGURE_WIDTH, PANEL_HEIGHT, LINE_HEIGHT = 7.0, 3.9, 0.17  # inches; the width spans a two-column page
FONT_SIZE, TEXT_COLOR, MUTED_COLOR = 8, "#1c1f2a", "#566070"


class NotebookFigure(Figure):
    """A notebook shows a plain Figure only after pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def plot_answer(
    answer: Answer, versus: str | None, image: Image.Image, evidence_map: NDArray[np.float32] | None
) -> Figure:
    chart = build_chart(answer, versus=versus)
    if evidence_map is not None and np.shape(evidence_map) != answer.attention.shape:
        raise InputError(f"evidence_map must have shape {answer.attention.shape}, got {np.shape(evidence_map)}.")
    title = [*textwrap.wrap(answer.question, 76), *textwrap.wrap(f"{answer.text} ({format_confidence(answer)})", 76)]
    notes = [chart.summary, chart.odds_sentence, *answer.list_warnings()]
    notes = [line for note in notes for line in textwrap.wrap(note, 118)]
    height = PANEL_HEIGHT * max(1, len(chart.rows) / 14) + LINE_HEIGHT * (len(title) + len(notes))
    figure = NotebookFigure((FIGURE_WIDTH, height), dpi=150, layout="constrained")
    figure.suptitle("\n".join(title), x=0.01, ha="left", size=10, weight="bold", color=TEXT_COLOR, parse_math=False)
    figure.supxlabel("\n".join(notes), x=0.01, ha="left", size=FONT_SIZE, color=TEXT_COLOR, parse_math=False)
    grid = figure.add_gridspec(1, 2, width_ratios=(1, 2.1))
    images, bars = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    photo_axes, map_axes = images.subplots(2)
    _draw_image(photo_axes, image, "(a) Photo")
    _draw_map(map_axes, image, answer, evidence_map)
    _draw_bars(bars.subplots(), chart)
    return figure


def _draw_image(axes: Axes, image: Image.Image, title: str) -> None:
    axes.imshow(image)
    axes.set_title(title, loc="left", size=FONT_SIZE + 1)
    axes.set(xticks=[], yticks=[], frame_on=False, anchor="NW")


def _draw_map(axes: Axes, image: Image.Image, answer: Answer, evidence_map: NDArray[np.float32] | None) -> None:
    is_attention = evidence_map is None
    heatmap = Heatmap.from_attention(answer.attention) if evidence_map is None else Heatmap.from_evidence(evidence_map)
    _draw_image(axes, heatmap.render_on(image), "(b) Attention" if is_attention else "(b) Evidence")
    scale = ScalarMappable(Normalize(*heatmap.limits), LinearSegmentedColormap.from_list("", heatmap.colors))
    legend = axes.figure.colorbar(
        scale, ax=axes, location="bottom", pad=0.03, aspect=28, panchor=(0, 1), ticks=MaxNLocator(4)
    )
    if is_attention:
        legend.formatter = PercentFormatter(1)
    legend.set_label("share of attention" if is_attention else "log-odds from each region", size=FONT_SIZE - 1)
    legend.ax.tick_params(labelsize=FONT_SIZE - 1, length=2)
    legend.ax.set_frame_on(False)


def _draw_bars(axes: Axes, chart: Chart) -> None:
    rows, positions = chart.rows, range(len(chart.rows))
    colors = [ANSWER_COLOR if row.evidence > 0 else VERSUS_COLOR for row in rows]
    starts = [row.evidence_start for row in rows]
    axes.use_sticky_edges = False
    axes.barh(positions, [row.prior for row in rows], 0.62, color=QUESTION_COLOR)
    axes.barh(positions, [row.evidence for row in rows], 0.62, starts, color=colors)
    marker: dict[str, Any] = {
        "marker": "D",
        "markersize": 3.2,
        "color": TEXT_COLOR,
        "markeredgecolor": "white",
        "markeredgewidth": 0.5,
    }
    axes.plot([row.difference for row in rows], positions, linestyle="", **marker)
    axes.axvline(0, color=MUTED_COLOR, linewidth=0.6, zorder=1)
    labels = [f"{row.caption.label}{'*' * row.caption.is_addition}: {row.caption.text}".rstrip(": ") for row in rows]
    axes.set_yticks(positions, labels, ha="left", parse_math=False)
    font = FontProperties(size=FONT_SIZE)
    axes.tick_params(
        "y", pad=6 + max(text_to_path.get_text_width_height_descent(text, font, False)[0] for text in labels)
    )
    axes.set_ylim(len(rows) - 0.5, -0.5)
    values = axes.secondary_yaxis("right")
    values.set_yticks(positions, [format_signed(row.difference) if row.is_enabled else "off" for row in rows])
    for target in (axes, values):
        target.tick_params(labelsize=FONT_SIZE, labelcolor=TEXT_COLOR)
        target.tick_params("y", length=0)
        target.spines[["left", "right", "top"]].set_visible(False)
    footnote = "\n* not in the MUTAN paper's model" * any(row.caption.is_addition for row in rows)
    axes.set_xlabel(f"log-odds, {format_signed(chart.total.difference)} in total{footnote}", size=FONT_SIZE)
    axes.figure.suptitle(textwrap.fill(f"(c) {chart.title}", 64), size=FONT_SIZE + 1, parse_math=False)
    handles = [
        *(Patch(color=color) for color in (QUESTION_COLOR, ANSWER_COLOR, VERSUS_COLOR)),
        Line2D([], [], linestyle="", **marker),
    ]
    names = ["question alone", "photo, for", "photo, against", "sum"]
    axes.figure.legend(
        handles, names, loc="outside lower center", ncols=4, fontsize=FONT_SIZE, frameon=False, handlelength=1
    )
