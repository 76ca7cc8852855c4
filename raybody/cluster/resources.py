"""What a cluster has, and how much of it a job may take."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Literal, Self

import ray

from raybody.cluster.folders import is_on_all_nodes, not_shared
from raybody.cluster.tasks import holds_on, live_nodes
from raybody.errors import RaybodyError
from raybody.io.storage import Folder, LocalFolder

Device = Literal["auto", "cpu", "cuda"]

# Ray does not say whether an autoscaler will add nodes, so the head carries this label.
AUTOSCALING_LABEL = "raybody-autoscaling"
PATIENCE_S = 24 * 3600  # for spot machines to come back, where Ray Data would wait 30 minutes


@dataclass(frozen=True)
class TrainingBudget:
    workers: int
    use_gpu: bool
    cpus_per_worker: float
    cpus_per_data_task: float


@dataclass(frozen=True)
class Cluster:
    cpus: float
    gpus: int  # of any make
    nodes: int
    can_grow: bool = False  # whether an autoscaler adds nodes on demand
    gpus_run_cuda: Callable[[], bool] = lambda: True  # takes seconds, so it is asked only if needed

    @classmethod
    def current(cls) -> Self:
        resources, nodes = ray.cluster_resources(), live_nodes()
        with_gpus = [node for node in nodes if node["Resources"].get("GPU")]
        return cls(
            cpus=resources.get("CPU", 0),
            gpus=int(resources.get("GPU", 0)),
            nodes=len(nodes),
            can_grow=any(node["Labels"].get(AUTOSCALING_LABEL) == "true" for node in nodes),
            gpus_run_cuda=cache(lambda: holds_on(with_gpus, _torch_has_cuda)),
        )

    def uses_gpus(self, device: Device) -> bool:
        if device != "cuda":
            return device == "auto" and self.gpus > 0 and self.gpus_run_cuda()
        if not (self.gpus or self.can_grow):
            raise RaybodyError(
                "--device is cuda, but Ray has no GPU. Use --device cpu or, if an autoscaler will "
                f"add GPUs, give the head the label {AUTOSCALING_LABEL}=true."
            )
        if self.gpus and not self.gpus_run_cuda():
            raise RaybodyError(
                "--device is cuda, but torch cannot use Ray's GPUs. They need NVIDIA's driver and "
                "torch, from the extra raybody[train]. Install those, or use --device cpu."
            )
        return True

    def training_budget(self, workers: int | None, device: Device = "auto") -> TrainingBudget:
        """Workers never take more than half the CPUs, or the tasks that feed them could not run."""
        use_gpu = self.uses_gpus(device)
        workers = workers or (use_gpu and self.gpus) or 1
        if self.can_grow:
            return TrainingBudget(workers, use_gpu, 2.0, 1.0)
        if use_gpu and workers > self.gpus:
            raise RaybodyError(f"--workers is {workers}, but Ray has {self.gpus} GPUs.")
        share = self.cpus / 2 / workers
        most = 2 if use_gpu else 4
        cpus = float(min(int(share), most)) if share >= 1 else int(share * 100) / 100
        return TrainingBudget(workers, use_gpu, cpus, min(1.0, self.cpus / 4))

    def require_shared(self, folder: Folder, what: str) -> None:
        if self.nodes > 1 and isinstance(folder, LocalFolder) and not is_on_all_nodes(folder):
            raise not_shared(folder, what)


def _torch_has_cuda() -> bool:
    # The first spares every run on a Mac the import.
    if sys.platform == "darwin" or find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()
