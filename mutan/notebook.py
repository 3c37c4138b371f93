"""The notebook view of an Answer. Its styles are inline and its text colour is inherited, to suit any theme."""

import base64
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from PIL import Image

from .answer import Answer
from .chart import build_chart, format_confidence, format_percent, format_signed
from .heatmap import ANSWER_COLOR, QUESTION_COLOR, VERSUS_COLOR, Heatmap
from .preview import encode_preview

IMAGE_SIDE = 400


def render_answer(answer: Answer) -> str:
    image, heatmap = answer.preview, Heatmap.from_attention(answer.attention)
    image.thumbnail((IMAGE_SIDE, IMAGE_SIDE))
    return _load_template().render(
        answer=answer,
        confidence=format_confidence(answer),
        chart=build_chart(answer),
        heatmap=heatmap,
        photo_url=_encode_data_url(image),
        attention_url=_encode_data_url(heatmap.render_on(image)),
        colors={"answer": ANSWER_COLOR, "versus": VERSUS_COLOR, "question": QUESTION_COLOR},
    )


@cache
def _load_template() -> Template:
    loader = PackageLoader("mutan")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"percent": format_percent, "signed": format_signed}
    return environment.get_template("answer.html")


def _encode_data_url(image: Image.Image) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(encode_preview(image)).decode()}"
