"""Opens COCO, Pascal VOC or LSP, whichever a location holds."""

from raybody.datasets import lsp, packed, voc
from raybody.datasets.annotations import AnnotatedPhotos
from raybody.datasets.coco import read_coco
from raybody.errors import AnnotationError
from raybody.io.images import is_macos_sidecar
from raybody.io.storage import open_source


def open_annotated(location: str) -> AnnotatedPhotos:
    if location.lower().endswith(".json"):
        return read_coco(location)
    folder = open_source(location)
    files = {file.name for file in folder.files() if not is_macos_sidecar(file.name)}
    for layout in (packed, voc, lsp):
        if (photos := layout.find(folder, files)) is not None:
            return photos
    raise AnnotationError(
        f"{folder} holds no labels that raybody knows. Give COCO's JSON file itself, "
        f"or a folder of {voc.EXPECTED}, or of {lsp.EXPECTED}."
    )
