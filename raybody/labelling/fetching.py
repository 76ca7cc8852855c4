"""One image from storage, or the reason why it cannot be had."""

from collections.abc import Callable

from raybody.errors import ArchivedError, BrokenLinkError, ImageError, RaybodyError, StorageError
from raybody.io.images import SIGNATURE_BYTES, check_size, has_image_extension, has_image_signature
from raybody.io.storage import FileInfo, Folder


def fetch[Result](
    source: Folder, file: FileInfo, decode: Callable[[bytes], Result]
) -> Result | RaybodyError:
    if file.is_missing:  # its name is not to be opened, since it may lead out of the folder
        return BrokenLinkError("There is no such image in SRC. Check the path in --boxes.")
    try:
        check_size(file.size)
        return decode(source.read(file.name))
    except (ImageError, StorageError) as error:
        return type(error)(str(error))  # without the traceback, which holds the file's bytes


def is_storage_fault(result: object) -> bool:
    """These leave the job incomplete. A broken link or an archived object does not."""
    is_lasting = isinstance(result, BrokenLinkError | ArchivedError)
    return isinstance(result, StorageError) and not is_lasting


def may_be_image(source: Folder, file: FileInfo) -> bool:
    """One that cannot be read may be, so it gets a row that says why."""
    try:
        return has_image_extension(file.name) or has_image_signature(
            source.read(file.name, SIGNATURE_BYTES)
        )
    except StorageError as error:
        return not isinstance(error, BrokenLinkError)


def check_readable(source: Folder, files: list[FileInfo]) -> None:
    """Raises unless one of them is, since then the fault is not the files'."""
    for file in files:
        try:
            source.read(file.name, 1)
            return
        except StorageError as error:
            if file == files[-1] and is_storage_fault(error):
                raise
