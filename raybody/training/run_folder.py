"""A run's folder while it trains: its settings, checkpoints, curves and skipped clips."""

import json
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tensorboardX import SummaryWriter

from raybody.errors import RaybodyError
from raybody.io.claims import Claim, claimed, is_unused
from raybody.io.storage import Folder
from raybody.training.checkpoint_store import CheckpointStore
from raybody.weights import CARD, Weights

FORMAT_VERSION = 1
SKIPPED = "_skipped.json"
_SETTINGS, _CURVES = "_run.json", "_tensorboard"


def check_can_start(out: Folder, settings: dict[str, Any]) -> None:
    """Only a new folder will do, or one that holds this very run, unfinished."""
    if out.exists(CARD):
        raise RaybodyError(f"{out} already holds a finished run. Name a new or empty folder.")
    if not out.exists(_SETTINGS):
        if not is_unused(out):
            raise RaybodyError(f"{out} already holds files. Name a new or empty folder.")
    elif not CheckpointStore(out).is_empty() and (difference := settings_difference(out, settings)):
        raise RaybodyError(
            f"{out} holds an unfinished run with {difference}. "
            "Repeat that run's command to resume it, or name a new folder."
        )


def settings_difference(out: Folder, settings: dict[str, Any]) -> str | None:
    try:
        stored = dict(json.loads(out.read(_SETTINGS)))
    except (ValueError, TypeError) as error:
        raise RaybodyError(f"{out.locate(_SETTINGS)} is damaged. Name a new folder.") from error
    for name, value in json.loads(_settings_json(settings)).items():
        if stored.get(name) != value:
            return f"{name.replace('_', '-')} {stored.get(name)}, and this one has {value}"
    return None


class RunFolder:
    def __init__(
        self, out: Folder, claim: Claim, scratch: Path, notify: Callable[[str], None]
    ) -> None:
        self._out, self._claim, self._scratch, self._notify = out, claim, scratch, notify
        self.checkpoints = CheckpointStore(out)
        self.latest = self.checkpoints.latest()
        self.skipped: dict[str, str] = {}
        if self.latest and out.exists(SKIPPED):
            try:
                self.skipped = json.loads(out.read(SKIPPED))
            except ValueError as error:
                raise RaybodyError(f"{out.locate(SKIPPED)} is damaged. Delete it.") from error
        self._curves = SummaryWriter(str(scratch), purge_step=self.step + 1, flush_secs=2)
        self._uploads = ThreadPoolExecutor(1)
        self._upload: Future[None] | None = None

    @property
    def step(self) -> int:
        return self.latest.step if self.latest else 0

    def plot(self, step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            self._curves.add_scalar(name, value, step)

    def store_records(self) -> None:
        """In the background, so that slow storage holds nothing up."""
        if self._upload is None or self._upload.done():
            self._upload = self._uploads.submit(self._try_to_write_records)

    def finish(self, weights: Weights) -> None:
        self.close()
        self._claim.check()
        self._write_records()
        weights.save(self._out)
        self.checkpoints.delete()

    def close(self) -> None:
        self._uploads.shutdown()
        self._curves.close()

    def _try_to_write_records(self) -> None:
        try:
            self._claim.check()
            self._write_records()
        except RaybodyError as error:
            self._notify(f"The curves were not saved. {error}")

    def _write_records(self) -> None:
        for path in self._scratch.iterdir():
            self._out.write(f"{_CURVES}/{path.name}", path.read_bytes())
        if self.skipped:
            self._out.write(SKIPPED, json.dumps(dict(self.skipped), indent=1).encode())


@contextmanager
def open_run(
    out: Folder, settings: dict[str, Any], notify: Callable[[str], None]
) -> Iterator[RunFolder]:
    with claimed(out) as claim, tempfile.TemporaryDirectory() as scratch:
        check_can_start(out, settings)  # again, now that no other job can change the answer
        out.write(_SETTINGS, _settings_json(settings).encode())
        run = RunFolder(out, claim, Path(scratch), notify)
        try:
            yield run
        finally:
            run.close()


def _settings_json(settings: dict[str, Any]) -> str:
    return json.dumps({"format_version": FORMAT_VERSION} | settings, indent=2, default=str)
