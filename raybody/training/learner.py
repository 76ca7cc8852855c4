"""The optimisation itself, in plain torch. It joins the process group if there is one."""

from collections import defaultdict
from typing import Literal

import torch
import torch.distributed as distributed
from torch import Tensor, nn

from raybody.samples.stream import Samples, network_inputs
from raybody.training.buffers import Batch
from raybody.training.checkpoint import Checkpoint
from raybody.training.muon import Muon
from raybody.training.task import Optimisation

_Kind = Literal["adamw", "muon"]

_MAX_GRADIENT_NORM = 2.0
_VALIDATION_BATCH = 64
_SMALLEST_BATCH_TO_NORMALISE = 32


class Learner:
    def __init__(
        self,
        network: nn.Module,
        loss: nn.Module,
        plan: Optimisation,
        device: torch.device,
    ) -> None:
        self.step = 0
        self._plan, self._device, self._loss = plan, device, loss.to(device)
        is_shared = distributed.is_initialized()
        self._rank = distributed.get_rank() if is_shared else 0
        self._workers = distributed.get_world_size() if is_shared else 1
        if device.type == "cuda":
            torch.backends.cudnn.benchmark = True
            if plan.batch_size / self._workers < _SMALLEST_BATCH_TO_NORMALISE and is_shared:
                network = nn.SyncBatchNorm.convert_sync_batchnorm(network)
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimisers = _optimisers(self.network, plan)
        self._parallel = self.network
        if self._workers > 1:
            self._parallel = nn.parallel.DistributedDataParallel(self.network)
        self._half = _half_precision(device) if plan.mixed_precision else None
        self._scaler = torch.amp.GradScaler(device.type, enabled=self._half == torch.float16)
        self._set_training()

    def train_on(self, batch: Batch) -> Tensor:
        """One step on this worker's share of the global batch. Extra rows are ignored."""
        plan = self._plan
        share = len(range(self._rank, plan.batch_size, self._workers))
        batch = self._on_device({name: values[:share] for name, values in batch.items()})
        if plan.augment:
            batch["inputs"] = plan.augment(batch["inputs"])
        with torch.autocast(self._device.type, self._half, enabled=self._half is not None):
            predicted = self._parallel(*network_inputs(batch))
        loss = self._loss(predicted, batch)["loss"]
        self.network.zero_grad()
        # DDP averages over workers, whose shares can differ by one.
        self._scaler.scale(loss * (share * self._workers / plan.batch_size)).backward()
        for optimiser in self._optimisers.values():
            self._scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)
        for optimiser in self._optimisers.values():
            for group in optimiser.param_groups:
                group["lr"] = self.learning_rate * group["factor"]
            self._scaler.step(optimiser)
        self._scaler.update()
        self.step += 1
        return loss.detach()

    @property
    def learning_rate(self) -> float:
        """A short warm-up, then a straight line down to zero."""
        progress = self.step / self._plan.steps
        return self._plan.learning_rate * min(0.05 + progress / 0.03, 1 - progress)

    @torch.no_grad()
    def validate(self, samples: Samples) -> dict[str, float]:
        """Means in which each sample counts once, however many workers share the work."""
        if self._workers > 1:
            for buffer in self.network.buffers():  # each worker has its own BatchNorm statistics
                distributed.broadcast(buffer, 0)
        self.network.eval()
        self._loss.eval()
        count, sums = len(samples["inputs"]), defaultdict[str, float](float)
        for start in range(
            self._rank * _VALIDATION_BATCH, count, self._workers * _VALIDATION_BATCH
        ):
            rows = slice(start, start + _VALIDATION_BATCH)
            batch = self._on_device({name: torch.tensor(v[rows]) for name, v in samples.items()})
            for name, mean in self._loss(self.network(*network_inputs(batch)), batch).items():
                sums[name] += mean.item() * len(batch["inputs"])
        self._set_training()
        parts = [sums] * self._workers
        if self._workers > 1:
            distributed.all_gather_object(parts, sums)
        return {name: sum(part[name] for part in parts) / count for name in parts[0]}

    def checkpoint(self) -> Checkpoint:
        state = {one: own for each in self._optimisers.values() for one, own in each.state.items()}
        parameters = self.network.parameters()
        moments = {index: state[one] for index, one in enumerate(parameters) if one in state}
        return Checkpoint(self.step, self.network.state_dict(), moments, self._scaler.state_dict())

    def restore(self, checkpoint: Checkpoint) -> None:
        self.step = checkpoint.step
        self.network.load_state_dict(checkpoint.network)
        parameters = list(self.network.parameters())
        # The fused optimiser pairs values by their place in memory, so the layouts must match.
        for index, state in checkpoint.optimiser.items():
            own = parameters[index]
            self._optimisers[_kind_of(own, self._plan)].state[own] = {
                name: torch.empty_like(own).copy_(value) if value.ndim else value.to(own.device)
                for name, value in state.items()
            }
        if checkpoint.scaler:
            self._scaler.load_state_dict(checkpoint.scaler)

    def _set_training(self) -> None:
        self._loss.train()
        for module in self.network.modules():
            is_batch_norm = isinstance(module, nn.modules.batchnorm._BatchNorm)
            module.training = not (is_batch_norm and self._plan.freeze_batch_norm)

    def _on_device(self, batch: Batch) -> Batch:
        if batch["inputs"].device.type == self._device.type:
            return batch
        return {n: v.pin_memory().to(self._device, non_blocking=True) for n, v in batch.items()}


def _optimisers(network: nn.Module, plan: Optimisation) -> dict[_Kind, torch.optim.Optimizer]:
    by_kind = defaultdict[_Kind, dict[float, list[Tensor]]](lambda: defaultdict(list))
    for name, parameter in network.named_parameters():
        factor = plan.rate_factor(name) if plan.rate_factor else 1.0
        if parameter.requires_grad_(factor > 0).requires_grad:
            by_kind[_kind_of(parameter, plan)][factor].append(parameter)
    optimisers: dict[_Kind, torch.optim.Optimizer] = {}
    for kind, by_factor in by_kind.items():
        groups = [{"params": own, "factor": factor} for factor, own in by_factor.items()]
        if kind == "muon":
            optimisers[kind] = Muon(groups, plan.weight_decay)
        else:
            optimisers[kind] = torch.optim.AdamW(groups, weight_decay=plan.weight_decay, fused=True)
    return optimisers


def _kind_of(parameter: Tensor, plan: Optimisation) -> _Kind:
    return "muon" if plan.uses_muon and Muon.suits(parameter) else "adamw"


def _half_precision(device: torch.device) -> torch.dtype | None:
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bfloat16 else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
