"""Every question that a labeling run may ask, indexed so that sampling and labeling work on tensors of ids."""

from collections.abc import Iterable

import torch
from torch import Tensor

from .templates import TeacherQuery

PADDING_ID = 0


class QuestionTable:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._ids = {TeacherQuery("", ""): PADDING_ID}

    def add_queries(self, queries: Iterable[TeacherQuery]) -> Tensor:
        """The id of each query, on the device. Equal queries share an id."""
        ids = [self._ids.setdefault(query, len(self._ids)) for query in queries]
        return torch.tensor(ids, dtype=torch.long, device=self.device)

    def list_queries(self) -> list[TeacherQuery]:
        """The queries in the order of their ids."""
        return list(self._ids)
