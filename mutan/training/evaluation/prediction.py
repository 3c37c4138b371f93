"""A model's answers to many rows, from cached features."""

import contextlib
import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm import tqdm

from ...checkpoint import Calibration, Checkpoint
from ...errors import InputError
from ...text.lexicon import load_lexicon
from ...text.location_encoding import encode_locations
from ...text.parsing import QuestionParser
from ...text.tokenizer import Vocabulary
from ...text.word_table import install_word_table
from ..data.feature_cache import FeatureCache
from ..data.records import Row
from ..data.sampling import encode_targets

MAX_BATCH_IMAGES, MAX_BATCH_QUESTIONS = 32, 128


class Predictions(NamedTuple):
    """Each tensor has one entry for each of `rows`."""

    rows: Sequence[Row]
    answers: Sequence[str]  # the vocabulary
    answer_ids: Tensor
    probabilities: Tensor
    losses: Tensor  # cross-entropy against the row's target
    bars: Tensor  # (rows, R): the answer's centered terms
    contrasts: Tensor  # (rows, R): the answer's terms minus the runner-up's
    single_rank_answer_ids: Tensor  # (rows, R): the answer with only that rank active

    def get_answer_texts(self) -> list[str]:
        return [self.answers[answer_id] for answer_id in self.answer_ids.tolist()]

    def compute_confidences(self, calibration: Calibration) -> Tensor:
        return calibration(self.probabilities, self.get_answer_texts())

    def compute_vqa_scores(self) -> Tensor:
        return torch.tensor(list(map(Row.score_prediction, self.rows, self.get_answer_texts())))

    def select_annotated(self) -> "Predictions":
        """The predictions for the rows that have a target."""
        indices = [index for index, row in enumerate(self.rows) if row.target]
        rows, answers, *tensors = self
        return Predictions._make([[rows[index] for index in indices], answers, *(t[indices] for t in tensors)])


@torch.no_grad()
def predict_rows(checkpoint: Checkpoint, rows: Sequence[Row], cache: FeatureCache) -> Predictions:
    cache.add_images(row.image for row in rows)
    model, vocabulary = copy.deepcopy(checkpoint.model).to(cache.device).eval(), checkpoint.vocabulary
    word_table = install_word_table(model.question_encoder, vocabulary, load_lexicon())  # modifies the copy
    words = _parse_questions(rows, vocabulary)
    readout, bias = model.compute_readout()
    # Preallocated, because small tensors kept from each batch fragment the heap, by gigabytes on a large file.
    scalars, vectors = torch.zeros(len(rows)), torch.zeros(len(rows), model.rank)
    columns = scalars.long(), scalars.clone(), scalars, vectors.clone(), vectors, vectors.long()
    with tqdm(desc="Answering", total=len(rows), unit="question", delay=2) as progress:
        for groups in _batch_row_indices(rows):
            indices = [index for group in groups for index in group]
            batch = [rows[index] for index in indices]
            image = model.encode_image(cache.read_features([rows[group[0]].image for group in groups]))
            questions = [words[row.question] for row in batch]
            word_ids = torch.tensor(word_table.encode(questions), device=cache.device).unflatten(0, (len(groups), -1))
            output = model(image, word_ids, encode_locations(word_table, questions, len(groups)))
            log_probabilities = model.compute_scores(output).flatten(0, 1).log_softmax(-1)
            terms = output.stack_ranks().flatten(0, 1) @ readout  # (rows, R, A)
            top = log_probabilities.topk(2)
            first, second = (terms[range(len(batch)), :, answer_ids] for answer_ids in top.indices.T)
            losses = -(log_probabilities * encode_targets(batch, vocabulary).to(cache.device)).sum(-1)
            values = top.indices[:, 0], top.values[:, 0].exp(), losses, first, first - second, (terms + bias).argmax(-1)
            for column, value in zip(columns, values, strict=True):
                column[indices] = value.cpu()
            progress.update(len(batch))
    return Predictions(rows, vocabulary.answers, *columns)


def _parse_questions(rows: Sequence[Row], vocabulary: Vocabulary) -> dict[str, list[str]]:
    """The words that `VQA.ask` gives the model for each question. One that the parser rejects is still scored."""
    parser, words = QuestionParser(load_lexicon(), vocabulary.word_index), {row.question: row.words for row in rows}
    for question in words:
        with contextlib.suppress(InputError):
            words[question] = parser.parse_question(question).words
    return words


def _batch_row_indices(rows: Sequence[Row]) -> Iterator[list[list[int]]]:
    """Row indices grouped by image, in batches of groups of equal size."""
    indices_by_image = defaultdict(list)
    for index, row in enumerate(rows):
        indices_by_image[row.image].append(index)
    groups_by_size = defaultdict(list)
    for indices in indices_by_image.values():
        for start in range(0, len(indices), MAX_BATCH_QUESTIONS):
            group = indices[start : start + MAX_BATCH_QUESTIONS]
            groups_by_size[len(group)].append(group)
    for size, groups in groups_by_size.items():
        batch_size = min(MAX_BATCH_IMAGES, MAX_BATCH_QUESTIONS // size)
        yield from (groups[start : start + batch_size] for start in range(0, len(groups), batch_size))
