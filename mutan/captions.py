"""Plain-language names for the ranks of the answer fusion, the ranks of the attention fusion and the glimpses."""

from collections.abc import Sequence
from typing import NamedTuple

from .checkpoint import RankProfile
from .model import ModelConfig, MutanVQA


class Caption(NamedTuple):
    label: str  # "Rank 4"
    text: str  # "colour"; empty for a rank that was not measured
    description: str  # one or two sentences
    is_addition: bool = False  # whether the part is this project's, and not in the paper


def describe_ranks(model: MutanVQA, profiles: Sequence[RankProfile]) -> list[Caption]:
    """The paper's ranks are captioned by measurement, and the added ranks by their fixed form."""
    texts = [profile.caption for profile in profiles] + [""] * model.fusion.rank
    learned = [(text, "A learned rank, as in the paper.") for text in texts[: model.fusion.rank]]
    match_ranks = [
        *(
            (f"seen in {glimpse.label.lower()}", f"Compares each answer with what {glimpse.label.lower()} looked at.")
            for glimpse in describe_glimpses(model.config)
        ),
        ("whole photo", "Compares each answer with the photo as a whole."),
        ("words asked", "Compares each answer with the words of the question. It never sees the photo."),
    ]
    location = (
        "location",
        "Finds the objects that the question names, and compares their positions. It is zero unless the question asks "
        "whether something is left, right, above or below.",
    )
    added = match_ranks[: model.match_rank_count] + [location] * model.config.location_rank
    adapted = ("your examples", "Recalls the answers that were taught when the model was adapted.")
    added += [adapted] * (model.rank - len(learned) - len(added))
    measurements = [*map(_describe_shares, profiles), *[""] * model.rank]
    return [
        Caption(
            f"Rank {rank}" if model.rank > 1 else "Fusion", text, description + measurements[rank], rank >= len(learned)
        )
        for rank, (text, description) in enumerate(learned + added)
    ]


def _describe_shares(profile: RankProfile) -> str:
    largest = sorted(profile.share.items(), key=lambda pair: -pair[1])[:3]
    parts = ", ".join(f"{kind} {share:.0%}" for kind, share in largest if share > 0.005)
    return f" Its largest shares of the bars, by kind of question: {parts}." if parts else ""


def describe_glimpses(config: ModelConfig) -> list[Caption]:
    description = "One look at the photo: an average of its regions, with weights that the question chooses."
    return [Caption(f"Glimpse {index + 1}", "where it looked", description) for index in range(config.glimpses)]


def describe_attention_ranks(config: ModelConfig) -> list[Caption]:
    """One caption for each map of `Answer.attention_by_rank`."""
    description = "Scores each region against the question, as in the paper. A glimpse adds up all attention ranks."
    learned = [("learned pattern", description, False)] * config.attention_rank
    match_rank = ("matches the words", "Scores each region by how much it resembles the question's words.", True)
    position = ("side of the photo", "Favours the side that the question names, such as left or top.", True)
    parts = [*learned, match_rank] + [position] * config.position
    return [Caption(f"Attention rank {rank}", *part) for rank, part in enumerate(parts)]
