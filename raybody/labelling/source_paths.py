"""The paths that a user's file gives, matched to the files of SRC."""

import unicodedata

from raybody.io.storage import FileInfo, Folder, as_utf8


class SourcePaths:
    def __init__(self, source: Folder, files: list[FileInfo]) -> None:
        self._by_path = {normalised(as_utf8(file.name)): file for file in files}
        self._root = normalised(source.locate(""))

    def find(self, path: str) -> FileInfo | None:
        return self._by_path.get(normalised(path)) or self._by_path.get(self.tidied(path))

    def tidied(self, path: str) -> str:
        return normalised(path).replace("\\", "/").removeprefix(self._root).removeprefix("./")

    def other_start(self, path: str) -> tuple[str, str] | None:
        """The folders to take off a path, and those to put before it, if it starts elsewhere.

        Only where one file's path ends with this one, or is an end of it.
        """
        path = self.tidied(path)
        starts = [
            (path.removesuffix(own), "") if len(own) < len(path) else ("", own.removesuffix(path))
            for own in self._by_path
            if path.endswith(f"/{own}") or own.endswith(f"/{path}")
        ]
        return starts[0] if len(starts) == 1 else None


def normalised(name: str) -> str:
    """macOS spells accents in file names differently from a keyboard."""
    return unicodedata.normalize("NFC", name)
