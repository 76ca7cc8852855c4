"""Where Ray Train keeps a run's latest checkpoint and its best one."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass

import ray.train

from raybody.cluster.filesystem import as_filesystem, delete_all
from raybody.errors import RaybodyError, StorageError
from raybody.io.storage import Folder
from raybody.training.checkpoint import Checkpoint

SCORE = "error"  # the reported metric that ranks checkpoints, lowest first
_RUN_NAME, _FILE = "_checkpoints", "state.safetensors"
_VERSION_1_FILE = "_checkpoint.safetensors"


@dataclass(frozen=True)
class CheckpointStore:
    out: Folder

    def run_config(self) -> ray.train.RunConfig:
        return ray.train.RunConfig(
            name=_RUN_NAME,
            storage_path=".",
            storage_filesystem=as_filesystem(self.out),
            checkpoint_config=ray.train.CheckpointConfig(
                num_to_keep=1, checkpoint_score_attribute=SCORE, checkpoint_score_order="min"
            ),
        )

    def upload(
        self, state: Checkpoint, write: Callable[[str, bytes], None]
    ) -> ray.train.Checkpoint:
        """What a worker reports. `write` reaches `out`, which the worker's own node may not."""
        path = f"{_RUN_NAME}/step-{state.step}-{uuid.uuid4().hex[:8]}"
        write(f"{path}/{_FILE}", state.to_bytes())
        return ray.train.Checkpoint(path, as_filesystem(self.out))

    def is_empty(self) -> bool:
        """Without asking Ray, which logs a paragraph until `cluster.connect` has quietened it."""
        is_saved = any(file.name.endswith(_FILE) for file in (self.out / _RUN_NAME).files())
        return not (is_saved or self.out.exists(_VERSION_1_FILE))

    def latest(self) -> Checkpoint | None:
        if (result := self._result()) and result.checkpoint:
            return self._read(f"{result.checkpoint.path}/{_FILE}")
        return self._read(_VERSION_1_FILE) if self.out.exists(_VERSION_1_FILE) else None

    def best(self) -> Checkpoint | None:
        """None unless one was reported with a score."""
        result = self._result()
        kept = (result and result.best_checkpoints) or []
        scores = {one.path: metrics[SCORE] for one, metrics in kept if SCORE in metrics}
        return self._read(f"{min(scores, key=scores.__getitem__)}/{_FILE}") if scores else None

    def delete(self) -> None:
        delete_all(self.out / _RUN_NAME)
        self.out.delete(_VERSION_1_FILE)

    def _result(self) -> ray.train.Result | None:
        try:
            return ray.train.Result.from_path(_RUN_NAME, as_filesystem(self.out))
        except StorageError:
            raise
        except RuntimeError:  # nothing has been reported yet
            return None
        except Exception as error:  # Ray's class for this is private
            cause = "its list of checkpoints is damaged, or names one that is gone"
            raise self._unusable(_RUN_NAME, cause) from error

    def _read(self, name: str) -> Checkpoint:
        try:
            return Checkpoint.from_bytes(self.out.read(name))
        except ValueError as error:
            raise self._unusable(name, str(error)) from error

    def _unusable(self, name: str, cause: str) -> RaybodyError:
        return RaybodyError(
            f"Cannot resume from {self.out.locate(name)}: {cause}. Name a new folder."
        )
