"""The data and the wording of the bar chart, for the page, its saved picture, `Answer.plot` and notebooks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .answer import Answer
from .captions import Caption
from .errors import InputError
from .text.lexicon import find_singular

TIE_LOG_ODDS = 0.1  # 52:48
BIAS_CAPTION = Caption("Bias", "always the same", "What the model prefers before any question or photo.")
TOTAL_CAPTION = Caption("Total", "their sum", "The sum of the ranks and the bias.")
IRREGULAR_PLURALS = {
    "children": "child",
    "people": "person",
    "feet": "foot",
    "teeth": "tooth",
    "geese": "goose",
    "mice": "mouse",
}


@dataclass(frozen=True)
class ChartRow:
    rank: int | None  # None for the bias and the total
    caption: Caption
    answer_value: float
    versus_value: float
    prior: float  # the part of `difference` that the question gives without a photo
    is_enabled: bool = True

    @property
    def difference(self) -> float:
        return self.answer_value - self.versus_value

    @property
    def evidence(self) -> float:
        """The part of `difference` that the photo adds."""
        return self.difference - self.prior

    @property
    def evidence_start(self) -> float:
        """Where the photo's segment starts: after the question's if their signs agree, else at 0."""
        return self.prior if self.prior * self.evidence > 0 else 0.0


class Axis(NamedTuple):
    minimum: float
    maximum: float

    @classmethod
    def fit_values(cls, values: Iterable[float]) -> "Axis":
        """The shortest axis that includes `values` and 0."""
        bounds = [0.0, *values]
        return cls(min(bounds), max(*bounds, min(bounds) + 1e-6))

    def get_extent(self, value: float, start: float = 0.0) -> tuple[float, float]:
        """The offset and the width, in percent of the axis, of a bar from `start` to `start + value`."""
        scale = 100 / (self.maximum - self.minimum)
        return scale * (start + min(value, 0) - self.minimum), scale * abs(value)


@dataclass(frozen=True)
class Chart:
    """Why `answer` and not `versus`. `total.difference` is log(p_answer / p_versus)."""

    answer: str
    versus: str
    rows: list[ChartRow]  # the ranks, then the bias
    total: ChartRow

    @cached_property
    def difference_axis(self) -> Axis:
        return Axis.fit_values(value for row in self.rows for value in (row.prior, row.evidence, row.difference))

    @property
    def title(self) -> str:
        return f"Why “{self.answer}” and not “{self.versus}”?"

    @property
    def has_disabled_ranks(self) -> bool:
        return not all(row.is_enabled for row in self.rows)

    @property
    def is_tie(self) -> bool:
        return abs(self.total.difference) < TIE_LOG_ODDS

    @property
    def dominant_row(self) -> ChartRow:
        """The row with the largest contribution to the higher-scoring answer."""
        return max(self.rows, key=lambda row: self._sign * row.difference)

    @property
    def odds_sentence(self) -> str:
        winner, loser = self._quote_by_score()
        if self.is_tie:
            return f"{winner} and {loser} are about equally likely."
        ratio = math.exp(min(abs(self.total.difference), 14))
        odds = "over a million" if ratio > 1e6 else f"{ratio:,.{int(ratio < 10)}f}"
        return f"{winner} is {odds} times as likely as {loser}."

    @property
    def summary(self) -> str:
        """One sentence that says whether the question or the photo decided. The bias counts with the question."""
        ranks, (winner, loser) = self.rows[:-1], self._quote_by_score()
        disabled_count = sum(not row.is_enabled for row in ranks)
        if disabled_count == len(ranks):
            outcome = f"cannot separate {winner} from {loser}" if self.is_tie else f"prefers {winner} to {loser}"
            return f"With every rank off, only the bias is left, and it {outcome}."
        clause = self._describe_cause(winner, loser)
        if disabled_count:
            return f"With {disabled_count} rank{'s' * (disabled_count > 1)} off, {clause}."
        return f"{clause[0].upper()}{clause[1:]}."

    @property
    def _sign(self) -> float:
        return -1.0 if self.total.difference < 0 else 1.0

    def _quote_by_score(self) -> list[str]:
        return [f"“{text}”" for text in (self.answer, self.versus)[:: int(self._sign)]]

    def _describe_cause(self, winner: str, loser: str) -> str:
        prior, evidence = self._sign * self.total.prior, self._sign * self.total.evidence
        if self.is_tie:
            return f"it is a tie: the question and the photo together do not separate {winner} from {loser}"
        if prior <= -TIE_LOG_ODDS:
            return f"the photo decided: the question alone favoured {loser}, and the photo turned it to {winner}"
        if evidence > prior and prior < TIE_LOG_ODDS:
            return f"the photo decided: the question alone was a tie, and the photo favoured {winner}"
        if evidence > prior:
            return f"the photo counted most: the question alone leaned to {winner}, and the photo added more"
        if evidence >= TIE_LOG_ODDS:
            return f"the question counted most: alone it already favoured {winner}, and the photo agreed"
        if evidence <= -TIE_LOG_ODDS:
            return f"the question decided: it favoured {winner}, although the photo pointed to {loser}"
        return f"the question decided: it favoured {winner}, and the photo made almost no difference"


def build_chart(result: Answer, answer: str | None = None, versus: str | None = None) -> Chart:
    """Compares `answer`, by default the best one, with `versus`, by default the runner-up."""
    answer = result.find_answer(answer) if answer else result.text
    if not versus:
        versus = find_runner_up(result, answer)
    elif (versus := result.find_answer(versus)) == answer:
        raise InputError(f"Both answers are “{answer}”. Choose two different answers to compare.")
    first, second, prior = result.explain(answer), result.explain(versus), result.explain_prior(answer, versus)
    columns = zip(result.captions, first.ranks, second.ranks, prior.ranks, strict=True)
    rows = [ChartRow(rank, *column, rank in result.enabled_ranks) for rank, column in enumerate(columns)]
    rows.append(ChartRow(None, BIAS_CAPTION, first.bias, second.bias, first.bias - second.bias))
    return Chart(answer, versus, rows, ChartRow(None, TOTAL_CAPTION, first.score, second.score, prior.score))


def find_runner_up(result: Answer, answer: str) -> str:
    """The most probable answer that is neither `answer` nor merely its plural or singular."""
    others = [text for text, _ in result.top if text != answer] or [answer]
    return next((text for text in others if not _is_plural(text, answer) and not _is_plural(answer, text)), others[0])


def _is_plural(text: str, singular: str) -> bool:
    return bool(find_singular(text, [singular])) or IRREGULAR_PLURALS.get(text) == singular


def format_percent(value: float) -> str:
    return "<1%" if value < 0.005 else ">99%" if value >= 0.995 else f"{value:.0%}"


def format_signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "−")


def format_confidence(answer: Answer) -> str:
    """No percentage is shown for advice, nor where `unsure` has a cause that `confidence` does not reflect.

    The calibration holds only with all ranks on, so otherwise the percentage is the probability in `top`.
    """
    if answer.is_advice:
        return "Do not rely on this"
    if answer.missing_objects or answer.is_image_blank:
        return "Unsure"
    if len(answer.enabled_ranks) < len(answer.ranks):
        return f"{format_percent(answer.top[0][1])}, with ranks off"
    return f"{'Unsure: ' if answer.unsure else ''}{format_percent(answer.confidence)} chance it is correct"
