import pytest
import torch
from torch.testing import assert_close

from mutan.model import LocationQueries
from mutan.model.location import compute_location_z
from mutan.text.lexicon import load_lexicon
from mutan.text.locations import Form, find_location_query
from mutan.text.rewriting import rewrite_question
from mutan.text.tokenizer import tokenize
from tests.support.models import WORD_IDS, create_random_features, create_small_model

LEFT, RIGHT, UP, DOWN = (0, -1), (0, 1), (-1, 0), (1, 0)


def parse_location(question):
    return find_location_query(tokenize(rewrite_question(question)), load_lexicon())


@pytest.mark.parametrize(
    ("question", "phrases", "direction", "answers"),
    [
        ("Which side is the cup on?", "cup", LEFT, "left right"),
        ("On what side of the picture is the red car parked?", "red car", LEFT, "left right"),
        ("Is he on the right or on the left?", "person", LEFT, "left right"),
        ("Which side of the photo has the tall building?", "tall building", LEFT, "left right"),
        ("Which side of the plate is the fork on?", "fork/plate", LEFT, "left right"),
        ("Is the fork to the right or to the left of the plate?", "fork/plate", RIGHT, "right left"),
        ("Is the hoop to the left or right of the photo?", "hoop", LEFT, "left right"),
        ("Is the kite in the upper or lower half?", "kite", UP, "top bottom"),
        ("Is the cat below or above the monitor?", "cat/monitor", DOWN, "below above"),
        ("Is the man in blue standing on the right?", "man in blue", RIGHT, "yes no"),
        ("Is the animal on the left-hand side of this image?", "animal", LEFT, "yes no"),
        ("Is the sink left of the toilet in the photo?", "sink/toilet", LEFT, "yes no"),
        ("Is the rocket to the right of her?", "rocket/person", RIGHT, "yes no"),
        ("flag: left or right?", "flag", LEFT, "left right"),
        ("Are the trees higher than the house?", "trees/house", UP, "yes no"),
        ("Which is on the right, the cat or the teddy bear?", "cat/teddy bear", RIGHT, "cat bear"),
        ("Is the train or the bus lower?", "train/bus", DOWN, "train bus"),
    ],
)
def test_a_location_question_gives_its_objects_direction_and_answers(question, phrases, direction, answers):
    query = parse_location(question)
    assert query.phrases == [phrase.split() for phrase in phrases.split("/")]
    assert (query.direction, query.answers) == (direction, tuple(answers.split()))
    assert query.form is not Form.EXISTENCE


@pytest.mark.parametrize(
    "question",
    [
        "Is there a mirror above the sink?",
        "Do you see a dog on the left?",
        "Is that a guy on the right?",
        "Any dogs on the left?",
        "Is the animal on the left a dog?",
        "Is the bottom one an apple?",
        "Does the left half of the photo show a dog?",
    ],
)
def test_a_question_that_does_not_assume_its_object_is_existential(question):
    assert parse_location(question).form is Form.EXISTENCE


@pytest.mark.parametrize(
    "question",
    [
        "Is the man on the left smiling?",
        "Is the man on the left a doctor?",
        "What color is the dog on the left?",
        "Is the giraffe facing to the left?",
        "Is the man in blue looking to the right?",
        "Facing left or right?",
        "Is the batter left or right handed?",
        "Is the sky darker on the left?",
        "Is the racket in his right hand?",
        "Is the dog on the man's left?",
        "Which side of her head is the ribbon on?",
        "What side of the road do they drive on?",
        "What side dish is this?",
        "Is there any pizza left?",
        "Is the cat on top of the car?",
        "Is there a cherry on top?",
        "Is the temperature above freezing?",
        "Is the light above the windows of the train illuminated?",
        "Is the door on the building square or round on top?",
    ],
)
def test_a_similar_question_is_no_location_question(question):
    assert parse_location(question) is None


def create_queries(directions, max_contrasts=(4.0, 4.0), margin=0.0):
    """For the two questions of WORD_IDS. The second asks for no location."""
    noun_ids, answer_ids = torch.tensor([[[[2], [3]], [[1], [1]]]]), torch.tensor([[[1, 3], [0, 0]]])
    directions, margins = torch.tensor([[directions, [[0.0, 0.0]] * 2]]), torch.tensor([[margin, 0.0]])
    return LocationQueries(noun_ids, directions, margins, answer_ids, torch.tensor([[max_contrasts] * 2]))


@pytest.mark.parametrize(
    ("directions", "max_contrasts", "expected"),
    [
        ([LEFT, (0, 0)], (4.0, 2.0), 4),
        ([RIGHT, (0, 0)], (4.0, 2.0), -2),
        ([LEFT, (0, 0)], (0.0, 2.0), 0),
        ([UP, (0, 0)], (4.0, 2.0), 0),
        ([DOWN, UP], (4.0, 2.0), 4),
    ],
)
def test_the_contrast_follows_the_offset_of_the_attention(directions, max_contrasts, expected):
    middle_left, top_center = torch.eye(9)[[3, 1]]
    weights, answer_vectors = torch.stack([middle_left, top_center]).expand(1, 2, 2, 9), torch.eye(5)
    [[z, other_z]] = compute_location_z(create_queries(directions, max_contrasts), weights, answer_vectors)
    assert (z[1] - z[3]).item() == pytest.approx(expected, abs=0.03)
    assert not other_z.any()


@pytest.mark.parametrize("direction", [LEFT, RIGHT])
def test_a_margin_denies_both_sides_for_an_object_at_the_center(direction):
    weights = torch.eye(9)[4].expand(1, 2, 2, 9)
    [[z, _]] = compute_location_z(create_queries([direction, (0, 0)], margin=0.15), weights, torch.eye(5))
    assert z[1] - z[3] < -1


@pytest.mark.parametrize("match_ranks", [True, False])
def test_the_location_rank_is_one_more_exact_term_and_changes_no_other(match_ranks):
    model = create_small_model(location_rank=True, match_ranks=match_ranks)
    image, (readout, bias) = model.encode_image(create_random_features()), model.compute_readout()
    output = model(image, WORD_IDS, create_queries([LEFT, RIGHT]))
    terms, scores = output.stack_ranks() @ readout, model.compute_scores(output)
    assert terms.shape[2] == model.rank and terms[0, 0, -1].any() and not terms[0, 1, -1].any()
    assert_close(terms.sum(2) + bias, scores - scores.mean(-1, keepdim=True))
    assert_close(terms[:, :, :-1], create_small_model(match_ranks=match_ranks)(image, WORD_IDS).stack_ranks() @ readout)
