"""Which files are images, and how they are grouped into the table's Parquet files."""

import hashlib
import os
import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from raybody import images
from raybody.errors import S3Error, StorageError
from raybody.storage import FileInfo, Folder

PREVIEWS = "_previews"
_PART = re.compile(r"part-[0-9a-f]{16}(-retry)?\.parquet")


@dataclass(frozen=True)
class Shard:
    """Named after its files and their contents, so a part that exists is never out of date."""

    files: tuple[FileInfo, ...]

    @cached_property
    def part(self) -> str:
        listing = ascii([(file.name, file.size, file.stamp) for file in self.files])
        return f"part-{hashlib.sha256(listing.encode()).hexdigest()[:16]}.parquet"

    @property
    def provisional_part(self) -> str:
        """Its name if a file could not be fetched, which makes the next run replace it."""
        return self.part.replace(".parquet", "-retry.parquet")


def is_part(name: str) -> bool:
    return _PART.fullmatch(name) is not None


def preview_name(path: str) -> str:
    stem = re.sub(r"[^\w.-]", "_", PurePosixPath(path).stem[:48])
    return f"{PREVIEWS}/{stem}-{_checksum(path):08x}.jpg"


def find_images(source: Folder, out: Folder) -> tuple[list[FileInfo], int]:
    """The images in order, and how many other files there are. `out` may lie inside `source`."""
    root, own = (str(folder).rstrip("/") + "/" for folder in (source, out))
    is_inside = own.startswith(root) and own != root
    files = [f for f in source.files() if not (is_inside and (root + f.name).startswith(own))]
    candidates = [file for file in files if not images.is_macos_sidecar(file.name)]
    found = [file for file in candidates if images.has_image_extension(file.name)]
    unsure = [f for f in candidates if f.size and not images.has_image_extension(f.name)]
    with ThreadPoolExecutor(10) as pool:
        verdicts = pool.map(lambda file: _starts_like_an_image(source, file), unsure)
        found += [file for file, is_image in zip(unsure, verdicts, strict=True) if is_image]
    return sorted(found), len(files) - len(found)


def shard_size_for(image_count: int) -> int:
    """Small enough to keep every worker busy, and large enough not to litter the table."""
    return min(max(image_count // 256, 6), 256)


def plan_shards(files: list[FileInfo], size: int) -> list[Shard]:
    """Shards end at files picked by their names, so one new file changes only one shard."""
    shards, start = [], 0
    for end, file in enumerate(files, start=1):
        if _checksum(file.name) % size == 0 or end - start == 3 * size or end == len(files):
            shards.append(Shard(tuple(files[start:end])))
            start = end
    return shards


def _starts_like_an_image(source: Folder, file: FileInfo) -> bool:
    try:
        return images.has_image_signature(source.read(file.name, images.SIGNATURE_BYTES))
    except S3Error:
        raise
    except StorageError:
        return False


def _checksum(name: str) -> int:
    return zlib.crc32(os.fsencode(name))
