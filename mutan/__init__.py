"""Visual question answering with ResNet + GRU + MUTAN, and an exact decomposition of every score by rank.

Names are imported on first use, so `mutan.fusion` needs only torch and `mutan --help` needs nothing.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .answer import Answer
    from .attribution import Attribution
    from .backbone import Backbone
    from .captions import Caption
    from .chart import Chart, ChartRow, build_chart, format_confidence, format_percent, format_signed
    from .checkpoint import RankProfile
    from .engine import Photo
    from .errors import InputError, WeightsError
    from .examples import DEFAULT_QUESTIONS, Example, read_examples
    from .heatmap import ANSWER_COLOR, VERSUS_COLOR, Heatmap
    from .image import MAX_BYTES, MAX_PIXELS, find_photos, open_photo
    from .readout import Explanation
    from .runtime.garbage_collection import pause_garbage_collection
    from .vqa import VQA, load

# After each operation torch's idle threads would spin for milliseconds, on cores that the int8 ResNet needs next.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")  # read when torch is first imported

__version__ = "0.1.0"
__all__ = [
    "ANSWER_COLOR",
    "DEFAULT_QUESTIONS",
    "MAX_BYTES",
    "MAX_PIXELS",
    "VERSUS_COLOR",
    "VQA",
    "Answer",
    "Attribution",
    "Backbone",
    "Caption",
    "Chart",
    "ChartRow",
    "Example",
    "Explanation",
    "Heatmap",
    "InputError",
    "Photo",
    "RankProfile",
    "WeightsError",
    "build_chart",
    "find_photos",
    "format_confidence",
    "format_percent",
    "format_signed",
    "load",
    "open_photo",
    "pause_garbage_collection",
    "read_examples",
]
_MODULES_BY_IMPORT_TIME = "errors runtime.garbage_collection image examples heatmap answer chart vqa".split()


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in _MODULES_BY_IMPORT_TIME:
            if name in (names := vars(import_module(f".{module}", __name__))):
                return names[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
