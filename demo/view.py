"""The part of the page's state that rendering depends on, and the answers and the chart that follow from it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import BaseModel, StrictInt, field_validator

import mutan

from .images import CropBox
from .question_parts import QuestionPart, answer_parts, select_part


class ViewState(BaseModel):
    """It is sent with each request; the server stores none."""

    image_key: str
    crop_box: CropBox | None = None
    question: str | None = None
    part_index: StrictInt = 0  # of several questions, the one that the chart and the panels explain
    enabled_ranks: list[StrictInt] | None = None
    comparison_answer: str | None = None
    evidence_row: StrictInt | Literal["total"] | None = None  # the rank whose map replaces the attention map
    shows_scores: bool = False  # one bar for each answer, instead of their difference
    answer_pair: tuple[str, str] = ("", "")  # an empty element defaults to the best or second-best answer
    open_panels: set[str] = set()
    needs_preview: bool = False

    @field_validator("crop_box")
    @classmethod
    def validate_crop_box(cls, box: CropBox | None) -> CropBox | None:
        if box and not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
            raise ValueError(f"crop_box must be a non-empty box within the unit square, got {box}.")
        return box


class Bar(NamedTuple):
    series: str  # "difference", "answer" or "versus"
    prior: float  # the part that the question gives without a photo
    evidence: float  # the part that the photo adds


@dataclass(frozen=True)
class Result:
    parts: list[QuestionPart]
    part_index: int
    answer: mutan.Answer
    unmasked_answer: mutan.Answer  # with all ranks on
    chart: mutan.Chart
    notice: str | None  # why the requested comparison answer is not used

    @property
    def question(self) -> str:
        return self.parts[self.part_index].question

    def list_bars(self, chart: mutan.Chart, shows_scores: bool = False) -> list[list[Bar]]:
        """The bars of each row of `chart`, then of its total. A rank that is off has the bars that it would add."""

        def split_terms(series: str, answer: str, versus: str | None = None) -> list[Bar]:
            terms, priors = (
                self.unmasked_answer.explain(answer, versus),
                self.unmasked_answer.explain_prior(answer, versus),
            )
            pairs = [*zip(terms.ranks, priors.ranks, strict=True), (terms.bias, priors.bias)]
            pairs.append((self.answer.explain(answer, versus).score, self.answer.explain_prior(answer, versus).score))
            return [Bar(series, prior, term - prior) for term, prior in pairs]

        if shows_scores:
            columns = [split_terms("answer", chart.answer), split_terms("versus", chart.versus)]
        else:
            columns = [split_terms("difference", chart.answer, chart.versus)]
        return list(map(list, zip(*columns, strict=True)))


def compute_result(vqa: mutan.VQA, photo: mutan.Photo, view: ViewState) -> Result:
    """With ranks off, the answer is compared with the pair that all ranks give, so the other bars do not move."""
    parts = answer_parts(vqa, photo, view.question or "", view.enabled_ranks)
    part_index, answer = select_part(parts, view.part_index)
    unmasked_answer = answer if view.enabled_ranks is None else vqa.ask(photo, parts[part_index].question)
    unmasked_chart = mutan.build_chart(unmasked_answer)
    candidates, notice = [unmasked_chart.answer, unmasked_chart.versus], None
    if view.comparison_answer:
        try:
            candidates.insert(0, answer.find_answer(view.comparison_answer))
        except mutan.InputError as error:
            notice = str(error)
    chart = mutan.build_chart(answer, versus=next((text for text in candidates if text != answer.text), None))
    return Result(parts, part_index, answer, unmasked_answer, chart, notice)
