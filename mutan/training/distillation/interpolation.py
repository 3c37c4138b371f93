"""Moves trained weights back toward their start, which undoes most of what training on few images forgot."""

from torch import Tensor

from ...model import MutanVQA

# The fraction of each weight's change that is kept. Sides are learned mostly before the answer fusion.
KEPT_IN_ANSWER_FUSION, KEPT_ELSEWHERE = 0.3, 0.7


def interpolate_weights(start: MutanVQA, trained: MutanVQA) -> dict[str, Tensor]:
    """A state dict. A weight that started at zero belongs to an added layer, and keeps its trained value."""
    state = trained.state_dict()
    for name, initial in start.state_dict().items():
        fraction = KEPT_IN_ANSWER_FUSION if name.startswith(("fusion.", "match_gates.")) else KEPT_ELSEWHERE
        state[name] = state[name].where(initial == 0, initial.lerp(state[name], fraction))
    return state
