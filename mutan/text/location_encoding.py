"""From the words of questions to the tensors that the location rank reads."""

from collections.abc import Sequence

import torch

from ..model.location import LocationQueries
from .lexicon import load_lexicon
from .locations import Form, LocationQuery, find_location_query
from .tokenizer import Vocabulary
from .word_table import WordTable

MAX_CONTRASTS = {
    Form.EXISTENCE: (0.0, 4.0),  # an absent object also gets a location, so that is no evidence for "yes"
    Form.YES_NO: (4.0, 6.0),
    Form.SIDE_CHOICE: (4.0, 4.0),
    Form.OBJECT_CHOICE: (14.0, 14.0),  # the other ranks strongly favor one of the named objects
}
YES_NO_MARGIN = 0.15  # an object at the center is neither on the left nor on the right
EMPTY_QUERY = LocationQuery(phrases=[[""]], direction=(0, 0), answers=("", ""), form=Form.SIDE_CHOICE)


def encode_locations(
    word_table: WordTable | Vocabulary, questions: Sequence[Sequence[str]], image_count: int = 1
) -> LocationQueries | None:
    """Return None if no question asks for a location. `questions` are grouped by image, in groups of equal size."""
    queries = [_find_answerable_query(word_table, words) for words in questions]
    if all(query is EMPTY_QUERY for query in queries):
        return None
    noun_ids = word_table.encode([query.phrases[index] for query in queries for index in (0, -1)])
    signs = torch.tensor([(1.0, 1.0 - len(query.phrases)) for query in queries])
    fields = (
        torch.tensor(noun_ids).unflatten(0, (-1, 2)),
        signs[:, :, None] * torch.tensor([query.direction for query in queries])[:, None],
        torch.tensor([YES_NO_MARGIN * (query.form is Form.YES_NO) for query in queries]),
        torch.tensor([[word_table.answer_index.get(answer, 0) for answer in query.answers] for query in queries]),
        torch.tensor([MAX_CONTRASTS[query.form] for query in queries]),
    )
    return LocationQueries._make(field.unflatten(0, (image_count, -1)) for field in fields)


def _find_answerable_query(word_table: WordTable | Vocabulary, words: Sequence[str]) -> LocationQuery:
    query = find_location_query(words, load_lexicon())
    if not query or not all(answer in word_table.answer_index for answer in query.answers):
        return EMPTY_QUERY
    return query if all(word in word_table for phrase in query.phrases for word in phrase) else EMPTY_QUERY
