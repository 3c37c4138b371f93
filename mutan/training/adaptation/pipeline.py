"""From rows and starting weights to a checkpoint with an adapter rank."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ...checkpoint import Checkpoint, check_no_checkpoint_files
from ...errors import InputError
from ..data.feature_cache import FeatureCache
from ..data.records import Row
from ..data.sampling import NO_ANSWERS_MESSAGE
from .construction import create_empty_adapter, extend_adapter
from .encoding import encode_examples
from .examples import create_examples, has_answer, list_names
from .report import AdaptationReport, compare_predictions, predict_examples
from .vocabulary import add_words_and_answers


@torch.no_grad()
def adapt_checkpoint(
    start: Checkpoint, rows: Sequence[Row], cache: FeatureCache, output_directory: Path
) -> AdaptationReport:
    """Writes `start`, with `rows` in its adapter rank, to `output_directory`."""
    check_no_checkpoint_files(output_directory, "--out")
    unanswered = [(row, "It has no answer.") for row in rows if not has_answer(row)]
    if not (rows := list(filter(has_answer, rows))):
        raise InputError(NO_ANSWERS_MESSAGE)
    torch.set_flush_denormal(True)  # denormal probabilities are slow on a CPU
    cache.add_images(row.image for row in rows)
    names = list_names(rows, start.vocabulary)
    examples, skipped = create_examples(rows, start.vocabulary, names, cache.files)
    if not examples:
        raise InputError(f"No row has a question that can be asked. “{skipped[0][0].question}”: {skipped[0][1]}")

    words = names.union(*(example.words for example in examples))
    checkpoint = add_words_and_answers(start, words, (example.answer for example in examples))
    previous = (start.model.adapter or create_empty_adapter(checkpoint)).to(cache.device)
    model = checkpoint.model.to(cache.device)
    encoded = encode_examples(checkpoint, examples, cache, previous.image_matcher)
    model.adapter = extend_adapter(previous, checkpoint, examples, encoded)

    frozen_answers, word_vectors = encoded.log_probabilities.argmax(1), model.question_encoder.word_vectors
    before = predict_examples(previous, encoded, word_vectors) if previous.config.rows else [frozen_answers] * 2
    after = predict_examples(model.adapter, encoded, word_vectors)
    for example, answer_id in zip(examples, after[0].tolist(), strict=True):
        answer = checkpoint.vocabulary.answers[answer_id]
        if example.is_typed and not example.is_paraphrase and answer != example.answer:
            skipped.append((example.row, f"It answers “{answer}”, from a row that it cannot tell from this one."))
    check_no_checkpoint_files(output_directory, "--out")  # files may have appeared during the run
    checkpoint.save(output_directory)
    return AdaptationReport(compare_predictions(examples, encoded, before, after), skipped + unanswered, model.rank - 1)
