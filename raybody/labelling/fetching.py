"""Fetches and decodes the next photos while the networks work on this one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from raybody.errors import ImageError, MissingFileError, RaybodyError, StorageError
from raybody.images import check_size
from raybody.storage import FileInfo, Folder

Item = TypeVar("Item")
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


def in_order(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Like Executor.map, but it holds only a few results, since each is a decoded photo."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(submit(item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
