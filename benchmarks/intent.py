"""Measures question validation on the model-labelled evaluation set, and its rejections in banks of VQA questions."""

import argparse
import random
import tomllib
from collections import Counter
from pathlib import Path

import mutan
from mutan.text.intent import Intent
from mutan.text.lexicon import load_lexicon
from mutan.text.parsing import QuestionParser
from mutan.text.validation import ERROR_MESSAGES, NOTICES, validate_question
from mutan.training.data.records import read_rows

from .typos import insert_typos

EVALUATION_FILE = Path(__file__).with_name("intent_evaluation.toml")
INTENTS_BY_MESSAGE = {message: intent for intent, message in (ERROR_MESSAGES | NOTICES).items()}
OTHER_REJECTION = "other rejection"
REJECTIONS = (*ERROR_MESSAGES, OTHER_REJECTION)
ANSWERS = (Intent.ORDINARY, *NOTICES)
# The outcomes that count as correct for each section. The other sections are named after their intent.
EXPECTED_OUTCOMES = {"look_alike": ANSWERS, "terse": ANSWERS, "not_a_question": REJECTIONS}


class QuestionChecker:
    """The checks of `VQA.ask`, without the model."""

    def __init__(self) -> None:
        lexicon = load_lexicon()
        self.parser, self.vocabulary = QuestionParser(lexicon, ()), {*lexicon.english_words, *lexicon.base_words}

    def get_outcome(self, text: str) -> str:
        try:
            notices = validate_question(self.parser.parse_question(text), self.vocabulary)
        except mutan.InputError as error:
            return INTENTS_BY_MESSAGE.get(str(error), OTHER_REJECTION)
        return INTENTS_BY_MESSAGE.get(notices[0], Intent.ORDINARY) if notices else Intent.ORDINARY

    def count_correct(self, section: str, questions: list[str]) -> int:
        return sum(self.get_outcome(text) in EXPECTED_OUTCOMES.get(section, [section]) for text in questions)


def read_evaluation_set() -> dict[str, list[str]]:
    return {section: lines.splitlines() for section, lines in tomllib.loads(EVALUATION_FILE.read_text()).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("banks", nargs="*", type=Path, help="JSON Lines files of questions")
    banks, checker, rng = parser.parse_args().banks, QuestionChecker(), random.Random(0)
    for section, questions in read_evaluation_set().items():
        misspelt = [text for question in questions for text in insert_typos(question, rng).values()]
        print(
            f"{section}: {checker.count_correct(section, questions)} of {len(questions)} correct, "
            f"{checker.count_correct(section, misspelt) / len(misspelt):.1%} with a typing error"
        )
    for path in banks:
        outcomes: Counter[str] = Counter()
        for question, count in Counter(row.question for row in read_rows([path])).items():
            outcomes[checker.get_outcome(question)] += count
        print(f"{path.name}: {outcomes.total():,} questions")
        for outcome, count in outcomes.most_common():
            print(f"  {outcome}: {count:,} ({count / outcomes.total():.3%})")


if __name__ == "__main__":
    main()
