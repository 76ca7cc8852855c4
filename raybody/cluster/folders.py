"""Whether a folder can serve a job: every node sees it, and it outlasts the job."""

from raybody.cluster import ray_internals
from raybody.cluster.tasks import holds_on, live_nodes
from raybody.errors import RaybodyError
from raybody.io.storage import Folder, LocalFolder


def require_lasting(out: Folder, what: str) -> None:
    if isinstance(out, LocalFolder) and ray_internals.is_in_working_dir_copy(str(out)):
        raise RaybodyError(
            f"{what} lies in Ray's temporary copy of --working-dir, where it would be lost. "
            "Give an absolute path or an s3:// prefix."
        )


def not_shared(folder: Folder, what: str) -> RaybodyError:
    return RaybodyError(
        f"{what} ({folder}) is not on every node of this cluster. "
        "Give an s3:// prefix, or a folder that every node mounts."
    )


def require_here(folder: Folder, what: str) -> None:
    """For tasks, which may run on a node that joined after the job had asked them all."""
    if isinstance(folder, LocalFolder) and folder.is_empty():
        raise not_shared(folder, what)


def is_on_all_nodes(folder: LocalFolder) -> bool:
    """Asks each node for a file that is in the folder, or is put there for the purpose."""
    existing = next(folder.files(), None)
    name = existing.name if existing else "_probe"
    if not existing:
        folder.write(name, b"")
    try:
        return holds_on(live_nodes(), lambda: folder.exists(name))
    finally:
        if not existing:
            folder.delete(name)
