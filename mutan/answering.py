"""From questions as typed, each about a Photo, to Answers. `VQA.ask` and `VQA.ask_batch` share this path."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .answer import BLANK_IMAGE_NOTICE, Answer
from .attribution import Attributor
from .captions import describe_ranks
from .checkpoint import Checkpoint
from .engine import Engine, Photo, QuestionInput, QuestionOutput
from .errors import InputError
from .presence import MIN_PRESENCE_SCORE, PresenceScorer, create_probe
from .readout import AnswerDetails, Readout
from .recall import Recall, find_typed_row
from .text.intent import load_intent_classifier
from .text.lexicon import load_lexicon
from .text.parsing import ParsedQuestion, QuestionParser
from .text.premises import Premise, find_premises
from .text.validation import ADVICE_NOTICE, validate_question

TOP_ANSWER_COUNT = 5


class ValidatedQuestion(NamedTuple):
    parsed: ParsedQuestion
    notices: list[str]
    premises: Sequence[Premise]


class Answerer:
    def __init__(self, checkpoint: Checkpoint, engine: Engine) -> None:
        self.checkpoint, self.engine = checkpoint, engine
        load_intent_classifier()  # cached, so the first question does not wait for it
        self._lexicon = load_lexicon()
        self.parser = QuestionParser(self._lexicon, checkpoint.vocabulary.word_index)
        self._presence = PresenceScorer(engine.word_table, checkpoint.vocabulary.answer_index)
        weights, bias = (x.cpu() for x in engine.model.compute_readout())
        answers, captions = checkpoint.vocabulary.answers, describe_ranks(engine.model, checkpoint.ranks)
        self.readout = Readout(np.asfortranarray(weights.numpy()), bias.numpy(), answers, captions)
        self.attributor = Attributor(engine.model, engine.word_table, engine.device)

    def prepare_question(self, text: str, photo: object, rank_mask: Tensor) -> ValidatedQuestion:
        """Raises InputError if the question is rejected.

        `photo` matters only if it is a Photo on which the adapter rank recalls a typed answer. That is not a guess.
        """
        parsed, recall = self.parser.parse_question(text), Recall.NONE
        if self.engine.model.adapter and isinstance(photo, Photo) and rank_mask[-1]:
            recall = find_typed_row(self.engine, photo, parsed.words)
        try:
            notices = validate_question(parsed, self.engine.word_table)
        except InputError:
            if recall is not Recall.SAME_QUESTION:
                raise
            notices = []
        if recall:
            return ValidatedQuestion(parsed, [ADVICE_NOTICE] * (ADVICE_NOTICE in notices) + parsed.notices, [])
        return ValidatedQuestion(parsed, notices + parsed.notices, find_premises(parsed.words, self._lexicon))

    def answer_pairs(
        self, pairs: Sequence[tuple[Photo, ValidatedQuestion]], rank_mask: Tensor, top_count: int = TOP_ANSWER_COUNT
    ) -> list[Answer]:
        nouns: defaultdict[Photo, dict[str, None]] = defaultdict(dict)
        for photo, question in pairs:
            nouns[photo] |= {premise.probe_noun: None for premise in question.premises}
        inputs = [QuestionInput(photo, question.parsed.words) for photo, question in pairs]
        outputs, scores = self.score_with_probes(inputs, nouns, rank_mask)
        return [
            self._create_answer(photo, question, output, scores[photo], rank_mask, top_count)
            for (photo, question), output in zip(pairs, outputs, strict=True)
        ]

    def score_with_probes(
        self, inputs: list[QuestionInput], nouns: Mapping[Photo, Collection[str]], rank_mask: Tensor
    ) -> tuple[list[QuestionOutput], dict[Photo, dict[str, float]]]:
        """The outputs for `inputs`, and the presence scores of each photo's `nouns`, which use all ranks."""
        scores, doubtful = {}, []
        for photo, photo_nouns in nouns.items():
            scores[photo] = dict.fromkeys(photo_nouns, -math.inf if photo.is_single_color else math.inf)
            if photo_nouns and photo.has_image and not photo.is_single_color:
                similarities = self._presence.select_doubtful_nouns(photo.aligned_vectors, photo_nouns)
                doubtful += [(photo, noun, similarity) for noun, similarity in similarities.items()]
        probes = [QuestionInput(photo, create_probe(noun)) for photo, noun, _ in doubtful]
        if not probes or rank_mask.all():  # a question is bound by memory bandwidth, so further rows cost little
            outputs = self.engine.score_questions(inputs + probes, rank_mask)
        else:
            outputs = self.engine.score_questions(inputs, rank_mask)
            outputs += self.engine.score_questions(probes, torch.ones_like(rank_mask))
        for (photo, noun, similarity), output in zip(doubtful, outputs[len(inputs) :], strict=True):
            scores[photo][noun] = self._presence.compute_score(noun, similarity, output.probabilities)
        return outputs[: len(inputs)], scores

    def _create_answer(
        self,
        photo: Photo,
        question: ValidatedQuestion,
        output: QuestionOutput,
        presence_scores: Mapping[str, float],
        rank_mask: Tensor,
        top_count: int,
    ) -> Answer:
        """Uses NumPy, whose overhead on small arrays is a fraction of torch's."""
        (probabilities, z, logits), (parsed, notices, premises) = output, question
        calibration = self.checkpoint.calibration
        answers, top_count = self.checkpoint.vocabulary.answers, min(top_count, len(probabilities))
        top_indices = probabilities.argpartition(-top_count)[-top_count:].tolist()
        top = sorted(((answers[i], float(probabilities[i])) for i in top_indices), key=lambda pair: -pair[1])
        text, probability = top[0]
        confidence = calibration(torch.tensor(probability), [text]).item()
        missing = [premise.noun for premise in premises if presence_scores[premise.probe_noun] < MIN_PRESENCE_SCORE]
        compute_prior_z = partial(self.attributor.compute_prior_z, tuple(parsed.words))
        return Answer(
            **vars(self.readout.compute_terms(z, text)),
            text=text,
            confidence=confidence,
            unsure=confidence < calibration.unsure_below or bool(missing) or photo.is_single_color,
            top=top,
            notices=[BLANK_IMAGE_NOTICE] * photo.is_single_color + notices,
            missing_objects=missing,
            question=parsed.text,
            corrections=dict(parsed.corrections),
            details=AnswerDetails(
                self.readout, z, compute_prior_z, rank_mask.numpy(), logits, parsed.is_rewritten, photo.preview
            ),
        )
