"""Starts or joins Ray, and shares out its CPUs and GPUs so that no job waits on itself."""

from raybody.cluster.connection import connect
from raybody.cluster.folders import not_shared, require_lasting
from raybody.cluster.resources import Cluster, Device, TrainingBudget
from raybody.cluster.tasks import messages_to, parallel_map

__all__ = [
    "Cluster",
    "Device",
    "TrainingBudget",
    "connect",
    "messages_to",
    "not_shared",
    "parallel_map",
    "require_lasting",
]
