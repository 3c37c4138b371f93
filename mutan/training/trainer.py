"""The training loop of `mutan train` and `mutan distil`, and the state from which an interrupted run resumes."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import AdamW, Muon, Optimizer
from torch.optim.lr_scheduler import LambdaLR
from tqdm import tqdm

from ..device import supports_bf16
from ..storage import write_atomically
from .config import RunConfig

SAVE_INTERVAL_SECONDS = 60
MUON_LEARNING_RATE_FACTOR = 1.5
BACKBONE_BIAS_LEARNING_RATE_FACTOR = 0.04
BACKBONE_WEIGHT_DECAY = 0.02  # toward the Hub's weights


def run_training_loop(
    objective: nn.Module, iterate_batches: Callable[[int], Iterator[Any]], config: RunConfig, state_file: Path
) -> None:
    """Trains the parameters of `objective`, a module that maps a batch to its loss, in place on their device.

    `iterate_batches(step)` yields the batches from that step on. The run resumes from `state_file` if it exists.
    """
    parameters = {name: parameter for name, parameter in objective.named_parameters() if parameter.requires_grad}
    device = next(iter(parameters.values())).device
    use_bf16 = supports_bf16(device)
    optimizers = _create_optimizers(parameters, config, use_muon=use_bf16)
    first_step = _load_state(state_file, parameters, optimizers) if state_file.exists() else 0
    schedulers = [LambdaLR(o, lambda i: compute_schedule_factor(first_step + i, config.steps)) for o in optimizers]
    compute_loss = torch.compile(objective, dynamic=False) if config.compile else objective
    batches, last_save_time = iterate_batches(first_step), time.monotonic()

    objective.train()
    with tqdm(desc="Training", initial=first_step, total=config.steps, unit="step", mininterval=1) as progress:
        for step in range(first_step, config.steps):
            torch.manual_seed(config.seed * 2**32 + step)  # makes a resumed run equal to an uninterrupted one
            batch = next(batches)
            with torch.autocast(device.type, torch.bfloat16, enabled=use_bf16):
                loss = compute_loss(batch)
            objective.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(parameters.values(), 1, foreach=True)
            for optimizer, scheduler in zip(optimizers, schedulers, strict=True):
                optimizer.step()
                scheduler.step()
            if progress.update():  # reading the loss synchronizes with the GPU, so only when the bar is redrawn
                progress.set_postfix(loss=f"{loss.item():.2f}", refresh=False)
            if time.monotonic() - last_save_time >= SAVE_INTERVAL_SECONDS or step + 1 == config.steps:
                _save_state(state_file, parameters, optimizers, step + 1)
                last_save_time = time.monotonic()
    objective.eval()


def compute_schedule_factor(step: int, step_count: int) -> float:
    """A short linear warm-up, a constant phase, and a linear decay to zero over the last 60% of the steps."""
    return min(1, (step + 1) / min(50, step_count / 10), (step_count - step) / (0.6 * step_count))


def _create_optimizers(parameters: dict[str, nn.Parameter], config: RunConfig, use_muon: bool) -> list[Optimizer]:
    """Muon for the hidden matrices and AdamW for the rest. Muon computes in bf16, so it needs that in hardware."""
    groups: dict[tuple[bool, float, float], list[Tensor]] = {}
    for name, parameter in parameters.items():
        is_muon = use_muon and parameter.ndim == 2 and min(parameter.shape) >= 128 and ".Wo." not in name
        if name.endswith("weight_delta"):
            learning_rate, weight_decay = config.backbone_learning_rate, BACKBONE_WEIGHT_DECAY
        elif name.endswith("bias_delta"):
            learning_rate, weight_decay = config.backbone_learning_rate * BACKBONE_BIAS_LEARNING_RATE_FACTOR, 0
        else:
            learning_rate = config.learning_rate * (MUON_LEARNING_RATE_FACTOR if is_muon else 1)
            weight_decay = config.weight_decay if parameter.ndim > 1 else 0
        groups.setdefault((is_muon, learning_rate, weight_decay), []).append(parameter)

    adamw_groups, muon_groups = (
        [{"params": group, "lr": lr, "weight_decay": decay} for (flag, lr, decay), group in groups.items() if flag == m]
        for m in (False, True)
    )
    optimizers: list[Optimizer] = [AdamW(adamw_groups, betas=(0.9, 0.98), fused=True)]
    if muon_groups:
        optimizers.append(Muon(muon_groups, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw"))
    return optimizers


def _save_state(path: Path, parameters: dict[str, nn.Parameter], optimizers: list[Optimizer], step: int) -> None:
    tensors: dict[str, Tensor] = {"step": torch.tensor(step), **parameters}
    for optimizer in optimizers:
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{type(optimizer).__name__}/{index}/{key}": tensor for key, tensor in state.items()}
    write_atomically(path, save({name: tensor.detach().cpu() for name, tensor in tensors.items()}))


@torch.no_grad()
def _load_state(path: Path, parameters: dict[str, nn.Parameter], optimizers: list[Optimizer]) -> int:
    """Restores what `_save_state` wrote, and returns the number of completed steps."""
    tensors = load_file(path)
    for name, parameter in parameters.items():
        parameter.copy_(tensors[name])
    for optimizer in optimizers:
        state_dict = optimizer.state_dict()
        for name, tensor in tensors.items():
            if name.startswith(f"{type(optimizer).__name__}/"):
                _, index, key = name.split("/")
                state_dict["state"].setdefault(int(index), {})[key] = tensor.clone()
        optimizer.load_state_dict(state_dict)
    return int(tensors["step"])
