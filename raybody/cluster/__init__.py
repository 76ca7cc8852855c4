"""Starts or joins Ray, and shares out its CPUs and GPUs so that no job waits on itself."""

from raybody.cluster.connection import connect
from raybody.cluster.folders import not_shared, require_here, require_lasting
from raybody.cluster.resources import PATIENCE_S, Cluster, Device, TrainingBudget
from raybody.cluster.tasks import messages_to, on_this_node, parallel_map, parallel_map_with_faults

__all__ = [
    "PATIENCE_S",
    "Cluster",
    "Device",
    "TrainingBudget",
    "connect",
    "messages_to",
    "not_shared",
    "on_this_node",
    "parallel_map",
    "parallel_map_with_faults",
    "require_here",
    "require_lasting",
]
