"""One image from storage, or the reason why it cannot be had."""

from collections.abc import Callable
from typing import TypeVar

from raybody.errors import ImageError, MissingFileError, RaybodyError, StorageError
from raybody.images import check_size
from raybody.storage import FileInfo, Folder

Result = TypeVar("Result")


def fetch(
    source: Folder, file: FileInfo, decode: Callable[[bytes], Result]
) -> Result | RaybodyError:
    try:
        check_size(file.size)
        return decode(source.read(file.name))
    except (ImageError, StorageError) as error:
        return type(error)(str(error))  # without the traceback, which holds the file's bytes


def is_storage_fault(result: object) -> bool:
    """These leave the job incomplete. A link that leads nowhere does not."""
    return isinstance(result, StorageError) and not isinstance(result, MissingFileError)
