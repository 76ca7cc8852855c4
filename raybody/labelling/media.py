"""What differs between labelling images and labelling videos, before a worker sees them."""

from abc import ABC, abstractmethod

from raybody.export.track_files import OVERLAY_SUFFIX
from raybody.io.images import has_image_extension
from raybody.io.storage import FileInfo, Folder
from raybody.io.videos import has_video_extension
from raybody.labelling.fetching import may_be_image
from raybody.labelling.shards import find_candidates


class Medium(ABC):
    name: str
    rows_per_part: int | None = None  # by default, more in a larger table

    @abstractmethod
    def candidates(self, source: Folder, out: Folder) -> tuple[list[FileInfo], int]:
        """The files that may get a row, and how many cannot."""

    @abstractmethod
    def is_among(self, source: Folder, files: list[FileInfo]) -> bool:
        """Whether any of these candidates gets a row."""


class Images(Medium):
    name = "image"

    def candidates(self, source: Folder, out: Folder) -> tuple[list[FileInfo], int]:
        return find_candidates(source, out)

    def is_among(self, source: Folder, files: list[FileInfo]) -> bool:
        return any(has_image_extension(file.name) for file in files) or any(
            may_be_image(source, file) for file in files
        )


class Videos(Medium):
    name = "video"
    rows_per_part = 1  # so that a job that is stopped loses no video that it had finished

    def candidates(self, source: Folder, out: Folder) -> tuple[list[FileInfo], int]:
        files, others = find_candidates(source, out)
        videos = [
            file
            for file in files
            if has_video_extension(file.name) and not file.name.endswith(OVERLAY_SUFFIX)
        ]
        return videos, others + len(files) - len(videos)

    def is_among(self, source: Folder, files: list[FileInfo]) -> bool:
        return bool(files)
