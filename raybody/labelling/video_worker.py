"""The Ray Data actor for videos. It streams each, where the images' actor fetches ahead."""

from collections.abc import Iterator
from typing import Any, cast

from raybody.errors import ClipError, RaybodyError, StorageError
from raybody.io.storage import FileInfo
from raybody.labelling.digest import Digest
from raybody.labelling.shards import Shard
from raybody.labelling.worker import Labeller, attempt
from raybody.reconstruct import Reconstructor
from raybody.records.track import VideoRow


class VideoLabeller(Labeller):
    record = VideoRow

    def _digest(self, rows: list[Any], files: list[FileInfo], part: str) -> Digest:
        return Digest.of_videos(rows)

    def _those_with_rows(self, files: list[FileInfo]) -> list[FileInfo]:
        return files

    def _predictions(
        self, files: list[FileInfo], shard: Shard
    ) -> Iterator[tuple[Any, StorageError | None]]:
        model = cast(Reconstructor, self._model)  # a server cannot be the backend
        for file in files:
            outcome: VideoRow | RaybodyError
            try:
                with self._source.reading(file.name) as video:
                    outcome = attempt(model.track_row, file.name, video)
            except (ClipError, StorageError) as error:
                outcome = error
            if isinstance(outcome, VideoRow):
                yield outcome, None
            else:
                failed = VideoRow.failed(file.name, outcome, self._backend.model_id)
                yield failed, outcome if isinstance(outcome, StorageError) else None
