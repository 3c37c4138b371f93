"""The inference API: encode a photo once, then answer any number of questions about it."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
import torch
from PIL import Image

from .answer import Answer
from .answering import TOP_ANSWER_COUNT, Answerer
from .attribution import Attribution
from .backbone import Backbone
from .batching import broadcast_pairs, is_single_question, iterate_answers
from .captions import describe_attention_ranks, describe_glimpses
from .checkpoint import HUB_ID_PATTERN, Checkpoint, RankProfile, resolve_source
from .device import resolve_device
from .engine import Engine, Photo, QuestionInput
from .errors import InputError
from .features import Features
from .hub import HubOptions
from .image import PhotoSource, open_photo
from .model import ModelSizes
from .pickling import VQAState, restore_vqa
from .pipeline import Candidates, run_pipeline
from .trace import FusionTrace, trace_fusion

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo


def load(
    weights: str | os.PathLike[str] | None = None,
    device: str | torch.device | None = None,
    precision: str | None = None,
) -> "VQA":
    """Loads a directory or a Hub id (`owner/repo[@revision]`); by default $MUTAN_WEIGHTS, else the shipped weights.

    `precision` is the ResNet's: int8, bf16, fp16 or fp32, and by default the fastest. Questions run in fp32.
    """
    return VQA(Checkpoint.load(weights), resolve_device(device), precision)


class VQA:
    @torch.inference_mode(False)  # `attribute` cannot differentiate through weights that were created in that mode
    def __init__(self, checkpoint: Checkpoint, device: torch.device, precision: str | None = None) -> None:
        self.checkpoint, self.device = checkpoint, device
        self.engine = Engine(checkpoint, device, precision)
        self.answerer = Answerer(checkpoint, self.engine)
        self.model, self.backbone = self.engine.model, self.engine.backbone
        self.precision = self.backbone.precision
        self.rank_captions = self.answerer.readout.captions
        self.glimpse_captions = describe_glimpses(self.model.config)
        self.attention_captions = describe_attention_ranks(self.model.config)

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str],
        *,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        device: str | torch.device | None = None,
        precision: str | None = None,
    ) -> Self:
        """`load` with the Hub's usual arguments. A directory has no revisions, so `revision` applies to a Hub id."""
        source = resolve_source(pretrained_model_name_or_path)
        source += f"@{revision}" if revision and HUB_ID_PATTERN.fullmatch(source) else ""
        return cls(Checkpoint.load(source, HubOptions(token, cache_dir)), resolve_device(device), precision)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        revision: str | None = None,
        token: str | bool | None = None,
        private: bool = False,
        commit_message: str | None = None,
    ) -> "CommitInfo":
        """Uploads the weights as `mutan publish weights` does. `revision` is a branch, created if it is missing."""
        from .publish import push_checkpoint  # a Space has no such package

        return push_checkpoint(self.checkpoint, repo_id, revision, token, private, commit_message)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_vqa, (type(self), self._pickled_state, self.engine.image_graph is not None)

    @cached_property
    def _pickled_state(self) -> VQAState:
        cache_directory = self.checkpoint.backbone.hub_options.cache_directory
        return VQAState(self.checkpoint.serialize(), str(self.device), self.precision, cache_directory)

    def enable_cuda_graphs(self) -> None:
        """Makes `see` and `ask` replay CUDA graphs. Each input shape is captured on first use."""
        self.engine.enable_cuda_graphs()

    @property
    def answers(self) -> Sequence[str]:
        return self.checkpoint.vocabulary.answers

    @property
    def rank(self) -> int:
        """R, the number of bars."""
        return self.model.rank

    @property
    def rank_profiles(self) -> list[RankProfile]:
        """The measured behavior of each rank. Empty if the checkpoint has no profiles."""
        return self.checkpoint.ranks

    @cached_property
    def blank(self) -> Photo:
        """The encoding of no image. Its answers are the language prior."""
        return Photo(self.answerer.attributor.blank_encoding, self.engine, has_image=False)

    def create_backbone(self, device: str | torch.device, precision: str | None = None) -> Backbone:
        """A new instance of this checkpoint's ResNet on `device`. It captures no CUDA graph, so it can be forked."""
        return Backbone(self.checkpoint.backbone, device, precision)

    def create_photo(self, features: Features, image: Image.Image) -> Photo:
        """The Photo for `image`, given its ResNet features."""
        return self.engine.encode_features(features, image)

    def see(self, photo: Photo | PhotoSource) -> Photo:
        """Decodes and encodes `photo`: all computation that does not depend on the question."""
        if isinstance(photo, Photo):
            return self.engine.check_owner(photo)
        return self.engine.encode_image(open_photo(photo))

    @overload
    def ask(  # type: ignore[overload-overlap]
        self, photo: Photo | PhotoSource, question: str, ranks: Iterable[int] | None = None
    ) -> Answer: ...
    @overload
    def ask(
        self, photo: Photo | PhotoSource, question: Iterable[str], ranks: Iterable[int] | None = None
    ) -> list[Answer]: ...
    def ask(
        self, photo: Photo | PhotoSource, question: str | Iterable[str], ranks: Iterable[int] | None = None
    ) -> Answer | list[Answer]:
        """Answers a question, or each of a sequence. With `ranks` (indices from 0), only those ranks are active."""
        is_single = is_single_question(question)
        texts: Any = [question] if is_single else question
        rank_mask = self.engine.create_rank_mask(ranks)
        photo = self.see(photo) if self.model.adapter else photo  # otherwise a rejected question needs no encoding
        questions = [self.answerer.prepare_question(text, photo, rank_mask) for text in texts]
        photo = self.see(photo)
        answers = self.answerer.answer_pairs([(photo, validated) for validated in questions], rank_mask)
        return answers[0] if is_single else answers

    def ask_batch(
        self,
        photos: Iterable[Photo | PhotoSource] | Photo | PhotoSource,
        questions: Iterable[str],
        ranks: Iterable[int] | None = None,
    ) -> list[Answer | InputError]:
        """Answers `questions[i]` about `photos[i]`. A pair that `ask` would reject gives its InputError in the list.

        A single photo or question is paired with every item of the other argument.
        """
        results = dict(self.iterate_answers(photos, questions, ranks))
        return [results[index] for index in range(len(results))]

    def iterate_answers(
        self,
        photos: Iterable[Photo | PhotoSource] | Photo | PhotoSource,
        questions: Iterable[str],
        ranks: Iterable[int] | None = None,
    ) -> Iterator[tuple[int, Answer | InputError]]:
        """`ask_batch` as a stream of (index, result), in no fixed order. It retains no result."""
        return iterate_answers(self.answerer, *broadcast_pairs(photos, questions), self.engine.create_rank_mask(ranks))

    def __call__(
        self,
        image: Any,
        question: str | Iterable[str] | None = None,
        *,
        top_k: int = TOP_ANSWER_COUNT,
        timeout: float | None = None,
        batch_size: int | None = None,
        padding: bool | str | None = None,
        truncation: bool | str | None = None,
    ) -> Candidates | list[Candidates]:
        """Takes and returns what transformers' VQA pipeline did. The last three arguments have no effect."""
        return run_pipeline(self.answerer, image, question, top_k, timeout)

    def attribute(
        self,
        photo: Photo | PhotoSource,
        question: str,
        answer: str | None = None,
        versus: str | None = None,
        ranks: Iterable[int] | None = None,
    ) -> Attribution:
        """Splits the bars of `answer` (by default the best), less those of `versus`, between question and regions."""
        answerer, photo, rank_mask = self.answerer, self.see(photo), self.engine.create_rank_mask(ranks)
        validated = answerer.prepare_question(question, photo, rank_mask)._replace(premises=())
        [result] = answerer.answer_pairs([(photo, validated)], rank_mask)
        words = validated.parsed.words
        return answerer.attributor.attribute(photo.encoding, words, answerer.readout, result, answer, versus)

    def trace(self, photo: Photo | PhotoSource, question: str) -> FusionTrace | None:
        """The intermediate values of the answer fusion, or None if it is not MUTAN."""
        [word_ids] = self.engine.word_table.encode([self.answerer.parser.parse_question(question).words])
        return trace_fusion(self.model, self.see(photo).encoding, word_ids)

    def split_questions(self, text: str) -> list[str]:
        """The separate questions in `text`. `ask` rejects a text that has several."""
        return self.answerer.parser.split_questions(text)

    def score_presence(self, photo: Photo, nouns: Collection[str]) -> dict[str, float]:
        """For each singular noun, the score that `ask` compares with MIN_PRESENCE_SCORE."""
        return self.answerer.score_with_probes([], {photo: nouns}, self.engine.create_rank_mask(None))[1][photo]

    def word_effects(
        self, photo: Photo | PhotoSource, question: str, ranks: Iterable[int] | None = None
    ) -> list[tuple[str, float]]:
        """For each word, the decrease in the answer's probability when that word is removed."""
        words, rank_mask = self.answerer.parser.parse_question(question).words, self.engine.create_rank_mask(ranks)
        photo, ablations = self.see(photo), [words[:i] + words[i + 1 :] or [""] for i in range(len(words))]
        outputs = self.engine.score_questions([QuestionInput(photo, row) for row in (words, *ablations)], rank_mask)
        probabilities = np.stack([output.probabilities for output in outputs])
        baseline, *ablated = probabilities[:, probabilities[0].argmax()].tolist()
        return [(word, baseline - probability) for word, probability in zip(words, ablated, strict=True)]

    def sizes(self) -> ModelSizes:
        """The parameter counts of the answer fusion, of a full tensor and of a dense core."""
        return self.model.get_sizes()

    def save(self, folder: str | os.PathLike[str]) -> None:
        self.checkpoint.save(folder)
