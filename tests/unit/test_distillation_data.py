from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from mutan.preprocessing import normalize_pixels
from mutan.text.tokenizer import Vocabulary, tokenize
from mutan.training.distillation.augmentation import create_part_boxes, crop_images, mirror_boxes, sample_crop_boxes
from mutan.training.distillation.dataset import DistillationDataset, LabeledViews
from mutan.training.distillation.feature_dataset import FeatureDataset, LabeledHalves
from mutan.training.distillation.interpolation import interpolate_weights
from mutan.training.distillation.spatial_questions import NOUNS, SIDES, SLOTS, SpatialQuestions
from mutan.training.labeling.question_sampler import ImageContent
from mutan.training.labeling.question_table import QuestionTable
from tests.support.models import create_small_model

ANSWERS = ["no", "yes", *SIDES, "0", "1", "2", "3", "4", "bright", "dark"]
SIZE = 16


def test_a_crop_is_the_pixels_inside_its_box():
    torch.manual_seed(0)
    image = torch.randint(256, (1, 3, 8, 8), dtype=torch.uint8)
    box, expected = torch.tensor([[0.5, 0.5, 0.5, -0.25]]), normalize_pixels(image[..., 1:5, 4:])
    assert_close(crop_images(image, box, 4), expected)
    assert_close(crop_images(image, mirror_boxes(box, torch.tensor([True])), 4), expected.flip(-1))


def test_random_boxes_lie_inside_the_image():
    torch.manual_seed(0)
    scales, centers = sample_crop_boxes(200, 352).chunk(2, 1)
    assert (scales + centers.abs() <= 1 + 1e-6).all() and (scales.prod(1) > 0.34).all()


def sample_pixels(views, questions):
    """Whether each image is a composite, its first channel, and its labels."""
    pixels, labels = DistillationDataset(views, questions, views.axes, len(ANSWERS), SIZE).sample_spatial_images(200)
    return torch.arange(200) % 2 == 1, pixels[:, 0], labels


def sample_features(views, questions):
    """As `sample_pixels`, with each pixel as a region. Both template sets of an image are the same."""
    regions = views.images[:, 0].flatten(1)[..., None]
    is_bright = torch.arange(4)[:, None] % 2 == torch.arange(2)
    presence = views.noun_presence[:, None] * is_bright[..., None]
    answer_ids = views.answer_ids[:, :2, None].expand(-1, -1, 2, -1, -1)
    template_ids = views.template_ids[:, None].expand(-1, 2, -1)
    halves = LabeledHalves(regions, views.axes, presence, template_ids, answer_ids, answer_ids * 0 + 1, *[None] * 3)
    backbone = SimpleNamespace(config=SimpleNamespace(grid_size=SIZE))
    dataset = FeatureDataset(halves, SimpleNamespace(spatial=questions), backbone, len(ANSWERS))
    is_composite = torch.arange(200) % 2 == 1
    regions, labels = dataset.create_spatial_images(is_composite)
    return is_composite, regions.view(-1, SIZE, SIZE), labels


@pytest.fixture(scope="module", params=[sample_pixels, sample_features])
def spatial_samples(request):
    """Each image is dark, with a bright half that holds its own noun and one person. The teacher is an oracle."""
    torch.manual_seed(0)
    table, count = QuestionTable(torch.device("cpu")), 4
    questions = SpatialQuestions(table, Vocabulary([], ANSWERS))
    presence = torch.eye(count, len(NOUNS))
    template_ids = questions.sample_templates(ImageContent(None, 1 - presence, presence))
    images = torch.zeros(count, 3, SIZE, SIZE, dtype=torch.uint8)
    images[0, ..., :8] = images[1, ..., 8:] = images[2, :, :8] = images[3, :, 8:] = 255

    def answer_slot(kind, noun, is_bright):
        if kind == "presence":
            return "yes" if is_bright and noun == 0 else "no"
        return str(int(is_bright)) if kind == "count" else "bright" if is_bright else "dark"

    answer_ids = torch.tensor(
        [
            [[[ANSWERS.index(answer_slot(*slot, view in (image % 2, 2)))] for slot in SLOTS] for view in range(3)]
            for image in range(count)
        ]
    )
    axes, query_ids = torch.tensor([0, 0, 1, 1]), questions.prompt_ids[template_ids][:, None].expand(-1, 3, -1)
    labels = query_ids, answer_ids, torch.ones(answer_ids.shape)
    views = LabeledViews(images, axes, template_ids, presence, create_part_boxes(axes), *labels, None, None)
    composite_mask, grids, labels = request.param(views, questions)
    samples = []
    for is_composite, image, *fields in zip(composite_mask.tolist(), grids, *labels, strict=True):
        halves = image[:, :8], image[:, 8:], image[:8], image[8:]
        is_bright = {side: bool((half > 0).float().mean() > 0.25) for side, half in zip(SIDES, halves, strict=True)}
        for query_id, answers, weights in zip(*fields, strict=True):
            if weights[0] > 0:
                samples.append((is_composite, is_bright, int(query_id), ANSWERS[answers[0]]))
    words = [tokenize(query.question) for query in table.list_queries()]
    return [(is_composite, is_bright, words[i], answer) for is_composite, is_bright, i, answer in samples]


@pytest.mark.parametrize("is_composite", [False, True])
def test_spatial_labels_describe_the_side_that_the_question_names(spatial_samples, is_composite):
    checked = set()
    for _, is_bright, words, answer in (sample for sample in spatial_samples if sample[0] == is_composite):
        sides = [side for side in SIDES if side in words]
        if answer in SIDES:
            assert is_bright[answer], words
        elif answer in ("bright", "dark", "yes", "1") and sides:
            assert is_bright[sides[0]] == (answer != "dark"), words
        elif answer == "no" and words[:2] == ["is", "the"] and not is_composite:
            assert not is_bright[sides[0]], words
        checked.add(answer)
    assert checked >= {*SIDES, "bright", "dark", "yes", "no"}


def test_only_composites_get_the_sum_of_their_parts_counts(spatial_samples):
    totals = [sample for sample in spatial_samples if sample[2] == tokenize("How many people are there?")]
    assert all(is_composite for is_composite, *_ in totals) and {answer for *_, answer in totals} == {"0", "1", "2"}
    assert all((answer == "0") == (not any(is_bright.values())) for _, is_bright, _, answer in totals)


def test_interpolation_keeps_added_weights_and_less_of_the_answer_fusion_than_of_the_rest():
    start, trained = create_small_model(), create_small_model()
    start.state_dict()["attention.position_direction.weight"].zero_()
    for tensor in trained.state_dict().values():
        tensor += 1
    state, initial = interpolate_weights(start, trained), start.state_dict()
    assert state["attention.position_direction.weight"].equal(trained.attention.position_direction.weight)
    answer_change, attention_change = (
        state[name] - initial[name] for name in ("fusion.Wo.weight", "attention.fusion.Wo.weight")
    )
    assert 0 < answer_change.min() <= answer_change.max() < attention_change.min() < 1
