import multiprocessing
import operator
import pickle

import pytest

from tests.support.paths import CAT

QUESTION = "What animal is this?"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_worker_gives_the_same_answer_and_builds_the_model_once(vqa, cat):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answer = pool.apply_async(vqa.ask, (CAT, QUESTION)).get(timeout=300)
        assert pool.apply(id, (vqa,)) == pool.apply(id, (vqa,)) != id(vqa)
        assert pool.apply(operator.attrgetter("precision"), (vqa,)) == vqa.precision
    expected = vqa.ask(cat, QUESTION)
    assert answer.text == expected.text and answer.ranks == pytest.approx(expected.ranks, abs=0.1)


def test_photo_cannot_be_pickled(cat):
    with pytest.raises(TypeError, match="Pass the file or image"):
        pickle.dumps(cat)
