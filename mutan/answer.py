"""The result types of `VQA.ask`."""

from collections.abc import Sequence
from dataclasses import InitVar, asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .captions import Caption
from .image import PhotoSource, open_photo
from .preview import decode_preview
from .readout import AnswerDetails, Explanation
from .text.validation import ADVICE_NOTICE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLANK_IMAGE_NOTICE = "This image is blank or a single color, so the answer is a guess."
OPTIONAL_REPLY_KEYS = ("question", "unsure", "notices", "missing_objects", "corrections")


@dataclass(frozen=True)
class Answer:
    """The highest-scoring answer. Its terms, bias and score are centred on their mean over all answers.

    The dataclass fields are plain values, because pandas makes one column of each.
    """

    question: str = field(compare=False)  # as it was answered, after corrections
    text: str
    confidence: float  # the calibrated probability of being correct, with all ranks active
    unsure: bool
    top: list[tuple[str, float]]
    ranks: list[float]
    bias: float
    score: float  # sum(ranks) + bias
    notices: list[str]  # limitations of the model that apply to this question
    missing_objects: list[str]  # objects that the question assumes and the model does not find
    corrections: dict[str, str] = field(compare=False)  # the replacement for each typed word or emoji
    details: InitVar[AnswerDetails]

    def __post_init__(self, details: AnswerDetails) -> None:
        self._details: AnswerDetails
        object.__setattr__(self, "_details", details)

    @property
    def is_rewritten(self) -> bool:
        """Whether the words of `question` differ from the typed ones."""
        return self._details.is_rewritten

    @property
    def is_advice(self) -> bool:
        """Whether the question is about safety, health or edibility, where `confidence` must not be shown."""
        return ADVICE_NOTICE in self.notices

    @property
    def is_image_blank(self) -> bool:
        return BLANK_IMAGE_NOTICE in self.notices

    @property
    def enabled_ranks(self) -> list[int]:
        return self._details.rank_mask.nonzero()[0].tolist()

    @property
    def captions(self) -> Sequence[Caption]:
        """One for each of `ranks`."""
        return self._details.readout.captions

    @property
    def preview(self) -> Image.Image:
        """A copy of the photo, at most 640 pixels on a side."""
        return decode_preview(self._details.preview)

    @property
    def attention(self) -> NDArray[np.float32]:
        """(rows, columns) over the whole photo. Each attention map sums to 1."""
        return self.attention_by_glimpse.mean(0)

    @property
    def attention_by_glimpse(self) -> NDArray[np.float32]:
        return _compute_attention_maps(self._details.attention_logits.sum(1))

    @property
    def attention_by_rank(self) -> NDArray[np.float32]:
        return _compute_attention_maps(self._details.attention_logits).mean(0)

    def list_warnings(self) -> list[str]:
        """Return the sentences to show with the answer: one for `missing_objects`, then `notices`."""
        missing = " and no ".join(self.missing_objects)
        return [f"It sees no {missing} in this photo, so the answer is a guess."] * bool(missing) + self.notices

    def find_answer(self, text: str) -> str:
        """Return the vocabulary's form of `text`, such as "2" for "two". Raise InputError if it has none."""
        readout = self._details.readout
        return readout.answers[readout.find_column(text)]

    def explain(self, answer: str, versus: str | None = None) -> Explanation:
        """Return the terms of `answer`. With `versus`, return differences, whose sum is log(p_answer / p_versus)."""
        return self._details.readout.compute_terms(self._details.z, answer, versus)

    def explain_prior(self, answer: str, versus: str | None = None) -> Explanation:
        """Return `explain` for the same question and ranks without a photo. The first call runs the model once."""
        return self._details.readout.compute_terms(self._details.prior_z, answer, versus)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON values, with `text` under "answer". Every Answer gives the same keys."""
        row = {"answer" if name == "text" else name: value for name, value in asdict(self).items()}
        return row | {"top": [list(pair) for pair in self.top]}

    def to_reply(self) -> dict[str, Any]:
        """Return the JSON object of `/ask` and `mutan ask --json`, which omits the keys that do not apply."""
        reply = self.to_dict() | {"question": self.is_rewritten and self.question}
        return {name: value for name, value in reply.items() if value or name not in OPTIONAL_REPLY_KEYS}

    def plot(
        self,
        versus: str | None = None,
        photo: PhotoSource | None = None,
        evidence_map: NDArray[np.float32] | None = None,
    ) -> "Figure":
        """Return a figure of the photo, the attention map, and the bars against `versus` or the runner-up.

        `photo` replaces `preview` for full resolution, and a map from `VQA.attribute` replaces the attention map.
        """
        from .plot import plot_answer

        return plot_answer(self, versus, self.preview if photo is None else open_photo(photo), evidence_map)

    def _repr_html_(self) -> str:
        from .notebook import render_answer

        return render_answer(self)


def _compute_attention_maps(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """The softmax over the last axis, reshaped to the square grid of regions."""
    exponentials, side = np.exp(logits - logits.max(-1, keepdims=True)), round(logits.shape[-1] ** 0.5)
    return (exponentials / exponentials.sum(-1, keepdims=True)).reshape(*logits.shape[:-1], side, side)
