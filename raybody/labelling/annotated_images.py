"""The images that `label --boxes` names, each with its annotations."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from raybody.errors import AnnotationError
from raybody.io.storage import FileInfo, Folder
from raybody.labelling.annotation_files import read_annotations
from raybody.labelling.source_paths import SourcePaths

_PATHS_TRIED = 8


@dataclass(frozen=True)
class AnnotatedImages:
    """A file's stamp covers its annotations, so a row is made again when either changes."""

    files: list[FileInfo]  # also those that SRC lacks
    annotations: dict[str, list[str]]  # by file name, as JSON, which takes far less memory


def annotated_images(
    location: str, source: Folder, files: list[FileInfo], notify: Callable[[str], None]
) -> AnnotatedImages:
    by_path = defaultdict(list)
    for path, annotation in read_annotations(location, notify):
        by_path[path].append(annotation.model_dump_json(exclude_defaults=True))
    if not by_path:
        raise AnnotationError(f"{location} has no annotations of people. Give another --boxes.")
    paths = SourcePaths(source, files)
    dropped, added = _start_of(list(by_path), paths, location, source)
    if dropped or added:
        change = f"without {dropped}" if dropped else f"below {added}"
        notify(f"The paths in --boxes are looked for in {source} {change}.")
    found, annotations = dict[str, FileInfo](), defaultdict[str, list[str]](list)
    for path, own in by_path.items():
        moved = added + paths.tidied(path).removeprefix(dropped)
        file = paths.find(moved if dropped or added else path)
        if file is None or file.is_broken_link:
            file = FileInfo.missing(file.name if file else moved)
        found[file.name] = file
        annotations[file.name] += own
    stamped = [_stamped(file, annotations[name]) for name, file in found.items()]
    return AnnotatedImages(sorted(stamped), dict(annotations))


def _start_of(
    named: list[str], paths: SourcePaths, location: str, source: Folder
) -> tuple[str, str]:
    """COCO's paths often start in a folder above or below SRC. All are then moved alike."""
    if any(map(paths.find, named)):
        return "", ""
    some = named[:: len(named) // _PATHS_TRIED + 1]
    starts = set(filter(None, map(paths.other_start, some)))
    if len(starts) != 1:
        raise AnnotationError(
            f"None of the images that {location} names, such as {named[0]}, is in {source}. "
            "Give as SRC the folder that its paths start from."
        )
    return starts.pop()


def _stamped(file: FileInfo, annotations: list[str]) -> FileInfo:
    if file.is_missing:  # every run tries it again
        return file
    digest = hashlib.sha256("".join(annotations).encode()).hexdigest()[:16]
    return replace(file, stamp=f"{file.stamp}+{digest}")
