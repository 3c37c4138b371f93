"""The losses of `mutan distil`."""

from torch import Tensor, nn
from torch.nn import functional as F

from ...checkpoint import Checkpoint
from ...model import MutanVQA
from ...model.layers import initialize_to_zero
from ..config import RunConfig
from ..initialization import rebuild_model
from ..losses import AnswerObjective
from .dataset import PATCH_DIM, DistillationBatch
from .tunable_backbone import TunableBackbone

DROPOUT = {"dropout": 0.05, "channel_dropout": 0.1, "region_dropout": 0.1}  # augmentation replaces most of it


class DistillationObjective(nn.Module):
    """The answer loss, a regression to the teacher's patch features, and an anchor to the initial image embedding.

    The anchor keeps what CLIP knows about objects that are rare in the training images.
    """

    def __init__(self, checkpoint: Checkpoint, config: RunConfig) -> None:
        super().__init__()
        self.backbone = TunableBackbone(checkpoint.backbone)
        if not config.backbone_learning_rate:
            self.backbone.requires_grad_(False)
        self.answer_objective = AnswerObjective(rebuild_model(checkpoint.model, **DROPOUT), config)
        self.patch_head = initialize_to_zero(nn.Linear(checkpoint.model.config.width, PATCH_DIM))

    @property
    def model(self) -> MutanVQA:
        return self.answer_objective.model

    def forward(self, batch: DistillationBatch) -> Tensor:
        features, view_count = self.backbone(batch.pixels), len(batch.embeddings)
        image = self.model.encode_image(features, batch.questions.is_blank)
        patch_errors = (self.patch_head(image.regions[:view_count]) - batch.patch_targets).square().mean((1, 2))
        patch_loss = (patch_errors * ~batch.questions.is_blank[:view_count]).mean()
        anchor_loss = 1 - F.cosine_similarity(features.global_embedding[:view_count], batch.embeddings).mean()
        return self.answer_objective.compute_answer_loss(image, batch.questions) + patch_loss + anchor_loss


def create_self_objective(checkpoint: Checkpoint, config: RunConfig) -> AnswerObjective:
    """Without dropout, the loss on the starting weights' own labels is at its minimum when training starts.

    The image encoder is frozen, because it would overfit the few thousand images that a CPU can label.
    """
    model = rebuild_model(checkpoint.model, **dict.fromkeys(DROPOUT, 0.0))
    model.image_encoder.requires_grad_(False)
    return AnswerObjective(model, config)
