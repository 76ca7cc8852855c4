"""The Ray Data actor: it labels one shard at a time, and writes it whole."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import ray

from raybody.errors import ImageError, RaybodyError, S3Error, StorageError
from raybody.export.previews import draw_preview
from raybody.images import check_size, encode_image, load_photo
from raybody.labelling.shards import Shard, preview_name
from raybody.labelling.table import count_rows, to_parquet
from raybody.pose.estimator import PoseMethod
from raybody.reconstruct import Reconstructor
from raybody.storage import Folder


@dataclass(frozen=True)
class Assignment:
    shard: Shard
    previews: int


@dataclass(frozen=True)
class Outcome:
    counts: Counter[str]
    failure: RaybodyError | None = None  # ends the job


class Labeller:
    def __init__(
        self,
        source: Folder,
        out: Folder,
        weights: ray.ObjectRef,
        people: Literal["all", "one"],
        pose_method: PoseMethod,
        device: str,
    ) -> None:
        cv2.setNumThreads(1)
        self._source, self._out = source, out
        self._model = Reconstructor(
            people, weights=ray.get(weights), device=device, threads=1, pose_method=pose_method
        )

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"outcome": Outcome(self._label(row["item"]))}
        except RaybodyError as error:
            return {"outcome": Outcome(Counter(), error)}

    def _label(self, assignment: Assignment) -> Counter[str]:
        rows, faults, previews_left = [], [], assignment.previews
        for file in assignment.shard.files:
            try:
                check_size(file.size)
                photo = load_photo(self._source.read(file.name))
            except (ImageError, StorageError) as error:
                rows.append(self._model.error_row(file.name, error))
                faults += [type(error)] if isinstance(error, StorageError) else []
                continue
            rows.append(self._model.predict_row(file.name, photo))
            if rows[-1].people and previews_left:
                preview = draw_preview(photo.pixels, rows[-1].people, self._model.body)
                self._out.write(preview_name(file.name), encode_image(preview, "JPEG"))
                previews_left -= 1
        parquet, shard = to_parquet(rows), assignment.shard
        self._out.write(shard.provisional_part if faults else shard.part, parquet)
        return count_rows(parquet) + Counter(unfetched=faults.count(S3Error))
